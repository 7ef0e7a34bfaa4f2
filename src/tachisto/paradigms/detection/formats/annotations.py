"""What the reader of every format fills in, and the checks that they share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tachisto.data.files.finder import ImageFinder
from tachisto.data.files.images import read_header
from tachisto.data.files.text import Faults
from tachisto.errors import InputError, unknown
from tachisto.paradigms.detection.analysis.boxes import Detections, Flags, TrueBoxes
from tachisto.paradigms.detection.formats.names import class_key

# Says where in which file something stands. Called only for a message, since it can be slow.
Place = Callable[[], str]
_SLACK = 2  # pixels by which a box may pass the image's edge without a note


@dataclass(frozen=True)
class Photo:
    name: str
    path: Path
    # Of the frame that its boxes are in.
    width: int
    height: int
    # Its EXIF orientation where that frame is the stored pixels', and 1 where it is the viewer's.
    turn: int = 1


class Annotations:
    truth: TrueBoxes
    scored: Flags  # by class

    def __init__(self, root: Path, rename: dict[str, str]) -> None:
        self.finder, self.faults = ImageFinder(root), Faults()
        self.photos: list[Photo] = []
        self.classes: list[str] = []
        # The numbers by which the file knows its images and classes, in formats that have them.
        self.image_ids: dict[int | str, int] = {}
        self.class_ids: dict[int | str, int] = {}
        self.rows: dict[str, int] = {}  # by photo's name
        self.first_box: dict[int, Place] = {}  # by class
        self.notes: list[str] = []
        self._rename = {class_key(str(old)): str(new) for old, new in rename.items()}
        self._labels: dict[str, int] = {}
        self._boxes: list[tuple[float, ...]] = []
        self._overhanging: list[Place] = []

    def photo(self, given: str, width: float = 0, height: float = 0) -> int:
        """An image's row. The size, if the file states one, tells which frame its boxes are in."""
        name = self.finder.require(given)
        if name not in self.rows:
            path = self.finder.files[name]
            stored, orientation = read_header(path)
            shown = stored[::-1] if orientation > 4 else stored
            if width and height and (width, height) != shown:
                if (width, height) != stored:
                    raise InputError(
                        f"{name} is {shown[0]}×{shown[1]}, but was labelled at {width:g}×"
                        f"{height:g}. Use the images that were labelled, or scale the boxes."
                    )
                self.photos.append(Photo(name, path, *stored, turn=orientation))
            else:
                self.photos.append(Photo(name, path, *shown))
            self.rows[name] = len(self.photos) - 1
        return self.rows[name]

    def renamed(self, name: str) -> str:
        return self._rename.get(class_key(name), name.strip())

    def label(self, name: str) -> int:
        if name not in self._labels:
            if not name.strip():
                raise InputError("The class is blank. Name it.")
            renamed = self.renamed(name)
            keys = list(map(class_key, self.classes))
            if class_key(renamed) not in keys:
                self.classes.append(renamed)
                keys.append(class_key(renamed))
            self._labels[name] = keys.index(class_key(renamed))
        return self._labels[name]

    def box(
        self,
        place: Place,
        row: int,
        label: int,
        xywh: Sequence[float],
        area: float | None = None,
        crowd: bool = False,
        difficult: bool = False,
    ) -> None:
        (x, y, w, h), photo = xywh, self.photos[row]
        if not (w > 0 and h > 0):
            raise InputError(
                f"The box is {w:g} wide and {h:g} high. Both must be above 0: right beyond left, "
                "and bottom below top."
            )
        if not (0 <= x + w / 2 <= photo.width and 0 <= y + h / 2 <= photo.height):
            raise InputError(
                f"The box from ({x:g}, {y:g}) to ({x + w:g}, {y + h:g}) lies mostly outside "
                f"{photo.name}, which is {photo.width}×{photo.height}. Give pixels of the whole "
                "image, from its top left corner."
            )
        if max(-x, -y, x + w - photo.width, y + h - photo.height) > _SLACK:
            self._overhanging.append(place)
        self.first_box.setdefault(label, place)
        self._boxes.append((row, label, *xywh, w * h if area is None else area, crowd, difficult))

    def finish(self, source: Path) -> None:
        self.faults.refuse()
        if not self._boxes:
            raise InputError(f"{source} holds no boxes. Check data.annotations.")
        columns = np.array(self._boxes, dtype=np.float64)
        if columns[:, 2:6].max() <= 1.01:
            raise InputError(f"The boxes of {source} are shares of the image. Give pixels.")
        if self._overhanging:
            self.notes.append(
                f"{len(self._overhanging):,} box(es) reach past their image's edge, and are "
                f"scored as given. The first: {self._overhanging[0]()}."
            )
        if turned := sum(photo.turn != 1 for photo in self.photos):
            self.notes.append(
                f"{turned:,} image(s) were labelled without their EXIF rotation. The detector "
                "sees them upright, and its boxes are turned back."
            )
        if unlisted := [name for name in self.finder.files if name not in self.rows]:
            self.notes.append(
                f"{len(unlisted):,} image(s) in data.root are not in the annotations and are "
                f"left out, such as {unlisted[0]}."
            )
        image, label = columns[:, :2].T.astype(np.intp)
        crowd, difficult = columns[:, 7:].T.astype(np.bool_)
        self.truth = TrueBoxes(image, label, columns[:, 2:6], columns[:, 6], crowd, difficult)

    def restrict(self, classes: Sequence[str]) -> None:
        keys, wanted = list(map(class_key, self.classes)), list(map(str, classes))
        for name in wanted:
            if class_key(name) not in keys:
                raise unknown("class in data.classes", name, self.classes)
        self.scored = np.isin(keys, list(map(class_key, wanted)))
        if not (self.scored[self.truth.label] & self.truth.required).any():
            raise InputError(
                "There is no box to find: those of the scored classes are absent, crowds or "
                "difficult. Check data.classes."
            )

    def by_name(self, found: Detections, names: list[str]) -> tuple[Detections, list[str], Flags]:
        """The detections under these classes and then their own others, and which are scored."""
        known = {class_key(name): name for name in self.classes}
        for name in names:
            known.setdefault(class_key(name), name)
        places = {key: place for place, key in enumerate(known)}
        labels = np.array([places[class_key(name)] for name in names], dtype=np.intp)
        scored = np.pad(self.scored, (0, len(known) - len(self.scored)))
        return replace(found, label=labels[found.label]), list(known.values()), scored

    def require_known(self, detector_classes: Sequence[str]) -> None:
        """Refuse to score a class that the detector cannot name, which would look like misses."""
        known = {class_key(name): name for name in detector_classes}
        for label, place in self.first_box.items():
            if self.scored[label] and class_key(self.classes[label]) not in known:
                fault = unknown("class", self.classes[label], known.values())
                raise InputError(
                    f"{place()}: {fault}\nThose are the detector's classes. Correct the file, map "
                    "its name with data.rename={old:new}, or score only some classes, as with "
                    "data.classes=[car]."
                )


@contextmanager
def noting_faults(place: Place, into: Annotations) -> Iterator[None]:
    try:
        yield
    except InputError as fault:
        into.faults.add(place(), fault)


def line_of(file: Path, number: int | None) -> Place:
    return lambda: f"{file}, line {number}"


def from_corners(x1: float, y1: float, x2: float, y2: float) -> list[float]:
    # Rounded, so that corners and sides that were written from one box give that box.
    return [round(value, 6) for value in (x1, y1, x2 - x1, y2 - y1)]
