"""What every benchmark shares."""

import os
import shutil
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

ROOT = Path(__file__).resolve().parents[2]
SCRATCH = ROOT / "outputs" / "bench"


class Finished(NamedTuple):
    seconds: float
    last_line: str
    gigabytes: float


@dataclass
class Row:
    """Each side is its seconds, or a whole command, whose peak memory is then shown too."""

    name: str
    ours: float | Finished
    baseline: float | Finished
    # 0 where the baseline is a floor, such as the bare imports.
    target: float
    agrees: bool
    detail: str

    def __str__(self) -> str:
        sides = self.ours, self.baseline
        ours, baseline = (s.seconds if isinstance(s, Finished) else s for s in sides)
        ratio = baseline / ours
        met = "floor" if not self.target else "met" if ratio >= self.target else "MISSED"
        memory = "/".join(f"{s.gigabytes:.1f}" for s in sides if isinstance(s, Finished))
        figures = f"{ours:8.3f} s {baseline:9.3f} s {ratio:6.2f}× {self.target:4g}× {memory:>8}"
        return f"{self.name:<38}{figures}  {met if self.agrees else 'DIFFERS':<7} {self.detail}"


def best_of(*calls: Callable[[], Any], rounds: int = 5) -> list[float]:
    """Each call's least time, taking turns so that a slow spell of the machine hits all."""
    times = np.zeros((rounds, len(calls)))
    for turn, index in np.ndindex(times.shape):
        began = time.perf_counter()
        calls[index]()
        times[turn, index] = time.perf_counter() - began
    return times.min(axis=0).tolist()


def _memory(process: psutil.Process) -> int:
    """Forked workers share pages, which this counts once for each."""
    try:
        return process.memory_info().rss
    except psutil.Error:
        return 0


def timed(folder: Path, *arguments: object, cache: Path | None = None) -> Finished:
    """A whole Python command. Without a `cache` to keep, it has an empty one."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    environment = os.environ | {
        "TACHISTO_CACHE": str(cache or folder / "cache"),
        "WANDB_MODE": "offline",
    }
    command = [sys.executable, *map(str, arguments)]
    with (folder / "out.txt").open("w") as out, (folder / "err.txt").open("w") as err:
        began, peak = time.perf_counter(), 0
        with psutil.Popen(command, cwd=folder, env=environment, stdout=out, stderr=err) as process:
            # Sampled, since a child inherits its parent's high-water mark.
            while process.poll() is None:
                peak = max(peak, sum(map(_memory, [process, *process.children(True)])))
                time.sleep(0.05)
        seconds = time.perf_counter() - began
    shutil.rmtree(folder / "cache", ignore_errors=True)
    if process.returncode:
        sys.exit((folder / "err.txt").read_text())
    return Finished(seconds, (folder / "out.txt").read_text().splitlines()[-1], peak / 1e9)


def real_data() -> Path | None:
    if "TACHISTO_TEST_DATA" not in os.environ:
        print("Skipped a row: TACHISTO_TEST_DATA is not set.")
        return None
    return Path(os.environ["TACHISTO_TEST_DATA"]).resolve()
