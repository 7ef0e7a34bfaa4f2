"""True boxes from Pascal VOC XML."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lxml import etree

from tachisto.data.files.tables import to_flag, to_number
from tachisto.errors import InputError
from tachisto.paradigms.detection.formats.annotations import (
    Annotations,
    from_corners,
    line_of,
    noting_faults,
    turned_corners,
)


def read_xml(files: list[Path], into: Annotations) -> Iterator[tuple[Path, Any]]:
    parser = etree.XMLParser(resolve_entities=False, no_network=True)
    for file in files:
        try:
            yield file, etree.fromstring(file.read_bytes().lstrip(b" \t\r\n"), parser)
        except etree.XMLSyntaxError as error:
            into.faults.add(line_of(file, error.lineno)(), f"It is not valid XML: {error.msg}.")


def read_voc(folder: Path, file: Path, root: Any, into: Annotations) -> None:
    named = root.find("filename")
    with noting_faults(line_of(file, (root if named is None else named).sourceline), into):
        if root.tag != "annotation":
            raise InputError(
                "It is neither Pascal VOC, which starts with <annotation>, nor CVAT's."
            )
        # Renaming a pair of files leaves the old <filename> inside, so the XML's name leads.
        given = into.finder.find(file.relative_to(folder).with_suffix("").as_posix())
        size = (to_number(text(root, f"size/{s}") or 0, s) for s in ("width", "height"))
        known = len(into.photos)
        row = into.photo(given or text(root, "filename") or file.stem, *size)
        if row < known:
            raise InputError(f"Another file labels {into.photos[row].name} too. Remove one.")
        for node in root.iterfind("object"):
            with noting_faults(place := line_of(file, node.sourceline), into):
                x1, y1, x2, y2 = (
                    to_number(text(node, f"bndbox/{name}"), name)
                    for name in ("xmin", "ymin", "xmax", "ymax")
                )
                # VOC counts pixels from 1, and includes both corners.
                xywh = from_corners(x1 - 1, y1 - 1, x2, y2)
                crowd, hard = (to_flag(text(node, n), n) for n in ("iscrowd", "difficult"))
                # Where CVAT puts it.
                turn = text(node, "attributes/attribute[name='rotation']/value") or 0
                corners = turned_corners(xywh, to_number(turn, "rotation"))
                into.shape(place, row, text(node, "name"), corners, crowd=crowd, difficult=hard)


def text(node: Any, path: str) -> str:
    return (node.findtext(path) or "").strip()
