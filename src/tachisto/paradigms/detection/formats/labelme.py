"""True boxes from LabelMe's JSON files, one for each image."""

import math
from collections import defaultdict
from functools import partial
from pathlib import Path

import msgspec

from tachisto.data.files.text import JsonList, read_json
from tachisto.errors import InputError
from tachisto.paradigms.detection.formats.annotations import (
    Annotations,
    Points,
    ellipse_extent,
    line_of,
    noting_faults,
)

_OPEN_SHAPES = ("point", "points", "line", "linestrip")


class _Shape(msgspec.Struct):
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | None = None


class _File(msgspec.Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str = ""
    image_width: float | None = None
    image_height: float | None = None


def read_labelme(folder: Path, files: list[Path], into: Annotations) -> None:
    remedy = "LabelMe's files list shapes. For another format, set data.annotations to the file."
    for file in files:
        content, listed = read_json(file, _File, remedy), JsonList(file, "shapes")
        with noting_faults(line_of(file, 1), into):
            # Renaming a pair of files leaves the old name inside, so the file's own name leads.
            given = into.finder.find(file.relative_to(folder).with_suffix("").as_posix())
            known, size = len(into.photos), (content.image_width or 0, content.image_height or 0)
            row = into.photo(given or content.image_path or file.stem, *size)
            if row < known:
                raise InputError(f"Another file labels {into.photos[row].name} too. Remove one.")
            # The shapes of one label and group are the parts of one object.
            objects = defaultdict[tuple[str, object], list[int]](list)
            for index, shape in enumerate(content.shapes):
                if shape.shape_type in _OPEN_SHAPES or len(shape.points) < 2:
                    into.passed_over["point(s) and line(s)"] += 1
                else:
                    group = [index] if shape.group_id is None else shape.group_id
                    objects[shape.label, str(group)].append(index)
            for (label, _), parts in objects.items():
                with noting_faults(place := partial(listed.place, parts[0]), into):
                    points = [point for part in parts for point in _outline(content.shapes[part])]
                    into.shape(place, row, label, points)


def _outline(shape: _Shape) -> Points:
    if shape.shape_type == "circle":
        radius = math.dist(*shape.points[:2])
        return ellipse_extent(*shape.points[0], radius, radius)
    return shape.points
