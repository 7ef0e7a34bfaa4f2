"""What every benchmark shares."""

import contextlib
import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

ROOT = Path(__file__).resolve().parents[2]
SCRATCH = ROOT / "outputs" / "bench"
HEADER = f"{'':<52}{'tachisto':>10} {'baseline':>11} {'ratio':>7} target  peak GB"


@dataclass
class Took:
    seconds: float = 0
    gigabytes: float = 0
    # Of a call's first round, before anything is warm.
    first: float | None = None


@dataclass
class Row:
    name: str
    ours: Took
    baseline: Took
    # 0 where the baseline is a floor, such as the bare imports.
    target: float
    agrees: bool = True
    detail: str = ""

    def __str__(self) -> str:
        ours, theirs = self.ours, self.baseline
        ratio = theirs.seconds / ours.seconds
        met = "floor" if not self.target else "met" if ratio >= self.target else "MISSED"
        memory = "/".join(f"{side.gigabytes:.1f}" for side in (ours, theirs) if side.gigabytes)
        cold = (
            f"first call {theirs.first / ours.first:.1f}×; " if ours.first and theirs.first else ""
        )
        return (
            f"{self.name:<52}{ours.seconds:8.3f} s {theirs.seconds:9.3f} s {ratio:6.2f}× "
            f"{self.target:4g}× {memory:>9}  {met if self.agrees else 'DIFFERS':<7} "
            f"{cold}{self.detail}"
        )


def _memory(process: psutil.Process) -> int:
    """With its children. Forked workers share pages, which this counts once for each."""
    with contextlib.suppress(psutil.Error):
        return sum(own.memory_info().rss for own in [process, *process.children(True)])
    return 0


@contextlib.contextmanager
def _measuring(process: psutil.Process) -> Iterator[Took]:
    """Memory is sampled, since a high-water mark is inherited and cannot be reset."""
    took, over = Took(), threading.Event()

    def sample() -> None:
        took.gigabytes = max(took.gigabytes, _memory(process) / 1e9)

    def watch() -> None:
        # Ever more seldom: each look takes a core from torch, whose other threads then wait.
        pause = 0.2
        while not over.wait(pause := min(1.2 * pause, 3)):
            sample()

    (watcher := threading.Thread(target=watch, daemon=True)).start()
    began = time.perf_counter()
    yield took
    took.seconds = time.perf_counter() - began
    over.set()
    watcher.join()
    sample()


def best_of(*calls: Callable[[], Any], rounds: int = 5) -> list[Took]:
    """Each call's least time, taking turns so that a slow spell of the machine hits all."""
    turns: list[list[Took]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, own in zip(calls, turns, strict=True):
            with _measuring(psutil.Process()) as took:
                call()
            own.append(took)
    return [
        Took(
            min(took.seconds for took in own),
            max(took.gigabytes for took in own),
            own[0].seconds if rounds > 1 else None,
        )
        for own in turns
    ]


def timed(folder: Path, *arguments: object) -> tuple[Took, list[str]]:
    """A whole Python command in an emptied folder, and the lines that it printed."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    command = [sys.executable, *map(str, arguments)]
    with (folder / "out.txt").open("w") as out, (folder / "err.txt").open("w") as err:
        process = subprocess.Popen(command, cwd=folder, stdout=out, stderr=err)
        with _measuring(psutil.Process(process.pid)) as took:
            status = process.wait()
    if status:
        sys.exit((folder / "err.txt").read_text())
    return took, (folder / "out.txt").read_text().splitlines()


def empty_cache() -> None:
    """Benchmarks never touch the user's own cache."""
    shutil.rmtree(SCRATCH / "cache", ignore_errors=True)
    os.environ |= {"TACHISTO_CACHE": str(SCRATCH / "cache"), "WANDB_MODE": "offline"}


class Skipped(Exception):
    """This machine lacks what a row needs."""


def real_data() -> Path:
    if "TACHISTO_TEST_DATA" not in os.environ:
        raise Skipped("TACHISTO_TEST_DATA is not set")
    return Path(os.environ["TACHISTO_TEST_DATA"]).resolve()
