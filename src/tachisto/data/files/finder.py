"""Finds the image that an annotation file means."""

import difflib
import unicodedata
from collections import defaultdict
from pathlib import Path

import msgspec

from tachisto.data.files.images import SUFFIXES, is_image, visible_files
from tachisto.errors import InputError


class CocoImage(msgspec.Struct):
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _without_suffix(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix in SUFFIXES else name


class ImageFinder:
    """A name may lack its folders or suffix, or differ in case, as long as one file fits best."""

    def __init__(self, root: Path) -> None:
        self.root = root
        depth = len(root.parts)
        self.files = {"/".join(f.parts[depth:]): f for f in visible_files(root) if is_image(f)}
        if not self.files:
            raise InputError(f"{root} holds no images. Set data.root to the folder that does.")
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for name in self.files:
            stem = _without_suffix(_key(name.rpartition("/")[2]))
            self._by_stem[stem].append(name)
            # COCO's ids, and spreadsheets, leave out the leading zeros.
            if stem.isdecimal() and stem != str(int(stem)):
                self._by_stem[str(int(stem))].append(name)

    def find(self, given: str) -> str | None:
        """The file's path below the root, or None."""
        if given in self.files:
            return given
        *folders, last = _key(given.strip()).replace("\\", "/").split("/")
        stem = _without_suffix(last)

        def fit(name: str) -> tuple[int, bool, bool] | None:
            *own_folders, own = _key(name).split("/")
            pairs = list(zip(reversed(folders), reversed(own_folders), strict=False))
            shared = next((i for i, (a, b) in enumerate(pairs) if a != b), len(pairs))
            # a/1.jpg is not b/1.jpg, and 1.jpg is not 1.png or 001.jpg.
            if (pairs and not shared) or (last != stem and own != last):
                return None
            return shared, shared == len(own_folders), _without_suffix(own) == stem

        fits = {n: rank for n in self._by_stem.get(stem, []) if (rank := fit(n)) is not None}
        best = [name for name, rank in fits.items() if rank == max(fits.values())]
        if len(best) > 1:
            raise InputError(
                f"'{given}' could be {' or '.join(best[:3])}. Write its path below data.root, or "
                "set data.root to the one folder that is meant."
            )
        return best[0] if best else None

    def require(self, given: str) -> str:
        if (name := self.find(given)) is None:
            near = difflib.get_close_matches(given, list(self.files)[:2000], n=1, cutoff=0.8)
            hint = f"Did you mean {near[0]}?" if near else "Correct its name, or data.root."
            raise InputError(f"There is no image '{given}' in {self.root}. {hint}")
        return name
