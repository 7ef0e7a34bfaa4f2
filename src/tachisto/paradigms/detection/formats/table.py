"""True boxes from a CSV file."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from tachisto.data.files.tables import IMAGE_COLUMN, read_columns, to_flag, to_number
from tachisto.errors import InputError
from tachisto.paradigms.detection.formats.annotations import (
    Annotations,
    from_corners,
    noting_faults,
    refuse_unexplained_angle,
)

# The first of these whose columns are all there is taken.
_CORNER_FORMS = ("x1", "y1", "x2", "y2"), ("x0", "y0", "x1", "y1"), ("x", "y", "x2", "y2")
_SIDE_FORMS = [
    (*origin, *sides)
    for sides in (("box_width", "box_height"), ("width", "height"))
    for origin in (("x", "y"), ("x0", "y0"), ("x1", "y1"))
]
_CENTRE_FORMS = [("x_centre", "y_centre", *form[2:]) for form in _SIDE_FORMS]


def _of_a_box(*names: str) -> list[str]:
    return [prefix + name for prefix in ("", "box", "bbox", "bndbox", "rect") for name in names]


_CSV_COLUMNS: dict[str, Sequence[str]] = {
    "image": IMAGE_COLUMN,
    "label": [
        *(word + end for end in ("", "name") for word in ("label", "class", "category", "object")),
        *("class_label", "labels", "tag", "name"),
    ],
    "x1": _of_a_box("x1", "xmin", "minx", "left", "xtl"),
    "y1": _of_a_box("y1", "ymin", "miny", "top", "ytl"),
    "x2": _of_a_box("x2", "xmax", "maxx", "right", "xbr"),
    "y2": _of_a_box("y2", "ymax", "maxy", "bottom", "ybr"),
    "x": _of_a_box("x"),
    "y": _of_a_box("y"),
    "x_centre": _of_a_box("xcenter", "centerx", "centrex", "cx", "xc"),
    "y_centre": _of_a_box("ycenter", "centery", "centrey", "cy", "yc"),
    "box_width": _of_a_box("width", "w")[1:],
    "box_height": _of_a_box("height", "h")[1:],
    "image_width": ("img_width",),
    "image_height": ("img_height",),
    "crowd": ("iscrowd",),
    "rotation": ("angle", "theta"),
} | dict.fromkeys(["x0", "y0", "width", "height", "difficult"], ())


def read_csv(file: Path, into: Annotations) -> None:
    example = "image,label,x1,y1,x2,y2 or image,label,x,y,width,height"
    table = read_columns(file, _CSV_COLUMNS, ["image", "label"], example)
    forms = (*_CORNER_FORMS, *_SIDE_FORMS, *_CENTRE_FORMS)
    form = next((f for f in forms if table.columns.keys() >= set(f)), None)
    if form is None:
        raise InputError(
            f"{file} has neither corners nor sides. Give it the header {example}, in pixels, with "
            "x and y at a box's top left corner."
        )
    # A width and height that are not the box's are its image's.
    sized = [
        f"image_{s}" if s in form or f"image_{s}" in table.columns else s
        for s in ("width", "height")
    ]
    for index, (image, label) in enumerate(
        zip(table.columns["image"], table.columns["label"], strict=True)
    ):
        with noting_faults(place := partial(table.place, index), into):
            size = (to_number(table.cell(name, index) or 0, name) for name in sized)
            row, cells = into.photo(image, *size), [table.cell(name, index) for name in form]
            if label or any(cells):
                values = list(map(to_number, cells, form))
                xywh = from_corners(*values) if form in _CORNER_FORMS else values
                if form in _CENTRE_FORMS:
                    xywh = [xywh[0] - xywh[2] / 2, xywh[1] - xywh[3] / 2, *xywh[2:]]
                refuse_unexplained_angle(to_number(table.cell("rotation", index) or 0, "rotation"))
                flags = (to_flag(table.cell(name, index), name) for name in ("crowd", "difficult"))
                into.box(place, row, into.label(label), xywh, None, *flags)
