"""Scores detections with pycocotools. Usage: stock_scoring.py ANNOTATIONS DETECTIONS."""

import json
import sys

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


def average_precision(truth: COCO, found: object, scorer: type = COCOeval) -> float:
    scoring = scorer(truth, truth.loadRes(found), "bbox")
    scoring.evaluate()
    scoring.accumulate()
    scoring.summarize()
    return scoring.stats[0]


if __name__ == "__main__":
    print(json.dumps({"test/map": average_precision(COCO(sys.argv[1]), sys.argv[2])}))
