"""Names a job's folder by all that defines its run, and finds a finished run there."""

import re
import shutil
import sys
import time
from pathlib import Path
from typing import Any

from tachisto.fingerprints import fingerprint
from tachisto.records.axes import short_text
from tachisto.records.files import write_whole
from tachisto.records.integrity import Damaged
from tachisto.records.run import RESULT, Run, condition_file
from tachisto.records.study import study_lock
from tachisto.runs.plan import Job
from tachisto.runs.provenance import bare_provenance


def finished_run(folder: Path) -> Run | None:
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
    return run if run.finished else None


def _slug(job: Job) -> str:
    words = [
        f"{key.rpartition('.')[2]}-{short_text(job.overrides[key])}"
        for key in job.swept
        if key not in ("seed", "data.responses")
    ]
    return re.sub(r"[^A-Za-z0-9._-]+", "-", "_".join(words))[:60]


def _identify(job: Job, made_with: dict[str, Any]) -> tuple[Path, str]:
    """Its condition's file, and the run's hash."""
    group = condition_file(job.study_folder, job.config, made_with)
    return group, fingerprint(group.name, job.config["seed"], made_with["fingerprints"])[:12]


def claim_folder(job: Job, made_with: dict[str, Any]) -> tuple[Path, str]:
    """The run's folder and its condition's name, whichever command named them first."""
    (group, identity), (_, unbuilt) = (_identify(job, m) for m in (made_with, bare_provenance()))
    runs = job.study_folder / "runs"
    name = "_".join(filter(None, [_slug(job), f"seed-{job.config['seed']}-{identity}"]))
    with study_lock(job.study_folder):
        known = {folder.name.rpartition("-")[2]: folder for folder in runs.iterdir()}
        if identity != unbuilt and unbuilt in known:
            # It held only the news that this job could not be built, and now it can.
            shutil.rmtree(known[unbuilt])
        folder = known.get(identity, runs / name)
        folder.mkdir(exist_ok=True)
        if not group.exists():
            group.parent.mkdir(exist_ok=True)
            write_whole(group, f"{_slug(job) or job.config['study']}-{group.name[:6]}")
        return folder, group.read_text(encoding="utf-8")
