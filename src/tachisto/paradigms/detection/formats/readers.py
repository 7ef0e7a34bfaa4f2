"""Reads true boxes from COCO JSON, Pascal VOC XML, YOLO text or CSV."""

from collections.abc import Sequence
from pathlib import Path

from tachisto.data.files.images import visible_files
from tachisto.errors import InputError
from tachisto.paradigms.detection.formats.annotations import Annotations
from tachisto.paradigms.detection.formats.coco import read_coco
from tachisto.paradigms.detection.formats.table import read_csv
from tachisto.paradigms.detection.formats.voc import read_voc
from tachisto.paradigms.detection.formats.yolo import read_yolo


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
        (read_coco if suffix == ".json" else read_csv)(source, into)
        return
    files = list(visible_files(source))
    if xml := [file for file in files if file.suffix.lower() == ".xml"]:
        read_voc(source, xml, into)
    elif texts := [file for file in files if file.suffix.lower() == ".txt"]:
        read_yolo(source, texts, into)
    else:
        raise InputError(
            f"{source} holds no VOC .xml or YOLO .txt files. For COCO JSON or CSV, set "
            "data.annotations to the file itself."
        )
