"""DETR as its model card runs it, an image at a time, scored by pycocotools.

Usage: stock_detr.py ROOT ANNOTATIONS. Prints AP as JSON.
"""

import json
import sys
from pathlib import Path

import torch
from PIL import Image
from pycocotools.coco import COCO
from stock_scoring import average_precision
from transformers import AutoImageProcessor, AutoModelForObjectDetection

NAME = "facebook/detr-resnet-50"
device = "cuda" if torch.cuda.is_available() else "cpu"
processor = AutoImageProcessor.from_pretrained(NAME)
model = AutoModelForObjectDetection.from_pretrained(NAME).to(device).eval()
truth, results = COCO(sys.argv[2]), []

for entry in truth.imgs.values():
    image = Image.open(Path(sys.argv[1], entry["file_name"])).convert("RGB")
    with torch.inference_mode():
        outputs = model(**processor(image, return_tensors="pt").to(device))
    (found,) = processor.post_process_object_detection(outputs, 0, [image.size[::-1]])
    columns = (found[key].tolist() for key in ("boxes", "scores", "labels"))
    for (x1, y1, x2, y2), score, label in zip(*columns, strict=True):
        box = [x1, y1, x2 - x1, y2 - y1]
        results.append({"image_id": entry["id"], "category_id": label, "bbox": box, "score": score})
print(json.dumps({"test/map": average_precision(truth, results)}))
