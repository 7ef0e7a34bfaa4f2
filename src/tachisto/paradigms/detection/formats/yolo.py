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


def _yaml(file: Path) -> dict[str, Any]:
    try:
        # As text, so that a class named "no" or "1" stays what it is.
        content = yaml.load(read_text(file), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{file} is not valid YAML: {error}") from None
    return content if isinstance(content, dict) else {}


def _names_in(file: Path) -> dict[int, str]:
    names: Any = [line.strip() for line in read_text(file).strip().split("\n")]
    if file.suffix in (".yaml", ".yml"):
        names = _yaml(file).get("names")
    numbered = names.items() if isinstance(names, dict) else enumerate(names or ())
    return {int(to_number(number, "A class number")): str(name) for number, name in numbered}


def _near(folder: Path, patterns: Sequence[str]) -> list[list[Path]]:
    """The files in it, and in each of the two folders above."""
    parents = [folder, *folder.resolve().parents[:2]]
    return [[f for pattern in patterns for f in sorted(own.glob(pattern))] for own in parents]


def _yolo_names(folder: Path, given: Path | None) -> tuple[dict[int, str], Path]:
    for files in [[given]] if given else _near(folder, _YOLO_NAME_FILES):
        found = [(names, file) for file in files if (names := _names_in(file))]
        if rivals := [file for names, file in found if names != found[0][0]]:
            raise InputError(
                f"{found[0][1]} and {rivals[0]} give the classes different names. Name the right "
                "one in data.class_names."
            )
        if found:
            return found[0]
    raise InputError(
        f"YOLO labels need their class names. Put classes.txt, a name a line, in {folder}, or a "
        "data.yaml with `names` there or up to two folders above; or set data.class_names=FILE."
    )


def _refuse_key_points(folder: Path, long_rows: list[list[float]]) -> None:
    """A pose's row is a box and then points inside it, which would be read as an outline."""

    def is_a_pose(row: list[float]) -> bool:
        x, y, w, h = row[:4]
        points = [point for point in zip(row[4::2], row[5::2], strict=True) if any(point)]
        return all(abs(a - x) <= w / 2 + 0.01 and abs(b - y) <= h / 2 + 0.01 for a, b in points)

    if not long_rows:
        return
    near = (file for files in _near(folder, _YOLO_NAME_FILES[-2:]) for file in files)
    stated = any("kpt_shape" in _yaml(file) for file in near)
    alike = len(long_rows[0]) > 6 and len(set(map(len, long_rows))) == 1
    if stated or (alike and all(map(is_a_pose, long_rows))):
        raise InputError(f"The rows in {folder} have key points. Keep their first five numbers.")


def read_yolo(folder: Path, files: list[Path], into: Annotations, given: Path | None) -> None:
    names, names_file = _yolo_names(folder, given)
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
    labelled, long_rows = set(), []
    for file, found in named.items():
        aside = file.name == names_file.name or file.stem.lower().startswith(("readme", "classes"))
        if aside and not found:
            continue
        with noting_faults(line_of(file, 1), into):
            row = into.photo(stems[file])
            if row in labelled:
                raise InputError(f"Another file labels {into.photos[row].name} too. Remove one.")
            labelled.add(row)
            seen = set()
            for number, line in enumerate(read_text(file).split("\n"), start=1):
                if words := line.partition("#")[0].split():
                    with noting_faults(place := line_of(file, number), into):
                        label = to_number(words[0], "The class")
                        if label not in into.class_ids:
                            raise InputError(f"Class {words[0]} is not in {names_file}. Add it.")
                        photo, values = into.photos[row], _shares(words[1:])
                        if (label, *values) in seen:
                            into.passed_over["repeated row(s), as Ultralytics does"] += 1
                            continue
                        seen.add((label, *values))
                        long_rows += [values] * (len(values) > 4)
                        xywh = _yolo_box(values, photo.width, photo.height)
                        into.box(place, row, into.class_ids[int(label)], xywh)
    _refuse_key_points(folder, long_rows)
    into.enclosed += len(long_rows)
    if bare := len(into.photos) - len(labelled):
        into.notes.append(f"{bare:,} image(s) have no label file, and count as having no objects.")


def _shares(words: Sequence[str]) -> list[float]:
    values = [to_number(word.replace(",", "."), "A coordinate") for word in words]
    # Rounding lets a share overshoot a little.
    if len(values) < 4 or len(values) % 2 or not all(-0.01 <= v <= 1.01 for v in values):
        raise InputError(
            "Give: class, centre x, centre y, width, height, as shares from 0 to 1, and no key "
            "points."
        )
    return values


def _yolo_box(values: list[float], width: int, height: int) -> list[float]:
    if len(values) == 4:
        x, y, w, h = values
        x, y = x - w / 2, y - h / 2
    else:  # an outline
        x, y = min(values[::2]), min(values[1::2])
        w, h = max(values[::2]) - x, max(values[1::2]) - y
    # Six decimals of a share say no more than a hundredth of a pixel.
    return [round(value, 2) for value in (x * width, y * height, w * width, h * height)]
