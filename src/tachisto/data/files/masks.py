"""Finds segmentation masks that lie among their images.

A mask is a picture of a few flat areas that is named after a picture that is not. A silhouette can
be that too, so it is left out only if its name, or the user, says that it is a mask.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from tachisto.data.files.images import sample_pixels
from tachisto.data.files.layout import Item, Layout
from tachisto.errors import InputError

MaskRule = Literal["auto", "drop", "keep"]

_WORDS, _NUMBERS = re.compile(r"[^\W\d_]+"), re.compile(r"\d+")
_SAYS_SO = re.compile(r"mask|^seg(s|m.*)?$|^gt$|truth|^labels?$|^annot")
_MOST_TRIED, _FILES_TRIED, _SIDE = 12, 6, 64


def without_masks(layout: Layout, rule: MaskRule) -> Layout:
    if rule == "keep":
        return layout
    layout, masks = _without_folders_of_masks(layout), list[Item]()
    kinds = defaultdict[frozenset[str], list[tuple[Item, Item]]](list)
    for words, item, other in _namesakes(layout.items):
        kinds[words].append((item, other))
    for words in sorted(kinds, key=lambda own: -len(kinds[own]))[:_MOST_TRIED]:
        certain = rule == "drop" or any(map(_SAYS_SO.search, words))
        tried = kinds[words][:: len(kinds[words]) // _FILES_TRIED + 1]
        if not _are_masks(tried, same_shape=not certain):
            continue
        if certain:
            masks += [item for item, _ in kinds[words]]
        elif len(kinds[words]) > 2:
            raise InputError(
                f"{tried[0][0].path} and others look like masks of images such as "
                f"{tried[0][1].path.name}. Set data.masks=drop to leave them out, or "
                "data.masks=keep if they are samples."
            )
    if not masks:
        return layout
    # Masks whose image is missing, and an image's further masks, are named in the same way.
    forms = set(map(_form, masks))
    kept = [item for item in layout.items if _form(item) not in forms]
    note = (
        f"Left out {len(layout.items) - len(kept):,} mask(s) of other images, such as "
        f"{masks[0].path.name}. If they are samples, set data.masks=keep."
    )
    return replace(layout, items=kept, notes=[*layout.notes, note])


def _form(item: Item) -> tuple[str, ...]:
    return (*_WORDS.findall(item.stem), item.path.suffix.lower())


def _namesakes(items: list[Item]) -> Iterator[tuple[frozenset[str], Item, Item]]:
    """Files that share their numbers, or else their first word, with what sets each apart."""
    alike = defaultdict[tuple[object, ...], list[Item]](list)
    for item in items:
        folder, _, name = item.stem.rpartition("/")
        key = item.label, item.pool, *(_NUMBERS.findall(item.stem) or _WORDS.findall(name)[:1])
        alike[key].append(item)
        if folder:
            alike[*key, None, folder.partition("/")[0]].append(item)
    for own in alike.values():
        if 1 < len(own) <= _MOST_TRIED:
            words = [frozenset(_form(item)) for item in own]
            for place, item in enumerate(own):
                yield words[place] - frozenset.intersection(*words), item, own[place == 0]


def _without_folders_of_masks(layout: Layout) -> Layout:
    for label, name in enumerate(layout.classes):
        if not any(map(_SAYS_SO.search, _WORDS.findall(name.lower()))):
            continue
        own = [item.path for item in layout.items if item.label == label]
        others = [item for item in layout.items if item.label != label]
        flat, plain = (
            [_flatness(file)[0] for file in files[:: len(files) // _FILES_TRIED + 1]]
            for files in (own, [item.path for item in others])
        )
        if all(flat) and not any(plain):
            classes = [other for other in layout.classes if other != name]
            if len(classes) < 2:
                raise InputError(
                    f"The folder {name} holds masks, and is no class. Point data.root at "
                    f"{classes[0]}; or if it is one, set data.masks=keep."
                )
            items = [replace(item, label=item.label - (item.label > label)) for item in others]
            note = f"The folder {name} holds masks, and is left out. See data.masks."
            return Layout(classes, items, [*layout.notes, note])
    return layout


def _are_masks(pairs: list[tuple[Item, Item]], same_shape: bool) -> bool:
    detailed = 0
    for mask, image in pairs:
        flat, proportion = _flatness(mask.path)
        if not flat:
            return False
        flat, own = _flatness(image.path)
        detailed += not flat and (not same_shape or abs(own / proportion - 1) < 0.02)
    return detailed > len(pairs) / 2


def _flatness(file: Path) -> tuple[bool, float]:
    try:
        pixels, proportion = sample_pixels(file, _SIDE)
    except InputError:
        return False, 1  # Decoding names the fault, together with those of the other files.
    # In steps of four, which pass over JPEG's ripples.
    levels = pixels.reshape(_SIDE, _SIDE, -1)[..., :3].mean(axis=2) // 4
    commonest = np.sort(np.unique(levels, return_counts=True)[1])[-12:].sum() / levels.size
    return commonest > 0.97 and (levels[:, 1:] == levels[:, :-1]).mean() > 0.75, proportion
