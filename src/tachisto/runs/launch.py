"""Hands planned jobs to one of Hydra's launchers, or to forks, and hears of each as it ends.

The jobs are composed and checked already, so the launcher gets only their numbers. They and their
outcomes travel as files in the study's folder, which a cluster's nodes share.
"""

import copy
import json
import os
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from hydra.conf import HydraConf
from hydra.core.utils import setup_globals
from hydra.types import HydraContext
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf

from tachisto.errors import InputError
from tachisto.records.files import write_whole
from tachisto.records.run import Run
from tachisto.records.study import study_lock
from tachisto.runs.forks import can_fork, run_in_forks, stop_forks
from tachisto.runs.plan import Job
from tachisto.runs.worker import Worker
from tachisto.settings import threads

# Each worker holds its own network and data, and a laptop has more cores than gigabytes.
_MOST_UNASKED = 8
_NO_LOGGING = {"version": 1, "root": None, "disable_existing_loggers": False}


def is_remote(hydra: dict[str, Any]) -> bool:
    return not hydra["launcher"]["_target_"].endswith(("JoblibLauncher", "LocalLauncher"))


class _Numbered:
    """Stands in for Hydra's config loader and its callbacks."""

    def load_sweep_config(self, config: DictConfig, overrides: list[str]) -> DictConfig:
        own = copy.deepcopy(config)
        own.number = int(overrides[0].removeprefix("number="))
        return own

    def on_job_start(self, **_: Any) -> None:
        pass

    on_job_end = on_job_start


def gpu_shares(visible: str | None, present: int, each: int) -> list[list[str]]:
    """The machine's GPUs in groups of `each`, named as CUDA_VISIBLE_DEVICES names them."""
    names = visible.split(",")[:present] if visible else list(map(str, range(present)))
    return [names[start : start + each] for start in range(0, len(names) - each + 1, each)]


def _shares(jobs: list[Job], hydra: dict[str, Any]) -> tuple[int, list[list[str]]]:
    """How many jobs this machine runs at once, and the groups of GPUs that they take."""
    import torch

    devices = [job.config["trainer"]["devices"] for job in jobs]
    gpus = []
    on_cpu = all(job.config["trainer"]["accelerator"] == "cpu" for job in jobs)
    if not on_cpu and all(isinstance(count, int) for count in devices):  # A list names its own.
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        gpus = gpu_shares(visible, torch.cuda.device_count(), max(devices))
    asked = hydra["launcher"].get("n_jobs", -1)
    room = len(gpus) or threads() // max(job.config["threads"] or 1 for job in jobs)
    if jobs[0].launcher_implied:
        room = 1 if torch.accelerator.is_available() and not on_cpu else min(room, _MOST_UNASKED)
    # As in joblib, -1 means all and -2 all but one.
    width = asked if asked > 0 else max(room + 1 + asked, 1)
    return min(width, len(jobs)), gpus


def needs_launching(jobs: list[Job]) -> bool:
    """With one job at a time, joblib itself would run them in this process."""
    hydra = jobs[0].hydra
    return hydra is not None and ("n_jobs" not in hydra["launcher"] or _shares(jobs, hydra)[0] > 1)


def _worker(jobs: list[Job], folder: Path, hydra: dict[str, Any]) -> Worker:
    if is_remote(hydra):
        return Worker(folder, sys.path, 0, 0, [])
    width, gpus = _shares(jobs, hydra)
    if "n_jobs" in hydra["launcher"]:
        hydra["launcher"] |= {"n_jobs": width, "batch_size": "1"}
    return Worker(folder, sys.path, width, max(threads() // width, 1), gpus)


def _launcher(hydra: dict[str, Any], worker: Worker) -> Callable[[list[int]], Any]:
    hydra["job"] |= {"name": "tachisto", "chdir": False}
    hydra |= {"sweep": {"dir": str(worker.folder), "subdir": "."}, "output_subdir": None}
    hydra |= {"job_logging": _NO_LOGGING, "hydra_logging": _NO_LOGGING, "callbacks": {}}
    hydra.pop("env", None)  # an empty group, which Hydra's own schema lacks
    setup_globals()
    config = OmegaConf.create({"hydra": OmegaConf.merge(HydraConf, hydra), "number": 0})
    launcher = instantiate(config.hydra.launcher)
    context: Any = _Numbered()
    launcher.setup(
        hydra_context=HydraContext(context, context), task_function=worker, config=config
    )
    return lambda numbers: launcher.launch([[f"number={n}"] for n in numbers], initial_job_idx=0)


def launch(jobs: list[Job], tell: Callable[[Job, Run, bool], None]) -> None:
    """`tell` hears of each job's run, and whether it was there already."""
    hydra: Any = copy.deepcopy(jobs[0].hydra)
    with study_lock(jobs[0].study_folder):
        folder = Path(tempfile.mkdtemp(prefix="launch-", dir=jobs[0].study_folder))
    for number, job in enumerate(jobs):
        write_whole(folder / f"{number}.job", json.dumps(asdict(job) | {"hydra": None}))
    worker = _worker(jobs, folder, hydra)
    forked = jobs[0].launcher_implied and can_fork()
    run = (
        partial(run_in_forks, worker.run, width=worker.width)
        if forked
        else _launcher(hydra, worker)
    )
    waiting = dict(enumerate(jobs))
    # By job: why it has no run.
    causes: dict[int, str] = {}

    def attempt(numbers: list[int]) -> str:
        faults = []

        def start() -> None:
            try:
                run(numbers)
            except Exception as error:
                faults.append(f"{type(error).__name__}: {str(error).strip()[-2000:]}")

        try:
            for number, outcome in _outcomes(folder, threading.Thread(target=start, daemon=True)):
                if "run" in outcome:
                    tell(waiting.pop(number), Run.load(outcome["run"]), outcome["reused"])
                else:
                    causes[number] = outcome["error"]
        finally:
            stop_forks()
        if not forked:
            _stop_workers(hydra)
        return faults[0] if faults else "no word came back"

    while untried := [number for number in waiting if number not in causes]:
        fault = attempt(untried)
        silent = [number for number in untried if number in waiting and number not in causes]
        begun = [number for number in silent if (folder / f"{number}.begun").exists()]
        if silent == untried and not begun:
            raise InputError(f"The launcher could not start the jobs: {fault}\nSee {folder}")
        if "n_jobs" in hydra["launcher"] and begun:
            # One dead worker takes joblib's whole pool with it. Alone, only the culprit dies.
            causes |= {number: attempt([number]) for number in begun}
        else:
            causes |= dict.fromkeys(silent, fault)
    from tachisto.runs.job import record_loss

    for number, job in waiting.items():
        tell(job, record_loss(job, RuntimeError(f"its process was lost: {causes[number]}")), False)
    if not waiting:
        shutil.rmtree(folder, ignore_errors=True)


def _outcomes(folder: Path, launching: threading.Thread) -> Iterator[tuple[int, dict[str, Any]]]:
    launching.start()
    while True:
        over = not launching.is_alive()
        for file in sorted(folder.glob("*.done")):
            outcome = json.loads(file.read_bytes())
            file.unlink()
            yield int(file.stem), outcome
        if over:
            return
        time.sleep(0.1)


def _stop_workers(hydra: dict[str, Any]) -> None:
    """Joblib would keep them, with their code and weights, for a later command in this process."""
    if "n_jobs" in hydra["launcher"]:
        from joblib.externals.loky import get_reusable_executor

        get_reusable_executor().shutdown(wait=True)
