"""Settings for the whole process. The command line keeps them, and the library gives them back."""

import ctypes
import gc
import importlib
import importlib.util
import logging
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4
_KEEPING = {_M_MMAP_MAX: 0, _M_TRIM_THRESHOLD: 2**31 - 1}
# Where glibc's own thresholds end up in a process that frees large blocks; see mallopt(3).
_USUAL = {_M_MMAP_MAX: 65_536, _M_MMAP_THRESHOLD: 2**25, _M_TRIM_THRESHOLD: 2**26}
# What Lightning takes from torchmetrics, and the modules that define it.
_LIGHTNING_NEEDS = {
    "Metric": "metric",
    "MetricCollection": "collections",
    "__version__": "__about__",
}


@contextmanager
def heavy_imports() -> Iterator[None]:
    """Torch and Lightning make a million lasting objects, which the collector need never visit."""
    _set_malloc(_KEEPING)
    _defer_torchmetrics()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """glibc returns each large tensor to the system, and every step then faults its pages in."""
    _set_malloc(_KEEPING)
    try:
        yield
    finally:
        _set_malloc(_USUAL)


def _set_malloc(options: dict[int, int]) -> None:
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        for option, value in options.items():
            libc.mallopt(option, value)
        libc.malloc_trim(0)


def _defer_torchmetrics() -> None:
    """Lightning needs two of its classes, but its `__init__` loads every metric, and transformers.

    That file now runs when anything else is first asked of the package.
    """
    if "torchmetrics" in sys.modules:
        return
    spec: Any = importlib.util.find_spec("torchmetrics")
    sys.modules["torchmetrics"] = package = importlib.util.module_from_spec(spec)

    def attribute(name: str) -> Any:
        if name in _LIGHTNING_NEEDS:
            importlib.import_module("torchmetrics.utilities")  # first, or `metric` is circular
            return getattr(importlib.import_module(f"torchmetrics.{_LIGHTNING_NEEDS[name]}"), name)
        # Introspection asks every module for such names.
        if name.startswith("__") and name != "__all__":
            raise AttributeError(name)
        del vars(package)["__getattr__"]
        spec.loader.exec_module(package)
        return getattr(package, name)

    vars(package).update(__getattr__=attribute, _logger=logging.getLogger("torchmetrics"))
