import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from tachisto import DotDistortions, InputError
from tachisto.paradigms.dots import DotCategories
from tachisto.stimuli.dots import prototype

CATEGORIES = [2048, 314, 777]


def same_items(first, second):
    pairs = [pair for items in zip(first, second, strict=True) for pair in zip(*items, strict=True)]
    return all(type(a) is type(b) and np.array_equal(a, b) for a, b in pairs)


def test_plain_items_are_labelled_by_category_number():
    data = DotDistortions("0", 6, category_seeds=CATEGORIES, seed=0)
    assert [label for _, _, label in data] == CATEGORIES * 2
    image, box, label = data[-1]
    assert (image.shape, image.dtype) == ((150, 150), np.uint8)
    assert np.array_equal(data.points[-1], prototype(label))
    assert box.tolist() == [*(prototype(label).min(0) * 3 + 1), *(prototype(label).max(0) * 3 + 1)]


def test_torch_items_batch():
    data = DotDistortions(7.7, 6, category_seeds=CATEGORIES, num_categories=3, torch_transform=True)
    images, boxes, labels = next(iter(DataLoader(data, batch_size=4)))
    assert (images.shape, images.dtype, boxes.shape) == ((4, 150, 150), torch.float32, (4, 4))
    assert (images.min(), images.max()) == (0, 1)
    assert labels.tolist() == [[0], [1], [2], [0]]


@pytest.mark.parametrize(("as_torch", "target"), [(False, 314), (True, 0)])
def test_distractors_are_labelled_minus_one(as_torch, target):
    data = DotDistortions(train_like=False, category_seeds=[314], torch_transform=as_torch, seed=0)
    image, boxes, labels = data[0]
    assert (tuple(image.shape), tuple(boxes.shape)) == ((480, 640), (7, 4))
    assert sorted(labels.tolist()) == [-1] * 6 + [target]


def test_two_sets_without_a_seed_do_not_share_items():
    torch.manual_seed(0)
    train, test = (DotDistortions(7.7, 50, category_seeds=CATEGORIES) for _ in range(2))
    assert not (train.points == test.points).all(axis=(1, 2)).any()
    torch.manual_seed(0)
    assert same_items(train, DotDistortions(7.7, 50, category_seeds=CATEGORIES))


@pytest.mark.parametrize("train_like", [True, False])
def test_save_and_load_round_trip(tmp_path, train_like):
    data = DotDistortions(
        5, 7, train_like, 0.5, num_categories=4, torch_transform=True, style="dots"
    )
    data.produce(tmp_path / "new" / "set.pkl")
    loaded = DotDistortions()
    assert loaded.load(tmp_path / "new" / "set.pkl") is loaded
    assert same_items(data, loaded)
    assert (loaded.category_seeds, loaded.seed) == (data.category_seeds, data.seed)


def test_a_pickle_is_never_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (tmp_path / "old.pkl").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(InputError, match="Pickles are never read"):
        DotDistortions().load(tmp_path / "old.pkl")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "keywords",
    [
        {"distortion_level": "7"},
        {"length": -1},
        {"test_like_exists_probability": 2},
        {"category_seeds": [1, 1]},
        {"category_seeds": [1, 2], "num_categories": 3},
    ],
)
def test_bad_keywords_are_named(keywords):
    with pytest.raises(InputError, match=next(iter(keywords))):
        DotDistortions(**keywords)


def splits(**keywords):
    data = DotCategories(**{"val_per_class": 20, "test_per_class": 20, **keywords})
    data.setup()
    return data, {name: split.images[split.rows] for name, split in data.splits.items()}


def test_dot_splits_are_disjoint_nested_and_share_their_test_set():
    (data, small), (_, large) = splits(train_per_class=5), splits(train_per_class=50)
    assert np.array_equal(small["test"], large["test"])
    assert np.array_equal(small["train"], large["train"][:15])
    assert len({image.tobytes() for images in large.values() for image in images}) == 270
    assert not data.notes


def test_repeats_that_a_low_level_forces_are_reported():
    data, _ = splits(train_per_class=5, distortion=0)
    assert "60 of 60 test patterns" in data.notes[0]


def test_totals_need_not_divide_by_the_categories():
    _, images = splits(train_per_class=None, train_images=16)
    assert len(images["train"]) == 16
