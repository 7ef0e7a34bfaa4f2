"""Runs a command's jobs in turn, then writes each study's tables and report."""

import sys
from pathlib import Path

from tachisto.fingerprints import fingerprint
from tachisto.records.axes import as_text
from tachisto.records.study import load_study
from tachisto.report.mirror import Mirror
from tachisto.report.page import write_report
from tachisto.report.text import summary_text
from tachisto.runs.build import assemble, forget_built, make_trainer, quieten_libraries
from tachisto.runs.job import run_job, study_lock
from tachisto.runs.plan import Job


def run_jobs(jobs: list[Job]) -> bool:
    """Whether every run finished."""
    quieten_libraries()
    forget_built()
    # One job of each condition is built first, so that a bad layer name or image stops them all.
    conditions = {fingerprint(job.config | {"seed": None}): job for job in jobs}
    for job in list(conditions.values())[:0:-1]:
        assemble(job.config)
        make_trainer(job.config["trainer"], [])

    mirror = Mirror(jobs[0].config["logger"])
    fresh: dict[Path, bool] = {}
    said: set[str] = set()
    finished = True
    for number, job in enumerate(jobs, start=1):
        cell = [f"{key}={as_text(job.overrides[key])}" for key in job.swept if key != "seed"]
        _say(f"[{number}/{len(jobs)}]", job.config["study"], *cell, f"seed={job.config['seed']}")
        run, reused = run_job(job, mirror)
        fresh[job.study_folder] = fresh.get(job.study_folder, False) or not reused
        if run.finished:
            for note in run.result["notes"]:
                if note not in said:
                    _say(f"  Note: {note}")
                    said.add(note)
            shown = [m for m in run.result["headline"] if m in run.metrics]
            figures = ", ".join(f"{metric} {run.metrics[metric]:.4f}" for metric in shown)
            took = "already run" if reused else f"{run.result['provenance']['seconds']:.1f} s"
            _say(f"  {figures} ({took})")
        else:
            _say(f"  Failed: {run.result['error']}\n  See {run.folder / 'error.txt'}")
            finished = False

    for folder, changed in fresh.items():
        with study_lock(folder):
            study = load_study(folder)
            study.write_tables()
            report = write_report(study)
        if changed:
            mirror.log_study(study, report.figures)
        print(f"\n{summary_text(study)}\n")
        if earlier := max(len(study.runs) - sum(job.study_folder == folder for job in jobs), 0):
            print(f"Includes {earlier} earlier run(s) of this study; study=NAME starts another.")
        print(f"Report: {report.path}")
    return finished


def _say(*words: str) -> None:
    print(*words, file=sys.stderr)
