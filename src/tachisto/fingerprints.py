"""Short hashes that tell whether data, weights or code have changed."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import xxhash


def fingerprint(*parts: Any) -> str:
    """Hash arrays, bytes and JSON-like values to 16 hex digits."""
    digest = xxhash.xxh3_64()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(f"{part.dtype}{part.shape}".encode())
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
