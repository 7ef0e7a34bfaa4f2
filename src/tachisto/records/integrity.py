"""Tells whether a stored run's files are as they were written."""

import contextlib
import csv
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypedDict

import msgspec

from tachisto.errors import InputError
from tachisto.fingerprints import fingerprint


class _Provenance(TypedDict):
    started: str
    seconds: float
    fingerprints: dict[str, Any]


class _Command(TypedDict):
    choices: dict[str, Any]
    overrides: dict[str, Any]
    swept: list[str]


class _Config(TypedDict):
    seed: int
    data: dict[str, Any]


class _Result(TypedDict):
    """What every reader counts on."""

    format: int
    status: str
    config: _Config
    command: _Command
    provenance: _Provenance
    metrics: dict[str, float]


class _Finished(_Result):
    kind: str
    headline: list[str]
    tables: list[str]
    galleries: dict[str, Any]
    details: dict[str, Any]
    notes: list[str]


class Damaged(InputError):
    """A finished run's file is not as it was stored."""


def damaged(path: Path) -> Damaged:
    return Damaged(
        f"{path} is missing, cut off or changed. Put it back, or give the study's command again. "
        "If this message then stays: Delete that run's folder."
    )


@contextlib.contextmanager
def reading(path: Path) -> Iterator[Path]:
    try:
        yield path
    except (OSError, ValueError, KeyError, csv.Error, zipfile.BadZipFile) as error:
        raise damaged(path) from error


def require_whole(file: Path, result: Any, finished: bool, verify: bool) -> None:
    """`result` is what `file` holds. Tables without a checksum are checked when they are scored."""
    try:
        msgspec.convert(result, _Finished if finished else _Result)
    except msgspec.ValidationError:
        raise damaged(file) from None
    if not verify:
        return
    known = result.get("files", {})
    tables = (f"{name}.csv" for name in result.get("tables", []))
    for name in {*known, *tables, *(f"{name}.png" for name in result.get("galleries", []))}:
        path = file.parent / name
        if path.parent != file.parent or not path.is_file() or not path.stat().st_size:
            raise damaged(path)
        if name in known and fingerprint(path.read_bytes()) != known[name]:
            raise damaged(path)
