"""Reads which file belongs to which class, and to which split, from the names of folders."""

import itertools
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tachisto.data.files.listing import (
    FORMAT_NAMES,
    is_image,
    require_few_enough,
    visible_entries,
    visible_files,
)
from tachisto.errors import InputError

SPLIT_NAMES = {
    **dict.fromkeys(["train", "training", "trn"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing", "tst", "eval"], "test"),
}
# Of images that belong together and lie in different split folders, the test set keeps its own.
PRECEDENCE = {"test": 0, "val": 1, "train": 2}


@dataclass(frozen=True)
class Item:
    path: Path
    label: int
    # The split folder that holds it; "train" where there are none.
    pool: str
    # Its path below the class folder, or for a table below the root, without the suffix.
    stem: str
    # Its other cells, by heading, if it comes from a table.
    cells: dict[str, str] | None = None


@dataclass(frozen=True)
class Layout:
    classes: list[str]
    items: list[Item]
    notes: list[str]
    # The heading of the column that names the groups, in a table that has one.
    group_column: str | None = None


def read_layout(
    root: Path, reason_to_pass_over: Callable[[Path], str | None], insist: bool
) -> Layout:
    """With `insist`, folders that might not be classes are taken for them."""
    pools, notes = _pools(root, insist)
    class_folders = {pool: _class_folders(folder) for pool, folder in pools.items()}
    trained = class_folders["train"]
    if len(trained) < 2:
        raise InputError(
            f"{pools['train']} has {len(trained)} class folder(s). Put each class's images in a "
            "folder of its own, such as cats/ and dogs/, and point data.root at the folder above."
        )
    labels = {key: label for label, key in enumerate(trained)}
    beside = (file for folder in pools.values() for file in visible_entries(folder)[1])
    if loose := sum(map(is_image, beside)):
        notes.append(f"{loose} image(s) outside any class folder are not used.")
    items: list[Item] = []
    empty = []
    passed_over: list[str] = []
    for pool, folders in class_folders.items():
        for key, folder in folders.items():
            if key not in labels:
                raise InputError(
                    f"{folder} has no counterpart in {pools['train']}. Add training images for "
                    "this class, or remove it."
                )
            before, depth = len(items), len(folder.parts)
            files = visible_files(folder)
            require_few_enough(root, len(items) + len(passed_over) + len(files))
            for file in files:
                if reason := reason_to_pass_over(file):
                    passed_over.append(reason)
                elif len(file.parts) > depth + 1 and file.parts[depth].lower() in SPLIT_NAMES:
                    raise InputError(
                        f"{folder / file.parts[depth]} is a split inside a class. Put the splits "
                        f"outermost: {file.parts[depth]}/{folder.name}/."
                    )
                else:
                    stem = "/".join([*file.parts[depth:-1], file.stem]).lower()
                    items.append(Item(file, labels[key], pool, stem))
            if len(items) == before:
                empty.append(f"  {folder}")
    if empty:
        listed = "\n".join(empty)
        raise InputError(
            f"No {FORMAT_NAMES} images here. Add some, or remove the folder:\n{listed}"
        )
    if passed_over:
        kinds = Counter(passed_over)
        listed = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common())
        notes.append(f"Passed over {len(passed_over)} other file(s): {listed}.")
    return Layout([folder.name for folder in trained.values()], items, notes)


def _pools(root: Path, insist: bool) -> tuple[dict[str, Path], list[str]]:
    """The folders of class folders, by split."""
    folders = {folder: _unwrapped(folder) for folder in visible_entries(root)[0]}
    below = {folder: _class_names(inner) for folder, inner in folders.items()}
    said = {folder: split for folder in folders if (split := split_named_by(folder.name))}
    named = [(split, folder) for folder, split in said.items() if below[folder]]
    pools = dict(named)
    # "train" is a class beside "bus" and "car", unless it alone holds folders.
    alone = len(pools) == 1 and sum(map(bool, below.values())) > 1
    if "train" not in pools or alone or (len(below[pools["train"]]) < 2 and len(pools) == 1):
        if not insist:
            _require_classes(root, said, below)
        return {"train": root}, []
    if len(named) > len(pools):
        names = ", ".join(folder.name for _, folder in named)
        raise InputError(f"Two folders in {root} name the same split ({names}). Keep one of them.")
    notes = [
        f"The folder {folder.name} is not used" + ("." if own else ": it has no class folders.")
        for folder, own in below.items()
        if folder not in pools.values()
    ]
    if "val" in pools and "test" not in pools:
        pools["test"] = pools.pop("val")
        notes.append(f"There is no test folder, so {pools['test'].name} is the test set.")
    return {split: folders[folder] for split, folder in pools.items()}, notes


def _require_classes(root: Path, said: dict[Path, str], below: dict[Path, set[str]]) -> None:
    """Refuses folders that are more likely to be splits."""
    training = [folder for folder, split in said.items() if split == "train"]
    # train_images and test_images differ only in that word, unlike train_station and test_tube.
    rests = {folder: frozenset(_words(folder.name)).difference(SPLIT_NAMES) for folder in said}
    for one, other in itertools.combinations(list(said)[:100], 2):
        alike = rests[one] == rests[other] or not (rests[one] and rests[other])
        if said[one] != said[other] and alike:
            raise InputError(
                f"{one.name} and {other.name} in {root} are splits, and no training folder holds "
                "class folders. Lay the images out as train/CLASS/ and test/CLASS/, or name their "
                "classes in a table: data.labels=FILE."
            )
    names, held = [folder.name for folder in below], list(below.values())
    in_parts = are_numbered(names) and re.search("fold|split|part|batch|set", names[0].lower())
    if in_parts and len(held[0]) > 1 and held.count(held[0]) == len(held):
        raise InputError(
            f"{names[0]}, {names[1]} and so on in {root} hold the same folders. If those are the "
            f"classes, merge them, or point data.root at one. If {names[0]} is a class, set "
            "data.labels=folders."
        )
    for folder in training:
        if twins := [f.name for f in below if f != folder and len(below[f] & below[folder]) > 1]:
            raise InputError(
                f"{folder.name} and {twins[0]} in {root} hold the same folders, so they could be "
                f"splits or classes. Rename {twins[0]} to test or val; or if they are classes, "
                "set data.labels=folders."
            )


def are_numbered(names: list[str]) -> bool:
    """As part_1 and part_2 are, or fold1 and fold2."""
    rests = {re.sub(r"\d+", "", name) for name in names}
    return len(names) > 1 and len(rests) == 1 and rests != {""}


def _unwrapped(folder: Path) -> Path:
    """Unpacking train.zip often gives train/train."""
    inner = folder / folder.name
    return inner if inner.is_dir() and visible_entries(folder)[0] == [inner] else folder


def _class_names(folder: Path) -> set[str]:
    """Of the folders in it, unless it holds more images of its own than they do."""
    folders, files = visible_entries(folder)
    loose = sum(map(is_image, files)) if folders else 0
    outnumbered = loose and loose > sum(len(visible_files(own)) for own in folders)
    return set() if outnumbered else {own.name.casefold() for own in folders}


def split_named_by(name: str) -> str | None:
    """By the whole name, or by a word in it, as in training_set, seg_test or test1."""
    splits = {SPLIT_NAMES[word] for word in [name.lower(), *_words(name)] if word in SPLIT_NAMES}
    return splits.pop() if len(splits) == 1 else None


def _words(name: str) -> list[str]:
    return re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z]|set$)", " ", name).lower())


def require_same_depth(root: Path, layout: Layout) -> None:
    """One folder of folders beside a folder of loose images is more often a labelled set."""
    subfolders: list[set[str]] = [set() for _ in layout.classes]
    for item in layout.items:
        subfolders[item.label].add(item.stem.rpartition("/")[0].partition("/")[0])
    nested = [label for label, own in enumerate(subfolders) if "" not in own and len(own) > 1]
    if len(nested) == 1 and subfolders.count({""}) == len(subfolders) - 1 <= 2:
        name = layout.classes[nested[0]]
        raise InputError(
            f"In {root}, {name} holds folders and its neighbours hold images, so it is not clear "
            f"which are the classes. If they are those in {name}, point data.root at it. If they "
            f"are {', '.join(layout.classes)}, set data.labels=folders."
        )


def _class_folders(parent: Path) -> dict[str, Path]:
    """By name in lower case, since train/Cat and test/cat mean one class."""
    folders: dict[str, Path] = {}
    for folder in visible_entries(parent)[0]:
        first = folders.setdefault(folder.name.casefold(), folder)
        if first != folder:
            raise InputError(f"{first} and {folder} differ only in case. Merge or rename them.")
    return dict(sorted(folders.items()))
