"""True boxes from COCO JSON."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from tachisto.data.files.finder import CocoImage
from tachisto.data.files.text import JsonList, read_json
from tachisto.errors import InputError
from tachisto.paradigms.detection.formats.annotations import (
    Annotations,
    Place,
    noting_faults,
    refuse_unexplained_angle,
    turned_corners,
)


class _CocoClass(msgspec.Struct):
    id: int | str
    name: str | int
    supercategory: str | int | None = None


class _CvatAttributes(msgspec.Struct):
    rotation: float = 0


class _CocoBox(msgspec.Struct):
    image_id: int | str
    category_id: int | str
    bbox: tuple[float, float, float, float]
    area: float | None = None
    iscrowd: bool | float | None = None
    difficult: bool | float | None = None
    attributes: _CvatAttributes | list[Any] | str | None = None
    rotation: float | None = None
    angle: float | None = None


class _Coco(msgspec.Struct):
    images: list[CocoImage]
    categories: list[_CocoClass]
    annotations: list[_CocoBox]


def read_coco(file: Path, into: Annotations) -> None:
    remedy = "A COCO instances file lists images, categories and annotations with a bbox."
    content = read_json(file, _Coco, remedy)

    def entries(part: str) -> Iterator[tuple[Place, Any]]:
        listed = JsonList(file, part)
        return ((partial(listed.place, i), entry) for i, entry in enumerate(getattr(content, part)))

    # COCO breaks ties between scores by the images' ids, so rows follow those.
    for place, image in sorted(
        entries("images"), key=lambda e: (isinstance(e[1].id, str), e[1].id)
    ):
        with noting_faults(place, into):
            known = len(into.photos)
            row = into.photo(image.file_name, image.width or 0, image.height or 0)
            if image.id in into.image_ids or row < known:
                raise InputError("This id or file is listed twice. Remove one entry.")
            into.image_ids[image.id] = row
    for place, category in entries("categories"):
        with noting_faults(place, into):
            if category.id in into.class_ids:
                raise InputError("This id is listed twice. Remove one entry.")
            into.class_ids[category.id] = into.label(str(category.name))
    into.faults.refuse()
    above = {own.supercategory for own in content.categories if own.supercategory != own.name}
    into.headings = {own.id for own in content.categories if own.name in above}
    into.headings -= {box.category_id for box in content.annotations}
    names = {category.id: str(category.name) for category in content.categories}
    for place, box in entries("annotations"):
        with noting_faults(place, into):
            if box.image_id not in into.image_ids:
                raise InputError(f"image_id {box.image_id!r} is not among the images. Add it.")
            if box.category_id not in into.class_ids:
                raise InputError(f"category_id {box.category_id!r} is not a category. Add it.")
            row, label = into.image_ids[box.image_id], into.class_ids[box.category_id]
            refuse_unexplained_angle(box.rotation or box.angle)
            about: Any = {"crowd": bool(box.iscrowd), "difficult": bool(box.difficult)}
            about["area"] = box.area or None
            if isinstance(box.attributes, _CvatAttributes) and box.attributes.rotation:
                corners = turned_corners(box.bbox, box.attributes.rotation)
                into.shape(place, row, names[box.category_id], corners, **about)
            else:
                into.box(place, row, label, box.bbox, **about)
