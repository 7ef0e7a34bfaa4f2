"""Reads true boxes from COCO JSON, Pascal VOC XML, YOLO text or CSV."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import yaml
from lxml import etree

from tachisto.data.boxes.annotations import Annotations, Place
from tachisto.data.images import visible_files
from tachisto.data.tables import IMAGE_COLUMN, read_columns, to_flag, to_number
from tachisto.data.text_files import JsonList, read_json, read_text
from tachisto.errors import InputError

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
_YOLO_NAME_FILES = ("classes.txt", "labels.txt", "*.names", "*.yaml", "*.yml")


def read_annotations(
    root: Path,
    source: Path,
    classes: Sequence[str] | str | None = None,
    rename: dict[str, str] | None = None,
) -> Annotations:
    into = Annotations(root, rename or {})
    _read_by_kind(source, into)
    into.finish(source)
    # Not every class that the file declares, since only some formats can declare an absent one.
    boxed = [into.classes[label] for label in into.first_box]
    into.restrict([classes] if isinstance(classes, str) else classes or boxed)
    return into


def _read_by_kind(source: Path, into: Annotations) -> None:
    suffix = source.suffix.lower()
    if source.is_file():
        if suffix in (".xml", ".yaml", ".yml"):
            raise InputError(f"Set data.annotations to the folder of label files, not {source}.")
        (_read_coco if suffix == ".json" else _read_csv)(source, into)
        return
    files = list(visible_files(source))
    if xml := [file for file in files if file.suffix.lower() == ".xml"]:
        _read_voc(source, xml, into)
    elif texts := [file for file in files if file.suffix.lower() == ".txt"]:
        _read_yolo(source, texts, into)
    else:
        raise InputError(
            f"{source} holds no VOC .xml or YOLO .txt files. For COCO JSON or CSV, set "
            "data.annotations to the file itself."
        )


@contextmanager
def _at(place: Place, into: Annotations) -> Iterator[None]:
    try:
        yield
    except InputError as fault:
        into.faults.add(place(), fault)


def _line(file: Path, number: int | None) -> Place:
    return lambda: f"{file}, line {number}"


def _from_corners(x1: float, y1: float, x2: float, y2: float) -> list[float]:
    # Rounded, so that corners and sides that were written from one box give that box.
    return [round(value, 6) for value in (x1, y1, x2 - x1, y2 - y1)]


class CocoImage(msgspec.Struct):
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None


class _CocoClass(msgspec.Struct):
    id: int | str
    name: str | int


class _CocoBox(msgspec.Struct):
    image_id: int | str
    category_id: int | str
    bbox: tuple[float, float, float, float]
    area: float | None = None
    iscrowd: bool | float | None = None
    difficult: bool | float | None = None


class _Coco(msgspec.Struct):
    images: list[CocoImage]
    categories: list[_CocoClass]
    annotations: list[_CocoBox]


def _read_coco(file: Path, into: Annotations) -> None:
    remedy = "A COCO instances file lists images, categories and annotations with a bbox."
    content = read_json(file, _Coco, remedy)

    def entries(part: str) -> Iterator[tuple[Place, Any]]:
        listed = JsonList(file, part)
        return ((partial(listed.place, i), entry) for i, entry in enumerate(getattr(content, part)))

    # COCO breaks ties between scores by the images' ids, so rows follow those.
    for place, image in sorted(
        entries("images"), key=lambda e: (isinstance(e[1].id, str), e[1].id)
    ):
        with _at(place, into):
            known = len(into.photos)
            row = into.photo(image.file_name, image.width or 0, image.height or 0)
            if image.id in into.image_ids or row < known:
                raise InputError("This id or file is listed twice. Remove one entry.")
            into.image_ids[image.id] = row
    for place, category in entries("categories"):
        with _at(place, into):
            if category.id in into.class_ids:
                raise InputError("This id is listed twice. Remove one entry.")
            into.class_ids[category.id] = into.label(str(category.name))
    into.faults.refuse()
    for place, box in entries("annotations"):
        with _at(place, into):
            if box.image_id not in into.image_ids:
                raise InputError(f"image_id {box.image_id!r} is not among the images. Add it.")
            if box.category_id not in into.class_ids:
                raise InputError(f"category_id {box.category_id!r} is not a category. Add it.")
            row, label = into.image_ids[box.image_id], into.class_ids[box.category_id]
            flags = bool(box.iscrowd), bool(box.difficult)
            into.box(place, row, label, box.bbox, box.area or None, *flags)


def _read_voc(folder: Path, files: list[Path], into: Annotations) -> None:
    parser = etree.XMLParser(resolve_entities=False, no_network=True)

    def text(node: Any, path: str) -> str:
        return (node.findtext(path) or "").strip()

    for file in files:
        try:
            root = etree.fromstring(file.read_bytes().lstrip(b" \t\r\n"), parser)
        except etree.XMLSyntaxError as error:
            into.faults.add(_line(file, error.lineno)(), f"It is not valid XML: {error.msg}.")
            continue
        named = root.find("filename")
        with _at(_line(file, (root if named is None else named).sourceline), into):
            if root.tag != "annotation":
                raise InputError("It is not Pascal VOC, which starts with <annotation>.")
            # Renaming a pair of files leaves the old <filename> inside, so the XML's name leads.
            given = into.finder.find(file.relative_to(folder).with_suffix("").as_posix())
            size = (to_number(text(root, f"size/{s}") or 0, s) for s in ("width", "height"))
            known = len(into.photos)
            row = into.photo(given or text(root, "filename") or file.stem, *size)
            if row < known:
                raise InputError(f"Another file labels {into.photos[row].name} too. Remove one.")
            for node in root.iterfind("object"):
                with _at(place := _line(file, node.sourceline), into):
                    x1, y1, x2, y2 = (
                        to_number(text(node, f"bndbox/{name}"), name)
                        for name in ("xmin", "ymin", "xmax", "ymax")
                    )
                    # VOC counts pixels from 1, and includes both corners.
                    xywh = _from_corners(x1 - 1, y1 - 1, x2, y2)
                    flags = (to_flag(text(node, name), name) for name in ("iscrowd", "difficult"))
                    into.box(place, row, into.label(text(node, "name")), xywh, None, *flags)


def _yolo_names(folder: Path) -> tuple[dict[int, str], Path]:
    for parent in [folder, *folder.resolve().parents[:2]]:
        for file in (f for pattern in _YOLO_NAME_FILES for f in sorted(parent.glob(pattern))):
            names: Any = [line.strip() for line in read_text(file).strip().split("\n")]
            if file.suffix in (".yaml", ".yml"):
                try:
                    # As text, so that a class named "no" or "1" stays what it is.
                    content = yaml.load(read_text(file), yaml.BaseLoader)
                except yaml.YAMLError as error:
                    raise InputError(f"{file} is not valid YAML: {error}") from None
                if isinstance(content, dict) and "kpt_shape" in content:
                    raise InputError(f"{file} describes key points. Give labels of boxes alone.")
                names = content.get("names") if isinstance(content, dict) else None
            if isinstance(names, list | dict):
                numbered = names.items() if isinstance(names, dict) else enumerate(names)
                return {int(to_number(n, "A class number")): str(v) for n, v in numbered}, file
    raise InputError(
        f"YOLO labels need their class names. Put classes.txt, a name a line, in {folder}, or a "
        "data.yaml with `names` there or up to two folders above."
    )


def _read_yolo(folder: Path, files: list[Path], into: Annotations) -> None:
    names, names_file = _yolo_names(folder)
    into.class_ids = {number: into.label(name) for number, name in names.items() if name}
    stems = {file: file.relative_to(folder).with_suffix("").as_posix() for file in files}
    named = {}
    for file, stem in stems.items():
        with _at(_line(file, 1), into):
            named[file] = into.finder.find(stem)
    # An image without a label file has no objects, unless its whole folder is another split's.
    folders = {name.rpartition("/")[0] for name in named.values() if name}
    for name in into.finder.files:
        if name.rpartition("/")[0] in folders:
            with _at(partial(str, into.finder.root), into):
                into.photo(name)
    labelled = set()
    for file, found in named.items():
        aside = file.name == names_file.name or file.stem.lower().startswith(("readme", "classes"))
        if aside and not found:
            continue
        with _at(_line(file, 1), into):
            row = into.photo(stems[file])
            if row in labelled:
                raise InputError(f"Another file labels {into.photos[row].name} too. Remove one.")
            labelled.add(row)
            for number, line in enumerate(read_text(file).split("\n"), start=1):
                if words := line.partition("#")[0].split():
                    with _at(place := _line(file, number), into):
                        label = to_number(words[0], "The class")
                        if label not in into.class_ids:
                            raise InputError(f"Class {words[0]} is not in {names_file}. Add it.")
                        photo = into.photos[row]
                        xywh = _yolo_box(words[1:], photo.width, photo.height)
                        into.box(place, row, into.class_ids[int(label)], xywh)
    if bare := len(into.photos) - len(labelled):
        into.notes.append(f"{bare:,} image(s) have no label file, and count as having no objects.")


def _yolo_box(words: Sequence[str], width: int, height: int) -> list[float]:
    values = [to_number(word.replace(",", "."), "A coordinate") for word in words]
    # Rounding lets a share overshoot a little.
    if len(values) < 4 or len(values) % 2 or not all(-0.01 <= v <= 1.01 for v in values):
        raise InputError("Give: class, centre x, centre y, width, height, as shares from 0 to 1.")
    if len(values) == 4:
        x, y, w, h = values
        x, y = x - w / 2, y - h / 2
    else:  # an outline
        x, y = min(values[::2]), min(values[1::2])
        w, h = max(values[::2]) - x, max(values[1::2]) - y
    # Six decimals of a share say no more than a hundredth of a pixel.
    return [round(value, 2) for value in (x * width, y * height, w * width, h * height)]


def _read_csv(file: Path, into: Annotations) -> None:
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
        with _at(place := partial(table.place, index), into):
            size = (to_number(table.cell(name, index) or 0, name) for name in sized)
            row, cells = into.photo(image, *size), [table.cell(name, index) for name in form]
            if label or any(cells):
                values = list(map(to_number, cells, form))
                xywh = _from_corners(*values) if form in _CORNER_FORMS else values
                flags = (to_flag(table.cell(name, index), name) for name in ("crowd", "difficult"))
                into.box(place, row, into.label(label), xywh, None, *flags)
