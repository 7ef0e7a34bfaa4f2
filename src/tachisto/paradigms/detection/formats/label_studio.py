"""True boxes from Label Studio's JSON export."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from tachisto.data.files.text import JsonList, read_json
from tachisto.errors import InputError
from tachisto.paradigms.detection.formats.annotations import (
    Annotations,
    Points,
    ellipse_extent,
    noting_faults,
    turned_corners,
)


class _Value(msgspec.Struct, rename={"across": "radiusX", "down": "radiusY"}):
    """In percent of the image's width and height."""

    x: float = 0
    y: float = 0
    width: float = 0
    height: float = 0
    across: float = 0
    down: float = 0
    rotation: float = 0
    points: list[tuple[float, float]] = []
    labels: list[str] = []
    rectanglelabels: list[str] = []
    polygonlabels: list[str] = []
    ellipselabels: list[str] = []

    @property
    def names(self) -> list[str]:
        return self.labels + self.rectanglelabels + self.polygonlabels + self.ellipselabels


class _Result(msgspec.Struct):
    type: str = ""
    id: str = ""
    value: _Value = msgspec.field(default_factory=_Value)
    original_width: float = 0
    original_height: float = 0


class _Annotation(msgspec.Struct):
    result: list[_Result]
    was_cancelled: bool = False
    ground_truth: bool = False


class _Task(msgspec.Struct):
    data: dict[str, Any]
    annotations: list[_Annotation]


def read_label_studio(file: Path, into: Annotations) -> None:
    remedy = 'Give a COCO instances file, or the export that Label Studio calls "JSON".'
    listed = JsonList(file)
    for index, task in enumerate(read_json(file, list[_Task], remedy)):
        with noting_faults(place := partial(listed.place, index), into):
            done = [own for own in task.annotations if not own.was_cancelled]
            if not (done := [own for own in done if own.ground_truth] or done):
                into.passed_over["task(s) that nobody has annotated"] += 1
                continue
            if len(done) > 1:
                raise InputError("It was annotated twice. Keep one, or mark one as ground truth.")
            texts = [value for value in task.data.values() if isinstance(value, str)]
            name = next(filter(into.finder.knows, texts), task.data.get("image", ""))
            sizes = [(own.original_width, own.original_height) for own in done[0].result]
            known, row = len(into.photos), into.photo(str(name), *max(sizes, default=()))
            if row < known:
                raise InputError(f"{into.photos[row].name} is listed twice. Remove one task.")
            # A shape and its label may be two results with one id.
            regions = defaultdict[object, list[_Result]](list)
            for number, result in enumerate(done[0].result):
                regions[result.id or number].append(result)
            for results in regions.values():
                size = into.photos[row].width / 100, into.photos[row].height / 100
                if points := [point for own in results for point in _outline(own, *size)]:
                    if len(names := {name for own in results for name in own.value.names}) != 1:
                        raise InputError(f"A shape has {len(names)} labels. Give each shape one.")
                    into.shape(place, row, names.pop(), points)
                else:
                    into.passed_over[f"result(s) of the kind '{results[0].type}'"] += 1


def _outline(result: _Result, wide: float, high: float) -> Points:
    """`wide` and `high` are the pixels in one percent."""
    own, kind = result.value, result.type.removesuffix("labels")
    x, y = own.x * wide, own.y * high
    if kind == "rectangle":
        return turned_corners((x, y, own.width * wide, own.height * high), own.rotation, pivot=0)
    if kind == "ellipse":
        return ellipse_extent(x, y, own.across * wide, own.down * high, own.rotation)
    return [(x * wide, y * high) for x, y in own.points if kind == "polygon"]
