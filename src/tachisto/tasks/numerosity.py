"""Finds a model's number-selective units, and asks whether they behave as people do."""

import numpy as np
from lightning import Trainer

from tachisto.analysis import number_illusions
from tachisto.analysis.findings import notes_by_layer, tables_by_layer
from tachisto.analysis.number_probe import LayerProbe, Positions
from tachisto.analysis.tuning import Responses
from tachisto.data.number_arrays import COMPARISON_NUMBERS, PAIRED_NUMBERS, NumberArrays
from tachisto.errors import InputError
from tachisto.models.encoder import Encoder
from tachisto.records.outcome import Gallery, Outcome
from tachisto.settings import checked
from tachisto.stimuli.draws import uniform
from tachisto.stimuli.number import Arrays, draw_arrays
from tachisto.stimuli.number.arrays import MOST_LINES
from tachisto.tasks.reading import Reading, cue_rows

_SURVEYS = (2, 3, 5, 10, 20, 50, 100, 200, 500)
_HEADLINE = [
    "units/selected_fraction",
    "connectedness/slope",
    "connectedness/control_slope",
    "connectedness/short_slope",
    "grouping/pse_16",
    "grouping/pse_20",
]


class Numerosity(Reading):
    """`rule` is "correlation" (Janini and Konkle 2020) or "anova" (Nasr et al. 2019).

    An array's number is read from the closest of the `templates`: a mean response for each number
    in "each_set", or one "pooled" over the sets, which overestimates arrays of large dots.
    """

    @checked
    def __init__(
        self, model: Encoder, rule: str = "correlation", templates: str = "each_set"
    ) -> None:
        super().__init__(model)
        self.rule, self.templates = rule, templates

    def prepare(self, data: NumberArrays) -> None:
        if not isinstance(data, NumberArrays):
            raise InputError("This task needs data=number_arrays or data=nasr.")
        data.setup()

    def conduct(self, trainer: Trainer, data: NumberArrays) -> Outcome:
        probes = {
            layer: LayerProbe(data.sets, data.numbers, units, data.seed)
            for layer, units in self.units.items()
        }
        self._select(trainer, data, probes)

        def measure(layer: str, rows: Positions, responses: Responses) -> None:
            probes[layer].measure(*data.cells(rows), responses)

        self.stream(trainer, data, data.arrays["measure"], measure)
        for probe in probes.values():
            probe.conclude(pool_templates=self.templates == "pooled")
        if readable := {layer: probe for layer, probe in probes.items() if len(probe.selected)}:
            self._illusions(trainer, data, readable)

        findings = {layer: probe.findings for layer, probe in probes.items()}
        cues = cue_rows(data.arrays)
        for row in cues:
            in_sets = row["part"] in data.repeats
            row["set"] = data.sets[data.cells(np.array(row["index"]))[0]] if in_sets else None
        arrays: dict[str, np.ndarray] = {}
        for layer, probe in readable.items():
            arrays[f"{layer}.selected"] = probe.selected
            arrays[f"{layer}.preferred"] = data.numbers[probe.preferred]
            arrays[f"{layer}.pictured"] = probe.pictured_curves()
        return Outcome(
            "numerosity",
            self.by_layer({layer: own.metrics for layer, own in findings.items()}),
            _HEADLINE,
            tables_by_layer(findings) | {"stimuli": cues},
            _galleries(data),
            {"layers": list(probes), "numbers": data.numbers.tolist(), "private": False},
            notes_by_layer(findings),
            arrays,
        )

    def _select(self, trainer: Trainer, data: NumberArrays, probes: dict[str, LayerProbe]) -> None:
        arrays, repeats = data.arrays["select"], data.repeats["select"]
        sets, numbers = data.cells(np.arange(len(arrays)))
        # Shuffled within each set and round, which keeps the design balanced.
        draws = uniform(
            data.seed, "shuffled", np.arange(repeats * len(data.sets)), len(data.numbers)
        )
        shuffled = np.argsort(draws, axis=1).ravel()
        done = 0

        def observe(layer: str, rows: Positions, responses: Responses) -> None:
            rows = rows + done
            probes[layer].observe(sets[rows], numbers[rows], shuffled[rows], responses)

        for rounds in [*(n for n in _SURVEYS if n < repeats), repeats]:
            end = rounds * len(arrays) // repeats
            self.stream(trainer, data, arrays[done:end], observe)
            done = end
            for probe in probes.values():
                probe.survey()
        for probe in probes.values():
            probe.select(self.rule)

    def _illusions(
        self, trainer: Trainer, data: NumberArrays, probes: dict[str, LayerProbe]
    ) -> None:
        parts = {name: arrays for name, arrays in data.arrays.items() if name not in data.repeats}
        shown = Arrays.joined(list(parts.values()))
        read = {layer: np.zeros(len(shown)) for layer in probes}

        def note(layer: str, rows: Positions, responses: Responses) -> None:
            if layer in probes:
                read[layer][rows] = probes[layer].read(responses)

        self.stream(trainer, data, shown, note)
        ends = np.cumsum([len(arrays) for arrays in parts.values()])
        for layer, probe in probes.items():
            own = dict(zip(parts, np.split(read[layer], ends[:-1]), strict=True))
            bare, *kinds = np.split(
                own["connectedness"].reshape(-1, data.layouts), 1 + MOST_LINES * np.arange(3)
            )
            number_illusions.connectedness(probe.findings, *(np.vstack([bare, k]) for k in kinds))
            random = own["comparison"].reshape(-1, len(COMPARISON_NUMBERS))
            probe.findings.add_mean("readout/error", np.abs(random - COMPARISON_NUMBERS).ravel())
            for paired in PAIRED_NUMBERS:
                number_illusions.grouping(
                    probe.findings,
                    paired,
                    own[f"paired_{paired}"],
                    COMPARISON_NUMBERS,
                    random,
                    data.seed,
                )


def _galleries(data: NumberArrays) -> dict[str, Gallery]:
    positions = np.unique(np.array([0.1, 0.4, 1]) * (len(data.numbers) - 1)).astype(int)
    cells = [(set_, position) for position in positions for set_ in range(len(data.sets))]
    samples = data.arrays["select"][
        [set_ * len(data.numbers) + position for set_, position in cells]
    ]
    captions = [f"{data.sets[set_]}\n{data.numbers[position]}" for set_, position in cells]
    examples = {
        "no lines": data.arrays["connectedness"][0],
        "7 links": data.arrays["connectedness"][MOST_LINES * data.layouts],
        "7 free lines": data.arrays["connectedness"][2 * MOST_LINES * data.layouts],
        "7 lines that stop short": data.arrays["connectedness"][3 * MOST_LINES * data.layouts],
        **{f"{n} in pairs": data.arrays[f"paired_{n}"][0] for n in PAIRED_NUMBERS},
        "20 at random": data.arrays["comparison"][COMPARISON_NUMBERS.index(20)],
    }
    illusions = draw_arrays(Arrays.joined(list(examples.values())))[..., None]
    return {
        "samples": Gallery.of(
            "Stimulus sets", draw_arrays(samples)[..., None], captions, len(data.sets)
        ),
        "illusions": Gallery.of(
            "Connectedness and grouping", illusions, list(examples), len(examples)
        ),
    }
