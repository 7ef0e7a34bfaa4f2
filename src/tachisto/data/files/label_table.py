"""Reads which file belongs to which class, split and group from a table."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from tachisto.data.files.finder import ImageFinder
from tachisto.data.files.layout import Item, Layout, split_named_by
from tachisto.data.files.listing import visible_entries
from tachisto.data.files.tables import (
    IMAGE_COLUMN,
    PERSON_COLUMN,
    WORKBOOKS,
    UserTable,
    plain_name,
    read_columns,
)
from tachisto.data.files.text import Faults
from tachisto.errors import InputError, unknown

_USUAL = {
    "image": (*IMAGE_COLUMN, "id", "name"),
    "label": ("labels", "class", "class_name", "label_name", "category", "target"),
    "split": ("set", "subset", "partition"),
    "participant": (*PERSON_COLUMN, "patient", "patient_id", "person_id"),
}
# "None" and "NA" can be classes.
_NO_LABEL = ("", "nan", "null", "n/a", "#n/a")
_ROWS_TRIED = 200


@dataclass(frozen=True)
class Columns:
    """The headings that the user has named."""

    image: str | None = None
    label: str | None = None
    split: str | None = None
    group: str | int | None = None


class _Table:
    def __init__(self, path: Path, finder: ImageFinder, given: Columns) -> None:
        names = {key: [str(own)] * bool(own) for key, own in vars(given).items() if own != "auto"}
        # Under keys of their own, so that they help to find the header and claim no column.
        hints = {f"{key} as given": own for key, own in names.items()}
        self.read: UserTable = read_columns(path, _USUAL | hints, [], "")
        self.finder = finder
        header = [cell.strip() for cell in self.read.header]
        if twice := [name for name, n in Counter(filter(None, header)).items() if n > 1]:
            raise InputError(f"{path} has two columns named {twice[0]}. Rename or remove one.")
        self.columns = {
            name: [row[place] for row in self.read.rows]
            for place, name in enumerate(header)
            if name
        }

    def heading(self, *names: object) -> str | None:
        known = {plain_name(name): name for name in reversed(self.columns)}
        return next((known[n] for name in names if (n := plain_name(str(name))) in known), None)

    def choose(self, role: str, given: str | None) -> str | None:
        if given is None:
            return self.heading(role, *_USUAL[role])
        if (found := self.heading(given)) is None:
            raise unknown(f"column of {self.read.path}", given, self.columns)
        return found

    def image_heading(self) -> str | None:
        """The column that names the most files. Numbers may only be counting the rows."""

        def fit(name: str) -> tuple[bool, int]:
            cells = set(self.columns[name][:: len(self.read.rows) // _ROWS_TRIED + 1])
            found = [cell for cell in cells if self.finder.knows(cell)]
            return not all(map(str.isdecimal, found)), len(found)

        usual = self.choose("image", None)
        fits = {name: own for name in self.columns if (own := fit(name))[1]}
        if usual in fits and fits[usual][0]:
            return usual
        best = max(fits, key=lambda name: (fits[name], name == usual), default=None)
        return best if best and (fits[best][0] or best == usual or len(fits) == 1) else None


def read_label_table(root: Path, path: Path, given: Columns) -> Layout:
    table = _Table(path, finder := ImageFinder(root), given)
    image = table.choose("image", given.image) if given.image else table.image_heading()
    if image is None:
        raise InputError(
            f"No column of {path} names the images in {root}. Check both, or name the column in "
            f"data.image_column: {', '.join(table.columns)}"
        )
    if finder.knows(image):
        raise InputError(f"{path} has no header. Give it one such as: image,label")
    split = None if given.split == "none" else table.choose("split", given.split)
    group = table.heading(given.group) if isinstance(given.group, str) else None
    if given.group == "auto":
        group = table.choose("participant", None)
    others = [name for name in table.columns if name not in (image, split, group)]
    label = table.choose("label", given.label) or (others[0] if len(others) == 1 else None)
    if label is None:
        raise InputError(
            f"It is not clear which column of {path} holds the classes. Name it in "
            f"data.label_column: {', '.join(others)}"
        )
    split = None if split == label else split
    group = None if given.group == "auto" and group in (label, image) else group
    return _layout(table, image, label, split, group)


def _layout(table: _Table, image: str, label: str, split: str | None, group: str | None) -> Layout:
    finder, faults, path = table.finder, Faults(), table.read.path
    carried = [name for name in table.columns if name not in (image, label, split)]
    carried += [group] if group and group not in carried else []
    # By file: its class in lower case, its split and its other cells.
    listed: dict[str, tuple[str, str, dict[str, str]]] = {}
    spellings: dict[str, str] = {}
    left_out: dict[str, list[str]] = {"have no label": [], "name an image that is missing": []}
    for row, given in enumerate(table.columns[image]):
        name = re.sub(r"^(-?\d+)\.0$", r"\1", table.columns[label][row])
        try:
            if name.casefold() in _NO_LABEL:
                left_out["have no label"].append(given)
            elif (file := finder.find(given)) is None:
                left_out["name an image that is missing"].append(given)
            else:
                spellings.setdefault(name.casefold(), name)
                cells = {heading: table.columns[heading][row] for heading in carried}
                own = name.casefold(), _pool(table.columns[split][row]) if split else "", cells
                if listed.setdefault(file, own)[:2] != own[:2]:
                    raise InputError(f"{file} has another label or split above. Keep one row.")
                if group and not cells[group]:
                    raise InputError(f"{group} is blank. Fill it in, or set data.group=null.")
        except InputError as fault:
            faults.add(table.read.place(row), fault)
    faults.refuse()
    if len(spellings) < 2:
        raise InputError(
            f"The column {label} of {path} gives {len(spellings)} class(es) to the images in "
            f"{finder.root}. Check data.label_column and data.root."
        )
    labels = {key: place for place, key in enumerate(sorted(spellings))}
    items = [
        Item(finder.files[file], labels[key], pool, file.rpartition(".")[0].lower(), cells)
        for file, (key, pool, cells) in sorted(listed.items())
    ]
    notes = [f"The classes are from the column {label} of {path.name}."]
    notes += [
        f"Left out {len(rows):,} row(s) that {why}, such as '{rows[0]}'."
        for why, rows in left_out.items()
        if rows
    ]
    if unlisted := [name for name in finder.files if name not in listed]:
        notes.append(f"Left out {len(unlisted):,} image(s) without a label, such as {unlisted[0]}.")
    items, split_notes = _with_pools(items, path)
    return Layout([spellings[key] for key in labels], items, notes + split_notes, group)


def _pool(cell: str) -> str:
    if (pool := split_named_by(cell)) is None:
        raise InputError(
            f"The split is '{cell}'. Give train, val or test, or set data.split_column=none."
        )
    return pool


def _with_pools(items: list[Item], path: Path) -> tuple[list[Item], list[str]]:
    """Without a column of splits, folders such as train_images and test_images give them."""
    pools, notes = [item.pool for item in items], []
    if not any(pools):
        tops = [item.stem.rpartition("/")[0].partition("/")[0] for item in items]
        named = {top: split_named_by(top) or "" for top in set(tops)}
        divided = all(named.values()) and "train" in named.values()
        pools = [named[top] if divided else "train" for top in tops]
    if "train" not in pools:
        raise InputError(f"{path} has no training image. Add some, or set data.split_column=none.")
    if "val" in pools and "test" not in pools:
        pools = ["test" if pool == "val" else pool for pool in pools]
        notes.append("No test image has a label, so the validation images are the test set.")
    return [replace(item, pool=pool) for item, pool in zip(items, pools, strict=True)], notes


def refuse_unused_table(root: Path, layout: Layout) -> None:
    """Folders are not taken for classes where a table beside them sorts the images otherwise."""
    suffixes = (".csv", ".tsv", *WORKBOOKS)
    paths = [file for file in visible_entries(root)[1] if file.suffix.lower() in suffixes]
    labels = {item.path: item.label for item in layout.items} if paths else {}
    finder = ImageFinder(root) if paths else None
    for path in paths:
        try:
            assert finder is not None
            table = _Table(path, finder, Columns())
            named = table.columns.pop(table.image_heading() or "", [])
            folders = [labels.get(finder.files.get(finder.find(n) or "", root)) for n in named]
        except InputError:
            continue  # It is about something else.
        rows = [row for row, folder in enumerate(folders) if folder is not None]
        kinds = [
            {(c[row].casefold(), folders[row]) for row in rows} for c in table.columns.values()
        ]
        counts = [(len({cell for cell, _ in own}), len(own)) for own in kinds]
        agrees = (len(layout.classes),) * 2 in counts
        if (
            not agrees
            and len(rows) >= len(labels) / 4
            and any(1 < n < len(rows) for n, _ in counts)
        ):
            raise InputError(
                f"{path} lists these images, and none of its columns agrees with the folders "
                f"{', '.join(layout.classes[:5])}. If it holds their classes, set "
                f"data.labels={path.name}. If the folders are the classes, set data.labels=folders."
            )
