"""Exports trials for people."""

from tachisto.data.lab.export import Export, write_export
from tachisto.records.files import write_table
from tachisto.settings import AnyPath


def export_trials(design: str, folder: AnyPath, seed: int = 0, repeats: int = 3) -> Export:
    """PNG files, and for each counterbalanced list a conditions file for PsychoPy."""
    export = write_export(design, folder, seed, repeats)
    for number, trials in enumerate(export.lists, start=1):
        write_table(export.folder / f"list_{number}.csv", trials)
    return export
