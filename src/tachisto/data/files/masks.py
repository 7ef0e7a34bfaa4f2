"""Leaves out segmentation masks that lie among their images.

A mask is known by what it is, whatever its name: a picture of a few flat areas, whose path differs
in one word from that of a picture of the same proportions that is not.
"""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from tachisto.data.files.images import sample_pixels
from tachisto.data.files.layout import Item
from tachisto.errors import InputError

_WORDS = re.compile(r"[^\W\d_]+|\d+")
_WORDS_TRIED, _PAIRS_TRIED, _SIDE = 12, 6, 64


def without_masks(items: list[Item]) -> tuple[list[Item], list[str]]:
    names = [tuple(_WORDS.findall(item.stem)) for item in items]
    # By a path less one word: the row that has each word there, or "" for none.
    alike: dict[tuple[object, ...], dict[str, int]] = defaultdict(dict)
    for row, (item, words) in enumerate(zip(items, names, strict=True)):
        alike[item.label, item.pool, *words][""] = row
        for place, word in enumerate(words):
            if not word.isdecimal():
                alike[item.label, item.pool, *words[:place], *words[place + 1 :]][word] = row
    pairs: dict[str, list[tuple[Path, Path]]] = defaultdict(list)
    for rows in alike.values():
        for word, row in rows.items() if 1 < len(rows) <= _WORDS_TRIED else ():
            if word:
                other = rows.get("", next(own for own in rows.values() if own != row))
                pairs[word].append((items[row].path, items[other].path))
    commonest = sorted(pairs, key=lambda word: -len(pairs[word]))[:_WORDS_TRIED]
    marks = {word for word in commonest if _are_masks(pairs[word])}
    kept = [item for item, words in zip(items, names, strict=True) if marks.isdisjoint(words)]
    if not marks or not kept:
        return items, []
    return kept, [
        f"Left out {len(items) - len(kept):,} mask(s) of other images, such as "
        f"{pairs[min(marks)][0][0].name}. If they are samples, list them in a table: data.labels."
    ]


def _are_masks(pairs: list[tuple[Path, Path]]) -> bool:
    tried, detailed = pairs[:: len(pairs) // _PAIRS_TRIED + 1], 0
    try:
        for mask, image in tried:
            flat, proportion = _flatness(mask)
            if not flat:
                return False
            flat, own = _flatness(image)
            detailed += not flat and abs(own / proportion - 1) < 0.02
    except InputError:
        return False  # Decoding names the fault, together with those of the other files.
    return detailed > len(tried) / 2


def _flatness(file: Path) -> tuple[bool, float]:
    pixels, proportion = sample_pixels(file, _SIDE)
    # In steps of four, which pass over JPEG's ripples.
    levels = pixels.reshape(_SIDE, _SIDE, -1)[..., :3].mean(axis=2) // 4
    commonest = np.sort(np.unique(levels, return_counts=True)[1])[-12:].sum() / levels.size
    return commonest > 0.97 and (levels[:, 1:] == levels[:, :-1]).mean() > 0.75, proportion
