"""Reads which file belongs to which class, split and group from a table."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from tachisto.data.files.finder import ImageFinder
from tachisto.data.files.layout import Item, Layout, are_numbered, split_named_by
from tachisto.data.files.listing import visible_entries
from tachisto.data.files.tables import (
    IMAGE_COLUMN,
    PERSON_COLUMN,
    WORKBOOKS,
    UserTable,
    is_blank,
    plain_name,
    read_columns,
    to_number,
)
from tachisto.data.files.text import Faults
from tachisto.errors import InputError, unknown

_USUAL = {
    "image": (*IMAGE_COLUMN, "id", "name"),
    "label": ("labels", "class", "class_name", "label_name", "category", "target"),
    "split": ("set", "subset", "partition"),
    "participant": (*PERSON_COLUMN, "patient", "patient_id", "person_id"),
}
# pandas writes 3 as 3.0 in a column that has a gap.
_WHOLE = re.compile(r"^(-?\d+)\.0$")
# "None" can be a class.
_NO_LABEL = ("", "na", "nan", "null", "n/a", "#n/a")
_ROWS_TRIED = 200


@dataclass(frozen=True)
class Columns:
    """The headings that the user has named."""

    image: str | None = None
    label: str | None = None
    split: str | None = None
    group: str | int | None = None
    target: str | None = None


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
            name: [_WHOLE.sub(r"\1", row[place]) for row in self.read.rows]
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

    def image_headings(self, given: Columns) -> list[str]:
        """The columns that name the most files. Numbers may only be counting the rows."""

        def fit(name: str) -> tuple[bool, int]:
            cells = set(self.columns[name][:: len(self.read.rows) // _ROWS_TRIED + 1])
            found = [cell for cell in cells if self.finder.knows(cell)]
            return not all(map(str.isdecimal, found)), len(found)

        taken = {self.heading(own) for own in (given.label, given.split, given.target) if own}
        fits = {name: own for name in self.columns if name not in taken and (own := fit(name))[1]}
        # A heading such as `file` settles it, and `id` does not.
        named = self.heading("image", *IMAGE_COLUMN)
        if named is not None and named in fits:
            return [named]
        best = [name for name, own in fits.items() if own == max(fits.values())]
        return [n for n in best if n == best[0] or self.columns[n] != self.columns[best[0]]]


def read_label_table(root: Path, path: Path, given: Columns) -> Layout:
    table = _Table(path, finder := ImageFinder(root), given)
    found = [table.choose("image", given.image)] if given.image else table.image_headings(given)
    if len(found) != 1 or (image := found[0]) is None:
        how_many = "More than one column" if found else "No column"
        raise InputError(
            f"{how_many} of {path} names the images in {root}. Check both, or name the column in "
            f"data.image_column: {', '.join(table.columns)}"
        )
    if finder.knows(image):
        raise InputError(f"{path} has no header. Give it one such as: image,label")
    split = None if given.split == "none" else table.choose("split", given.split)
    group = table.heading(given.group) if isinstance(given.group, str) else None
    others = [name for name in table.columns if name not in (image, split, group)]
    if given.group == "auto":
        group = table.choose("participant", None)
    if given.target:
        target = str(table.choose("label", given.target))
        label = table.choose("label", given.label) if given.label else None
        return _layout(table, image, label, split, group, target)
    label = table.choose("label", given.label) or (others[0] if len(others) == 1 else None)
    if label is None:
        raise InputError(
            f"It is not clear which column of {path} holds the classes. Name it in "
            f"data.label_column: {', '.join(others)}"
        )
    split = None if split == label else split
    group = None if given.group == "auto" and group in (label, image) else group
    return _layout(table, image, label, split, group)


def _layout(
    table: _Table,
    image: str,
    label: str | None,
    split: str | None,
    group: str | None,
    target: str | None = None,
) -> Layout:
    finder, faults, path = table.finder, Faults(), table.read.path
    carried = [name for name in table.columns if name not in (image, label, split)]
    carried += [group] if group and group not in carried else []
    # By file: its class in lower case, its split and its other cells.
    listed: dict[str, tuple[str, str, dict[str, str]]] = {}
    spellings: dict[str, str] = {}
    left_out: dict[str, list[str]] = {"have no label": [], "name an image that is missing": []}
    for row, given in enumerate(table.columns[image]):
        name = table.columns[label][row] if label else "all"
        # A and a are two classes of letters.
        key = name if len(name) == 1 else name.casefold()
        try:
            if name.casefold() in _NO_LABEL or (target and is_blank(table.columns[target][row])):
                left_out["have no label"].append(given)
            elif (file := finder.find(given)) is None:
                left_out["name an image that is missing"].append(given)
            else:
                spellings.setdefault(key, name)
                cells = {heading: table.columns[heading][row] for heading in carried}
                own = key, _pool(table.columns[split][row]) if split else "", cells
                if listed.setdefault(file, own)[:2] != own[:2] or (
                    target and listed[file] is not own
                ):
                    raise InputError(
                        f"{file} has another label, number or split above. Keep one row."
                    )
                if target:
                    cells[target] = repr(to_number(cells[target], target))
                if group and not cells[group]:
                    raise InputError(f"{group} is blank. Fill it in, or set data.group=null.")
        except InputError as fault:
            faults.add(table.read.place(row), fault)
    faults.refuse()
    if len(spellings) < (1 if target else 2):
        raise InputError(
            f"The column {label} of {path} gives {len(spellings)} class(es) to the images in "
            f"{finder.root}. Check data.label_column and data.root."
        )
    labels = {key: place for place, key in enumerate(sorted(spellings))}
    items = [
        Item(finder.files[file], labels[key], pool, file.rpartition(".")[0].lower(), cells)
        for file, (key, pool, cells) in sorted(listed.items())
    ]
    gives = f"{target} their numbers" if target else f"{label} their classes"
    notes = [f"In {path.name}, the column {image} gives the images, and {gives}."]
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


def unused_tables(root: Path, layout: Layout) -> list[str]:
    """Notes on tables that list the images. One that seems to hold other classes is refused."""
    suffixes = (".csv", ".tsv", *WORKBOOKS)
    paths = [file for file in visible_entries(root)[1] if file.suffix.lower() in suffixes]
    if not paths:
        return []
    labels, finder, notes = {item.path: item.label for item in layout.items}, ImageFinder(root), []
    for path in paths:
        try:
            table = _Table(path, finder, Columns())
            named = table.columns.pop(next(iter(table.image_headings(Columns())), ""), [])
            folders = [labels.get(finder.files.get(finder.find(n) or "", root)) for n in named]
        except InputError:
            continue  # It is about something else.
        rows = [row for row, folder in enumerate(folders) if folder is not None]
        kinds = {n: {cells[row].casefold() for row in rows} for n, cells in table.columns.items()}
        agrees = any(
            len(kinds[n])
            == len(layout.classes)
            == len({(c[r].casefold(), folders[r]) for r in rows})
            for n, c in table.columns.items()
        )
        sorting = [name for name, own in kinds.items() if 1 < len(own) <= len(rows) / 2]
        if agrees or len(rows) < len(labels) / 4 or not sorting:
            continue
        in_words = len(kinds) == 1 and any(map(str.isalpha, "".join(kinds[sorting[0]])))
        if table.choose("label", None) in sorting or in_words or are_numbered(layout.classes):
            raise InputError(
                f"{path} lists these images, and none of its columns agrees with the folders "
                f"{', '.join(layout.classes[:5])}. If it holds their classes, set "
                f"data.labels={path.name}. If the folders are the classes, set data.labels=folders."
            )
        notes.append(f"The classes are the folders. For those in {path.name}, set data.labels.")
    return notes
