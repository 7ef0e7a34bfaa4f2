"""Tells which format a file or folder of true boxes has, and reads it."""

from collections.abc import Sequence
from pathlib import Path

from tachisto.data.files.listing import visible_files
from tachisto.data.files.text import holds_a_list
from tachisto.errors import InputError
from tachisto.paradigms.detection.formats.annotations import Annotations
from tachisto.paradigms.detection.formats.coco import read_coco
from tachisto.paradigms.detection.formats.cvat import read_cvat
from tachisto.paradigms.detection.formats.label_studio import read_label_studio
from tachisto.paradigms.detection.formats.labelme import read_labelme
from tachisto.paradigms.detection.formats.table import read_csv
from tachisto.paradigms.detection.formats.voc import read_voc, read_xml
from tachisto.paradigms.detection.formats.yolo import read_yolo


def read_annotations(
    root: Path,
    source: Path,
    classes: Sequence[str] | str | None = None,
    rename: dict[str, str] | None = None,
    class_names: Path | None = None,
) -> Annotations:
    into = Annotations(root, rename or {})
    _read_by_kind(source, into, class_names)
    into.finish(source)
    # Not every class that the file declares, since only some formats can declare an absent one.
    boxed = [into.classes[label] for label in into.first_box]
    into.restrict([classes] if isinstance(classes, str) else classes or boxed)
    return into


def _read_by_kind(source: Path, into: Annotations, class_names: Path | None) -> None:
    files = [source] if source.is_file() else visible_files(source)
    xml, texts, jsons = (
        [file for file in files if file.suffix.lower() == suffix]
        for suffix in (".xml", ".txt", ".json")
    )
    if xml:
        for file, root in read_xml(xml, into):
            if root.tag == "annotations":
                read_cvat(file, root, into)
            elif file == source:
                raise InputError(f"Set data.annotations to the folder of VOC files, not {source}.")
            else:
                read_voc(source, file, root, into)
    elif source.suffix.lower() in (".yaml", ".yml"):
        raise InputError(f"Set data.annotations to the folder of label files, not {source}.")
    elif jsons == [source]:
        (read_label_studio if holds_a_list(source) else read_coco)(source, into)
    elif source.is_file():
        read_csv(source, into)
    else:
        # A README or a file of notes may lie among the labels.
        own_texts, own_jsons = (
            [f for f in kind if into.finder.knows(f.relative_to(source).with_suffix("").as_posix())]
            for kind in (texts, jsons)
        )
        if len(own_jsons) > len(own_texts):
            read_labelme(source, own_jsons, into)
        elif texts:
            read_yolo(source, texts, into, class_names)
        else:
            raise InputError(
                f"{source} holds no VOC, YOLO or LabelMe files for these images. For COCO, Label "
                "Studio or CSV, set data.annotations to the file itself."
            )
