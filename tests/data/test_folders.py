import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from helpers import load_folder, make_folder, split_names, split_sizes
from tachisto import InputError
from tachisto.data.splits import divide


@given(st.lists(st.integers(12, 40), min_size=2, max_size=5), st.integers(0, 99), st.integers(1, 5))
def test_splits_are_stratified_disjoint_and_nested(counts, seed, train):
    labels, classes = np.repeat(range(len(counts)), counts), list("abcde")[: len(counts)]
    small = divide(labels, classes, {"test": 0.25, "val": 2, "train": train}, seed)
    large = divide(labels, classes, {"test": 0.25, "val": 2, "train": None}, seed)
    assert sorted(np.concatenate(list(large.values()))) == list(range(len(labels)))
    assert np.array_equal(small["test"], large["test"])
    assert set(small["train"]) <= set(large["train"])
    assert np.bincount(labels[small["train"]]).tolist() == [train] * len(counts)
    assert np.abs(np.bincount(labels[small["test"]]) - 0.25 * np.array(counts)).max() <= 0.5


@given(st.integers(4, 99))
def test_shares_that_add_up_to_one_use_every_image(count):
    parts = divide(np.zeros(count, int), ["a"], {"test": 0.5, "val": 0, "train": 0.5}, 0)
    assert len(parts["test"]) + len(parts["train"]) == count


def test_the_default_split_follows_the_seed(folder):
    assert split_sizes(load_folder(folder)) == {"test": [2, 2], "val": [1, 1], "train": [7, 7]}
    assert (
        split_names(load_folder(folder, seed=0))
        == split_names(load_folder(folder, seed=0))
        != split_names(load_folder(folder, seed=1))
    )


def test_images_carry_their_own_labels_and_names(folder):
    data = load_folder(folder)
    for split in data.splits.values():
        assert [n.split("/")[0] for n in split.names] == [data.classes[i] for i in split.labels]
        assert np.array_equal(split.images[split.rows].mean(axis=(1, 2, 3)) > 128, split.labels)


def test_clutter_changes_nothing_and_the_folder_is_not_written_to(folder):
    clean = split_names(load_folder(folder))
    for hidden in (".ipynb_checkpoints", "__MACOSX", "dark/.thumbnails"):
        make_folder(folder / hidden, count=1, seed=5)
    for junk in ("dark/._000.png", "dark/Thumbs.db", "light/001.png.mat", "README.txt"):
        (folder / junk).write_text("junk")
    (folder / "light" / "loop").symlink_to(folder / "light")
    before = {path: path.lstat().st_mtime_ns for path in [folder, *folder.rglob("*")]}
    data = load_folder(folder)
    assert split_names(data) == clean
    assert data.notes == ["Passed over 2 other file(s): 1 .db, 1 .mat."]
    assert before == {path: path.lstat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


def test_split_folders_are_kept_in_any_case_and_with_a_class_missing(tmp_path):
    make_folder(tmp_path / "Train", ["ant", "bee", "cow"], 6)
    make_folder(tmp_path / "valid", ["ant", "bee", "cow"], 2, seed=1)
    make_folder(tmp_path / "TEST", ["Bee", "COW"], 3, seed=2)
    data = load_folder(tmp_path)
    assert split_sizes(data) == {"test": [0, 3, 3], "val": [2, 2, 2], "train": [6, 6, 6]}
    assert "No test images for: ant." in data.notes


def test_a_val_folder_without_a_test_folder_is_the_test_set(tmp_path):
    make_folder(tmp_path / "train")
    make_folder(tmp_path / "val", count=3, seed=1)
    split = split_names(load_folder(tmp_path))
    assert [name[:4] for name in split["test"]] == ["val/"] * 6
    assert [name[:6] for name in split["val"]] == ["train/"] * 2


def test_train_can_be_a_vehicle(tmp_path):
    assert load_folder(make_folder(tmp_path, ["bus", "train"])).classes == ["bus", "train"]


def test_copies_and_twins_never_straddle_a_split(folder):
    clean = split_names(load_folder(folder))
    for file in list(folder.glob("*/*.png")):
        Image.open(file).save(file.with_name(f"copy of {file.stem}.bmp"))
        Image.open(file).resize((12, 12)).save(file.with_name(f"{file.stem}_resized.jpg"))
    data = load_folder(folder)
    assert split_names(data) == clean
    assert "20 image(s) have a _resized twin" in data.notes[0]
    assert "20 image(s) that are copies" in data.notes[1]


def test_training_copies_of_test_images_are_dropped(tmp_path):
    train = make_folder(tmp_path / "train")
    test = make_folder(tmp_path / "test", count=2, seed=1)
    shutil.copy(train / "dark" / "005.png", test / "dark" / "again.png")
    Image.open(train / "dark" / "006.png").resize((9, 9)).save(test / "dark" / "006_resized.png")
    assert split_sizes(load_folder(tmp_path, val_per_class=0)) == {"test": [4, 2], "train": [8, 10]}


def test_a_picture_in_two_classes_is_in_neither(folder):
    shutil.copy(folder / "dark" / "000.png", folder / "light" / "odd.png")
    data = load_folder(folder)
    assert sum(map(len, data.splits.values())) == 19
    assert "dark/000.png, light/odd.png" in data.notes[0]


def test_mistakes_come_with_their_remedy(folder, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="existing folder"):
        load_folder(tmp_path / "absent")
    with pytest.raises(InputError, match="folder of its own"):
        load_folder(folder / "dark")
    with pytest.raises(InputError, match=r"(?s)lower data.test_per_class.*'dark' has 10.*'light'"):
        load_folder(folder, train_per_class=9)
    with pytest.raises(InputError, match=r"add up to 1\.3"):
        load_folder(folder, train_per_class=0.9, test_per_class=0.3)
    (folder / "nothing").mkdir()
    with pytest.raises(InputError, match=r"(?s)Add some, or remove the folder.*nothing"):
        load_folder(folder)
    monkeypatch.setenv("TACHISTO_CACHE", str(folder / "cache"))
    with pytest.raises(InputError, match="never written to"):
        load_folder(folder)


def test_a_test_class_that_was_never_trained_is_refused(tmp_path):
    make_folder(tmp_path / "train")
    make_folder(tmp_path / "test", ["dark", "other"], seed=1)
    with pytest.raises(InputError, match="other has no counterpart"):
        load_folder(tmp_path)


@pytest.mark.parametrize("batch_size", [1, 4, 13, 50])
def test_each_epoch_has_every_image_once_in_its_own_order(folder, batch_size):
    loader = load_folder(folder, batch_size=batch_size).train_dataloader()
    orders = []
    for epoch in (0, 1, 0):
        loader.sampler.set_epoch(epoch)
        batches = [batch.rows for batch in loader]
        assert len(batches) == len(loader) and min(map(len, batches)) >= min(batch_size, 2)
        orders.append([row for batch in batches for row in batch])
    assert len(set(orders[0])) == len(orders[0]) == 14
    assert orders[0] == orders[2] != orders[1]


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("training_set", "test_set"),
        ("seg_train", "seg_test"),
        ("TrainImages", "eval"),
        ("trainset", "testset"),
    ],
)
def test_split_folders_under_their_usual_other_names(tmp_path, train, test):
    make_folder(tmp_path / train)
    make_folder(tmp_path / test, count=3, seed=1)
    assert split_sizes(load_folder(tmp_path, val_per_class=0)) == {
        "test": [3, 3],
        "train": [10, 10],
    }


def test_a_class_may_be_a_train_station_or_a_test_tube(tmp_path):
    classes = ["test_tube", "train_station"]
    assert load_folder(make_folder(tmp_path, classes)).classes == classes


def test_splits_inside_classes_are_refused(tmp_path):
    for seed, name in enumerate(["cats", "dogs"]):
        make_folder(tmp_path / name, ["train", "test"], seed=seed)
    with pytest.raises(InputError, match="Put the splits outermost"):
        load_folder(tmp_path)
