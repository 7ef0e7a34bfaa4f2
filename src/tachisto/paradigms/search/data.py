"""Search displays, and the single shapes that an observer may learn from first."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch.utils.data import DataLoader

from tachisto.data.labelled import LabelledImages
from tachisto.data.source import BatchOrder, batch_loader
from tachisto.data.stimulus_set import Rows, Split
from tachisto.errors import InputError, unknown
from tachisto.fingerprints import fingerprint
from tachisto.paradigms.detection.analysis.boxes import TrueBoxes
from tachisto.paradigms.detection.boxed import BoxedImages, BoxedSet
from tachisto.settings import Count, Probability, Seed, check, checked
from tachisto.stimuli.displays import (
    DISTRACTOR,
    Displays,
    ShapeCount,
    draw_displays,
    sample_displays,
)
from tachisto.stimuli.dots import Categories, Level
from tachisto.stimuli.draws import subseed
from tachisto.stimuli.shapes import centred, draw_shapes, extents

Several = Annotated[int, Field(ge=2, le=500_000)]
Some = Annotated[int, Field(ge=1, le=500_000)]
NO_CATEGORY = "none"


@dataclass(frozen=True)
class Viewing:
    """What makes a search easy or hard."""

    distortion: Level
    total_shapes: ShapeCount
    overlap: bool
    target_probability: Probability


class DisplaySet(BoxedSet):
    """Only a category's member is an object; the other shapes are background."""

    def __init__(self, displays: Displays, name: str) -> None:
        self.displays = displays
        self.names = [f"{name} {index}" for index in range(len(displays.labels))]
        rows, slots = np.nonzero(displays.labels != DISTRACTOR)
        corners = displays.boxes[rows, slots].astype(np.float64)
        xywh = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2] + 1])
        self.truth = TrueBoxes.plain(rows, displays.labels[rows, slots], xywh)

    def images(self, rows: Sequence[int] | Rows) -> NDArray[np.uint8]:
        own = self.displays
        return draw_displays(own.points[rows], own.fills[rows], own.boxes[rows])[..., None]


class _CentredShapes:
    def __init__(self, displays: Displays) -> None:
        self.points, self.fills = displays.points[:, 0], displays.fills[:, 0]

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: Rows) -> NDArray[np.uint8]:
        shapes, boxes = draw_shapes(self.points[rows], self.fills[rows]), extents(self.points[rows])
        cut = [
            s[y1 : y2 + 1, x1 : x2 + 1] for s, (x1, y1, x2, y2) in zip(shapes, boxes, strict=True)
        ]
        return centred(cut)[..., None]


class SingleShapes(LabelledImages):
    """Members of each category and random shapes, one at a time.

    They are centred, since a display keeps no trace of a shape's place on its own grid.
    """

    def __init__(self, search: "SearchDisplays") -> None:
        super().__init__(search.shapes_a_batch, search.seed)
        self.classes = [*search.classes, NO_CATEGORY]
        alone = replace(search.viewing, total_shapes=1, target_probability=0.5)
        for name, count in (("train", search.train_shapes), ("val", search.val_displays)):
            drawn = search.sample(alone, count, f"shapes {name}").displays
            labels = drawn.labels[:, 0] % len(self.classes)
            source = fingerprint("centred", drawn.points, drawn.fills)
            rows = np.arange(count)
            self.splits[name] = Split(_CentredShapes(drawn), rows, labels, [""] * count, source)


class SearchDisplays(BoxedImages):
    """Displays with at most one member of a category among random shapes.

    `vary` lists other values of the four settings of `Viewing`. The observer, trained once, is
    tested on each of them too, one setting at a time.
    """

    private = False

    @checked
    def __init__(
        self,
        categories: Categories = (2048, 314, 777),
        distortion: Level = 3,
        total_shapes: ShapeCount = 7,
        overlap: bool = False,
        target_probability: Probability = 0.5,
        train_shapes: Several = 100_000,
        train_displays: Several = 30_000,
        val_displays: Some = 500,
        test_displays: Some = 1000,
        vary: dict[str, Any] | None = None,
        shapes_a_batch: Some = 128,
        batch_size: Count = 16,
        seed: Seed = 0,
    ) -> None:
        super().__init__(batch_size, seed)
        self.categories, self.classes = list(categories), list(map(str, categories))
        self.viewing = Viewing(float(distortion), total_shapes, overlap, float(target_probability))
        self.train_shapes, self.train_displays = train_shapes, train_displays
        self.val_displays, self.test_displays = val_displays, test_displays
        self.shapes_a_batch, self.fingerprint = shapes_a_batch, "generated"
        self.variations: list[tuple[str, Viewing]] = []
        for factor, levels in (vary or {}).items():
            if factor not in vars(self.viewing):
                raise unknown("setting in data.vary", factor, vars(self.viewing))
            if not isinstance(levels, Sequence | None) or isinstance(levels, str):
                raise InputError(f"Give data.vary.{factor} a list, such as [1,7].")
            for level in levels or []:
                check(f"vary.{factor}", level, Viewing.__annotations__[factor])
            own = getattr(self.viewing, factor)
            for level in sorted({own, *map(type(own), levels)}) if levels else []:
                self.variations.append((factor, replace(self.viewing, **{factor: level})))
        for viewing in [self.viewing, *(viewing for _, viewing in self.variations)]:
            self.sample(viewing, 1, "check")  # Shapes that cannot fit are refused before training.

    def sample(self, viewing: Viewing, count: int, name: str) -> DisplaySet:
        displays = sample_displays(
            self.categories,
            viewing.distortion,
            count,
            subseed(self.seed, name),
            viewing.total_shapes,
            viewing.target_probability,
            viewing.overlap,
        )
        return DisplaySet(displays, name)

    def setup(self, stage: str | None = None) -> None:
        if hasattr(self, "test"):
            return
        viewings = dict.fromkeys([self.viewing, *(viewing for _, viewing in self.variations)])
        # By viewing: test displays, and validation displays like them for the threshold.
        self.tests = {v: self.sample(v, self.test_displays, "test") for v in viewings}
        self.validations: dict[Any, DisplaySet] = {
            viewing: self.sample(viewing, self.val_displays, "val") for viewing in viewings
        }
        self.test = self.tests[self.viewing]

    @functools.cached_property
    def shapes(self) -> SingleShapes:
        return SingleShapes(self)

    def _shape_loader(self, name: str) -> DataLoader[Any] | None:
        if not getattr(self.task, "learns_from_shapes", False):
            return None
        self.shapes.trainer = self.trainer
        return self.shapes.loader(name, shuffle=name == "train")

    def val_dataloader(self) -> Any:
        return self._shape_loader("val") or []

    def test_dataloader(self) -> DataLoader[Any]:
        return self.loader(*self.tests.values(), *self.validations.values())

    def train_dataloader(self) -> DataLoader[Any]:
        return self._shape_loader("train") or self._display_loader()

    def _display_loader(self) -> DataLoader[Any]:
        """Batches of images, labels and boxes. Every display has a target; the rest is negative."""
        always = replace(self.viewing, target_probability=1)
        train = self.sample(always, self.train_displays, "train")

        def batch(request: tuple[int, Rows]) -> tuple[torch.Tensor, ...]:
            rows = request[1]
            parts = train.images(rows), train.truth.label[rows], train.truth.xywh[rows].astype("f4")
            return tuple(map(torch.from_numpy, parts))

        return batch_loader(batch, BatchOrder(len(train), self.batch_size, self.seed))
