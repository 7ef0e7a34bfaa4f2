"""Finds the images that must stay on one side of a split: a subject's, a video's, near-copies."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from tachisto.data.files.layout import PRECEDENCE, Item
from tachisto.data.look_alikes import Groups, joined, near_copies
from tachisto.errors import InputError
from tachisto.settings import such_that


def _is_pattern(text: str) -> bool:
    try:
        return bool(re.compile(text).pattern)
    except re.error:
        return False


# "auto", a table's column, a pattern in the file's name, a level of subfolders, or None.
GroupRule = (
    Annotated[
        str,
        such_that(_is_pattern, "a regular expression"),
        Field(description="auto, a column, or a regular expression for the file's name"),
    ]
    | Annotated[int, Field(ge=1, le=100, description="a subfolder's level from 1 up")]
    | None
)

_VERSION = re.compile(r"(.*\d\)?)[ _.-]+[a-z]{2,}[ _-]?\d*")
_ROBOFLOW = re.compile(r"(.+)\.rf\.[0-9a-z]{8,}$")
REMEDY = (
    "If the images of a subfolder or a name need not stay together, set data.group=null; if "
    "images that look alike need not, set data.near_copies=false."
)


@dataclass(frozen=True)
class Grouping:
    # A number for each image; an image on its own has a number of its own.
    groups: Groups
    notes: list[str]


def find_groups(
    items: list[Item], rule: GroupRule, thumbnails: NDArray[np.uint8] | None, column: str | None
) -> Grouping:
    """Without `thumbnails`, near-copies are not looked for. `column` is a label table's."""
    keys, notes = _keys(items, rule, column)
    leaders: dict[object, int] = {}
    links = [(leaders.setdefault(key, row), row) for row, key in keys]
    if thumbnails is not None:
        _, firsts, members = np.unique(
            near_copies(thumbnails), return_index=True, return_inverse=True
        )
        copies = np.flatnonzero(firsts[members] != np.arange(len(items)))
        links += zip(firsts[members[copies]].tolist(), copies.tolist(), strict=True)
        if len(copies):
            notes.append(
                f"{len(copies):,} image(s) are near-copies of another, and stay on its side of "
                "the split; split.csv gives their groups. If they are separate samples that only "
                "look alike, set data.near_copies=false."
            )
    first, second = np.array(links, dtype=np.intp).reshape(-1, 2).T
    return Grouping(joined(len(items), first, second), notes)


def _keys(
    items: list[Item], rule: GroupRule, column: str | None
) -> tuple[list[tuple[int, object]], list[str]]:
    """Pairs of an item's position and the name of a group that it is in."""
    if rule in (None, "none"):
        return [], []
    if column:
        named = [(item.cells or {})[column].casefold() for item in items]
        note = (
            f"The column {column} gives {len(set(named)):,} groups, each on one side of the split."
        )
        return list(enumerate(named)), [note]
    if rule != "auto":
        named = [_named_by(rule, item) for item in items]
        note = f"data.group={rule} gives {len(set(named)):,} groups, each on one side of the split."
        return list(enumerate(named)), [note]
    keys: list[tuple[int, object]] = []
    notes = []
    # The folders of a table's images say nothing of subjects: they may be the classes.
    if level := 0 if items[0].cells is not None else _branching_level(items):
        folders = ((row, item.stem.split("/")[:-1]) for row, item in enumerate(items))
        keys += [(row, own[level - 1]) for row, own in folders if len(own) >= level]
        notes.append(
            f"The classes' subfolders are taken for {len({key for _, key in keys}):,} groups, such "
            "as subjects or videos, and each stays on one side of the split. If they are no such "
            "thing, set data.group=null."
        )
    found = ((row, _ROBOFLOW.match(item.path.stem.lower())) for row, item in enumerate(items))
    sources = [(row, (items[row].label, match[1])) for row, match in found if match]
    if (count := len({key for _, key in sources})) < len(sources):
        notes.append(
            f"{len(sources):,} images are Roboflow's versions of {count:,} photographs, and the "
            "versions of each stay on one side of the split."
        )
    if versions := _versions(items):
        notes.append(
            f"{len(versions) // 2:,} image(s), such as {items[versions[0][0]].path.name}, are "
            "named as versions of another, and stay on its side of the split."
        )
    return [*keys, *sources, *versions], notes


def _versions(items: list[Item]) -> list[tuple[int, object]]:
    """As 12_flipped.jpg is of 12.jpg: each such file, and then its original."""
    rows = {(item.label, item.stem): row for row, item in enumerate(items)}
    versions: list[tuple[int, object]] = []
    for (label, stem), row in rows.items():
        if (found := _VERSION.fullmatch(stem)) and (label, found[1]) in rows:
            versions += [(row, first := rows[label, found[1]]), (first, first)]
    return versions


def _branching_level(items: list[Item]) -> int:
    """The first level at which a class has several subfolders, or 0. A lone one only wraps."""
    below: dict[tuple[Any, ...], set[str]] = defaultdict(set)
    for item in items:
        folders = item.stem.split("/")[:-1]
        for level, name in enumerate(folders, start=1):
            below[level, item.label, *folders[: level - 1]].add(name)
    return min((place[0] for place, names in below.items() if len(names) > 1), default=0)


def _named_by(rule: str | int | None, item: Item) -> str:
    """The same name under two classes is one group, as one person's smiles and frowns are."""
    if isinstance(rule, int):
        if len(folders := item.stem.split("/")[:-1]) < rule:
            raise InputError(
                f"data.group={rule} names a subfolder at level {rule} below the class, and "
                f"{item.path} is in none. Move it, or give another level."
            )
        return folders[rule - 1]
    found = re.search(str(rule), item.path.name, re.IGNORECASE)
    if not found or not (name := "/".join(part or "" for part in found.groups() or [found[0]])):
        raise InputError(
            f"The pattern data.group={rule} finds no group in the name of {item.path}. Rename it, "
            "or give a pattern that fits every name, such as ^[^_]+ for all before the first _."
            + (f" The table's columns are: {', '.join(item.cells)}" if item.cells else "")
        )
    return name.casefold()


def on_one_side(items: list[Item], groups: Groups) -> tuple[NDArray[np.bool_], list[str]]:
    """Which items to keep where a group spans split folders: the test set keeps its own."""
    ranks = np.array([PRECEDENCE[item.pool] for item in items])
    best = np.full(groups.max() + 1, ranks.max())
    np.minimum.at(best, groups, ranks)
    kept, training = ranks == best[groups], ranks == PRECEDENCE["train"]
    if kept.all():
        return kept, []
    example = items[int(kept.argmin())].path
    if kept[training].mean() < 0.5:
        raise InputError(
            f"Most training images, such as {example}, belong with images that are tested, so the "
            f"test would not be of new ones. Put each group in one split folder. {REMEDY}"
        )
    return kept, [
        f"Left out {(~kept).sum():,} image(s), such as {example.name}, whose group or near-copy "
        "is in the test or validation set."
    ]
