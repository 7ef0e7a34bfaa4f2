import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torchvision.models.detection import FasterRCNN_ResNet50_FPN_Weights

from tachisto import InputError, score_detections
from tachisto.paradigms.detection.formats.annotations import turned_corners
from tachisto.paradigms.detection.formats.names import coco_classes
from tachisto.paradigms.detection.formats.readers import read_annotations

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def boxes(root, source, **settings):
    read = read_annotations(root, source, **settings)
    names = [read.classes[label] for label in read.truth.label]
    return list(zip(names, read.truth.xywh.round(3).tolist(), strict=True)), read


@given(st.floats(-360, 360))
def test_turned_corners_are_opencvs(degrees):
    expected = cv2.boxPoints(((50, 30), (80, 20), degrees))
    distances = np.linalg.norm(
        expected[:, None] - turned_corners((10, 20, 80, 20), degrees), axis=2
    )
    assert distances.min(axis=1).max() < 1e-3


CAR, TURNED = ("car", [10, 20, 60, 40]), ("car", [20, 10, 40, 60])


def test_cvat(street, tmp_path):
    (tmp_path / "export").mkdir()
    (file := tmp_path / "export/annotations.xml").write_text(
        """<annotations><version>1.1</version><meta/>
        <image id="0" name="a.png" width="200" height="100">
          <box label="car" xtl="10" ytl="20" xbr="70" ybr="60"/>
          <box label="car" xtl="10" ytl="20" xbr="70" ybr="60" rotation="90.00"/>
          <polygon label="car" points="10,30;40,20;70,60"/>
          <ellipse label="car" cx="40" cy="40" rx="30" ry="20" rotation="90"/>
          <tag label="rain"/>
        </image><image id="1" name="c.png" width="200" height="100"/></annotations>"""
    )
    for source in (file, file.parent):
        found, read = boxes(street, source)
        assert found == [CAR, TURNED, CAR, TURNED] and len(read.photos) == 2


def test_labelme(street):
    shapes = [
        {"shape_type": "rectangle", "points": [[70, 60], [10, 20]]},
        {"shape_type": "polygon", "points": [[10, 20], [20, 20], [15, 30]], "group_id": 1},
        {"shape_type": "polygon", "points": [[60, 50], [70, 60], [65, 40]], "group_id": 1},
        {"shape_type": "circle", "points": [[50, 50], [53, 54]]},
        {"shape_type": "point", "points": [[5, 5]]},
    ]
    about = {"imagePath": "..\\old.png", "imageWidth": 200, "imageHeight": 100, "imageData": None}
    content = about | {"shapes": [{"label": "car"} | shape for shape in shapes]}
    (street / "a.json").write_text(json.dumps(content))
    (street / "README.txt").write_text("Labelled in May")
    assert boxes(street, street)[0] == [CAR, CAR, ("car", [45, 45, 10, 10])]


def test_label_studio(street, tmp_path):
    def result(kind, name="", **value):
        return {"type": kind, "id": name, "value": value}

    box = {"x": 5, "y": 20, "width": 30, "height": 40}
    results = [
        result("rectanglelabels", **box, rectanglelabels=["car"]),
        result("rectangle", "r", **box | {"x": 30, "y": 10}, rotation=90),
        result("labels", "r", labels=["car"]),
        result("choices", choices=["rain"]),
    ]
    done = [{"result": results}, {"result": [], "was_cancelled": True}]
    tasks = [
        {"data": {"image": "/data/upload/3/0a1b2c3d-a.png"}, "annotations": done},
        {"data": {"image": "/data/local-files/?d=street%5Cb.png"}, "annotations": [{"result": []}]},
        {"data": {"image": "c.png"}, "annotations": []},
    ]
    (file := tmp_path / "project.json").write_text(json.dumps(tasks))
    found, read = boxes(street, file)
    assert found == [CAR, TURNED] and list(read.rows) == ["a.png", "b.png"]


def coco(tmp_path, annotations, files=("a.png",)):
    content = {
        "images": [{"id": n, "file_name": name} for n, name in enumerate(files, 1)],
        "categories": [{"id": n, "name": name} for n, name in enumerate(["car", "bus", "van"], 1)],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": CAR[1]} | a for a in annotations],
    }
    (file := tmp_path / "truth.json").write_text(json.dumps(content))
    return file


def test_a_rotation_is_applied_or_refused(street, tmp_path):
    assert boxes(street, coco(tmp_path, [{"attributes": {"rotation": 270}}]))[0] == [TURNED]
    with pytest.raises(InputError, match="rotated by"):
        boxes(street, coco(tmp_path, [{"angle": 1.2}]))


def scored(root, truth, entries, **settings):
    usual = {"image_id": 1, "category_id": 1, "bbox": CAR[1], "score": 0.9}
    (file := root.parent / "found.json").write_text(json.dumps([usual | e for e in entries]))
    return score_detections(root, truth, file, **settings)


def test_a_flat_box_is_missed_as_in_pycocotools(street, tmp_path):
    metrics = scored(street, coco(tmp_path, [{}, {"bbox": [5, 5, 10, 0]}]), [{}])
    assert metrics["map"] == pytest.approx(51 / 101) and metrics["missed"] == 1


def test_detections_go_to_the_image_that_they_name(street, tmp_path):
    for name in "12":
        Image.new("L", (200, 100)).save(street / f"{name}.png")
    truth = coco(tmp_path, [{}], files=["2.png", "1.png"])
    assert scored(street, truth, [{"image_id": 2, "file_name": "2.png"}])["map"] == pytest.approx(1)
    for entry in ({}, {"image_id": "1", "category_id": "1"}):
        assert scored(street, truth, [entry])["map"] == pytest.approx(1)
    with pytest.raises(InputError, match="its file_name"):
        scored(street, truth, [{"image_id": 2}])


def test_a_better_reading_of_classes_or_boxes_is_asked_about(street, tmp_path):
    truth = coco(tmp_path, [{"category_id": 2}])
    with pytest.raises(InputError, match=r"model\.classes=from_0"):
        scored(street, truth, [{}])
    assert scored(street, truth, [{}], numbering="from_0")["map"] == pytest.approx(1)
    assert scored(street, truth, [{}], numbering="from_1")["map"] == 0
    with pytest.raises(InputError, match="the centre"):
        scored(street, coco(tmp_path, [{}]), [{"bbox": [40, 40, 60, 40]}])
    with pytest.raises(InputError, match="two corners"):
        scored(street, coco(tmp_path, [{"bbox": [90, 40, 20, 20]}]), [{"bbox": [90, 40, 110, 60]}])


def test_roboflows_first_category_is_not_counted(street, tmp_path):
    content = json.loads((truth := coco(tmp_path, [{}])).read_text())
    content["categories"] = [{"id": 0, "name": "traffic", "supercategory": "none"}] + [
        own | {"supercategory": "traffic"} for own in content["categories"]
    ]
    truth.write_text(json.dumps(content))
    with pytest.raises(InputError, match="from_0"):
        scored(street, truth, [{"category_id": 0}])
    for first in (0, 1):
        found = scored(street, truth, [{"category_id": first}], numbering=f"from_{first}")
        assert found["map"] == pytest.approx(1)


@pytest.mark.parametrize(
    "table",
    [
        "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name\ncar,10,20,60,40,a.png",
        "ImageID,ClassName,box_xmin,box_ymin,box_xmax,box_ymax\na,car,10,20,70,60",
        "img_path,category_name,x_center,y_center,w,h\na.png,car,40,40,60,40",
    ],
)
def test_tables_by_other_tools(street, tmp_path, table):
    (tmp_path / "a.csv").write_text(table)
    assert boxes(street, tmp_path / "a.csv")[0] == [CAR]


ROW = "0 0.2 0.4 0.3 0.4"


def test_yolo_names_must_agree_and_repeated_rows_count_once(street):
    (street / "a.txt").write_text(f"{ROW}\n{ROW}0\n")
    (street.parent / "coco.yaml").write_text("names: [person]")
    (names := street.parent / "data.yaml").write_text("names: [car]")
    with pytest.raises(InputError, match=r"coco\.yaml and .*data\.yaml.*data\.class_names"):
        boxes(street, street)
    assert boxes(street, street, class_names=names)[0] == [CAR]


@pytest.mark.parametrize(
    ("points", "said"), [("0.9 0.9", "kpt_shape: [1, 2]"), ("0.2 0.3 0 0", "")]
)
def test_poses_are_not_taken_for_outlines(street, points, said):
    (street / "a.txt").write_text(f"{ROW} {points}")
    (street / "classes.txt").write_text("car")
    (street.parent / "data.yaml").write_text(said)
    with pytest.raises(InputError, match="key points"):
        boxes(street, street)


def test_cocos_classes_are_those_that_torchvision_lists():
    names = FasterRCNN_ResNet50_FPN_Weights.COCO_V1.meta["categories"]
    assert coco_classes() == {n: name for n, name in enumerate(names) if n and name != "N/A"}
