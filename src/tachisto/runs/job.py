"""One run, from its config to its record."""

import itertools
import time
import traceback
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock

from tachisto.errors import InputError, is_disk_full
from tachisto.records.files import write_whole
from tachisto.records.outcome import Outcome
from tachisto.records.run import CHECKPOINT, RESUME, Run
from tachisto.report.mirror import LiveRun, Mirror
from tachisto.runs.build import assemble
from tachisto.runs.folders import claim_folder, finished_run
from tachisto.runs.plan import Job
from tachisto.runs.progress import Progress
from tachisto.runs.provenance import bare_provenance, provenance
from tachisto.runs.ranks import train_in_ranks
from tachisto.runs.trainers import device_count, make_trainer
from tachisto.tasks.checkpoints import EachEpoch, save_learned


def run_job(
    job: Job, mirror: Mirror, strict: bool = False, quiet: bool = False
) -> tuple[Run, bool]:
    """The job's run, and whether an identical finished one was already there.

    A failure is recorded. Only a full disk is raised, and with `strict` a mistake in the input.
    """
    before = torch.get_num_threads()
    # Kernels round by their number of threads, so a job has the same alone as beside others.
    torch.set_num_threads(job.config.get("threads") or before)
    try:
        return _run_job(job, mirror, strict, quiet)
    finally:
        torch.set_num_threads(before)


class _Fold:
    """One training and its test: a whole run, unless it has `data.folds`."""

    def __init__(self, config: dict[str, Any], number: int, quiet: bool) -> None:
        self.config, self.number = config, number
        self.progress = Progress(config["trainer"].get("enable_progress_bar", True) and not quiet)
        self.task, self.data = assemble(config, fold=number)
        # A finished fold's checkpoint spares its training if a later fold is interrupted.
        self.epochs = EachEpoch(config["seed"], always=bool(self.data.folds))
        self.trainer = make_trainer(config["trainer"], [self.progress, self.epochs])

    def conduct(self, folder: Path) -> Outcome:
        self.epochs.path = (folder / RESUME).with_stem(
            RESUME.stem + f"-{self.number + 1}" * bool(self.number)
        )
        if device_count(self.config["trainer"]) > 1 and self.task.learns_by_gradient:
            train_in_ranks(self.config, self.number, self.epochs.path, self.progress.shown)
        outcome = self.task.conduct(self.trainer, self.data)
        self.progress.pass_on(outcome.tables.get("curves", []))
        return outcome


def _conduct(first: _Fold, folder: Path, live: LiveRun, quiet: bool) -> Outcome:
    if not first.data.folds:
        first.progress.listeners.append(live.log_epoch)
        return first.conduct(folder)
    later = (_Fold(first.config, number, quiet) for number in range(1, first.data.folds))
    outcome = first.task.pool([fold.conduct(folder) for fold in itertools.chain([first], later)])
    for row in outcome.tables.get("curves", []):
        live.log_epoch(row)
    return outcome


def _run_job(job: Job, mirror: Mirror, strict: bool, quiet: bool) -> tuple[Run, bool]:
    began, config, problem = time.perf_counter(), job.config, None
    try:
        first = _Fold(config, 0, quiet)
        made_with = provenance(config, first.task.model, first.data, first.trainer)
    except Exception as error:
        problem, made_with = _unless_fatal(error, strict), bare_provenance()
    folder, group = claim_folder(job, made_with)
    with FileLock(folder / ".lock"):
        if earlier := finished_run(folder):
            mirror.catch_up(earlier, group)
            return earlier, True
        with mirror.job(folder, config, job.choices, group) as live:
            outcome: Outcome | Exception
            try:
                if problem:
                    raise problem
                outcome = _conduct(first, folder, live, quiet)
                outcome.require_finite()
                save_learned(folder / CHECKPOINT, first.task)
                (folder / "error.txt").unlink(missing_ok=True)
                made_with |= first.task.methods
            except Exception as error:
                outcome = _unless_fatal(error, strict)
                write_whole(folder / "error.txt", traceback.format_exc())
            made_with["seconds"] = round(time.perf_counter() - began, 2)
            run = Run.store(folder, _about(job, made_with), outcome)
            for saved in folder.glob(f"{RESUME.with_suffix('')}*.ckpt") if run.finished else ():
                saved.unlink()
            live.log_run(run)
    return run, False


def record_loss(job: Job, error: Exception) -> Run:
    """For a job whose process died without a word."""
    made_with = bare_provenance() | {"seconds": 0}
    folder, _ = claim_folder(job, made_with)
    write_whole(folder / "error.txt", str(error))
    return Run.store(folder, _about(job, made_with), error)


def _unless_fatal(error: Exception, strict: bool) -> Exception:
    if is_disk_full(error) or (strict and isinstance(error, InputError)):
        raise error
    return error


def _about(job: Job, made_with: dict[str, Any]) -> dict[str, Any]:
    command = {"choices": job.choices, "overrides": job.overrides, "swept": job.swept}
    return {
        "config": job.config,
        "command": command,
        "provenance": made_with | {"queued": job.queued},
    }
