"""Where cached arrays live, how a process claims one, and how their total is kept in bounds."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from tachisto.errors import InputError, is_disk_full
from tachisto.fingerprints import fingerprint

KINDS = ("images", "features", "detections", "networks")
_DEFAULT_GIGABYTES = 20
# To be raised when the same key would give other content, or another layout.
_VERSION = 2
_SEAL = len(fingerprint())


def cache_root() -> Path:
    chosen = os.environ.get("TACHISTO_CACHE")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("tachisto")


def cache_limit() -> float:
    """In bytes."""
    given = os.environ.get("TACHISTO_CACHE_GB") or str(_DEFAULT_GIGABYTES)
    if not re.fullmatch(r"\d*\.?\d+", given):
        raise InputError(f"TACHISTO_CACHE_GB is '{given}'. Give a number of gigabytes, such as 50.")
    return float(given) * 1e9


def _lock(folder: Path) -> FileLock:
    # Beside the entry, so that removing the entry does not remove the lock that guards that.
    return FileLock(folder.with_suffix(".lock"))


@contextlib.contextmanager
def claimed_entry(kind: str, *key: object) -> Iterator[Path]:
    """An entry's folder, held against other processes."""
    folder = cache_root() / kind / fingerprint(_VERSION, *key)
    with contextlib.ExitStack() as stack:
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(_lock(folder))
            folder.mkdir(exist_ok=True)
            os.utime(folder)
        except OSError as error:
            if is_disk_full(error):
                raise
            raise InputError(
                f"Cannot use {folder.parent}: {error.strerror}. Point TACHISTO_CACHE elsewhere."
            ) from error
        yield folder


def write_sealed(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.writelines([fingerprint(content).encode(), content])


def read_sealed(path: Path) -> bytes | None:
    """None for a file that is absent, cut short or changed."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        seal, content = file.read(_SEAL), file.read()
    return content if seal == fingerprint(content).encode() else None


@dataclass(frozen=True)
class Entry:
    folder: Path
    size: int

    def remove(self) -> bool:
        """Not while it is being written. A process that is reading it keeps its open files."""
        try:
            with _lock(self.folder).acquire(timeout=0):
                shutil.rmtree(self.folder, ignore_errors=True)
        except Timeout:
            return False
        return not self.folder.exists()


def cache_entries() -> list[Entry]:
    """The longest unused first. Nothing else in the cache's folder is ever touched."""
    found = []
    for folder in (f for kind in KINDS for f in cache_root().glob(f"{kind}/{'[0-9a-f]' * _SEAL}")):
        with contextlib.suppress(FileNotFoundError):  # Another process may be removing it.
            size = sum(file.stat().st_size for file in folder.iterdir())
            found.append((folder.stat().st_mtime_ns, Entry(folder, size)))
    return [entry for _, entry in sorted(found, key=lambda pair: pair[0])]


def make_room(own: Path, size: int) -> bool:
    """Whether the claimed entry may grow to `size`; old entries give way if that helps.

    Half of the free disk is always left for results.
    """
    if size > cache_limit():
        return False
    others = [entry for entry in cache_entries() if entry.folder != own]
    excess = sum(entry.size for entry in others) + size - cache_limit()
    for entry in others:
        if excess > 0 and entry.remove():
            excess -= entry.size
    return excess <= 0 and size <= shutil.disk_usage(own).free / 2
