"""One run, from its config to its record."""

import time
import traceback
from typing import Any

import torch
from filelock import FileLock

from tachisto.errors import InputError, is_disk_full
from tachisto.records.files import write_whole
from tachisto.records.outcome import Outcome
from tachisto.records.run import CHECKPOINT, RESUME, Run
from tachisto.report.mirror import Mirror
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


def _run_job(job: Job, mirror: Mirror, strict: bool, quiet: bool) -> tuple[Run, bool]:
    began, config = time.perf_counter(), job.config
    progress = Progress(config["trainer"].get("enable_progress_bar", True) and not quiet)
    epochs, problem = EachEpoch(config["seed"]), None
    try:
        task, data = assemble(config)
        trainer = make_trainer(config["trainer"], [progress, epochs])
        made_with = provenance(config, task.model, data, trainer)
    except Exception as error:
        problem, made_with = _unless_fatal(error, strict), bare_provenance()
    folder, group = claim_folder(job, made_with)
    with FileLock(folder / ".lock"):
        if earlier := finished_run(folder):
            mirror.catch_up(earlier, group)
            return earlier, True
        with mirror.job(folder, config, job.choices, group) as live:
            progress.listeners.append(live.log_epoch)
            epochs.path = folder / RESUME
            outcome: Outcome | Exception
            try:
                if problem:
                    raise problem
                if device_count(config["trainer"]) > 1 and task.learns_by_gradient:
                    train_in_ranks(config, epochs.path, progress.shown)
                outcome = task.conduct(trainer, data)
                progress.pass_on(outcome.tables.get("curves", []))
                outcome.require_finite()
                save_learned(folder / CHECKPOINT, task)
                (folder / "error.txt").unlink(missing_ok=True)
                made_with |= task.methods
            except Exception as error:
                outcome = _unless_fatal(error, strict)
                write_whole(folder / "error.txt", traceback.format_exc())
            made_with["seconds"] = round(time.perf_counter() - began, 2)
            run = Run.store(folder, _about(job, made_with), outcome)
            if run.finished:
                epochs.path.unlink(missing_ok=True)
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
    return {"config": job.config, "command": command, "provenance": made_with}
