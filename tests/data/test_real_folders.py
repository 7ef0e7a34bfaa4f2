"""Folders as they are downloaded, and pixels as cameras and scanners save them."""

import itertools
import os
import shutil
from functools import partial

import cv2
import numpy as np
import pytest
from PIL import Image

from helpers import load_folder, make_folder
from tachisto import InputError, load_classifier
from tachisto.data.cache import images as image_cache
from tachisto.data.files.images import ImageFormat, decode


def count(data):
    return sum(map(len, data.splits.values()))


@pytest.mark.parametrize("training", ["train", "Training Set", "seg_train/seg_train"])
@pytest.mark.parametrize("loose", ["test", "test1", "unlabelled"])
def test_loose_images_beside_a_training_folder_are_no_class(tmp_path, training, loose):
    make_folder(tmp_path / training)
    shutil.copytree(make_folder(tmp_path / ".other", seed=1) / "dark", tmp_path / loose)
    data = load_folder(tmp_path)
    assert data.classes == ["dark", "light"] and count(data) == 20
    assert any(loose in note for note in data.notes)


@pytest.mark.parametrize(
    ("folders", "said"),
    [
        (["train_images", "test_images"], "are splits"),
        (["train/a", "train/b", "holdout/a", "holdout/b"], "Rename holdout to test"),
        (["cat_train", "cat_test", "dog_train", "dog_test"], "are splits"),
        (["val/a", "val/b", "test/a", "test/b"], "are splits"),
        (["fold1/a", "fold1/b", "fold2/a", "fold2/b"], "data.labels=folders"),
        (["sorted/a", "sorted/b", "new"], "point data.root at it"),
    ],
)
def test_folders_that_may_not_be_classes_are_refused(tmp_path, folders, said):
    with pytest.raises(InputError, match=said):
        load_folder(make_folder(tmp_path, folders))


def test_a_train_is_still_a_vehicle(tmp_path):
    assert load_folder(make_folder(tmp_path, ["bus", "train"])).classes == ["bus", "train"]


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{}.png", "{}_mask.png"),
        ("{}.png", "{}-Segmentierung.jpg"),
        ("img_{}.png", "gt_{}.png"),
        ("images/{}.jpg", "ground_truth/{}_left.png"),
        ("anna/ISIC_{}.jpg", "anna/ISIC_{}_segmentation_mask.png"),
        ("images/{}.png", "lungs/{}.png"),
        ("{}.jpg", "{}.png"),
    ],
)
def test_masks_are_known_by_what_they_are(tmp_path, image, mask):
    rng = np.random.default_rng(0)
    for label, n in np.ndindex(2, 10):
        area = cv2.circle(np.zeros((64, 64), np.uint8), (20 + n, 30), 8 + 9 * label, 255, -1)
        for name, pixels in ((image, rng.integers(0, 256, (64, 64), np.uint8)), (mask, area)):
            (file := tmp_path / f"c{label}" / name.format(n)).parent.mkdir(
                parents=True, exist_ok=True
            )
            Image.fromarray(pixels).save(file)
    if unclear := mask in ("lungs/{}.png", "{}.png"):
        with pytest.raises(InputError, match=r"data\.masks=drop"):
            load_folder(tmp_path)
        kept = load_folder(tmp_path, masks="keep", group=None, near_copies=False)
        assert count(kept) == 40
    data = load_folder(tmp_path, masks="drop" if unclear else "auto")
    names = {name[3:] for split in data.splits.values() for name in split.names}
    assert names == set(map(image.format, range(10))) and count(data) == 20


def test_a_folder_of_masks_is_no_class(tmp_path):
    make_folder(tmp_path, ["cat", "dog", "masks"], size=(64, 64))
    assert len(load_folder(tmp_path).classes) == 3  # as for faces with and without one
    for n, file in enumerate(tmp_path.glob("masks/*")):
        Image.new("L", (64, 64), n).save(file)
    assert load_folder(tmp_path).classes == ["cat", "dog"]


def test_other_versions_of_an_image_stay_with_it(tmp_path):
    for file in list(make_folder(tmp_path).glob("*/*")):
        Image.open(file).rotate(180).save(file.with_stem(f"{file.stem}_turned"))
    data = load_folder(tmp_path)
    assert count(data) == 40
    assert sum(len({n.replace("_turned", "") for n in s.names}) for s in data.splits.values()) == 20


def deep_copy(source, target, gain, offset=0, suffix=".png", colour=False):
    for file in source.glob("*/*"):
        (target / file.parent.name).mkdir(parents=True, exist_ok=True)
        pixels = cv2.imread(str(file), cv2.IMREAD_COLOR if colour else cv2.IMREAD_GRAYSCALE)
        values = np.rint(pixels * float(gain) + offset).astype(np.uint16)
        cv2.imwrite(str(target / file.parent.name / (file.stem + suffix)), values)
    return target


def pixels_of(data):
    return data.splits["train"].images[:].astype(int)


@pytest.mark.parametrize("bits", [8, 10, 12, 16])
@pytest.mark.parametrize(
    ("suffix", "colour"), [*itertools.product([".png", ".tif"], [False, True]), (".ppm", True)]
)
def test_deep_images_are_their_eight_bit_selves(tmp_path, folder, bits, suffix, colour):
    deep = deep_copy(folder, tmp_path / "deep", (2**bits - 1) / 255, 0, suffix, colour)
    found, expected = (pixels_of(load_folder(own, grey=not colour)) for own in (deep, folder))
    assert np.abs(found - expected).max() <= (0 if colour else 2)  # Two greys round apart.


def test_an_offset_or_a_hot_pixel_costs_no_contrast(tmp_path, folder):
    deep = deep_copy(folder, tmp_path / "deep", 4, 32768)
    values = cv2.imread(file := str(deep / "dark/000.png"), cv2.IMREAD_UNCHANGED)
    values[3, 3] = 65535
    cv2.imwrite(file, values)
    assert len(np.unique(pixels_of(load_folder(deep)))) > 50


def test_one_bright_file_among_dim_ones_is_refused_with_a_remedy(tmp_path, folder):
    deep = deep_copy(folder, tmp_path / "deep", 16)
    cv2.imwrite(str(deep / "dark/odd.png"), np.full((20, 24), 60000, np.uint16))
    with pytest.raises(InputError, match=r"odd\.png reaches 60,000.*data\.pixel_range"):
        load_folder(deep)
    assert pixels_of(load_folder(deep, pixel_range=[0, 4095]))[-1].mean() > 200


def test_a_saved_classifier_keeps_its_scale(command, tmp_path, folder):
    deep = deep_copy(folder, tmp_path / "deep", 4)
    for root in (deep, folder):
        study = "+experiment=classify", "model=raw_pixels", "model.size=16", f"data.root={root}"
        saved = load_classifier(command(*study, output=f"out-{root.name}").study)
        assert [one.label for one in saved.predict(deep)] == ["dark"] * 10 + ["light"] * 10
        if root == deep:
            assert {one.label for one in saved.predict(deep / "dark")} == {"dark"}


@pytest.mark.parametrize("suffix", [".HEIC", ".avif"])
def test_a_phones_files_are_read_upright(tmp_path, suffix):
    pixels = np.zeros((64, 128, 3), np.uint8)
    pixels[:, :64] = (250, 0, 0)
    (exif := Image.Exif())[0x0112] = 6
    Image.fromarray(pixels).save(file := tmp_path / f"a{suffix}", exif=exif.tobytes(), quality=95)
    shown = decode(file, ImageFormat(32, 16))
    assert shown[:12, :, 0].min() > 235 and shown[20:].max() < 20


def test_the_cache_replaces_no_file_that_is_open(folder, monkeypatch):
    """Windows refuses that."""
    files, target = sorted(folder.glob("*/*")), ImageFormat(8, 8)
    first = image_cache.load_images(folder, files, target).pixels
    held = first.stored._file.name

    def refusing(original, *paths, **more):
        if held in map(str, paths):
            raise PermissionError(held)
        return original(*paths, **more)

    for name in ("unlink", "replace", "rename"):
        monkeypatch.setattr(os, name, partial(refusing, getattr(os, name)))
    second = image_cache.load_images(folder, files[1:], target).pixels
    assert np.array_equal(first[1:], second[:])
