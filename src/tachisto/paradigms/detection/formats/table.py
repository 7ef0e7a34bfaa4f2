"""True boxes from a CSV file."""

from functools import partial
from pathlib import Path

from tachisto.data.files.tables import IMAGE_COLUMN, read_columns, to_flag, to_number
from tachisto.errors import InputError
from tachisto.paradigms.detection.formats.annotations import (
    Annotations,
    from_corners,
    noting_faults,
)

# The first of these whose columns are all there is taken.
_CORNER_FORMS = ("x1", "y1", "x2", "y2"), ("x0", "y0", "x1", "y1"), ("x", "y", "x2", "y2")
_SIDE_FORMS = [
    (*origin, *sides)
    for sides in (("box_width", "box_height"), ("width", "height"))
    for origin in (("x", "y"), ("x0", "y0"), ("x1", "y1"))
]
_CSV_COLUMNS = {
    "image": IMAGE_COLUMN,
    "label": ("class", "class_name", "category", "object", "name"),
    "x1": ("xmin", "left"),
    "y1": ("ymin", "top"),
    "x2": ("xmax", "right"),
    "y2": ("ymax", "bottom"),
    "x": ("bbox_x",),
    "y": ("bbox_y",),
    "box_width": ("bbox_width", "w"),
    "box_height": ("bbox_height", "h"),
    "crowd": ("iscrowd",),
} | dict.fromkeys(["x0", "y0", "width", "height", "image_width", "image_height", "difficult"], ())


def read_csv(file: Path, into: Annotations) -> None:
    example = "image,label,x1,y1,x2,y2 or image,label,x,y,width,height"
    table = read_columns(file, _CSV_COLUMNS, ["image", "label"], example)
    form = next((f for f in (*_CORNER_FORMS, *_SIDE_FORMS) if table.columns.keys() >= set(f)), None)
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
                flags = (to_flag(table.cell(name, index), name) for name in ("crowd", "difficult"))
                into.box(place, row, into.label(label), xywh, None, *flags)
