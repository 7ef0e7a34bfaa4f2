"""Names a job's folder by all that defines its run, and finds a finished run there."""

import functools
import json
import re
import shutil
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

from tachisto.errors import InputError
from tachisto.records.axes import short_text
from tachisto.records.files import write_whole
from tachisto.records.identity import condition_hash, flatten, run_hash
from tachisto.records.integrity import Damaged
from tachisto.records.run import MOVED, RESULT, Run
from tachisto.records.study import study_lock
from tachisto.runs.job.config import Job
from tachisto.runs.job.provenance import bare_provenance


class Done(NamedTuple):
    run: Run
    reused: bool
    # What the job itself names, which a run that was there already need not.
    sections: list[str]
    logger: dict[str, Any]


def has_finished(folder: Path) -> bool:
    try:
        return Run.load(folder).finished
    except InputError:
        return False


def finished_run(folder: Path, job: Job) -> Run | None:
    """Call this under the run's lock."""
    # What a killed process was writing.
    for partial in folder.glob("**/.*.partial"):
        partial.unlink()
    if not (folder / RESULT).exists():
        return None
    try:
        run = Run.load(folder)
    except Damaged:
        # The change may be the user's own notes.
        (aside := folder / f"damaged-{time.time_ns()}").mkdir()
        for file in [own for own in folder.glob("[!.]*") if own.is_file()]:
            file.rename(aside / file.name)
        print(
            f"  A file is missing or changed, so the run is made again. See {aside}",
            file=sys.stderr,
        )
        return None
    if not run.finished:
        return None
    now, then = (
        {key: flatten(config)[key] for key in run.paths} for config in (job.config, run.config)
    )
    if now != then:
        write_whole(folder / MOVED, json.dumps(now, indent=1))
    return run


def _slug(job: Job) -> str:
    words = [
        f"{key.rpartition('.')[2]}-{short_text(job.overrides.get(key))}"
        for key in job.swept
        if key not in ("seed", "data.responses")
    ]
    return re.sub(r"[^A-Za-z0-9._-]+", "-", "_".join(words))[:60]


@functools.cache
def _stored_hash(folder: Path, command: str) -> str:
    """That of its result, which in an earlier format is not the one in its name."""
    try:
        run = Run.load(folder, verify=False)
    except InputError:
        return folder.name.rpartition("-")[2]
    return run_hash(run.config, run.result["provenance"])


def claim_folder(job: Job, made_with: dict[str, Any]) -> tuple[Path, str]:
    """The run's folder and its condition's name, whichever command named them first."""
    identity, unbuilt = (run_hash(job.config, m) for m in (made_with, bare_provenance(job)))
    runs, seed = job.study_folder / "runs", f"seed-{job.config['seed']}"
    group = job.study_folder / ".conditions" / condition_hash(job.config, made_with)
    with study_lock(job.study_folder):
        command = job.queued.partition(" ")[0]
        known = {_stored_hash(own, command): own for own in sorted(runs.glob(f"*{seed}-*"))}
        if identity != unbuilt and unbuilt in known and not has_finished(known[unbuilt]):
            # It held only the news that this job could not be built, and now it can.
            shutil.rmtree(known[unbuilt])
        folder = known.get(
            identity, runs / "_".join(filter(None, [_slug(job), f"{seed}-{identity}"]))
        )
        folder.mkdir(exist_ok=True)
        if not group.exists():
            group.parent.mkdir(exist_ok=True)
            write_whole(group, f"{_slug(job) or job.config['study']}-{group.name[:6]}")
        return folder, group.read_text(encoding="utf-8")


def about(job: Job, made_with: dict[str, Any]) -> dict[str, Any]:
    command = {"choices": job.choices, "overrides": job.overrides, "swept": job.swept}
    return {"config": job.config, "command": command, "provenance": made_with}


def record_loss(job: Job, cause: str) -> Done:
    """For a job that could not record its own end."""
    made_with = bare_provenance(job) | {"seconds": 0}
    folder, _ = claim_folder(job, made_with)
    write_whole(folder / "error.txt", cause)
    run = Run.store(folder, about(job, made_with), RuntimeError(cause))
    return Done(run, False, [], job.config["logger"])
