"""True boxes and stored detections, as users bring them."""

import json
import re

import numpy as np
import pytest
from PIL import Image

from helpers import BOXES, stock_trainer
from tachisto import InputError, score_detections
from tachisto.data.files.finder import ImageFinder
from tachisto.models import Predictions
from tachisto.paradigms.detection import AnnotatedPhotos, Detection
from tachisto.paradigms.detection.formats.results import read_results

NAMES = ["car", "traffic light"]
FILES = ["a.png", "b.png", "c.png"]


def write_coco(folder, size=(200, 100)):
    content = {
        "images": [
            {"id": 7 * i, "file_name": name, "width": size[0], "height": size[1]}
            for i, name in enumerate(FILES)
        ],
        "categories": [{"id": 3, "name": "car"}, {"id": 10, "name": "traffic light"}],
        "annotations": [
            {
                "id": i,
                "image_id": 7 * FILES.index(n),
                "category_id": 3 + 7 * NAMES.index(c),
                "bbox": b,
            }
            for i, (n, c, *b) in enumerate(BOXES)
        ],
    }
    (folder / "coco.json").write_text(json.dumps(content, indent=1))
    return folder / "coco.json"


def write_voc(folder):
    (folder / "voc").mkdir()
    for file in FILES:
        objects = [
            f"<object><name>{c}</name><difficult>0</difficult><bndbox><xmin>{x + 1}</xmin>"
            f"<ymin>{y + 1}</ymin><xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox></object>"
            for name, c, x, y, w, h in BOXES
            if name == file
        ]
        lines = ["<annotation>", f"<filename>{file}</filename>", *objects, "</annotation>"]
        (folder / "voc" / file).with_suffix(".xml").write_text("\n".join(lines))
    return folder / "voc"


def write_yolo(folder):
    (folder / "labels").mkdir()
    (folder / "data.yaml").write_text(f"names: {dict(enumerate(NAMES))}")
    for name, c, x, y, w, h in BOXES:
        with (folder / "labels" / name).with_suffix(".txt").open("a") as file:
            shares = (x + w / 2) / 200, (y + h / 2) / 100, w / 200 + 1e-6, h / 100
            print(NAMES.index(c), *(f"{share:.6f}" for share in shares), file=file)
    return folder / "labels"


def write_corners(folder):
    rows = [f"{n};{c};{x};{y};{x + w};{y + h}".replace(".5", ",5") for n, c, x, y, w, h in BOXES]
    lines = ["My boxes", "", "File Name; Class ;XMin;YMin;XMax;YMax", *rows, ";;;;;", "C.PNG;;;;;"]
    (folder / "excel.csv").write_bytes("\r\n".join(lines).encode("utf-16"))
    return folder / "excel.csv"


def read(root, annotations, **settings):
    data = AnnotatedPhotos(root, annotations, **settings)
    data.setup()
    return data


def scored(root, annotations, **settings):
    data, task = (
        read(root, annotations, **settings),
        Detection(Predictions(root.parent / "found.json")),
    )
    stock_trainer(root.parent, logger=False).test(task, data, verbose=False)
    return task.outcome


@pytest.mark.parametrize("write", [write_coco, write_voc, write_yolo, write_corners])
def test_every_format_gives_the_same_result(street, tmp_path, write):
    expected, got = scored(street, tmp_path / "boxes.csv"), scored(street, write(tmp_path))
    assert got.metrics == expected.metrics
    assert got.tables == expected.tables
    assert [row["iou"] for row in got.tables["boxes"]] == [0.75, 1, 0]
    assert got.metrics["test/background"] == 1


def test_classes_restrict_the_scoring(street, tmp_path):
    outcome = scored(street, tmp_path / "boxes.csv", classes=["Traffic_Light"])
    assert outcome.metrics["test/map"] == pytest.approx(1)
    with pytest.raises(InputError, match="Did you mean car"):
        read(street, tmp_path / "boxes.csv", classes=["cars"])


@pytest.mark.parametrize(
    ("write", "file", "old", "new", "line", "fault"),
    [
        (None, "boxes.csv", "0,0,200", "0,0,-200", 4, "wide"),
        (None, "boxes.csv", "b.png", "d.png", 4, "no image 'd.png'"),
        (None, "boxes.csv", "10,20", "1O,20", 2, "Give a number"),
        (None, "boxes.csv", "10,20", "1000,20", 2, "outside"),
        (None, "boxes.csv", "120.5", "120,5", 3, "7 cells"),
        (None, "boxes.csv", "a.png,car", 'a.png,"car', 2, "quote"),
        (write_voc, "voc/a.xml", "<xmax>140.5", "<xmax>100", 4, "wide"),
        (write_voc, "voc/b.xml", "</name>", "", 3, "not valid XML"),
        (write_yolo, "labels/a.txt", "\n1 ", "\n5 ", 2, "Class 5"),
        (write_yolo, "labels/b.txt", "0.500000", "100", 1, "shares"),
        (write_coco, "coco.json", '"category_id": 10', '"category_id": 11', 44, "category_id 11"),
        (write_coco, "coco.json", "b.png", "d.png", 9, "no image"),
        (write_coco, "coco.json", '"width": 200', '"width": 400', 3, "labelled at 400×100"),
    ],
)
def test_a_fault_is_named_with_its_file_and_line(
    street, tmp_path, write, file, old, new, line, fault
):
    source = write(tmp_path) if write else tmp_path / file
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    with pytest.raises(InputError, match=rf"{re.escape(file)}, line {line}\b.*{fault}"):
        read(street, source)


def test_a_class_that_the_detector_lacks_is_named_and_can_be_renamed(street, tmp_path):
    with pytest.raises(InputError, match=r"boxes.csv, line 3: Unknown class 'traffic light'"):
        read(street, tmp_path / "boxes.csv").annotations.require_known(["Car", "signal"])
    data = read(street, tmp_path / "boxes.csv", rename={"Traffic Light": "signal"})
    data.annotations.require_known(["Car", "signal"])
    assert data.classes == ["car", "signal"]


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_boxes_follow_the_frame_in_which_they_were_drawn(street, tmp_path, orientation, suffix):
    pixels, exif = np.zeros((100, 200), np.uint8), Image.Exif()
    pixels[20:60, 10:70], exif[0x0112] = 255, orientation
    Image.fromarray(pixels).save(street / "a.png", {"jpg": "JPEG"}.get(suffix), exif=exif)
    photos = read(street, write_coco(tmp_path)).test
    down, across = np.nonzero(photos.images([0])[0, ..., 0] > 128)
    seen = np.array([[across.min(), down.min(), across.max() + 1, down.max() + 1]], float)
    assert photos.images([0]).shape == (1, 200, 100, 3)
    assert photos.to_own_frame(0, seen).tolist() == [[10, 20, 70, 60]]
    # A CSV states no size, so it means the picture that a viewer shows.
    (tmp_path / "one.csv").write_text("image,label,x,y,w,h\na.png,car,10,150,20,40")
    assert (read(street, tmp_path / "one.csv").test.to_own_frame(0, seen) == seen).all()


@pytest.mark.parametrize(
    ("write", "numbers", "numbering", "expected"),
    [
        (write_coco, [3, 10], None, NAMES),
        (write_coco, [3, 1], None, ["car", "person"]),
        (write_voc, [3, 10], None, NAMES),
        (write_yolo, [0, 1], None, NAMES),
        (write_yolo, [3, 10], None, NAMES),
        (write_voc, [1, 2], ["ground", *NAMES], NAMES),
        (write_voc, [1, 2], None, "not clear"),
        (write_voc, [2, 3], None, "not clear"),
        (write_coco, [3, 500], None, "line 1 .entry no. 2.: category_id 500"),
    ],
)
def test_category_numbers_are_never_guessed(street, tmp_path, write, numbers, numbering, expected):
    truth, file = read(street, write(tmp_path)).annotations, tmp_path / "numbered.json"
    common = {"image_id": "a", "bbox": [1, 2, 3, 4], "score": 1}
    file.write_text(json.dumps([common | {"category_id": number} for number in numbers]))
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            read_results(file, truth, numbering)
    else:
        assert read_results(file, truth, numbering)[1] == expected


def test_a_malformed_detection_is_named(street, tmp_path):
    file = tmp_path / "found.json"
    file.write_text(file.read_text().replace("50.25", "null"))
    with pytest.raises(InputError, match=r"found.json, line 13 \(entry no. 2\)"):
        scored(street, tmp_path / "boxes.csv")


def test_a_name_finds_the_one_file_that_fits(tmp_path):
    for name in ("x/1.jpg", "y/1.jpg", "y/0042.JPG", "y/é.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    find = ImageFinder(tmp_path).find
    assert [find(name) for name in ("42", "0042.jpg", "C:\\me\\X\\1.jpg", "e\u0301.png")] == [
        *["y/0042.JPG"] * 2,
        "x/1.jpg",
        "y/é.png",
    ]
    assert [find(name) for name in ("x/0042.jpg", "42.jpg", "0042.png")] == [None] * 3
    with pytest.raises(InputError, match="could be"):
        find("1.jpg")


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("x,y,w,h,width,height", "10,20,60,40,200,100", None),
        ("x0,y0,x1,y1,width,height", "10,20,70,60,200,100", None),
        ("X (px),Y (px),x2,y2,width,height", "10,20,70,60,200,100", None),
        ("width,height,xmin,ymin,xmax,ymax", "400,200,10,20,70,60", "labelled at 400×200"),
        ("x (centre),y (centre),width,height", "40,40,60,40", None),
        ("x (%),y (%),width (%),height (%)", "5,20,30,40", "neither corners nor sides"),
        ("x,y,width,height,", "10,5,20,60,40", "7 cells"),
    ],
)
def test_a_header_is_read_rightly_or_refused(street, tmp_path, header, cells, expected):
    (tmp_path / "one.csv").write_text(f"image,label,{header}\na.png,car,{cells}")
    if expected:
        with pytest.raises(InputError, match=expected):
            read(street, tmp_path / "one.csv")
    else:
        assert read(street, tmp_path / "one.csv").test.truth.xywh.tolist() == [[10, 20, 60, 40]]


def test_a_class_that_no_stored_detection_has_is_named(street, tmp_path):
    boxes, found = tmp_path / "boxes.csv", tmp_path / "found.json"
    boxes.write_text(boxes.read_text().replace("b.png,car", "b.png,cars"))
    with pytest.warns(UserWarning, match="class cars.*boxes.csv, line 4"):
        score_detections(street, boxes, found)
    merged = score_detections(street, boxes, found, rename={"cars": "auto", "car": "auto"})
    assert merged["mean_iou"] == pytest.approx(1.75 / 3)
