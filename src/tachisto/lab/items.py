"""Reads the items behind a stored run's metrics, for their intervals."""

import numpy as np

from tachisto.records.run import Run
from tachisto.records.scores import Means, columns_of, ids_of, mean_of


def item_means(run: Run) -> Means:
    """A replay's metrics are means over people: `<who>/<measure>` or `<who>/<group>/<measure>`."""
    columns = columns_of(rows := run.table("people"))
    people, groups = ids_of(rows, "person"), np.array(columns.get("condition", ()))
    for column, values in columns.items():
        who, _, measure = column.partition("/")
        if measure:
            yield from mean_of(column, values, people)
            for group in set(groups):
                yield from mean_of(f"{who}/{group}/{measure}", values, people, groups == group)
