"""Short hashes that tell whether data, weights or code have changed."""

import ast
import functools
import hashlib
import json
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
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


def content_fingerprint(path: Path) -> str:
    """Of a file's bytes, or of the names and bytes of the visible files below a folder."""
    found = []
    for file in sorted(path.rglob("[!.]*")) if path.is_dir() else [path]:
        if file.is_file():
            with file.open("rb") as content:
                digest = hashlib.file_digest(content, xxhash.xxh3_64)
            found.append((file.relative_to(path).as_posix(), digest.hexdigest()))
    return fingerprint(found)


# By file: its hash when it was first seen, and how its module had been loaded then.
_sources: dict[Path, tuple[str, object]] = {}


def _loaded(file: Path) -> object:
    """The spec of the file's module, which reloading replaces; None if it is not imported."""
    specs = (
        vars(module).get("__spec__")
        for module in list(sys.modules.values())
        if isinstance(module, ModuleType)
    )
    return next((spec for spec in specs if spec and spec.origin == str(file)), None)


def source_fingerprint(files: set[Path]) -> str:
    """Hash source files by content alone, so that a checkout and a wheel agree.

    An edit during a command is not seen, since the code that runs is the one that was imported.
    """
    for file in files - _sources.keys():
        _sources[file] = fingerprint(file.read_bytes()), _loaded(file) if is_own(file) else None
    return fingerprint(sorted(_sources[file][0] for file in files))


def refresh_sources() -> list[Path]:
    """Between commands. Returns the user's files that were edited and not imported again."""
    stale = []
    for file, (digest, spec) in list(_sources.items()):
        if is_own(file) and (not file.exists() or fingerprint(file.read_bytes()) != digest):
            if spec is not None and spec is _loaded(file) and file.exists():
                stale.append(file)
            else:
                del _sources[file]
    return stale


@functools.cache
def is_own(file: Path) -> bool:
    """Whether it is the user's, and not a library's or tachisto's."""
    libraries = [
        str(Path(__file__).parent),
        *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")),
    ]
    return not any(file.is_relative_to(folder) for folder in libraries + site.getsitepackages())


def source_files(modules: Iterable[str]) -> set[Path]:
    """These modules' files, and those of the user's own modules that they import."""
    found: set[Path] = set()
    seen: set[str] = set()
    waiting = [(name, True) for name in modules]
    while waiting:
        name, named = waiting.pop()
        if name in seen or (file := _file_of(name)) is None:
            continue
        own = is_own(file)
        if own or named:
            seen.add(name)
            found.add(file)
        if own and file.suffix == ".py":
            waiting += [(imported, False) for imported in _imports(name, file)]
    return found


def _file_of(module: str) -> Path | None:
    """Found without importing anything, since a function's own import may never run."""
    if module in sys.modules:
        origin = getattr(sys.modules[module], "__file__", None)
    else:
        parent = _file_of(module.rpartition(".")[0]) if "." in module else None
        folders = [str(Path(place, *module.split(".")[:-1])) for place in sys.path]
        spec = PathFinder.find_spec(
            module.rpartition(".")[2], [str(parent.parent)] if parent else folders
        )
        origin = spec and spec.origin
    return Path(origin) if origin and Path(origin).is_file() else None


def _imports(module: str, file: Path) -> Iterator[str]:
    """Anywhere in the file, inside functions too."""
    package = module.split(".")[: None if file.name == "__init__.py" else -1]
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package[: len(package) - node.level + 1] if node.level else []
            source = ".".join([*above, *filter(None, [node.module])])
            yield from (source, *(f"{source}.{alias.name}" for alias in node.names))
