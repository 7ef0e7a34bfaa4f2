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


@dataclass
class Row:
    name: str
    ours: float
    baseline: float
    target: float
    agrees: bool
    detail: str

    def __str__(self) -> str:
        ratio = self.baseline / self.ours
        verdict = "DIFFERS" if not self.agrees else "met" if ratio >= self.target else "MISSED"
        figures = f"{self.ours:8.3f} s {self.baseline:9.3f} s {ratio:6.2f}× {self.target:4g}×"
        return f"{self.name:<34}{figures}  {verdict:<7} {self.detail}"


def best_of(*calls: Callable[[], Any], rounds: int = 5) -> list[float]:
    """Each call's least time, taking turns so that a slow spell of the machine hits all."""
    times = np.zeros((rounds, len(calls)))
    for turn, index in np.ndindex(times.shape):
        began = time.perf_counter()
        calls[index]()
        times[turn, index] = time.perf_counter() - began
    return times.min(axis=0).tolist()


class Finished(NamedTuple):
    seconds: float
    last_line: str
    gigabytes: float


def timed(folder: Path, *arguments: object) -> Finished:
    """A whole Python command with a cold cache, which is removed afterwards."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    environment = os.environ | {"TACHISTO_CACHE": str(folder / "cache"), "WANDB_MODE": "offline"}
    command = [sys.executable, *map(str, arguments)]
    with (folder / "out.txt").open("w") as out, (folder / "err.txt").open("w") as err:
        began, peak = time.perf_counter(), 0
        with psutil.Popen(command, cwd=folder, env=environment, stdout=out, stderr=err) as process:
            # Sampled, since a child inherits its parent's high-water mark.
            while process.poll() is None:
                peak = max(peak, process.memory_info().rss)
                time.sleep(0.02)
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
