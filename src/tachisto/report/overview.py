"""The tables that every study has, for the page and the terminal."""

from collections.abc import Iterator

from tachisto.analysis.statistics import Estimate
from tachisto.records.axes import value_on
from tachisto.records.conditions import Condition
from tachisto.records.run import Run
from tachisto.records.study import Study
from tachisto.report.text import MISSING, MOST_ROWS_UNFOLDED, Table, interval, number


def _cells(found: Estimate | None) -> list[str]:
    if found is None:
        return [MISSING] * 3
    return [number(found.mean), number(found.sd), interval(found.low, found.high)]


def summary_table(study: Study, metrics: list[str], title: str = "Results") -> Table:
    several = len(metrics) != 1
    rows, sampled = [], set()
    for metric in metrics or [MISSING]:
        for condition in study.conditions:
            cells = [study.show(axis, value) for axis, value in condition.values.items()]
            found = condition.best_estimate(metric)
            if found and condition.same_items(metric):
                sampled.add(condition.runs[0].details["intervals_over"])
            count = str(found.n if found else 0) + f" ({condition.failed} failed)" * bool(
                condition.failed
            )
            if found or not (several and condition.runs):
                rows.append([*cells, *[metric] * several, count, *_cells(found)])
    header = [*study.axes, *["metric"] * several, "seeds", "mean" if several else metrics[0]]
    note = "Mean, sample sd and 95% t interval over seeds."
    if sampled:
        note = "They cover the variation between seeds too."
    if not any(condition.runs for condition in study.conditions):
        note = "No run finished."
    elif all(len(condition.runs) < 2 for condition in study.conditions):
        note = "One seed gives no sd or interval. For those, add: -m seed=0,1,2,3,4"
        if all(run.finished and run.details.get("seedless") for run in study.runs):
            note = "The seed changes nothing here."
        elif sampled:
            note = "For the variation between seeds, add: -m seed=0,1,2,3,4"
    if sampled:
        note = f"Intervals cover the choice of {' or '.join(sorted(sampled))}. {note}"
    if any(metric.startswith("people/") for metric in metrics):
        note = f"test/ is the observer. {note}"
    return Table(title, [*header, "sd", "95% interval"], rows, note)


def differences_table(study: Study) -> Table:
    metric = study.headline[0] if study.headline else ""
    rows = [
        [
            study.label({k: v for k, v in pair.first.values.items() if k != pair.axis}),
            f"{study.label({pair.axis: pair.second.values[pair.axis]})} minus "
            + study.show(pair.axis, pair.first.values[pair.axis]),
            str(pair.difference.n),
            number(pair.difference.mean, signed=True),
            interval(pair.difference.low, pair.difference.high, signed=True),
            pair.verdict,
        ]
        for pair in sorted(study.comparisons(metric), key=lambda pair: study.axes.index(pair.axis))
    ]
    header = ["at", "comparison", "seeds", "difference", "95% interval", "verdict"]
    first = 0 if len(study.axes) > 1 else 1
    return Table(
        f"Differences in {metric}, paired by seed",
        header[first:],
        [row[first:] for row in rows],
        "A difference is within noise if its interval includes zero. Intervals are not corrected "
        "for the number of comparisons.",
        folded=len(rows) > MOST_ROWS_UNFOLDED,
    )


def published_table(study: Study) -> Table:
    """Each published figure beside the conditions that its `where` describes."""
    rows = []
    for condition in study.conditions:
        for entry in condition.runs[0].config.get("published") or [] if condition.runs else []:
            where = entry.get("where", {}).items()
            found = condition.estimate(entry["metric"])
            if found and all(value_on(condition.runs[0], key) == value for key, value in where):
                measured = [number(found.mean), interval(found.low, found.high)]
                rows.append(
                    [
                        condition.label,
                        entry["metric"],
                        *measured,
                        str(entry["value"]),
                        entry["source"],
                    ]
                )
    header = ["condition", "metric", "measured", "95% interval", "published", "source"]
    return Table("Beside published results", header, rows)


def fact_tables(conditions: list[Condition]) -> Iterator[Table]:
    """What the runs found out about their data, once for each distinct set of facts."""
    distinct: dict[str, Condition] = {}
    for condition in conditions:
        if facts := condition.runs[0].details.get("facts"):
            distinct.setdefault(str(facts), condition)
    for condition in distinct.values():
        rows = [list(fact) for fact in condition.runs[0].details["facts"].items()]
        yield Table("The data" + f" of {condition.label}" * (len(distinct) > 1), ["", ""], rows)


def _status(run: Run) -> str:
    if not run.finished and run.config["data"].get("responses"):
        return "failed; see its error.txt"  # which may name a participant's file
    return run.result.get("error", run.result["status"])


def runs_table(study: Study) -> Table:
    rows = [
        [
            run.folder.name,
            _status(run),
            *(number(run.metrics.get(metric)) for metric in study.headline[:3]),
            f"{run.result['provenance']['seconds']:.1f}",
            ", ".join(run.result["provenance"][key] or MISSING for key in ("device", "precision")),
        ]
        for run in study.runs
    ]
    header = ["run", "status", *study.headline[:3], "seconds", "device"]
    return Table("Runs", header, rows, folded=all(run.finished for run in study.runs))


def summary_text(study: Study) -> str:
    table = summary_table(study, study.headline)
    lines = [table.header, *table.rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    text = "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
    return f"{text}\n{table.note}".replace(MISSING, "-")
