"""A linear read-out of number, fitted on some arrays, compares and matches others."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from tachisto.errors import InputError
from tachisto.models.heads import fit_ridge
from tachisto.paradigms.number.analysis import choices
from tachisto.paradigms.number.analysis.findings import notes_by_layer, tables_by_layer
from tachisto.paradigms.number.analysis.probe import Positions
from tachisto.paradigms.number.analysis.tuning import Responses
from tachisto.paradigms.number.data import DeWindArrays
from tachisto.paradigms.number.task import ProbeTask, cue_rows
from tachisto.records.outcome import Gallery, Outcome
from tachisto.stimuli.draws import permutation
from tachisto.stimuli.number import draw_arrays, measure_cues

# The fit holds its training responses, so a larger layer is sampled.
_MOST_UNITS = 25_088
_HEADLINE = [
    *("compare/weber_fraction", "pixels/weber_fraction"),
    *("compare/accuracy", "match/accuracy", "dewind/number"),
]


class NumberComparison(ProbeTask):
    """Ridge regression onto log number; it never sees a pair or a test array."""

    sections = "tachisto.paradigms.number.report.comparison.sections"
    # Read-outs of so many random units are fitted too.
    fewer_units: Sequence[int] = (10, 30, 100, 300, 1000, 3000)

    def adapt_to(self, data: DeWindArrays) -> None:
        if not isinstance(data, DeWindArrays):
            raise InputError("This task needs data=dewind.")

    def on_test_start(self) -> None:
        self._used = {
            layer: permutation(self.data.seed, "units", count)[:_MOST_UNITS]
            for layer, count in self.units.items()
        }
        images = len(self.data.arrays["train"])
        self._kept = {n: np.zeros((images, len(u)), np.float32) for n, u in self._used.items()}
        self._read: dict[str, dict[int, list[Any]]] = {n: defaultdict(list) for n in self.units}

    def observe(self, part: str, layer: str, rows: Positions, responses: Responses) -> None:
        if part == "train":
            self._kept[layer][rows] = responses[:, self._used[layer]]
            return
        sampled = torch.from_numpy(responses[:, self._used[layer]]).double()
        for count, (weight, bias, _) in self._fits[layer].items():
            self._read[layer][count].append((sampled[:, :count] @ weight + bias)[:, 0].numpy())

    def end_part(self, part: str) -> None:
        if part != "train":
            return
        targets = torch.from_numpy(np.log2(self.data.arrays["train"].numbers))[:, None]
        self._fits: dict[str, dict[int, Any]] = {}
        for layer, units in self._used.items():
            responses = torch.from_numpy(self._kept.pop(layer))
            counts = [*(count for count in self.fewer_units if count < len(units)), len(units)]
            self._fits[layer] = {n: fit_ridge(responses[:, :n], targets) for n in counts}

    def estimates(self) -> dict[str, dict[int, NDArray[np.float64]]]:
        """By layer and the number of its units, log₂ of the number seen in each test array."""
        return {
            layer: {count: np.concatenate(parts) for count, parts in own.items()}
            for layer, own in self._read.items()
        }

    def summarise(self) -> Outcome:
        data, by_units = self.data, self.estimates()
        test, used = data.arrays["test"], list(self.units)
        estimates = {layer: own[max(own)] for layer, own in by_units.items()}
        cues = measure_cues(test)
        findings = {layer: choices.play(cues, estimates[layer], data.seed) for layer in used}
        from_sums = choices.from_area_and_outline(measure_cues(data.arrays["train"]), cues)
        baseline = choices.acuity(cues, from_sums, data.seed, intervals=True)
        for layer, own in findings.items():
            for name, found in baseline.items():
                own.add_fit(f"pixels/{name}", found)
            for count, read in by_units[layer].items():
                fitted = choices.acuity(cues, read, data.seed).items()
                own.tables["units"].append(
                    {"units": count} | {n: e.mean for n, e in fitted if e.pinned}
                )
        items = [
            {"layer": layer, "index": index, "number": int(number), "estimate": float(2**estimate)}
            for layer in used
            for index, (number, estimate) in enumerate(
                zip(test.numbers, estimates[layer], strict=True)
            )
        ]
        shown = test[:16]
        samples = Gallery.of(
            "Sample arrays", draw_arrays(shown)[..., None], list(map(str, shown.numbers))
        )
        return Outcome(
            "number_comparison",
            self.by_layer({layer: own.metrics for layer, own in findings.items()}),
            _HEADLINE,
            tables_by_layer(findings) | {"items": items, "stimuli": cue_rows(data.arrays)},
            {"samples": samples},
            {"layers": used, "private": False},
            notes_by_layer(findings)
            + [
                f"The read-out of {layer} uses {_MOST_UNITS:,} random units of its {count:,}."
                for layer, count in self.units.items()
                if count > _MOST_UNITS
            ],
        )
