"""Runs studies from Python."""

import copy
import sys
from datetime import UTC, datetime
from pathlib import Path

from tachisto.errors import InputError
from tachisto.records.run import Run
from tachisto.records.study import Study
from tachisto.report.wandb.mirror import Mirror
from tachisto.runs.app import run_app
from tachisto.runs.job.build import forget_built
from tachisto.runs.job.config import Job, checked_config
from tachisto.runs.job.run import run_job
from tachisto.runs.results import publish, said_of
from tachisto.runs.stored.find import only_run, runs_in
from tachisto.runs.stored.trust import require_trusted
from tachisto.settings import AnyPath


def run(*arguments: str, config_dir: str | None = None) -> Study:
    """Takes the command line's KEY=VALUE arguments, with -m implied. Failed runs are marked."""
    flags = ["-m", *(["--config-dir", str(config_dir)] if config_dir else [])]
    # The caller's logging stays as it is.
    flags += ["hydra/job_logging=none", "hydra/hydra_logging=none"]
    try:
        finished = run_app([*flags, *arguments], owns_process=False)
    finally:
        forget_built()
    studies = publish(finished)
    if len(studies) != 1:
        raise InputError(
            f"That made {len(studies)} studies, and this returns one. Set study=NAME, or load "
            "them with load_study."
        )
    return studies[0]


def rerun(folder: AnyPath, output: AnyPath | None = None, trust: bool = False) -> tuple[Run, Run]:
    """A stored run and a new one of its config, made in `<study>-rerun` beside its study."""
    stored = only_run(runs_in(folder))
    require_trusted(stored, stored.config, trust)
    above = stored.folder.resolve().parents
    output = Path(output or (above[2] if above[0].name == "runs" else "outputs")).expanduser()
    name = first = f"{stored.config['study'][:90]}-rerun"
    # A rerun that found its own earlier result would check nothing.
    attempt = 1
    while any((output / name).glob("runs/*/result.json")):
        name = f"{first}-{(attempt := attempt + 1)}"
    config = copy.deepcopy(stored.config) | {"output": str(output), "study": name}
    checked_config(config, Path.cwd())
    command = (stored.result["command"][part] for part in ("choices", "overrides", "swept"))
    job = Job(config, *command, queued=f"{datetime.now(UTC).isoformat()} 0")  # type: ignore[misc]
    done = run_job(job, Mirror.of(config), strict=True)
    assert done is not None
    print(*said_of(done), sep="\n", file=sys.stderr)
    publish([done])
    return stored, done.run
