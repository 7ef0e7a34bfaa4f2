"""Inputs of any size, made from the real data sets."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas
from PIL import Image

from benchmarks.timing import SCRATCH, real_data

ALEXNET = "weights/alexnet_features_imagenet1k.safetensors"


def tenfold(source: Path) -> Path:
    """A folder of classes with ten crops of each image, since copies would count once."""
    folder = SCRATCH / f"tenfold_{source.name}"
    if not (done := folder / ".done").exists():
        for file in source.glob("*/*"):
            if file.suffix in (".jpg", ".pgm") and "Ambient" not in file.name:
                (own := folder / file.parent.name).mkdir(parents=True, exist_ok=True)
                with Image.open(file) as image:
                    for cut in range(10):
                        box = cut / 3, cut / 3, *image.size
                        crop = image.resize(image.size, Image.Resampling.BILINEAR, box)
                        crop.save(own / f"{cut}_{file.name}")
        done.touch()
    return folder


def tenth(source: Path) -> Path:
    folder = SCRATCH / f"tenth_{source.name}"
    for file in sorted(source.glob("*/*.jpg"))[::10]:
        (folder / file.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / file.parent.name / file.name)
    return folder


def more_people(count: int) -> Path:
    """Hu and Nosofsky's trials, of fewer people or with each repeated under new names."""
    trials = pandas.read_csv(real_data() / "human/hu_nosofsky_2024_trials.csv.gz")
    people = [own for _, own in trials.groupby(["subject", "condition"])]
    chosen = (people[number % len(people)].assign(subject=number) for number in range(count))
    SCRATCH.mkdir(parents=True, exist_ok=True)
    pandas.concat(chosen).to_csv(file := SCRATCH / f"people_{count}.csv", index=False)
    return file


def coco_of_size(count: int) -> tuple[Path, Path, Path]:
    """The shared images, boxes and detections, cut short or repeated with the boxes moved a bit."""
    source, folder = real_data() / "coco_detection", SCRATCH / f"coco_{count}"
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


def lab_files(count: int) -> tuple[Path, Path]:
    """JPEG files: seeded crops of the shared images, each with its source's captions."""
    source, folder = real_data() / "coco_captions", SCRATCH / f"lab_{count}"
    if not (folder / "captions.json").exists():
        (folder / "images").mkdir(parents=True, exist_ok=True)
        content = json.loads((source / "annotations/captions_val2017.json").read_text())
        originals = content["images"]

        def write(first: int) -> None:
            image = Image.open(source / "val2017" / originals[first]["file_name"]).convert("RGB")
            for number in range(first, count, len(originals)):
                cuts = np.random.default_rng(number).integers(0, 60, 4)
                box = (*cuts[:2], *(256 - cuts[2:]))
                crop = image.resize((256, 256), Image.Resampling.BILINEAR, box)
                crop.save(folder / f"images/{number}.jpg", quality=85)

        with ThreadPoolExecutor() as pool:
            list(pool.map(write, range(len(originals))))
        places = {image["id"]: place for place, image in enumerate(originals)}
        annotations = [
            entry | {"image_id": number}
            for entry in content["annotations"]
            for number in range(places[entry["image_id"]], count, len(originals))
        ]
        images = [{"id": number, "file_name": f"{number}.jpg"} for number in range(count)]
        (folder / "captions.json").write_text(
            json.dumps({"images": images, "annotations": annotations})
        )
    return folder / "images", folder / "captions.json"


def photographs(count: int) -> Path:
    """One class of COCO's images, enlarged to the size of a telephone's."""
    folder = SCRATCH / f"photographs_{count}/all"
    folder.mkdir(parents=True, exist_ok=True)
    for file in sorted((real_data() / "coco_detection/val2017").iterdir())[:count]:
        if not (folder / file.name).exists():
            Image.open(file).convert("RGB").resize((4000, 3000)).save(
                folder / file.name, quality=90
            )
    return folder.parent
