"""Runs a command's jobs, in turn or through a launcher, then writes each study's report."""

import sys
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from tachisto.errors import InputError
from tachisto.fingerprints import fingerprint, refresh_sources
from tachisto.records.axes import as_text
from tachisto.records.own_files import OwnFiles
from tachisto.records.run import Run
from tachisto.records.study import Study, load_study, study_lock
from tachisto.report.mirror import Mirror, in_a_sweep_agent
from tachisto.report.overview import run_text, summary_text
from tachisto.report.page import write_study
from tachisto.runs.build import assemble, forget_built
from tachisto.runs.job import run_job
from tachisto.runs.launch import is_remote, launch, needs_launching
from tachisto.runs.plan import Job
from tachisto.runs.trainers import make_trainer, quieten_libraries


class Sweep:
    def __init__(self, jobs: list[Job]) -> None:
        now = datetime.now(UTC).isoformat()
        self.jobs = [replace(job, queued=f"{now} {place:05}") for place, job in enumerate(jobs)]
        self.runs: list[Run] = []
        self._changed: dict[Path, bool] = {}
        self._said: set[str] = set()

    @property
    def all_finished(self) -> bool:
        return all(run.finished for run in self.runs)

    def run(self) -> list[Study]:
        quieten_libraries()
        forget_built()
        if stale := refresh_sources():
            raise InputError(f"{stale[0]} has changed since Python imported it. Reload or restart.")
        if in_a_sweep_agent() and len(self.jobs) > 1:
            raise InputError(
                f"A W&B agent's trial is one run, and this command has {len(self.jobs)}. Give one "
                f"value to each of: {', '.join(self.jobs[0].swept)}."
            )
        for folder in {job.study_folder for job in self.jobs}:
            OwnFiles(folder).require_free()
        mirror = Mirror(self.jobs[0].config["logger"])
        hydra = self.jobs[0].hydra if needs_launching(self.jobs) else None
        # A cluster's login node is no place to build models.
        if not (hydra and is_remote(hydra)):
            self._check(including_the_first=bool(hydra))
        if hydra:
            launch(self.jobs, self._announce_and_tell)
        else:
            for job in self.jobs:
                self._announce(job)
                self._tell(job, *run_job(job, mirror, strict=not self.runs))
        forget_built()
        return [self._publish(folder, mirror) for folder in self._changed]

    def _check(self, including_the_first: bool) -> None:
        """Builds one job of each condition, so that a bad layer name or image stops them all."""
        conditions = {fingerprint(job.config | {"seed": None}): job for job in self.jobs}
        for job in list(conditions.values())[not including_the_first :][::-1]:
            try:
                assemble(job.config)
                make_trainer(job.config["trainer"], [])
            except InputError:
                raise
            except Exception:
                continue  # Its job will meet this again, and be recorded as failed.

    def _announce(self, job: Job) -> None:
        cell = [f"{key}={as_text(job.overrides[key])}" for key in job.swept if key != "seed"]
        place = f"[{len(self.runs) + 1}/{len(self.jobs)}]"
        _say(place, job.config["study"], *cell, f"seed={job.config['seed']}")

    def _announce_and_tell(self, job: Job, run: Run, reused: bool) -> None:
        self._announce(job)
        self._tell(job, run, reused)

    def _tell(self, job: Job, run: Run, reused: bool) -> None:
        self.runs.append(run)
        self._changed[job.study_folder] = self._changed.get(job.study_folder, False) or not reused
        if not run.finished:
            _say(f"  Failed: {run.result['error']}\n  See {run.folder / 'error.txt'}")
            return
        for note in run.result["notes"]:
            if note not in self._said:
                _say(f"  Note: {note}")
                self._said.add(note)
        took = "already run" if reused else f"{run.result['provenance']['seconds']:.1f} s"
        _say(f"  {run_text(run)} ({took})")

    def _publish(self, folder: Path, mirror: Mirror) -> Study:
        with study_lock(folder):
            study = load_study(folder)
            report = write_study(study)
            mirror.log_study(study, report.figures, self._changed[folder])
        print(f"\n{summary_text(study)}\n")
        own = {run.folder for run in self.runs}
        if earlier := sum(run.folder not in own for run in study.runs):
            print(f"Includes {earlier} earlier run(s) of this study; study=NAME starts another.")
        print(f"Report: {report.path}")
        return study


def _say(*words: str) -> None:
    print(*words, file=sys.stderr)
