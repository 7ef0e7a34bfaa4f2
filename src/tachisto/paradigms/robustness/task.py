"""Trains a classifier once, and tests it at every level of each manipulation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field

from tachisto.data.labelled import Batch, LabelledImages
from tachisto.data.manipulations import Degradation, Pixels, mean_spectrum
from tachisto.data.stimulus_set import StimulusSet
from tachisto.errors import InputError
from tachisto.fingerprints import fingerprint
from tachisto.models.encoder import Encoder
from tachisto.paradigms.robustness.analysis import column_of, curves_of
from tachisto.records.files import Row
from tachisto.records.outcome import Gallery, Outcome
from tachisto.settings import DIFFERENT, Text, checked, plain
from tachisto.stimuli.draws import permutation
from tachisto.tasks.activations import Activations, whole_fingerprint
from tachisto.tasks.classification import Classification

Levels = Annotated[Sequence[float], Field(min_length=1, max_length=100), DIFFERENT]
_IMAGES_FOR_A_SPECTRUM = 500


@dataclass
class _AtAnyLevel:
    """Gives each image one of the levels, by its own seed."""

    degradation: Degradation
    levels: list[float]

    @property
    def key(self) -> str:
        return fingerprint(self.degradation.key, self.levels)

    def __call__(self, images: Pixels, _: float, seed: int) -> Pixels:
        return self.degradation(images, self.levels[seed % len(self.levels)], seed)


class Robustness(Classification):
    """`levels` replaces the usual ones, by manipulation. `recipe` is that of `Classification`.

    With `train_on`, each training image is shown at one level of that manipulation.
    """

    sections = "tachisto.paradigms.robustness.report.sections"
    item_means = "tachisto.paradigms.robustness.items.item_means"

    @checked
    def __init__(
        self,
        model: Any,
        manipulations: Annotated[Sequence[Text], Field(min_length=1), DIFFERENT] | Text = (
            "contrast",
            "uniform_noise",
            "low_pass",
        ),
        levels: dict[str, Levels] | None = None,
        train_on: Text | None = None,
        **recipe: Any,
    ) -> None:
        super().__init__(model, **recipe)
        named = [manipulations] if isinstance(manipulations, str) else manipulations
        self.hparams.update(plain({"manipulations": named, "levels": levels, "train_on": train_on}))
        self.tested = list(map(Degradation, named))
        self.trained = Degradation(train_on) if train_on else None
        self._all = [*self.tested, *filter(None, [self.trained])]
        names = [own.name for own in self.tested]
        clash = self.trained and self.trained.name in names and train_on not in named
        if len(set(names)) < len(names) or (clash and "." in f"{train_on}{''.join(named)}"):
            raise InputError("Two of these manipulations have one name. Rename your function.")
        # In a sweep, some levels are for other jobs' manipulations.
        given = {
            n if n in self._names else Degradation(n).name: v for n, v in (levels or {}).items()
        }
        self.levels = {own.name: own.checked_levels(given.get(own.name)) for own in self._all}

    @property
    def _names(self) -> list[str]:
        return [own.name for own in self._all]

    def require_usable(self, model: Any) -> None:
        if not isinstance(model, Encoder) and hasattr(model, "classes"):
            raise InputError("For a detector, use +experiment=detect_robustness.")
        super().require_usable(model)

    def adapt_to(self, data: Any) -> None:
        if not isinstance(data, LabelledImages):
            raise InputError("This task needs labelled images, such as data=folder or data=dots.")
        super().adapt_to(data)
        train = data.splits["train"]
        for own in self._all:
            if own.needs_a_spectrum and own.spectrum is None:
                chosen = permutation(data.seed, "spectrum", len(train))[:_IMAGES_FOR_A_SPECTRUM]
                own.spectrum = mean_spectrum(train.images[train.rows[chosen]])

    def training_set(self, split: StimulusSet) -> StimulusSet:
        if self.trained is None:
            return split
        varied = _AtAnyLevel(self.trained, self.levels[self.trained.name])
        return split.under(varied, 0, self.data.seed)

    def on_test_start(self) -> None:
        super().on_test_start()
        test = self.data.splits["test"]
        self._degraded = {
            column_of(own.name, level): test.under(own, level, self.data.seed)
            for own in self.tested
            for level in self.levels[own.name]
        }
        self._right: dict[str, list[int]] = {column: [] for column in self._degraded}
        images, key = len(test) * len(self._degraded), partial(whole_fingerprint, self.encoder)
        self._passes = Activations(self.encoder, self.encoder, images, key, self.trainer)

    def test_step(self, batch: Batch, batch_idx: int) -> Any:
        first = len(next(iter(self._right.values())))
        places = first + np.arange(len(batch.rows))
        # The easiest levels of several manipulations give the same pictures.
        known: dict[str, list[int]] = {}
        for column, stimuli in self._degraded.items():
            if (key := fingerprint(pixels := stimuli.images[places])) not in known:
                parts = torch.from_numpy(pixels).to(self.device).split(self.data.batch_size)
                features = torch.cat([self._passes(part)["features"] for part in parts])
                if not (scores := self._score(features)).isfinite().all():
                    raise ArithmeticError(f"the scores at {column} are not finite.")
                known[key] = (scores.argmax(dim=1) == batch.labels).int().tolist()
            self._right[column] += known[key]
        return super().test_step(batch, batch_idx)

    def summarise(self) -> Outcome | None:
        if (outcome := super().summarise()) is None:
            return None
        outcome.tables["level_items"] = [
            {key: item[key] for key in ("name", "label", "group") if key in item}
            | {column: right[place] for column, right in self._right.items()}
            for place, item in enumerate(outcome.tables["items"])
        ]
        outcome.details["manipulations"] = {}
        for own in self.tested:
            levels = self.levels[own.name]
            about = {"levels": levels, "scale": own.scale, "unit": own.unit}
            outcome.details["manipulations"][own.name] = about
            sets = (self._degraded[column_of(own.name, level)] for level in levels)
            shown = [stimuli.images[np.zeros(1, np.intp)][0] for stimuli in sets]
            captions = [f"{level:g}" for level in levels]
            outcome.galleries[own.name] = Gallery.of(own.name, shown, captions, len(shown), 112)
        outcome.details["drawn_elsewhere"] = list(outcome.details["manipulations"])
        return outcome if self.data.folds else _with_curves(outcome)

    def pool(self, folds: list[Outcome]) -> Outcome:
        return _with_curves(super().pool(folds))


def _with_curves(outcome: Outcome) -> Outcome:
    metrics, headline, notes, unpinned = dict(outcome.metrics), [], [*outcome.notes], []
    levels: list[Row] = []
    left_out: dict[int, Row] = {}
    for curve in curves_of(outcome.details, outcome.tables["level_items"]):
        metrics |= {name: value for name, value, _ in curve.means()}
        for level, balanced in zip(curve.levels, curve.balanced().tolist(), strict=True):
            accuracy = metrics[column_of(curve.name, level)]
            row = {"manipulation": curve.name, "level": level, "accuracy": accuracy}
            levels.append(row | {"balanced_accuracy": balanced})
        headline.append(name := f"{curve.name}/{'threshold' if curve.scale else 'cost'}")
        if curve.scale and (reason := curve.why_no_threshold()):
            unpinned.append(name)
            notes.append(f"{curve.name} has no threshold: {reason}. See task.levels.")
        elif curve.scale:
            metrics[name] = curve.threshold()
            for part, value in curve.left_out().items():
                left_out.setdefault(part, {"part": part})[name] = value
    return replace(
        outcome,
        metrics=metrics,
        headline=[*headline, *outcome.headline],
        tables=outcome.tables | {"levels": levels, "left_out": list(left_out.values())},
        details=outcome.details | {"unpinned": unpinned},
        notes=notes,
    )
