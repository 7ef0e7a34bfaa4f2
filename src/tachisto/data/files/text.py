"""Reads users' text and JSON files, and says where in them a fault lies."""

import gzip
import json
import re
import zlib
from pathlib import Path
from typing import Any

import msgspec

from tachisto.errors import InputError

MAX_TEXT_BYTES = 1_000_000_000
_LISTED_FAULTS = 20


def read_text(path: Path) -> str:
    """With \\n for every kind of line end."""
    too_large = f"{path} is over {MAX_TEXT_BYTES / 1e9:g} GB, the most. Use a part of it."
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            # Seeking measures a compressed file without holding it.
            file.seek(MAX_TEXT_BYTES)
            if file.read(1):
                raise InputError(too_large)
            file.seek(0)
            raw = file.read()
        text = raw.decode(json.detect_encoding(raw))
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {error}. Save or copy it again.") from error
    except UnicodeDecodeError:
        raise InputError(
            f'{path} is not Unicode text. Save it as UTF-8 (in Excel, "CSV UTF-8").'
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_json(path: Path, shape: Any, remedy: str) -> Any:
    """Only what `shape`, a type, names is read: COCO's outlines would take most of the time."""
    content = read_text(path).encode()
    try:
        return msgspec.json.decode(content, type=shape, strict=False)
    except msgspec.ValidationError as error:
        entry = re.search(r"`\$\.?(\w*)\[(\d+)\]", str(error))
        place = JsonList(path, entry[1]).place(int(entry[2])) if entry else path
        raise InputError(f"{place}: {error}. {remedy}") from None
    except msgspec.DecodeError as error:
        offset = re.search(r"byte (\d+)", str(error))
        line = content.count(b"\n", 0, int(offset[1]) if offset else None) + 1
        raise InputError(f"{path}, line {line}: {error}. Correct it, or export it again.") from None


def holds_a_list(path: Path) -> bool:
    """Of a JSON file, by its start."""
    with path.open("rb") as file:
        return re.match(rb"[^{\[]*\[", file.read(1000)) is not None


class JsonList:
    """Finds the line of an entry in a file's top list, or in the one under `key`."""

    def __init__(self, path: Path, key: str = "") -> None:
        self.path, self.key = path, key
        self._text = ""
        self._starts: list[int] = []

    def place(self, index: int) -> str:
        if not self._starts:
            self._text = read_text(self.path)
            opening = re.search(rf'"{self.key}"\s*:\s*\[\s*' if self.key else r"\[\s*", self._text)
            self._starts = [opening.end() if opening else 0]
        decoder, between = json.JSONDecoder(), re.compile(r"[\s,]*")
        while len(self._starts) <= index:
            gap = between.match(self._text, decoder.raw_decode(self._text, self._starts[-1])[1])
            assert gap is not None
            self._starts.append(gap.end())
        line = self._text.count("\n", 0, self._starts[index]) + 1
        return f"{self.path}, line {line} ({self.key or 'entry'} no. {index + 1})"


class Faults:
    """Collects a file's faults, so that one pass names them together."""

    def __init__(self) -> None:
        self.found: list[str] = []

    def add(self, place: object, fault: object) -> None:
        self.found.append(f"{place}: {fault}")
        if len(self.found) == _LISTED_FAULTS:
            self.found.append("The rest was not checked.")
            self.refuse()

    def refuse(self) -> None:
        if self.found:
            raise InputError("\n".join(self.found))
