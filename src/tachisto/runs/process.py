"""Settings for a process. Only tachisto's own processes get them, and never a user's Python."""

import ctypes
import gc
import os
import platform
import sys
import threading
import time

# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def load_libraries() -> None:
    if "lightning" in sys.modules:
        return
    if platform.libc_ver()[0] == "glibc":
        # Or each large tensor goes back to the system, and every step faults its pages in.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
    # They make a million lasting objects, which the collector need never visit.
    gc.disable()
    try:
        import lightning  # noqa: F401
    finally:
        gc.freeze()
        gc.enable()


def end_with(parent: int) -> None:
    """So that no worker outlives its command, however that ends."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
