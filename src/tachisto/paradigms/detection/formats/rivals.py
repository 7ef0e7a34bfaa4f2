"""Refuses stored detections that fit the true boxes better when they are read another way.

Numbers for images and classes, and four numbers for a box, each have a second common meaning. The
fit never picks a reading. It only shows that the user has to say which is meant.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tachisto.errors import InputError
from tachisto.paradigms.detection.analysis.boxes import Detections, overlaps
from tachisto.paradigms.detection.formats.annotations import Annotations

_MOST_COMPARED = 2000


def refuse_better_readings(
    file: Path,
    truth: Annotations,
    found: Detections,
    names: list[str],
    ids: Sequence[int | str],
    numbers: Sequence[int | str],
) -> None:
    """`ids` and `numbers` are each detection's, or empty where they need no interpreting."""
    rows = np.flatnonzero(found.image >= 0)
    if len(rows) > _MOST_COMPARED:
        rows = rows[np.argpartition(-found.score[rows], _MOST_COMPARED)[:_MOST_COMPARED]]
    own = truth.by_name(found[rows], names)[0]

    def hits(reading: Detections) -> int:
        return len(set(overlaps(reading, truth.truth, 0.5, same_class=True).true.tolist()))

    def rivals() -> Iterator[tuple[Detections, str]]:
        if ids and truth.image_ids:
            files = [str(ids[row]) for row in rows.tolist()]
            stems = {Path(name).stem.lstrip("0"): row for name, row in truth.rows.items()}
            rival = {name: stems.get(name.lstrip("0"), -1) for name in set(files)}
            yield (
                replace(own, image=np.array([rival[name] for name in files], np.intp)),
                "if image_id is the number in an image's name, and not the annotations' id. Give "
                "each detection its file_name",
            )
        listed = np.array([truth.class_ids[key] for key in truth.numbered()], np.intp)
        for first in (0, 1) if numbers and all(isinstance(n, int) for n in set(numbers)) else ():
            places = np.array([numbers[row] for row in rows.tolist()], np.intp) - first
            if len(rows) and 0 <= places.min() <= places.max() < len(listed):
                yield (
                    replace(own, label=listed[places]),
                    f"if category_id counts the annotations' classes from {first}. Say how they "
                    f"are counted: model.classes=from_{first}, or from_{1 - first}",
                )
        yield (
            replace(own, xywh=own.xywh - np.hstack([own.xywh[:, 2:] / 2, 0 * own.xywh[:, 2:]])),
            "if bbox starts with the centre. Give the top left corner, width and height",
        )
        if ((sides := own.xywh[:, 2:] - own.xywh[:, :2]) > 0).all():
            yield (
                replace(own, xywh=np.hstack([own.xywh[:, :2], sides])),
                "if bbox is two corners. Give x, y, width and height",
            )

    usual = hits(own)
    for reading, remedy in rivals():
        if (better := hits(reading)) > 1.5 * usual:
            raise InputError(
                f"The detections in {file} find {usual:,} of the true boxes as they stand, and "
                f"{better:,} {remedy}."
            )
