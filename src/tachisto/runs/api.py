"""Runs studies from Python."""

from dataclasses import replace

from tachisto.errors import InputError
from tachisto.records.run import Run
from tachisto.records.study import Study
from tachisto.runs.catalogue import Catalogue
from tachisto.runs.checks import checked_config
from tachisto.runs.plan import Job, plan
from tachisto.runs.process import keeping_freed_memory
from tachisto.runs.stored import only_run, runs_in
from tachisto.runs.sweep import Sweep
from tachisto.runs.trust import require_trusted
from tachisto.settings import AnyPath


def run(*arguments: str, config_dir: str | None = None) -> Study:
    """Takes the command line's KEY=VALUE arguments, with -m implied. Failed runs are marked."""
    jobs = plan(list(arguments), True, Catalogue(config_dir))
    if len({job.study_folder for job in jobs}) > 1:
        raise InputError("That makes several studies. Run them one by one, or set study=NAME.")
    with keeping_freed_memory():
        return Sweep(jobs).run()[0]


def rerun(folder: AnyPath, output: AnyPath | None = None, trust: bool = False) -> tuple[Run, Run]:
    """A stored run and a new one of its config, made in `<study>-rerun` beside its study."""
    stored = only_run(runs_in(folder))
    require_trusted(stored, stored.config, trust)
    above = stored.folder.resolve().parents
    output = output or (above[2] if above[0].name == "runs" else "outputs")
    name = f"{stored.config['study'][:90]}-rerun"
    command = (stored.result["command"][part] for part in ("choices", "overrides", "swept"))
    job = Job(stored.config | {"output": str(output), "study": name}, *command)
    job = replace(job, config=checked_config(job.config))
    # A rerun that found its own earlier result would check nothing.
    attempt = 1
    while any(job.study_folder.glob("runs/*/result.json")):
        attempt += 1
        job = replace(job, config=job.config | {"study": f"{name}-{attempt}"})
    with keeping_freed_memory():
        (sweep := Sweep([job])).run()
    return stored, sweep.runs[0]
