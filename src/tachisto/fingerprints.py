"""Short hashes that tell whether data, weights or code have changed."""

import functools
import inspect
import json
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

# Naming a dtype takes longer than hashing an image.
_name = functools.cache(str)


def fingerprint(*parts: Any) -> str:
    """Hash arrays, bytes and JSON-like values to 16 hex digits."""
    digest = xxhash.xxh3_64()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(f"{_name(part.dtype)}{part.shape}".encode())
            digest.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        elif isinstance(part, bytes):
            digest.update(part)
        else:
            digest.update(json.dumps(part, sort_keys=True, default=str).encode())
        digest.update(b"\0")
    return digest.hexdigest()


def source_fingerprint(files: set[Path]) -> str:
    """Hash source files by content alone, so that a checkout and a wheel agree."""
    return fingerprint(sorted(fingerprint(file.read_bytes()) for file in files))


def source_files(things: Iterable[Any]) -> set[Path]:
    """The files that define these classes or functions, and the user's own that they import."""
    libraries = [
        str(Path(__file__).parent),
        *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")),
    ]

    def home(thing: Any) -> Any:
        if inspect.isclass(thing) or inspect.isfunction(thing):
            return sys.modules.get(thing.__module__)
        return thing if inspect.ismodule(thing) else None

    def file_of(module: Any) -> Path | None:
        name = vars(module).get("__file__") if module else None
        return Path(name) if name else None

    def is_own(module: Any) -> bool:
        file = file_of(module)
        return file is not None and not any(file.is_relative_to(folder) for folder in libraries)

    found = {home(thing) for thing in things}
    waiting = [module for module in found if is_own(module)]
    while waiting:
        homes = {home(value) for value in vars(waiting.pop()).values()}
        imported = {module for module in homes - found if is_own(module)}
        found |= imported
        waiting += imported
    return {file for file in map(file_of, found) if file and file.is_file()}
