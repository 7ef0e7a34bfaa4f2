"""Dot distortions as a torch Dataset, with the keywords of Jason Sohn's tutorial."""

import json
import operator
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import torch
from pydantic import Field
from torch.utils.data import Dataset

from tachisto.errors import InputError
from tachisto.settings import DIFFERENT, AnyPath, Probability, Whole, checked
from tachisto.stimuli.displays import DISTRACTOR, ShapeCount, draw_displays, sample_displays
from tachisto.stimuli.dots import Category, Level, sample_patterns
from tachisto.stimuli.draws import uniform
from tachisto.stimuli.shapes import Style, draw_shapes, extents

_FORMAT = 1
_ARRAYS = ("points", "fills", "labels", "boxes")


class DotDistortions(Dataset[tuple[Any, Any, Any]]):
    """Single shapes (`train_like`) or search displays; items are `(image, bboxes, labels)`.

    Without a `seed`, one is drawn from torch's generator, so that a training set and a test set
    built with the same keywords hold different items.
    """

    @checked
    def __init__(
        self,
        distortion_level: Level = "3",
        length: Whole = 100,
        train_like: bool = True,
        test_like_exists_probability: Probability = 1.0,
        category_seeds: Annotated[Sequence[Category], Field(min_length=1), DIFFERENT] | None = None,
        num_categories: Annotated[int, Field(ge=1, le=10_000)] | None = None,
        total_shapes: ShapeCount = 7,
        torch_transform: bool = False,
        *,
        seed: Annotated[int, Field(ge=0, le=2**63 - 1)] | None = None,
        style: Style = "polygon",
        overlap: bool = False,
    ) -> None:
        self.seed = int(torch.randint(2**62, ()) if seed is None else seed)
        if category_seeds is None:
            draws = uniform(self.seed, "categories", [0], num_categories or 3)[0]
            category_seeds = (draws * 2**53).astype(np.int64).tolist()
        elif num_categories not in (None, len(category_seeds)):
            raise InputError(
                f"num_categories is {num_categories}, but category_seeds names "
                f"{len(category_seeds)}. Leave num_categories out."
            )
        self.category_seeds = [int(category) for category in category_seeds]
        self.distortion_level = float(distortion_level)
        self.train_like = train_like
        self.test_like_exists_probability = float(test_like_exists_probability)
        self.total_shapes = int(total_shapes)
        self.torch_transform = torch_transform
        self.style = style
        self.overlap = overlap

        common = self.category_seeds, self.distortion_level, length, self.seed
        if train_like:
            patterns = sample_patterns(*common)
            self.points, self.fills, self.labels = patterns.points, patterns.fills, patterns.labels
            self.boxes = extents(self.points)
        else:
            displays = sample_displays(*common, total_shapes, test_like_exists_probability, overlap)
            self.points, self.fills, self.labels = displays.points, displays.fills, displays.labels
            self.boxes = displays.boxes

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, index: int) -> tuple[Any, Any, Any]:
        index = range(len(self))[operator.index(index)]
        image = self.images(slice(index, index + 1))[0]
        boxes, labels = self.boxes[index].astype(np.int64), self.labels[index]
        if self.torch_transform:
            scaled = np.divide(image, 255, dtype=np.float32)
            return torch.from_numpy(scaled), torch.from_numpy(boxes), torch.tensor(labels).view(-1)
        numbers = np.array([*self.category_seeds, DISTRACTOR])[labels]
        return image, boxes, int(numbers) if self.train_like else numbers

    def images(self, items: slice | Sequence[int] = slice(None)) -> np.ndarray:
        """Many items' images at once, as uint8 (n, height, width)."""
        if self.train_like:
            return draw_shapes(self.points[items], self.fills[items], self.style)
        return draw_displays(self.points[items], self.fills[items], self.boxes[items], self.style)

    def produce(self, path: AnyPath | None = None) -> None:
        """Items are drawn on demand, so this only saves, if it is given a path."""
        if path is not None:
            self.save(path)

    def save(self, path: AnyPath) -> None:
        """Write a NumPy .npz archive under exactly this name."""
        settings = {name: value for name, value in vars(self).items() if name not in _ARRAYS}
        header = json.dumps({"format": _FORMAT, "settings": settings})
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with Path(path).open("wb") as file:
            np.savez_compressed(file, header=header, **{n: getattr(self, n) for n in _ARRAYS})

    def load(self, path: AnyPath) -> Self:
        """Become the data set that was saved at `path`, settings included."""
        try:
            with np.load(path, allow_pickle=False) as archive:
                header = json.loads(str(archive["header"]))
                arrays = {name: archive[name] for name in _ARRAYS}
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(
                f"{path} is damaged or was not written by DotDistortions.save. Pickles are never "
                "read: build the data set again from its category numbers, and save that."
            ) from error
        if header["format"] > _FORMAT:
            raise InputError(f"{path} was saved by a newer tachisto. Upgrade to read it.")
        vars(self).update(header["settings"], **arrays)
        return self
