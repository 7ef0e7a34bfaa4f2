"""Reads each metric of a stored run together with the items that it was measured on."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tachisto.analysis.classification import ITEM_TABLES, item_means, luck_of_training
from tachisto.analysis.detection.search import sensitivity_intervals
from tachisto.analysis.intervals import Design, Items, Score, cluster_ids, jackknifed, mean_over
from tachisto.records.files import Row
from tachisto.records.integrity import damaged
from tachisto.records.run import Run

# A metric's name, its value by the stored rows, and those rows as items.
Means = Iterator[tuple[str, float, Items]]


def design_of(run: Run) -> Design:
    """A run that does not state it is taken to have drawn its split, unless it shows otherwise."""
    provenance = run.result["provenance"]
    if provenance["fingerprints"]["data"] == "generated":
        return "generated"
    if "design" in provenance:
        return provenance["design"]
    drawn = run.result["kind"] in ("classification", "retrieval") and not _has_test_folder(run)
    return "resampled" if drawn else "fixed"


def _has_test_folder(run: Run) -> bool:
    if run.config["data"].get("train_angle") is not None:
        return True
    tops = defaultdict(set)
    for row in run.table("split"):
        top, *below = row.get("name", "").split("/")
        tops[row["split"]].add(top if len(below) > 1 else "")
    return len(tops["test"]) == 1 and tops["test"].isdisjoint({"", *tops["train"]})


def luck_of(run: Run) -> float:
    if run.result["kind"] != "classification":
        return 0
    trained, tested = (sum(run.details["counts"][split]) for split in ("train", "test"))
    tested /= run.config["data"].get("folds") or 1
    return luck_of_training(trained, tested, run.details.get("settled", 0))


def scores_of(run: Run) -> dict[str, Score]:
    items: dict[str, Items] = {}
    reader = _READERS.get(run.result["kind"])
    for name, value, own in (reader or _named_columns)(run):
        # A table gives the level 2 back as 2.0.
        name = name if name in run.metrics else name.removesuffix(".0")
        if math.isclose(value, run.metrics.get(name, math.nan), rel_tol=1e-4, abs_tol=1e-5):
            items[name] = own
        elif reader and name in run.metrics:
            raise damaged(run.folder / "*.csv")
    for name, parts in _columns(rows := run.table("left_out")).items():
        if name in run.metrics and None not in parts:
            items[name] = jackknifed(run.metrics[name], parts, _ids(rows, "part"))
    design, luck, ends = design_of(run), luck_of(run), _own_intervals(run)
    return {
        name: Score(value, design, items.get(name), ends.get(name), luck)
        for name, value in run.metrics.items()
    }


def _own_intervals(run: Run) -> dict[str, tuple[float, float]]:
    """For fits, whose intervals were worked out within the run."""
    stored = run.details.get("intervals", {})
    ends = {name: (low, high) for name, (low, high) in stored.items() if low < high}
    for row in run.table("intervals"):
        ends[f"{row['layer']}/{row['metric']}"] = row["low"], row["high"]
        if row["layer"] == run.details["layers"][-1]:
            ends[row["metric"]] = row["low"], row["high"]
    if run.result["kind"] == "search":
        found = sensitivity_intervals(*_search_answers(run)[:2])
        ends |= {f"test/{name}": own for name, own in found.items()}
    return ends


def _columns(rows: list[Row]) -> dict[str, list[Any]]:
    return {name: [row[name] for row in rows] for name in (rows[0] if rows else ())}


def _ids(rows: list[Row], column: str) -> np.ndarray:
    return cluster_ids(row[column] for row in rows)


def _mean(name: str, values: Any, clusters: np.ndarray, where: Any = True) -> Means:
    values = np.array(values, dtype=np.float64)
    if (known := ~np.isnan(values) & where).any():
        yield name, *mean_over(values[known], clusters[known])


def _named_columns(run: Run) -> Means:
    """For a task of the user's own: test/NAME is the mean of the column NAME of its `items`."""
    columns = _columns(rows := run.table("items"))
    clusters = cluster_ids(r.get("group") or r.get("name") or n for n, r in enumerate(rows))
    for name, values in ({"accuracy": columns.get("correct", [""])} | columns).items():
        if f"test/{name}" in run.metrics and not any(isinstance(v, str) for v in values):
            yield from _mean(f"test/{name}", values, clusters)


def _classification(run: Run) -> Means:
    if len(run.table("items")) != sum(run.details["counts"]["test"]):
        raise damaged(run.folder / "items.csv")
    return item_means({name: run.table(name) for name in ITEM_TABLES.values()}, run.details)


def _detection(run: Run) -> Means:
    images = _ids(boxes := run.table("boxes"), "image")
    yield from _mean("test/mean_iou", [box["iou"] for box in boxes], images)
    yield from _mean("test/recall", [box["outcome"] == "correct" for box in boxes], images)


def _search_answers(run: Run) -> np.ndarray:
    """By display: whether a target was there, whether one was reported, and whether that one."""
    rows = [(row["target"], row["answer"]) for row in run.table("items")]
    return np.array([(true != "none", said != "none", true == said) for true, said in rows]).T


def _search(run: Run) -> Means:
    yield from _detection(run)
    present, said_yes, named_right = _search_answers(run)
    displays = _ids(rows := run.table("items"), "name")
    yield from _mean("test/accuracy", present == said_yes, displays)
    yield from _mean("test/hit_rate", said_yes, displays, present)
    yield from _mean("test/false_alarm_rate", said_yes, displays, ~present)
    yield from _mean("test/category_accuracy", named_right, displays, present & said_yes)
    placed = [row["iou"] >= 0.5 for row in rows]
    yield from _mean("test/location_accuracy", placed, displays, present & said_yes)


def _retrieval(run: Run) -> Means:
    from tachisto.analysis.captions.scores import SCORES, corpus_scores, left_out_scores

    queries, tallies = _ids(run.table("items"), "image"), run.array("tallies")
    if len(queries) != len(tallies):
        raise damaged(run.folder / "items.csv")
    values, without = corpus_scores(tallies), left_out_scores(tallies)
    both = {"": (values, without)}
    if run.details.get("has_random_tallies"):
        chance = run.array("random_tallies")
        both["_over_random"] = values - corpus_scores(chance), without - left_out_scores(chance)
    for suffix, (values, without) in both.items():
        for score, value, own in zip(SCORES, values.tolist(), without.T, strict=True):
            yield f"test/{score}{suffix}", value, jackknifed(value, own, queries)


def _people(run: Run) -> Means:
    """A replay's metrics are means over people: `<who>/<measure>` or `<who>/<group>/<measure>`."""
    columns = _columns(rows := run.table("people"))
    people, groups = _ids(rows, "person"), np.array(columns.get("condition", ()))
    for column, values in columns.items():
        who, _, measure = column.partition("/")
        if measure:
            yield from _mean(column, values, people)
            for group in set(groups):
                yield from _mean(f"{who}/{group}/{measure}", values, people, groups == group)


_READERS: dict[str, Callable[[Run], Means]] = {
    "classification": _classification,
    "detection": _detection,
    "search": _search,
    "retrieval": _retrieval,
    # Its trials all share one draw of prototypes, so only seeds show its error.
    "prototype": lambda run: iter(()),
    "beside_people": _people,
}
