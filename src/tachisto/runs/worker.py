"""What a launcher's process does: it takes its share of the machine, and runs one job."""

import contextlib
import itertools
import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from omegaconf import DictConfig

from tachisto.records.files import write_whole
from tachisto.runs.plan import Job
from tachisto.runs.process import heavy_imports

# A worker keeps its share of the machine for as long as it lives.
_held: list[Any] = []


@dataclass(frozen=True)
class Worker:
    folder: Path
    import_path: list[str]
    # How many run at once on this machine, and what they share; 0 where a scheduler decides.
    width: int
    threads: int
    gpus: list[list[str]]

    def __call__(self, config: DictConfig) -> None:
        self.run(config.number)

    def run(self, number: int) -> None:
        outcome: dict[str, Any]
        try:
            sys.path += [place for place in self.import_path if place not in sys.path]
            if self.width and not _held:
                self._take_a_share()
            elif "SLURM_JOB_ID" in os.environ and not self.width:
                _settle_in_slurm()
            (self.folder / f"{number}.begun").touch()
            with heavy_imports():
                from tachisto.report.mirror import Mirror
                from tachisto.runs.job import run_job
                from tachisto.runs.trainers import quieten_libraries
            quieten_libraries()
            job = Job(**json.loads((self.folder / f"{number}.job").read_bytes()))
            run, reused = run_job(job, Mirror(job.config["logger"]), quiet=True)
            outcome = {"run": str(run.folder), "reused": reused}
        except Exception as error:
            outcome = {"error": f"{type(error).__name__}: {error}"}
        write_whole(self.folder / f"{number}.done", json.dumps(outcome))

    def _take_a_share(self) -> None:
        """Before torch is imported. Submitit's local mode starts all jobs at once: some wait."""
        for slot in itertools.cycle(range(self.width)):
            try:
                _held.append(FileLock(self.folder / f"{slot}.slot").acquire(timeout=0.05).lock)
                break
            except Timeout:
                continue
        os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = str(self.threads)
        if self.gpus:
            os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(self.gpus[slot % len(self.gpus)])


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
