"""Tells of finished jobs, and writes the tables and report of their studies."""

from collections import defaultdict
from pathlib import Path

from tachisto.fingerprints import fingerprint
from tachisto.records.study import Study, load_study, study_lock
from tachisto.report.overview import run_text, summary_text
from tachisto.report.wandb.mirror import Mirror
from tachisto.runs.job.folders import Done


def said_of(done: Done, memory: Path | None = None) -> list[str]:
    """Lines for the terminal. The folder `memory` keeps a command from repeating a note."""
    run, lines = done.run, []
    if not run.finished:
        return [f"  Failed: {run.result['error']}", f"  See {run.folder / 'error.txt'}"]
    for note in run.result["notes"]:
        if not (mark := memory and memory / fingerprint(note)) or not mark.exists():
            lines.append(f"  Note: {note}")
        if mark:
            mark.touch()
    took = "already run" if done.reused else f"{run.result['provenance']['seconds']:.1f} s"
    return [*lines, f"  {run_text(run)} ({took})"]


def publish(finished: list[Done]) -> list[Study]:
    from tachisto.report.page import write_study

    by_study, studies = defaultdict(list), []
    for done in finished:
        by_study[done.run.folder.parents[1]].append(done)
    for folder, own in by_study.items():
        with study_lock(folder):
            studies.append(study := load_study(folder))
            report = write_study(study, trusted={name for done in own for name in done.sections})
            changed = not all(done.reused for done in own)
            Mirror.of({"logger": own[-1].logger}, own[-1].run.queued.partition(" ")[0]).log_study(
                study, report.figures, changed
            )
        print(f"\n{summary_text(study)}\n")
        made = {done.run.folder for done in own}
        if earlier := sum(run.folder not in made for run in study.runs):
            print(f"Includes {earlier} earlier run(s) of this study; study=NAME starts another.")
        print(f"Report: {report.path}")
    return studies
