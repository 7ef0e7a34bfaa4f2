"""Faces, a folder for each person: Extended Yale B, cropped or not, or ORL."""

import contextlib
import copy
import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from tachisto.data.augment import Augmentation
from tachisto.data.files.layout import Item
from tachisto.data.folder import ImageFolder
from tachisto.data.splits import Amount, AmountOrZero
from tachisto.data.stimulus_set import Rows, Split
from tachisto.errors import InputError
from tachisto.settings import Count, Folder, Seed, Size, checked

# Where the five usual subsets end, in degrees between the light and the camera's axis.
SUBSET_ENDS = (12, 25, 52, 77, 180)
_LIGHT = re.compile(r"A([+-]\d{3})E([+-]\d{2})", re.IGNORECASE)


def light_of(name: str) -> tuple[int, int] | None:
    """Azimuth and elevation from a name such as yaleB01_P00A+035E-20.pgm."""
    found = _LIGHT.search(name.rpartition("/")[2])
    return (int(found[1]), int(found[2])) if found else None


def light_angle(azimuth: float, elevation: float) -> float:
    cosine = math.cos(math.radians(azimuth)) * math.cos(math.radians(elevation))
    # Rounded, so that a light at exactly 25° is not pushed into the next subset.
    return round(math.degrees(math.acos(cosine)), 6)


class Faces(ImageFolder):
    """With `train_angle`, faces lit from within that angle train and all others test.

    `others` holds the keyword settings of `ImageFolder`, such as `group`.
    """

    default_shares: ClassVar[dict[str, float]] = {"test": 0.1, "val": 0}

    @checked
    def __init__(
        self,
        root: Folder,
        train_angle: Annotated[float, Field(ge=0, le=180)] | None = None,
        train_per_class: Amount = None,
        val_per_class: AmountOrZero = None,
        test_per_class: Amount = None,
        stratify: bool = True,
        size: Size | None = (192, 168),
        resize: Literal["stretch", "crop", "maker"] = "crop",
        batch_size: Count = 32,
        seed: Seed = 0,
        augment: Augmentation | None = None,
        **others: Any,
    ) -> None:
        amounts = train_per_class, val_per_class, test_per_class
        super().__init__(
            root, *amounts, stratify, size, resize, True, batch_size, seed, augment, **others
        )
        self.train_angle = train_angle
        # How alike a face looks under two lights is then the question, and no leak.
        self.near_copies &= train_angle is None

    def reason_to_pass_over(self, file: Path) -> str | None:
        ambient = file.stem.lower().endswith("_ambient")
        return "ambient frames" if ambient else super().reason_to_pass_over(file)

    def assign(self, rows: Rows) -> dict[str, Rows]:
        if self.train_angle is None and not self.folds:
            other = copy.copy(self)
            other.stratify = not self.stratify
            with contextlib.suppress(InputError):  # Too few faces for the other way is no fault.
                kind = "stratified" if other.stratify else "plain random"
                self.other_splits[f"a {kind} split would give"] = {
                    name: self._labels[own].tolist()
                    for name, own in ImageFolder.assign(other, rows).items()
                }
        return super().assign(rows)

    def pooled(self, items: list[Item]) -> list[Item]:
        if self.train_angle is None:
            return items
        pooled = []
        for item in items:
            light = light_of(item.path.name)
            if light is None:
                raise InputError(
                    f"{item.path} does not name its light, as yaleB01_P00A+035E-20.pgm does. Use "
                    "Extended Yale B, or split at random with data.train_angle=null."
                )
            pool = "train" if light_angle(*light) <= self.train_angle else "test"
            pooled.append(replace(item, pool=pool))
        if len({item.pool for item in pooled}) < 2:
            raise InputError(f"data.train_angle={self.train_angle} leaves one side empty. Move it.")
        return pooled

    def load(self) -> dict[str, Split]:
        splits = super().load()
        lights = {name: list(map(light_of, split.names)) for name, split in splits.items()}
        if all(all(found) for found in lights.values()):
            for name, split in splits.items():
                known = [light for light in lights[name] if light]
                angles = [light_angle(*light) for light in known]
                split.factors["subset"] = np.searchsorted(SUBSET_ENDS, angles) + 1
                split.factors["light_angle"] = np.rint(angles).astype(int)
                split.nuisance = np.array(
                    [f"{azimuth} {elevation}" for azimuth, elevation in known]
                )
        return splits
