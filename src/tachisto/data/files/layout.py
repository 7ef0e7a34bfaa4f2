"""Reads which file belongs to which class, and to which split, from the names of folders."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tachisto.data.files.images import (
    FORMAT_NAMES,
    is_image,
    require_few_enough,
    visible_entries,
    visible_files,
)
from tachisto.errors import InputError

_SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing", "eval"], "test"),
}
# Of images that belong together and lie in different split folders, the test set keeps its own.
PRECEDENCE = {"test": 0, "val": 1, "train": 2}


@dataclass(frozen=True)
class Item:
    path: Path
    label: int
    # The split folder that holds it; "train" where there are none.
    pool: str
    # Its path below the class folder, without the suffix.
    stem: str


@dataclass(frozen=True)
class Layout:
    classes: list[str]
    items: list[Item]
    notes: list[str]


def read_layout(root: Path, reason_to_pass_over: Callable[[Path], str | None]) -> Layout:
    pools, notes = _pools(root)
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
        if not folders:
            raise InputError(f"{pools[pool]} has no class folders. Sort its images, or remove it.")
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
                elif len(file.parts) > depth + 1 and file.parts[depth].lower() in _SPLIT_NAMES:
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


def _pools(root: Path) -> tuple[dict[str, Path], list[str]]:
    """The folders of class folders, by split."""
    folders = visible_entries(root)[0]
    named = [(split, folder) for folder in folders if (split := _split_named_by(folder))]
    pools = dict(named)
    # A lone "train" among other folders is a class, beside "bus" and "car".
    if "train" not in pools or len(pools) == 1 < len(folders):
        return {"train": root}, []
    if len(named) > len(pools):
        names = ", ".join(folder.name for _, folder in named)
        raise InputError(f"Two folders in {root} name the same split ({names}). Keep one of them.")
    notes = [f"The folder {f.name} is not used." for f in folders if f not in pools.values()]
    if "val" in pools and "test" not in pools:
        pools["test"] = pools.pop("val")
        notes.append(f"There is no test folder, so {pools['test'].name} is the test set.")
    return pools, notes


def _split_named_by(folder: Path) -> str | None:
    """By its whole name, or by a word in it (training_set, seg_test) if it holds folders."""
    if folder.name.lower() in _SPLIT_NAMES:
        return _SPLIT_NAMES[folder.name.lower()]
    words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z]|set$)", " ", folder.name).lower())
    splits = {_SPLIT_NAMES[word] for word in words if word in _SPLIT_NAMES}
    return splits.pop() if len(splits) == 1 and visible_entries(folder)[0] else None


def _class_folders(parent: Path) -> dict[str, Path]:
    """By name in lower case, since train/Cat and test/cat mean one class."""
    folders: dict[str, Path] = {}
    for folder in visible_entries(parent)[0]:
        first = folders.setdefault(folder.name.casefold(), folder)
        if first != folder:
            raise InputError(f"{first} and {folder} differ only in case. Merge or rename them.")
    return dict(sorted(folders.items()))
