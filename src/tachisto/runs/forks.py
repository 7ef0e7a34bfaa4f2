"""Runs jobs side by side in copies of this process, which start with its imports and share them."""

import contextlib
import multiprocessing
import os
import sys
from collections.abc import Callable

_NAME = "tachisto-fork"


def can_fork() -> bool:
    """A copy cannot reach a GPU, and on macOS the system's own libraries do not survive one."""
    import torch

    return sys.platform == "linux" and not torch.accelerator.is_available()


def _close_wandb() -> None:
    """A copy ends without its exit handlers."""
    if wandb := sys.modules.get("wandb"):
        # One that has logged nothing still holds the parent's session, and must first get its own.
        wandb.setup(wandb.Settings(mode="disabled", silent=True))
        wandb.teardown()


def run_in_forks(work: Callable[[int], None], numbers: list[int], width: int) -> None:
    """Call this in a new thread: one that has used OpenMP would leave the copies a dead team."""
    import cv2

    context = multiprocessing.get_context("fork")
    taken, parent = context.Value("i", 0), os.getpid()

    def serve() -> None:
        # The parent hears Ctrl-C too, and says so.
        with contextlib.suppress(KeyboardInterrupt):
            while os.getppid() == parent:
                with taken.get_lock():
                    place, taken.value = taken.value, taken.value + 1
                if place >= len(numbers):
                    break
                work(numbers[place])
            _close_wandb()

    forks = [context.Process(target=serve, name=_NAME, daemon=False) for _ in numbers[:width]]
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)  # ends its pool, for the same reason
    try:
        for fork in forks:
            fork.start()
    finally:
        cv2.setNumThreads(before)
    for fork in forks:
        fork.join()
    for fork in forks:
        if fork.exitcode:
            raise ChildProcessError(f"a worker ended with status {fork.exitcode}")


def stop_forks() -> None:
    for child in multiprocessing.active_children():
        if child.name == _NAME:
            child.kill()
