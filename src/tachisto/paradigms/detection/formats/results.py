"""Reads and writes detections in COCO's results form."""

import itertools
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from tachisto.data.files.text import JsonList, read_json
from tachisto.errors import InputError
from tachisto.paradigms.detection.analysis.boxes import Detections
from tachisto.paradigms.detection.formats.annotations import Annotations
from tachisto.paradigms.detection.formats.names import class_key, coco_classes
from tachisto.paradigms.detection.formats.rivals import refuse_better_readings

_REMEDY = (
    'Give a list of {"image_id": ..., "category_id": ..., "bbox": [x, y, width, height], '
    '"score": ...}, with no side below 0.'
)
_NUMBERINGS = (
    "Set model.classes=coco for COCO's own, from_0 or from_1 for the annotations' classes counted "
    "from there, or list the names from 0 up, as in model.classes=[cat,dog]."
)


class _Entry(msgspec.Struct, gc=False):
    image_id: int | str
    category_id: int | str
    bbox: tuple[float, float, float, float]
    score: float
    category_name: str = ""
    file_name: str = ""


def read_results(
    file: Path, truth: Annotations, numbering: str | Sequence[str] | None = None
) -> tuple[Detections, list[str], list[str]]:
    """The detections, the names of their labels, and notes.

    `numbering` says what category numbers mean: "coco", the annotations' classes "from_0" or
    "from_1", or the names from 0 up.
    """
    entries = read_json(file, list[_Entry], _REMEDY)
    place = JsonList(file).place
    # A name means the same to every tool, and a number does not.
    named = {name for entry in entries if (name := entry.file_name)}
    by_name = any(map(truth.finder.knows, named))
    images = [(by_name and entry.file_name) or entry.image_id for entry in entries]
    categories = [entry.category_name or entry.category_id for entry in entries]
    # Some writers put numbers in quotes.
    as_ids = {str(key): key for key in truth.image_ids if not by_name}
    images = [as_ids.get(str(key), key) for key in images]
    quoted = {k for k in categories if isinstance(k, str) and k.isdecimal()}
    as_numbers: dict[int | str, int] = {
        k: int(k) for k in quoted - {*truth.classes, *truth.class_ids}
    }
    categories = [as_numbers.get(key, key) for key in categories]
    sides = itertools.chain.from_iterable(entry.bbox for entry in entries)
    boxes = np.fromiter(sides, np.float64, 4 * len(entries)).reshape(-1, 4)
    scores = np.array([entry.score for entry in entries])
    if (
        malformed := (boxes[:, 2:] < 0).any(axis=1) | ~np.isfinite(boxes.sum(axis=1) + scores)
    ).any():
        raise InputError(f"{place(int(malformed.argmax()))}: {_REMEDY}")

    def translate(keys: list[Any], meaning: Callable[[Any], int]) -> np.ndarray:
        known = {}
        for key in dict.fromkeys(keys):
            try:
                known[key] = meaning(key)
            except InputError as fault:
                raise InputError(f"{place(keys.index(key))}: {fault}") from None
        return np.fromiter(map(known.__getitem__, keys), np.intp, len(keys))

    def image_row(key: int | str) -> int:
        if key in truth.image_ids:
            return truth.image_ids[key]
        row = truth.rows.get(truth.finder.require(str(key)), -1)
        if row >= 0 and truth.image_ids and isinstance(key, int):
            raise InputError(f"image_id {key} is not in the annotations. Use the same ids.")
        return row

    notes: list[str] = []
    names: list[str] = []
    numbers = {key for key in categories if isinstance(key, int)}
    meanings = _meanings(file, numbers, truth, numbering, notes)

    def label(key: int | str) -> int:
        if isinstance(key, int) and key not in meanings:
            raise InputError(f"category_id {key} is not a known class. {_NUMBERINGS}")
        names.append(meanings[key] if key in meanings else truth.renamed(str(key)))
        return len(names) - 1

    found = Detections(translate(images, image_row), translate(categories, label), boxes, scores)
    if len(found) and found.xywh.max() <= 1.01:
        raise InputError(f"The boxes of {file} are shares of the image. Give pixels.")
    ids, unexplained = [] if by_name else images, [] if numbering else categories
    refuse_better_readings(file, truth, found, names, ids, unexplained)
    if numbers and not truth.image_ids and not set(meanings.values()) <= set(truth.classes):
        truth.require_known(list(meanings.values()))
    carried = set(map(class_key, names))
    unseen = [
        n for n in truth.first_box if truth.scored[n] and class_key(truth.classes[n]) not in carried
    ]
    if unseen and entries:
        notes.append(
            f"No detection is of class {', '.join(truth.classes[n] for n in unseen[:10])}, so its "
            f"boxes count as missed. If that is a misspelling, see {truth.first_box[unseen[0]]()}."
        )
    if strays := int((found.image < 0).sum()):
        notes.append(f"{strays:,} detection(s) on images without annotations are left out.")
    return found[found.image >= 0], names, notes


def _meanings(
    file: Path,
    numbers: set[int],
    truth: Annotations,
    numbering: str | Sequence[str] | None,
    notes: list[str],
) -> dict[int | str, str]:
    """Without `numbering`, only a reading that has no rival is taken."""
    own = {number: truth.classes[label] for number, label in truth.class_ids.items()}
    if numbering in ("from_0", "from_1"):
        if not own:
            raise InputError("These annotations number no classes. List them in model.classes.")
        return dict(enumerate(map(own.__getitem__, truth.numbered()), int(numbering == "from_1")))
    if numbering:
        return coco_classes() if numbering == "coco" else dict(enumerate(map(str, numbering)))
    if not numbers or (truth.image_ids and numbers <= own.keys()):
        return own
    coco, annotated = coco_classes(), set(map(class_key, truth.classes))
    if truth.image_ids:
        # A COCO file cut down to some classes keeps their ids.
        agrees = all(class_key(coco.get(n, "")) == class_key(name) for n, name in own.items())
        return coco | own if agrees else own
    could_be_coco = numbers <= coco.keys() and any(class_key(coco[n]) in annotated for n in numbers)
    if own and numbers <= own.keys() and not could_be_coco:
        return own
    # Many tools number COCO's classes from 0, without the gaps.
    gapless = list(coco.values())
    rival = max(numbers) < len(gapless) and any(
        class_key(gapless[n]) in annotated for n in numbers if n >= 0
    )
    if could_be_coco and max(numbers) > len(truth.classes) and not rival:
        notes.append("The detections' category numbers are read as COCO's; see model.classes.")
        return coco
    raise InputError(f"It is not clear what the category numbers in {file} mean. {_NUMBERINGS}")


def results_text(found: Detections, names: list[str], truth: Annotations) -> str:
    """With the annotation file's ids where it has them, so that other COCO tools can read it."""
    ids = {row: key for key, row in truth.image_ids.items()}
    numbers = {truth.classes[label]: key for key, label in truth.class_ids.items()}
    entries = (
        {
            "image_id": ids.get(row, truth.photos[row].name),
            "category_id": numbers.get(names[label], -1),
            "category_name": names[label],
            "bbox": xywh,
            "score": score,
        }
        for row, label, xywh, score in zip(*(c.tolist() for c in vars(found).values()), strict=True)
    )
    return "[\n" + ",\n".join(map(json.dumps, entries)) + "\n]\n"
