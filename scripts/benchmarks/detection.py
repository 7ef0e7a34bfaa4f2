"""Scoring boxes, and running a detector."""

import contextlib
import io
import json
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.timing import ROOT, SCRATCH, Row, best_of, real_data, timed
from tachisto import load_study


def coco_of_size(data: Path, count: int) -> tuple[Path, Path, Path]:
    """The shared images, boxes and detections, cut short or repeated with the boxes moved a bit."""
    source, folder = data / "coco_detection", SCRATCH / f"coco_{count}"
    truth = json.loads((source / "annotations/instances_val2017.json").read_text())
    found = json.loads((source / "detr_resnet50_predictions.json").read_text())
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "images").mkdir(parents=True)
    rng = np.random.default_rng(0)
    images, boxes, detections = [], [], []
    by_image: dict[int, list[Any]] = {}
    for entry in [*truth["annotations"], *found]:
        by_image.setdefault(entry["image_id"], []).append(entry)
    for number in range(count):
        image = truth["images"][number % len(truth["images"])]
        (folder / f"images/{number}.jpg").symlink_to(source / "val2017" / image["file_name"])
        images.append(image | {"id": number, "file_name": f"{number}.jpg"})
        for entry in by_image[image["id"]]:
            if "score" in entry:
                moved = np.abs(entry["bbox"] + rng.normal(0, 0.5, 4)).round(2).tolist()
                detections.append(entry | {"image_id": number, "bbox": moved})
            else:
                boxes.append(entry | {"image_id": number, "id": len(boxes) + 1})
    (folder / "truth.json").write_text(json.dumps(truth | {"images": images, "annotations": boxes}))
    (folder / "found.json").write_text(json.dumps(detections))
    return folder / "images", folder / "truth.json", folder / "found.json"


def scoring() -> Iterator[Row]:
    if not (data := real_data()):
        return
    import hotcoco
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    from tachisto import score_detections

    def by(library: tuple[Any, Any], truth: Path, found: Path) -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            expected = library[0](str(truth))
            scorer = library[1](expected, expected.loadRes(str(found)), "bbox")
            scorer.evaluate()
            scorer.accumulate()
            scorer.summarize()
        answers.append(scorer.stats[0])

    def ours(*files: Path) -> None:
        answers.append(score_detections(*files)["map"])

    for count in (500, 5000):
        answers: list[float] = []
        root, truth, found = files = coco_of_size(data, count)
        (stock,) = best_of(partial(by, (COCO, COCOeval), truth, found), rounds=1)
        bare = partial(by, (hotcoco.COCO, hotcoco.COCOeval), truth, found)
        mine, library = best_of(partial(ours, *files), bare, rounds=2)
        agrees = np.ptp(answers) < 1e-9
        detail = f"AP {answers[0]:.4f}; hotcoco alone takes {library:.2f} s"
        yield Row(f"scoring {count:,} images", mine, stock, 10, agrees, detail)
        command = [*_detect(root, truth), "model=predictions", f"model.path={found}"]
        whole = timed(SCRATCH / "scoring", *command)
        yield Row("  the whole command", whole, stock, 2, agrees, "with the report")


def _detect(root: Path, truth: Path) -> list[object]:
    files = f"data.root={root}", f"data.annotations={truth}"
    return [ROOT / "train.py", "+experiment=detect", *files, "output=."]


def detr(count: int = 40) -> Iterator[Row]:
    if not (data := real_data()):
        return
    root, truth, _ = coco_of_size(data, count)
    whole = timed(SCRATCH / "detr", *_detect(root, truth), "model=detr")
    (run,) = load_study(SCRATCH / "detr" / "detect").runs
    stock = timed(SCRATCH / "stock", ROOT / "scripts/baselines/stock_detr.py", root, truth)
    ap, loop = json.loads(stock.last_line)
    agrees, detail = abs(ap - run.metrics["test/map"]) < 0.005, f"{run.metrics['test/map']:.4f}"
    own_loop = run.result["provenance"]["detector_seconds"]
    yield Row(f"DETR on {count} images", own_loop, loop, 2, agrees, f"AP {detail} and {ap:.4f}")
    yield Row("  the whole command", whole, stock, 2, agrees, "with start-up and the report")
