"""A linear read-out of number, fitted on some arrays, compares and matches others."""

from collections.abc import Sequence

import numpy as np
import torch
from lightning import Trainer
from numpy.typing import NDArray

from tachisto.analysis import number_choices
from tachisto.analysis.findings import notes_by_layer, tables_by_layer
from tachisto.analysis.number_probe import Positions
from tachisto.analysis.tuning import Responses
from tachisto.data.number_arrays import DeWindArrays, Shown
from tachisto.errors import InputError
from tachisto.models.heads import fit_ridge
from tachisto.records.outcome import Gallery, Outcome
from tachisto.stimuli.draws import permutation
from tachisto.stimuli.number import draw_arrays, measure_cues
from tachisto.tasks.reading import Reading, cue_rows

# The fit holds its training responses, so a larger layer is sampled.
_MOST_UNITS = 25_088
_FEWER_UNITS = (10, 30, 100, 300, 1000, 3000)
_HEADLINE = [
    *("compare/weber_fraction", "pixels/weber_fraction"),
    *("compare/accuracy", "match/accuracy", "dewind/number"),
]


class NumberComparison(Reading):
    """Ridge regression onto log number; it never sees a pair or a test array."""

    def prepare(self, data: DeWindArrays) -> None:
        if not isinstance(data, DeWindArrays):
            raise InputError("This task needs data=dewind.")
        data.setup()

    def estimate(
        self, trainer: Trainer, data: DeWindArrays, test: Shown, fewer: Sequence[int] = ()
    ) -> dict[str, dict[int, NDArray[np.float64]]]:
        """By layer and the number of its units, log₂ of the number seen in each of `test`.

        The last entry is for all the units that are used; `fewer` adds read-outs of random ones.
        """
        train = data.arrays["train"]
        used = {
            layer: permutation(data.seed, "units", count)[:_MOST_UNITS]
            for layer, count in self.units.items()
        }
        kept = {layer: np.zeros((len(train), len(u)), np.float32) for layer, u in used.items()}

        def keep(layer: str, rows: Positions, responses: Responses) -> None:
            kept[layer][rows] = responses[:, used[layer]]

        self.stream(trainer, data, train, keep)
        targets, fits = torch.from_numpy(np.log2(train.numbers))[:, None], {}
        for layer, units in used.items():
            responses = torch.from_numpy(kept.pop(layer))
            counts = [*(count for count in fewer if count < len(units)), len(units)]
            fits[layer] = {count: fit_ridge(responses[:, :count], targets) for count in counts}
        estimates = {layer: {n: np.zeros(len(test)) for n in own} for layer, own in fits.items()}

        def read(layer: str, rows: Positions, responses: Responses) -> None:
            sampled = torch.from_numpy(responses[:, used[layer]]).double()
            for count, (weight, bias, _) in fits[layer].items():
                estimates[layer][count][rows] = (sampled[:, :count] @ weight + bias)[:, 0].numpy()

        self.stream(trainer, data, test, read)
        return estimates

    def conduct(self, trainer: Trainer, data: DeWindArrays) -> Outcome:
        test, used = data.arrays["test"], list(self.units)
        by_units = self.estimate(trainer, data, test, _FEWER_UNITS)
        estimates = {layer: own[max(own)] for layer, own in by_units.items()}
        cues = measure_cues(test)
        findings = {layer: number_choices.play(cues, estimates[layer], data.seed) for layer in used}
        from_sums = number_choices.from_area_and_outline(measure_cues(data.arrays["train"]), cues)
        baseline = number_choices.acuity(cues, from_sums, data.seed, intervals=True)
        for layer, own in findings.items():
            for name, found in baseline.items():
                own.add_fit(f"pixels/{name}", found)
            for count, read in by_units[layer].items():
                fitted = number_choices.acuity(cues, read, data.seed).items()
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
