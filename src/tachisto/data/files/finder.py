"""Finds the image that an annotation file means."""

import difflib
import re
import unicodedata
from collections import defaultdict
from pathlib import Path
from urllib.parse import unquote

import msgspec

from tachisto.data.files.listing import SUFFIXES, is_image, visible_files
from tachisto.errors import InputError


class CocoImage(msgspec.Struct):
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None


# What Label Studio puts before the name of a file that is uploaded to it.
_UPLOAD = re.compile(r"(?:.*[/\\])?[0-9a-f]{8}-(.+)")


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
        # By a file's stem with none, one or more of the folders above it.
        self._by_ending: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for name in self.files:
            *folders, last = _key(name).split("/")
            stem = _without_suffix(last)
            # COCO's ids, and spreadsheets, leave out the leading zeros.
            for own in {stem, stem.lstrip("0") or "0"} if stem.isdecimal() else {stem}:
                for start in range(len(folders) + 1):
                    self._by_ending[*folders[start:], own].append(name)

    def find(self, given: str) -> str | None:
        """The file's path below the root, or None."""
        if len(best := self._best(given)) > 1:
            raise InputError(
                f"'{given}' could be {' or '.join(best[:3])}. Write its path below data.root, or "
                "set data.root to the one folder that is meant."
            )
        return best[0] if best else None

    def knows(self, given: str) -> bool:
        return bool(self._best(given))

    def _best(self, given: str) -> list[str]:
        if given in self.files:
            return [given]
        *folders, last = _key(given.strip()).replace("\\", "/").split("/")
        stem = _without_suffix(last)
        for start in range(len(folders) + 1):
            fits = {}
            for name in self._by_ending.get((*folders[start:], stem), ()):
                *own_folders, own = _key(name).split("/")
                shared = len(folders) - start
                # a/1.jpg is not b/1.jpg, and 1.jpg is not 1.png or 001.jpg.
                if (shared or not (folders and own_folders)) and last in (stem, own):
                    fits[name] = shared == len(own_folders), _without_suffix(own) == stem
            if top := max(fits.values(), default=None):
                return [name for name, rank in fits.items() if rank == top]
        # In an address, Label Studio puts the file after ?d=, and others a signature after it.
        if (plain := re.sub(r".*\?d=|\?.*", "", unquote(given))) != given:
            return self._best(plain)
        return self._best(upload[1]) if (upload := _UPLOAD.fullmatch(given)) else []

    def require(self, given: str) -> str:
        if (name := self.find(given)) is None:
            near = difflib.get_close_matches(given, list(self.files)[:2000], n=1, cutoff=0.8)
            hint = f"Did you mean {near[0]}?" if near else "Correct its name, or data.root."
            raise InputError(f"There is no image '{given}' in {self.root}. {hint}")
        return name
