"""The report's sections for read-outs from each layer."""

from collections import Counter
from collections.abc import Iterator

from tachisto.records.conditions import Condition
from tachisto.records.study import Study
from tachisto.report.depth import by_depth
from tachisto.report.figures import Plot, add_legend
from tachisto.report.text import MOST_ROWS_UNFOLDED, Table, mean_and_interval


def sections(study: Study, conditions: list[Condition]) -> Iterator[Table | Plot]:
    for measure in dict.fromkeys(c.runs[0].details["measure"] for c in conditions):
        alike = [c for c in conditions if c.runs[0].details["measure"] == measure]
        figure, firsts = by_depth(alike, measure)
        for ax, first in firsts.items():
            ax.axhline(first.baseline(f"test/{measure}") or 0, color="grey", ls=":", label="chance")
        add_legend(figure, list(firsts))
        caption = "A ridge read-out of each layer's output, on test images, with 95% intervals."
        yield Plot(f"layers_{measure}", "Layer by layer", figure, caption)
    rows = []
    for condition in conditions:
        run, chosen = condition.runs[0], Counter(own.details["best"] for own in condition.runs)
        for row in run.table("layers"):
            found = mean_and_interval(
                condition.estimate(f"{row['layer']}/{run.details['measure']}")
            )
            units, seeds = f"{row['units']:,.0f}", str(chosen[row["layer"]])
            rows.append([condition.label, row["layer"], units, *found, seeds])
    header = [
        "condition",
        "output of",
        "units",
        "test score",
        "95% interval",
        "seeds that chose it",
    ]
    note = "Each seed chooses its best layer on validation images, and models are compared by that."
    yield Table("Each layer", header, rows, note, len(rows) > MOST_ROWS_UNFOLDED)
