"""Images, and matrices of how unlike each two of them are."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from pydantic import Field
from scipy.spatial.distance import pdist, squareform
from torch.utils.data import DataLoader

from tachisto.data.cache.images import load_images
from tachisto.data.files.depth import range_notes
from tachisto.data.files.finder import ImageFinder
from tachisto.data.files.images import ImageFormat
from tachisto.data.files.tables import IMAGE_COLUMN, read_columns, to_number
from tachisto.data.source import Source, batch_loader
from tachisto.data.stimulus_set import StimulusSet
from tachisto.errors import InputError
from tachisto.fingerprints import fingerprint
from tachisto.framing import Framing
from tachisto.paradigms.similarity.matrix_files import by_number, read_arrays, read_matrices
from tachisto.paradigms.similarity.matrix_text import Matrix
from tachisto.settings import Count, File, FileOrFolder, Seed, Text, checked

Condensed = NDArray[np.float64]
FEWEST_IMAGES, MOST_IMAGES = 4, 5000


def unlike(values: Sequence[Any]) -> Condensed:
    """The difference of two numbers, and for anything else whether two are the same."""
    try:
        return pdist(np.array([[to_number(value, "")] for value in values]))
    except InputError:
        return pdist(np.unique(values, return_inverse=True)[1][:, None], "hamming")


class ComparedImages(Source):
    """`root` is a folder, or a NumPy or MATLAB file of images, which get the model's size.

    `dissimilarities` holds one matrix or one for each person, of which `people` picks some, counted
    from 1. A matrix without names follows the rows of the table `labels`, or else the sorted names.
    `baselines` holds matrices to score beside the model's, and so does each column of that table.
    """

    @checked
    def __init__(
        self,
        root: FileOrFolder,
        dissimilarities: FileOrFolder | None = None,
        baselines: FileOrFolder | None = None,
        labels: File | None = None,
        variable: Text | None = None,
        people: Annotated[Sequence[Count], Field(min_length=1)] | None = None,
        similarities: bool = False,
        order: Literal["text", "number"] | None = None,
        seed: Seed = 0,
    ) -> None:
        super().__init__(batch_size=16, seed=seed)
        self.root = Path(root).expanduser()
        given = {"people": dissimilarities, "baselines": baselines, "labels": labels}
        self.files = {name: Path(path).expanduser() for name, path in given.items() if path}
        self.variable, self.chosen, self.order = variable, people, order
        self.sign = -1 if similarities else 1
        self.names: list[str] = []
        self.judged: list[Condensed] = []
        self.baselines: dict[str, Condensed] = {}

    def setup(self, stage: str | None = None) -> None:
        if self.fingerprint:
            return
        self._finder = ImageFinder(self.root) if self.root.is_dir() else None
        self._pictures = [] if self._finder else _pictures_in(self.root)
        self.names = (
            sorted(self._finder.files)
            if self._finder
            else [str(n + 1) for n in range(len(self._pictures))]
        )
        columns = self._read_table() if "labels" in self.files else {}
        knows = self._finder.knows if self._finder else self.names.__contains__
        people, others = (
            read_matrices(self.files[key], len(self.names), knows, variable)
            if key in self.files
            else []
            for key, variable in (("people", self.variable), ("baselines", "*"))
        )
        if max(self.chosen or [0]) > len(people):
            raise InputError(f"data.people counts from 1, and there are {len(people)} matrices.")
        people = [people[number - 1] for number in self.chosen or range(1, len(people) + 1)]
        listed = self._listed = self.names
        if people and people[0].images:
            judged = set(map(self._find, people[0].images))
            self.names = [name for name in listed if name in judged]
            if unjudged := len(listed) - len(self.names):
                self.notes.append(f"{unjudged:,} image(s) are in no matrix, and are left out.")
        if not FEWEST_IMAGES <= len(self.names) <= MOST_IMAGES:
            raise InputError(
                f"This study takes {FEWEST_IMAGES} to {MOST_IMAGES:,} images, and {self.root} "
                f"gives {len(self.names):,}. Check data.root."
            )
        self.judged = [self._condensed(matrix, self.sign) for matrix in people]
        self.baselines = {m.name: self._condensed(m, 1) for m in others}
        for heading, cells in columns.items():
            if blank := [name for name in self.names if not cells[name]]:
                self.notes.append(f"The column {heading} is blank for {blank[0]}, and is left out.")
            elif np.ptp(own := unlike([cells[name] for name in self.names])):
                self.baselines[heading] = own
        contents = (
            [fingerprint(self._finder.files[n].read_bytes()) for n in self.names]
            if self._finder
            else self._pictures
        )
        self.fingerprint = fingerprint(
            self.names, *contents, *self.judged, [*self.baselines], *self.baselines.values()
        )

    def _find(self, name: str) -> str:
        return self._finder.require(name) if self._finder else name

    def _read_table(self) -> dict[str, dict[str, str]]:
        """By heading, each image's cell."""
        table = read_columns(
            self.files["labels"], {"image": (*IMAGE_COLUMN, "name")}, ["image"], "image,category"
        )
        self.names = list(map(self._find, table.columns["image"]))
        if len(set(self.names)) < len(self.names):
            raise InputError(f"{table.path} lists an image twice. Keep one row for each.")
        columns = {
            h.strip(): [row[at] for row in table.rows]
            for at, h in enumerate(table.header)
            if h.strip()
        }
        return {
            h: dict(zip(self.names, own, strict=True))
            for h, own in columns.items()
            if own != table.columns["image"]
        }

    def _rows_of(self, matrix: Matrix) -> list[str]:
        if matrix.images:
            return list(map(self._find, matrix.images))
        numerically = sorted(self._listed, key=by_number)
        if "labels" in self.files or numerically == self._listed or not self._finder:
            return self._listed
        if self.order is None:
            raise InputError(
                f"The matrix {matrix.name} names no images, and as text 10.png sorts before 2.png. "
                "Set data.order=number or data.order=text, or list the order in data.labels."
            )
        return numerically if self.order == "number" else self._listed

    def _condensed(self, matrix: Matrix, sign: int) -> Condensed:
        places = {name: place for place, name in enumerate(self._rows_of(matrix))}
        if lacking := [name for name in self.names if name not in places]:
            raise InputError(
                f"The matrix {matrix.name} lacks {lacking[0]}. Give all the same images."
            )
        order = [places[name] for name in self.names]
        square = sign * matrix.values[np.ix_(order, order)]
        upper, lower = (squareform(own, checks=False) for own in (square, square.T))
        # One triangle may be empty, or left at zero.
        halves = np.array([own for own in (upper, lower) if np.nan_to_num(own).any()] or [upper])
        if not (filled := np.isfinite(halves).sum(axis=0)).all():
            one, two = (self.names[own[filled.argmin()]] for own in np.triu_indices(len(order), 1))
            raise InputError(
                f"The matrix {matrix.name} has no value for {one} and {two}. Fill it in."
            )
        values = np.nansum(halves, axis=0) / filled
        if not np.ptp(values):
            raise InputError(f"All cells of the matrix {matrix.name} are equal. Leave it out.")
        if (diagonal := square.diagonal()).any() and diagonal.min() > np.median(values):
            raise InputError(
                f"In the matrix {matrix.name}, each image is most unlike itself. Set "
                f"data.similarities={'true' if sign > 0 else 'false'}; a baseline must hold "
                "dissimilarities."
            )
        return values

    def stimuli(self, size: tuple[int, int]) -> StimulusSet:
        framing, rows = (
            Framing(*size, False, int(Image.Resampling.BICUBIC)),
            np.arange(len(self.names)),
        )
        if self._finder is None:
            shown = (
                Image.fromarray(self._pictures[int(name) - 1]).convert("RGB") for name in self.names
            )
            return StimulusSet(
                np.stack([np.asarray(framing.apply(one, size[::-1])) for one in shown]),
                rows,
                rows[:0],
                self.names,
            )
        files = [self._finder.files[name] for name in self.names]
        decoded = load_images(self.root, files, ImageFormat(*size, framing=framing))
        self.notes += [
            n for n in range_notes(decoded.image_format.pixel_range) if n not in self.notes
        ]
        return StimulusSet(decoded.pixels, rows, rows[:0], self.names, fingerprint(decoded.digests))

    def contents(self) -> list[str]:
        others = f"; baselines: {', '.join(self.baselines)}" * bool(self.baselines)
        first = f"{len(self.names):,}, from {self.names[0]} to {self.names[-1]}"
        return [f"Images: {first}; matrices of people or brains: {len(self.judged)}{others}"]

    def test_dataloader(self) -> DataLoader[Any]:
        """One batch with every image's position, since each is compared with all."""
        return batch_loader(torch.arange, [len(self.names)])


def _pictures_in(path: Path) -> list[NDArray[np.uint8]]:
    """An array of images, or MATLAB's structs with an `image` each."""
    for node in read_arrays(path).values():
        if node.dtype == object and all(hasattr(own, "image") for own in node.flat):
            return [own.image for own in node.flat]
        if node.dtype == np.uint8 and node.ndim in (3, 4):
            return list(node[..., 0] if node.shape[-1] == 1 else node)
    raise InputError(f"{path} holds no uint8 images. Set data.root to a folder of image files.")
