"""The report's sections for retrieval runs."""

from collections.abc import Iterator

from tachisto.analysis.captions.scores import (
    SCORES,
    corpus_scores,
    percentile_intervals,
    resampled_scores,
)
from tachisto.records.conditions import Condition
from tachisto.records.run import Run
from tachisto.records.study import Study
from tachisto.report.figures import Plot
from tachisto.report.text import MISSING, Table, interval, number

_TITLES = dict(zip(SCORES, ["word overlap", *(f"BLEU-{n}" for n in range(1, 5))], strict=True))
_COMPARED = "word_overlap", "bleu_4"


def sections(study: Study, conditions: list[Condition]) -> Iterator[Table | Plot]:
    yield Table(
        "Scores",
        ["condition", "method", *_TITLES.values()],
        [[c.label, "; ".join(dict.fromkeys(map(_method, c.runs))), *_means(c)] for c in conditions],
        'Word overlap is the lab\'s "BLEU-1", and is not standard BLEU: the distinct tokens shared '
        "with the query's first caption, over the borrowed caption's length. BLEU-1 to BLEU-4 are "
        "standard corpus BLEU against all of the query's captions, without case or punctuation.",
    )
    yield _over_random(conditions)
    for condition in conditions:
        if tried := condition.runs[0].table("validation"):
            yield _against_the_others(condition, conditions)
            score = condition.runs[0].details["choose_by"]
            rows = [
                [row["descriptor"] or MISSING, row["distance"], f"{row['k']:g}"]
                + [number(row[name]) for name in SCORES]
                for row in sorted(tried, key=lambda row: -row[score])
            ]
            note = (
                f"First seed, by {_TITLES[score]}. Only the top row was scored on the test images."
            )
            header = ["descriptor", "distance", "k", *_TITLES.values()]
            yield Table(f"Validation of {condition.label}", header, rows, note, folded=True)


def _means(condition: Condition) -> list[str]:
    return [number(e.mean if (e := condition.estimate(f"test/{s}")) else None) for s in SCORES]


def _method(run: Run) -> str:
    if not (method := run.details["method"]):
        return "sees no image"
    pool = f"consensus of {method['k']}" if method["k"] > 1 else "nearest"
    return ", ".join(filter(None, [method["descriptor"], method["distance"], pool]))


def _header(first: str) -> list[str]:
    return [first, *(cell for score in _COMPARED for cell in (_TITLES[score], "95% interval"))]


def _over_random(conditions: list[Condition]) -> Table:
    rows = []
    for condition in conditions:
        found = [condition.best_estimate(f"test/{score}_over_random") for score in _COMPARED]
        cells = [
            c for e in found if e for c in (number(e.mean, True), interval(e.low, e.high, True))
        ]
        rows += [[condition.label, *cells]] * bool(cells)
    note = (
        "Paired by query. Intervals are over seeds if their queries differ, and else from "
        "resampled queries."
    )
    return Table("Difference from a random caption", _header("condition"), rows, note)


def _against_the_others(chosen: Condition, conditions: list[Condition]) -> Table:
    def queries(run: Run) -> tuple[str, str]:
        fingerprints = run.result["provenance"]["fingerprints"]
        return fingerprints["data"], fingerprints["split"]

    own, rows = chosen.runs[0], []
    tallies = own.array("tallies")
    resampled = resampled_scores(tallies)
    for other in conditions:
        if other is not chosen and (same := [r for r in other.runs if queries(r) == queries(own)]):
            theirs = same[0].array("tallies")
            gains = corpus_scores(tallies) - corpus_scores(theirs)
            ends = percentile_intervals(resampled - resampled_scores(theirs))
            rows.append([other.label])
            for column in map(SCORES.index, _COMPARED):
                low, high = ends[column]
                rows[-1] += [number(gains[column], True), interval(low, high, True)]
    note = f"Seed {own.seed}, on the same queries, with intervals from resampling them in pairs."
    return Table(f"{chosen.label} minus each other method", _header("minus"), rows, note)
