"""Finds the one stored run that a user means."""

from pathlib import Path

from tachisto.errors import InputError
from tachisto.records.run import RESULT, Run
from tachisto.settings import AnyPath


def runs_in(folder: AnyPath) -> list[Run]:
    """Those of a study's folder, or a run's folder's own."""
    folder = Path(folder).expanduser()
    inside = sorted(result.parent for result in folder.glob(f"runs/*/{RESULT}"))
    return [Run.load(own) for own in inside or [folder]]


def only_run(runs: list[Run]) -> Run:
    if len(runs) > 1:
        listed = "\n".join(f"  {run.folder}" for run in runs)
        study = runs[0].folder.parents[1]
        raise InputError(f"{study} holds {len(runs)} runs. Name one of them:\n{listed}")
    return runs[0]
