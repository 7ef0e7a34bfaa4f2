"""Shares a machine's cores and GPUs among the jobs that joblib or submitit has started."""

import contextlib
import itertools
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from tachisto.runs.job.config import Job
from tachisto.settings import threads


@contextlib.contextmanager
def _slot(folder: Path, kind: str, slots: int) -> Iterator[int]:
    for slot in itertools.cycle(range(slots)):
        try:
            held = FileLock(folder / f"{kind}-{slot}.slot").acquire(timeout=0.05)
        except Timeout:
            continue
        with held:
            yield slot
        return


@contextlib.contextmanager
def share_of_machine(launcher: Any, job: Job, folder: Path, total: int) -> Iterator[Job]:
    """Waits for a share, and gives the job with its own GPUs. `folder` is common to all jobs."""
    target = launcher._target_ if total > 1 or "SLURM_JOB_ID" in os.environ else ""
    with contextlib.ExitStack() as stack:
        if target.endswith("submitit_launcher.SlurmLauncher"):
            _settle_in_slurm()
        elif target.endswith("submitit_launcher.LocalLauncher"):
            # It starts all jobs at once, so most must wait before they load anything.
            width = min(max(threads() // (job.config["threads"] or 1), 1), total)
            stack.enter_context(_slot(folder, "cores", width))
            os.environ["OMP_NUM_THREADS"] = str(max(threads() // width, 1))
        if target.endswith(("submitit_launcher.LocalLauncher", "JoblibLauncher")):
            import torch

            each = job.config["trainer"].get("devices", 1)
            on_cpu = job.config["trainer"].get("accelerator") == "cpu"
            if not on_cpu and isinstance(each, int) and 0 < each <= torch.cuda.device_count():
                slot = stack.enter_context(_slot(folder, "gpus", torch.cuda.device_count() // each))
                job = replace(job, gpus=list(range(slot * each, (slot + 1) * each)))
        yield job


def _settle_in_slurm() -> None:
    if cores := os.environ.get("SLURM_CPUS_PER_TASK"):
        os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = cores
    requeue = signal.getsignal(signal.SIGUSR2)

    def leave(number: int, frame: Any) -> None:
        # Slurm requeues a pre-empted job itself, and submitit's own request then fails. That
        # must not pass for the run's failure.
        with contextlib.suppress(subprocess.CalledProcessError):
            requeue(number, frame)  # type: ignore[misc, operator]
        sys.exit(1)

    if callable(requeue):
        signal.signal(signal.SIGUSR2, leave)
