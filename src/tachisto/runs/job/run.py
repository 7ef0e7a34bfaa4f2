"""One run, from its config to its record."""

import os
import tempfile
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock

from tachisto.data.source import Source
from tachisto.errors import InputError, is_disk_full
from tachisto.records.files import write_whole
from tachisto.records.outcome import Outcome
from tachisto.records.run import CHECKPOINT, RESUME, Run
from tachisto.report.wandb.mirror import LiveRun, Mirror
from tachisto.runs.job.build import Parts, assemble
from tachisto.runs.job.config import Job
from tachisto.runs.job.folders import Done, about, claim_folder, finished_run, has_finished
from tachisto.runs.job.loggers import make_loggers
from tachisto.runs.job.provenance import bare_provenance, provenance
from tachisto.runs.job.ranks import run_in_ranks
from tachisto.runs.job.trainer import hardware, is_a_rank, make_trainer, quiet_libraries
from tachisto.runs.job.training import fit_and_test, is_a_trial_run, learns_by_gradient
from tachisto.runs.job.weights import save_weights
from tachisto.tasks.base import Task
from tachisto.tasks.precision import precision_of_tests

# Takes what was read, and the notes on it.
Tell = Callable[[list[str], list[str]], None]


@quiet_libraries()
def check_jobs(jobs: list[Job]) -> bool:
    """Builds each, so that a bad value, layer or image stops them all. True if they take a GPU."""
    for job in jobs:
        try:
            _build(job)
        except InputError:
            raise
        except Exception:
            continue  # Its job will meet this again, and be recorded as failed.
    return any(hardware(job.config["trainer"])[0] != "cpu" for job in jobs)


def _build(job: Job) -> tuple[Parts, dict[str, Any], Any]:
    """Its parts, what they are made with, and a Trainer that tells this process's rank."""
    make_loggers(job.config, job.study_folder)
    trainer = make_trainer(job.config, [], enable_checkpointing=True)
    parts = assemble(job)
    tested = precision_of_tests(trainer)
    trained = trainer.precision if learns_by_gradient(parts.task) else tested
    made_with = provenance(job, parts, hardware(job.config["trainer"])[0], trained)
    return parts, made_with | {"test_precision": tested}, trainer


@quiet_libraries()
def run_job(
    job: Job, mirror: Mirror, strict: bool = False, shown: bool = True, tell: Tell | None = None
) -> Done | None:
    """None where there is nothing to store, as on all ranks but the first.

    A failure is recorded. Only a full disk is raised, and with `strict` a mistake in the input.
    """
    before = torch.get_num_threads()
    # Kernels round by their number of threads, so a job has the same alone as beside others.
    torch.set_num_threads(job.config.get("threads") or before)
    try:
        return _run_job(job, mirror, strict, shown, tell)
    finally:
        torch.set_num_threads(before)


def _run_job(job: Job, mirror: Mirror, strict: bool, shown: bool, tell: Tell | None) -> Done | None:
    began, problem, sections = time.perf_counter(), None, []
    try:
        parts, made_with, trainer = _build(job)
        sections = _sections(parts.task)
        if tell and isinstance(parts.data, Source):
            tell(parts.data.contents(), parts.data.notes)
    except Exception as error:
        problem, made_with = _unless_fatal(error, strict), bare_provenance(job)
    if not problem and is_a_trial_run(job.config):
        with tempfile.TemporaryDirectory() as scratch:
            fit_and_test(job, parts, Path(scratch), LiveRun(), shown)
        return None
    folder, group = claim_folder(job, made_with)
    if not problem and trainer.world_size > 1:
        has_work = learns_by_gradient(parts.task) and not has_finished(folder)
        if has_work and not is_a_rank():
            return run_in_ranks(job, trainer.num_devices, trainer.num_nodes, shown)
        if not trainer.is_global_zero:
            if has_work:
                _outcome(job, parts, folder, LiveRun(), shown=False)
            return None
    with FileLock(folder / ".lock"):
        if earlier := finished_run(folder, job):
            mirror.catch_up(earlier, group)
            return Done(earlier, True, sections, job.config["logger"])
        with mirror.job(folder, job.config, job.choices, group) as live:
            outcome: Outcome | Exception
            functions: dict[str, Any] = {}
            try:
                if problem:
                    raise problem
                outcome = _outcome(job, parts, folder, live, shown)
                outcome.require_finite()
                functions = _functions(parts.task, outcome)
                if learns_by_gradient(parts.task) or hasattr(parts.task, "readout"):
                    save_weights(folder / CHECKPOINT, parts.task)
                (folder / "error.txt").unlink(missing_ok=True)
                made_with |= parts.task.methods if isinstance(parts.task, Task) else {}
            except Exception as error:
                outcome = _unless_fatal(error, strict)
                write_whole(folder / "error.txt", traceback.format_exc())
            made_with["seconds"] = round(time.perf_counter() - began, 2)
            run = Run.store(folder, about(job, made_with) | functions, outcome)
            for saved in list(folder.glob(f"**/{RESUME}")) if run.finished else ():
                saved.unlink()
                if not any(saved.parent.iterdir()):
                    os.removedirs(saved.parent)
            live.log_run(run)
    return Done(run, False, sections, job.config["logger"])


def _outcome(job: Job, first: Parts, folder: Path, live: LiveRun, shown: bool) -> Outcome:
    if not (isinstance(first.data, Source) and first.data.folds):
        return fit_and_test(job, first, folder, live, shown)
    if not isinstance(first.task, Task):
        raise InputError("Only a classification can pool folds. Leave out data.folds.")
    folds = [
        fit_and_test(job, assemble(job, fold) if fold else first, folder, live, shown)
        for fold in range(first.data.folds)
    ]
    outcome = first.task.pool(folds)
    for name in folds[0].metrics.keys() - outcome.metrics.keys():
        outcome.metrics[name] = float(np.mean([own.metrics.get(name, np.nan) for own in folds]))
    outcome.tables["curves"] = [
        {name: float(np.mean([row.get(name, v) for row in rows])) for name, v in rows[0].items()}
        for rows in zip(*(own.tables["curves"] for own in folds), strict=False)
    ]
    for row in outcome.tables["curves"]:
        live.log_epoch(row)
    return outcome


def _sections(task: Any) -> list[str]:
    """The names of a built-in task's function, and then of those that its subclasses add."""
    names: list[str] = []
    kinds: Any = type(task).__mro__
    for kind in reversed(kinds):
        if own := "sections" in vars(kind) and kind.sections:
            name = own if isinstance(own, str) else f"{own.__module__}.{own.__qualname__}"
            names = [name] if kind.__module__.startswith("tachisto.") else [*names, name]
    return names


def _functions(task: Any, outcome: Outcome) -> dict[str, Any]:
    """A built-in task's own functions need its own tables."""
    if outcome.kind == "logged":
        return {"sections": [n for n in _sections(task) if not n.startswith("tachisto.")]}
    return {"sections": _sections(task), "item_means": getattr(task, "item_means", None)}


def _unless_fatal(error: Exception, strict: bool) -> Exception:
    if is_disk_full(error) or (strict and isinstance(error, InputError)):
        raise error
    return error
