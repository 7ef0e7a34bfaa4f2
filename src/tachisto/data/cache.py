"""Where cached arrays live, and how a process claims one."""

import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs
from filelock import FileLock

from tachisto.fingerprints import fingerprint, source_fingerprint


def cache_root() -> Path:
    chosen = os.environ.get("TACHISTO_CACHE")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("tachisto")


@functools.cache
def _pixel_code() -> str:
    package = Path(__file__).parents[1]
    return source_fingerprint({*package.glob("data/**/*.py"), *package.glob("stimuli/*.py")})


@contextmanager
def claimed_entry(kind: str, *key: object) -> Iterator[Path]:
    """An entry's folder, held against other processes. New code gets new entries."""
    folder = cache_root() / kind / fingerprint(_pixel_code(), *key)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        yield folder
