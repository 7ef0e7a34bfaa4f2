"""The default launcher: it checks every condition first, and survives the death of a job."""

import copy
import math
import os
import signal
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from functools import partial
from typing import Any

import cloudpickle
from hydra.core.singleton import Singleton
from hydra.core.utils import JobReturn, JobStatus, run_job, setup_globals
from hydra.types import HydraContext, TaskFunction
from loky.backend import get_context
from omegaconf import DictConfig, open_dict, read_write

from tachisto.runs.arguments import as_written
from tachisto.runs.command import Command, with_hydra
from tachisto.runs.job.config import Job
from tachisto.runs.process import end_with, load_libraries
from tachisto.settings import threads

# Each worker holds its own network and data, and a laptop has more cores than gigabytes.
_MOST_WORKERS = 8


def _check(jobs: list[Job]) -> bool:
    from tachisto.runs.job.run import check_jobs

    return check_jobs(jobs)


def _start_worker(parent: int, hydra_state: bytes) -> None:
    end_with(parent)
    setup_globals()
    Singleton.set_state(cloudpickle.loads(hydra_state))


def _call(pickled: bytes) -> Any:
    return cloudpickle.loads(pickled)()


def _run(function: TaskFunction, config: DictConfig, context: HydraContext) -> JobReturn:
    return run_job(function, config, "hydra.sweep.dir", "hydra.sweep.subdir", context)


class _Worker:
    """A process that takes one call after another. Another takes its place if it dies."""

    def __init__(self) -> None:
        self._start()

    def _start(self) -> None:
        state = os.getpid(), cloudpickle.dumps(Singleton.get_state())
        # loky's processes do not run the user's script again. Its own pool would take a network's
        # memory for a leak, and import everything anew after each large job.
        self.pool = ProcessPoolExecutor(1, get_context("loky"), _start_worker, state)
        self._pid = self.pool.submit(os.getpid)
        self.pool.submit(load_libraries)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        call = cloudpickle.dumps(partial(function, *arguments))
        try:
            return self.pool.submit(_call, call)
        except BrokenProcessPool:
            self._start()
            return self.pool.submit(_call, call)

    def kill(self) -> None:
        with suppress(BrokenProcessPool, OSError):
            os.kill(self._pid.result(), getattr(signal, "SIGKILL", signal.SIGTERM))
        self.pool.shutdown(cancel_futures=True)


class Batches:
    def __init__(self, config: DictConfig, context: HydraContext, function: TaskFunction) -> None:
        self.config, self.context, self.function = config, context, function
        self.command: Any = Command.current
        self._conditions: dict[tuple[str, ...], DictConfig] = {}

    def _compose(self, overrides: Sequence[str], number: int) -> DictConfig:
        """Once for each condition, since Hydra takes longer for it than a small job does."""
        seeds = [
            text[5:] for text in overrides if text.startswith("seed=") and text[5:].isdecimal()
        ]
        key = tuple(text for text in overrides if text not in (f"seed={seed}" for seed in seeds))
        if key not in self._conditions:
            loader = self.context.config_loader
            self._conditions[key] = loader.load_sweep_config(self.config, list(overrides))
        config = copy.deepcopy(self._conditions[key])
        with open_dict(config):
            job = config.hydra.job
            job.id = job.num = number
            for seed in seeds:
                earlier, config.seed = f"seed={config.seed}", int(seed)
                config.hydra.overrides.task = list(overrides)
                name = as_written(job)["override_dirname"]
                job.override_dirname = name.replace(earlier, f"seed={seed}")
        return config

    def _first_jobs(self, batch: Sequence[Sequence[str]]) -> list[Job]:
        jobs, seen = [], set()
        for overrides in batch:
            if (key := tuple(text for text in overrides if not text.startswith("seed="))) in seen:
                continue
            seen.add(key)
            config = self._compose(overrides, 0)
            config.hydra.runtime.output_dir = str(self.command.journal)
            with with_hydra(config), read_write(own := copy.deepcopy(config)), open_dict(own):
                del own["hydra"]
                jobs.append(self.command.job(own))
        return jobs

    def launch(self, batch: Sequence[Sequence[str]], first: int) -> list[JobReturn]:
        setup_globals()
        jobs = self._first_jobs(batch)
        width = 1
        # Another process cannot import a class from a script or a notebook.
        if all(job.config["threads"] and "__main__." not in str(job.config) for job in jobs):
            room = threads() // max(job.config["threads"] for job in jobs)
            width = max(min(room, _MOST_WORKERS, len(batch)), 1)
        # The first job is checked as it runs, and last here so that its model is still at hand.
        unchecked = jobs[:0:-1]
        if width == 1 and (len(batch) == 1 or not self.command.owns_process):
            if self.command.owns_process:
                load_libraries()
            _check(unchecked)
            return [
                _run(self.function, self._compose(overrides, number), self.context)
                for number, overrides in enumerate(batch, first)
            ]
        workers = [_Worker() for _ in range(width)]
        try:
            on_a_gpu = False
            with suppress(BrokenProcessPool):
                on_a_gpu = (
                    workers[0].submit(_check, jobs[::-1] if width > 1 else unchecked).result()
                )
            self.command.in_turn = width == 1 or on_a_gpu
            returns = self._share_out(batch, first, workers[:1] if on_a_gpu else [*workers])
        except BaseException:
            for worker in workers:
                worker.kill()
            raise
        for worker in workers:
            worker.pool.shutdown(wait=False)
        return returns

    def _share_out(
        self, batch: Sequence[Sequence[str]], first: int, idle: list[_Worker]
    ) -> list[JobReturn]:
        waiting, returns = list(enumerate(batch, first))[::-1], {}
        running: dict[Future[Any], tuple[int, _Worker]] = {}
        while waiting or running:
            while waiting and idle:
                (number, overrides), worker = waiting.pop(), idle.pop(0)
                config = self._compose(overrides, number)
                running[worker.submit(_run, self.function, config, self.context)] = number, worker
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                number, worker = running.pop(future)
                idle.append(worker)
                try:
                    returns[number] = future.result()
                except BrokenProcessPool:
                    self.command.mark_lost(number, "it was killed, perhaps for want of memory")
                    returns[number] = JobReturn(status=JobStatus.COMPLETED)
                    returns[number].return_value = math.nan
        return [returns[number] for number in sorted(returns)]
