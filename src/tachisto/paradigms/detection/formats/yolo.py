"""True boxes from YOLO text files."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from tachisto.data.files.tables import to_number
from tachisto.data.files.text import read_text
from tachisto.errors import InputError
from tachisto.paradigms.detection.formats.annotations import Annotations, line_of, noting_faults

_YOLO_NAME_FILES = ("classes.txt", "labels.txt", "*.names", "*.yaml", "*.yml")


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


def read_yolo(folder: Path, files: list[Path], into: Annotations) -> None:
    names, names_file = _yolo_names(folder)
    into.class_ids = {number: into.label(name) for number, name in names.items() if name}
    stems = {file: file.relative_to(folder).with_suffix("").as_posix() for file in files}
    named = {}
    for file, stem in stems.items():
        with noting_faults(line_of(file, 1), into):
            named[file] = into.finder.find(stem)
    # An image without a label file has no objects, unless its whole folder is another split's.
    folders = {name.rpartition("/")[0] for name in named.values() if name}
    for name in into.finder.files:
        if name.rpartition("/")[0] in folders:
            with noting_faults(partial(str, into.finder.root), into):
                into.photo(name)
    labelled = set()
    for file, found in named.items():
        aside = file.name == names_file.name or file.stem.lower().startswith(("readme", "classes"))
        if aside and not found:
            continue
        with noting_faults(line_of(file, 1), into):
            row = into.photo(stems[file])
            if row in labelled:
                raise InputError(f"Another file labels {into.photos[row].name} too. Remove one.")
            labelled.add(row)
            for number, line in enumerate(read_text(file).split("\n"), start=1):
                if words := line.partition("#")[0].split():
                    with noting_faults(place := line_of(file, number), into):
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
