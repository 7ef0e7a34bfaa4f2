"""Leaves out copies of an image, so that none can stand on both sides of a split."""

from collections import defaultdict
from pathlib import Path

from tachisto.data.files.layout import PRECEDENCE, Item

_TWIN = "_resized"


def without_twins(items: list[Item]) -> tuple[list[Item], list[str]]:
    """Keep one of `name.jpg` and `name_resized.jpg`: the original, within one split folder."""
    ranks: dict[tuple[int, str], int] = defaultdict(lambda: len(PRECEDENCE))
    for item in items:
        ranks[item.label, item.stem] = min(ranks[item.label, item.stem], PRECEDENCE[item.pool])

    def yields(item: Item) -> bool:
        if item.stem.endswith(_TWIN):
            return ranks[item.label, item.stem.removesuffix(_TWIN)] <= PRECEDENCE[item.pool]
        return ranks[item.label, item.stem + _TWIN] < PRECEDENCE[item.pool]

    kept = [item for item in items if not yields(item)]
    dropped = len(items) - len(kept)
    return kept, [f"{dropped} image(s) have a {_TWIN} twin; each pair counts once."] * bool(dropped)


def distinct_rows(items: list[Item], digests: list[str], root: Path) -> tuple[list[int], list[str]]:
    """One row for each picture, and none for a picture that is filed under two classes."""
    copies = defaultdict(list)
    for row in sorted(range(len(items)), key=lambda row: PRECEDENCE[items[row].pool]):
        copies[digests[row]].append(row)
    kept: list[int] = []
    repeated: list[int] = []
    disputed: list[int] = []
    for rows in copies.values():
        if len({items[row].label for row in rows}) > 1:
            disputed += rows
        else:
            kept.append(rows[0])
            repeated += rows[1:]
    notes = []
    for rows, what in [(repeated, "copies of another"), (disputed, "filed under two classes")]:
        if rows:
            names = ", ".join(str(items[row].path.relative_to(root)) for row in rows[:10])
            more = ", ..." * (len(rows) > 10)
            notes.append(f"Left out {len(rows)} image(s) that are {what}: {names}{more}")
    return sorted(kept), notes
