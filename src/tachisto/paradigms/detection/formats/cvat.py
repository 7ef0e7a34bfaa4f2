"""True boxes from the XML file of "CVAT for images"."""

from pathlib import Path
from typing import Any

from tachisto.data.files.tables import to_number
from tachisto.errors import InputError
from tachisto.paradigms.detection.formats.annotations import (
    Annotations,
    Points,
    ellipse_extent,
    from_corners,
    line_of,
    noting_faults,
    turned_corners,
)


def read_cvat(file: Path, root: Any, into: Annotations) -> None:
    if root.find("track") is not None:
        raise InputError(f'{file} holds tracks. Export it as "CVAT for images".')
    for image in root.iterfind("image"):
        with noting_faults(line_of(file, image.sourceline), into):
            known = len(into.photos)
            row = into.photo(image.get("name", ""), *_numbers(image, "width", "height", blank="0"))
            if row < known:
                raise InputError(f"{into.photos[row].name} is listed twice. Remove one entry.")
            for node in image.iterfind("*"):
                with noting_faults(place := line_of(file, node.sourceline), into):
                    if points := _outline(node):
                        into.shape(place, row, node.get("label", ""), points)
                    else:
                        into.passed_over[f"shape(s) of the kind '{node.tag}'"] += 1


def _numbers(node: Any, *names: str, blank: str = "") -> list[float]:
    return [to_number(node.get(name, blank), name) for name in names]


def _outline(node: Any) -> Points:
    (degrees,) = _numbers(node, "rotation", blank="0")
    if node.tag == "box":
        return turned_corners(from_corners(*_numbers(node, "xtl", "ytl", "xbr", "ybr")), degrees)
    if node.tag == "mask":
        return turned_corners(_numbers(node, "left", "top", "width", "height"), 0)
    if node.tag == "ellipse":
        return ellipse_extent(*_numbers(node, "cx", "cy", "rx", "ry", "rotation", blank="0"))
    if node.tag == "polygon":
        pairs = (point.partition(",")[::2] for point in node.get("points", "").split(";"))
        return [[to_number(value, "A coordinate") for value in pair] for pair in pairs]
    return []
