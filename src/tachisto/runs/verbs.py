"""The commands beside running a study. Each imports what it needs only when it is called."""

import argparse
import shlex
import sys
from collections.abc import Callable

from tachisto.records.files import table_text
from tachisto.runs.process import heavy_imports


def _predict(program: str, arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        program, description="Classify new images with a saved run; prints CSV."
    )
    parser.add_argument("run", help="a run's folder, or a study's if it holds one run")
    parser.add_argument("images", nargs="+", help="image files, or folders to search for them")
    flags = parser.parse_args(arguments)
    with heavy_imports():
        from tachisto.runs.predict import load_classifier

    predictions = load_classifier(flags.run).predict(flags.images)
    sys.stdout.write(table_text(vars(prediction) for prediction in predictions))
    return 0


def _query(program: str, arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        program, description="Search a retrieval run's images by image or by sentence; prints CSV."
    )
    parser.add_argument("run", help="a run's folder, or a study's for its chosen method")
    wanted = parser.add_mutually_exclusive_group(required=True)
    wanted.add_argument("--image", help="an image file")
    wanted.add_argument("--text", help="a sentence")
    parser.add_argument("--top", type=int, default=5, help="how many images (default: 5)")
    flags = parser.parse_args(arguments)
    with heavy_imports():
        from tachisto.runs.query import load_retriever

    retriever = load_retriever(flags.run)
    if flags.image is not None:
        measure, hits = "distance", retriever.by_image(flags.image, flags.top)
    else:
        measure, hits = "score", retriever.by_text(flags.text, flags.top)
    if not hits:
        print("No caption shares a word with that sentence.", file=sys.stderr)
        return 1
    rows = ({"image": h.image, measure: round(h.value, 6), "caption": h.captions[0]} for h in hits)
    sys.stdout.write(table_text(rows))
    return 0


def _export(program: str, arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        program, description="Write trials for people: PNG files and PsychoPy conditions files."
    )
    parser.add_argument("design", help="categories, search, comparison, connectedness or grouping")
    parser.add_argument("folder", help="a new folder")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=3, help="scales the trials (default: 3)")
    flags = parser.parse_args(arguments)
    from tachisto.runs.export import export_trials

    export = export_trials(flags.design, flags.folder, flags.seed, flags.repeats)
    root = shlex.quote(f"data.root={export.folder}")
    print(
        f"Wrote {len(export.lists)} lists of {len(export.lists[0])} trials to {export.folder}. "
        "Give participants the lists in turn, and keep trial_id in their data. Then:\n"
        f"  {program.removesuffix(' export')} +experiment={export.experiment} {root} "
        "data.responses=FILE_OR_FOLDER"
    )
    return 0


VERBS: dict[str, Callable[[str, list[str]], int]] = {
    "predict": _predict,
    "query": _query,
    "export": _export,
}
