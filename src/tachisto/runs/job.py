"""One run, from its config to its record."""

import re
import time
import traceback
from pathlib import Path

import torch
from filelock import FileLock

from tachisto.errors import InputError
from tachisto.fingerprints import fingerprint
from tachisto.records.axes import short_text
from tachisto.records.files import write_whole
from tachisto.records.outcome import Outcome
from tachisto.records.run import CHECKPOINT, RESULT, Run, defining_settings, without_identifiers
from tachisto.report.mirror import Mirror
from tachisto.runs.build import assemble, make_trainer
from tachisto.runs.plan import Job
from tachisto.runs.progress import Progress
from tachisto.runs.provenance import provenance


def run_job(job: Job, mirror: Mirror) -> tuple[Run, bool]:
    """The job's run, and whether an identical finished one was already there."""
    began = time.perf_counter()
    config = job.config
    task, data = assemble(config)
    progress = Progress(config["trainer"].get("enable_progress_bar", True))
    trainer = make_trainer(config["trainer"], [progress])
    made_with = provenance(config, task.model, data, trainer)
    condition = fingerprint(defining_settings(config, made_with))
    identity = fingerprint(condition, config["seed"], made_with["fingerprints"])[:12]

    folder = _claim_folder(job, identity)
    with FileLock(folder / ".lock"):
        if (folder / RESULT).exists() and (earlier := Run.load(folder)).finished:
            return earlier, True
        group = f"{_slug(job) or config['study']}-{condition[:6]}"
        with mirror.job(folder, without_identifiers(config), group) as live:
            progress.listeners.append(live.log_epoch)
            outcome: Outcome | Exception
            try:
                outcome = task.conduct(trainer, data)
            except InputError:
                raise
            except Exception as error:
                write_whole(folder / "error.txt", traceback.format_exc())
                outcome = error
            else:
                (folder / "error.txt").unlink(missing_ok=True)
                if state := task.learned_state():
                    (folder / CHECKPOINT).parent.mkdir(exist_ok=True)
                    with (folder / CHECKPOINT).open("wb") as file:
                        torch.save({"state_dict": {k: v.cpu() for k, v in state.items()}}, file)
            made_with |= task.methods | {"seconds": round(time.perf_counter() - began, 2)}
            command = {"choices": job.choices, "overrides": job.overrides, "swept": job.swept}
            about = {"config": config, "command": command, "provenance": made_with}
            run = Run.store(folder, about, outcome)
            live.log_run(run)
    return run, False


def _slug(job: Job) -> str:
    words = [
        f"{key.rpartition('.')[2]}-{short_text(job.overrides[key])}"
        for key in job.swept
        if key not in ("seed", "data.responses")
    ]
    return re.sub(r"[^A-Za-z0-9._-]+", "-", "_".join(words))[:60]


def _claim_folder(job: Job, identity: str) -> Path:
    """The folder that ends in `identity`, whichever command gave it the rest of its name."""
    runs = job.study_folder / "runs"
    name = "_".join(filter(None, [_slug(job), f"seed-{job.config['seed']}-{identity}"]))
    with study_lock(job.study_folder):
        folder = next(runs.glob(f"*-{identity}"), runs / name)
        folder.mkdir(exist_ok=True)
    return folder


def study_lock(study: Path) -> FileLock:
    try:
        (study / "runs").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make {study}: {error.strerror}. Set output= elsewhere."
        ) from error
    return FileLock(study / "runs" / ".lock")
