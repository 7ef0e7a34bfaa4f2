"""Every shipped experiment at debug size, and the reference values on real data."""

import numpy as np
import pytest
import torch
from conftest import TINY_PROBE, TINY_SEARCH, make_folder, rightly, write_responses, write_sessions
from test_faces import write_yale

from tachisto import export_trials
from tachisto.data import Faces
from tachisto.models import HuggingFace, Timm
from tachisto.runs.catalogue import Catalogue
from tachisto.runs.plan import plan

ALEXNET = "weights/alexnet_features_imagenet1k.safetensors"


def debug_size(name, folder):
    """Overrides that make an experiment take a second, with its files written into `folder`."""
    if name.startswith("lab_"):
        design = name.removeprefix("lab_").replace("number", "connectedness")
        export = export_trials(design, folder / "export", repeats=1)
        responses = write_responses(folder / "responses.csv", export, rightly)
        return [f"data.root={export.folder}", f"data.responses={responses}"] + {
            "categories": ["model=exemplar,untrained_readout"],
            "search": [key for key in TINY_SEARCH if "test_displays" not in key],
            "connectedness": ["model=alexnet_untrained", "model.size=67", "data.train_images=30"],
        }[design]
    if name.startswith("numerosity"):
        sizes = ["data.train_images=30", "data.test_images=60"] if "compare" in name else TINY_PROBE
        return ["model=alexnet_untrained", "model.size=67", *sizes]
    if name == "detect":
        files = [f"data.root={folder / 'street'}", f"data.annotations={folder / 'boxes.csv'}"]
        options = "model.options={min_size:64,rpn_post_nms_top_n_test:20}"
        return [*files, "model.weights=random", options]
    if name == "retrieval":
        files = [f"data.root={folder / 'album'}", f"data.annotations={folder / 'captions.csv'}"]
        return [*files, "model=typical,gist"]
    if name == "dots_search":
        return [*TINY_SEARCH, "data.vary={distortion:null,total_shapes:null}"]
    if name == "dots_replay":
        return [f"data.responses={write_sessions(folder / 'trials.csv')}", "model=pattern_net"]
    small = ["trainer.max_epochs=1", "data.train_per_class=3", "data.test_per_class=2"]
    if name == "dots_prototype":
        return [*small, "data.train_trials=9", "model=prototype,pattern_net"]
    if name.startswith("dots"):
        return [*small, "data.val_per_class=2"]
    if name.startswith("faces"):
        return [*small, f"data.root={write_yale(folder / 'yale')}", "model=face_net"]
    model = "model.name=test_vit" if name == "scenes_modern" else "model.size=70"
    return [*small, f"data.root={make_folder(folder / 'photos')}", "model.weights=random", model]


@pytest.mark.parametrize("name", Catalogue().groups["experiment"])
def test_every_experiment_runs(command, tmp_path, street, album, name):
    small = [f"+experiment={name}", "seed=0", *debug_size(name, tmp_path)]
    done = command(*small)
    assert len(done.results) == len(plan(small, False, Catalogue()))
    assert all(result["headline"][0] in result["metrics"] for result in done.results)


def test_the_tutorial_experiment_is_the_tutorials_recipe():
    (job,) = plan(["+experiment=dots_tutorial"], False, Catalogue())
    data, task = job.config["data"], job.config["task"]
    assert [data[key] for key in ("train_images", "test_images", "batch_size")] == [16000, 1600, 16]
    assert data["train_per_class"] is data["test_per_class"] is None
    assert (task["optimizer"], task["lr"], task["schedule"]) == ("adam", 1e-4, "constant")
    assert task["weight_decay"] == task["label_smoothing"] == 0
    assert job.config["trainer"]["max_epochs"] == 10


@pytest.mark.real_data
def test_yale_has_2414_faces_in_the_usual_subsets(real_data):
    data = Faces(real_data / "CroppedYale")
    data.setup()
    subsets = np.concatenate([split.factors["subset"] for split in data.splits.values()])
    assert len(data.classes) == 38
    assert np.bincount(subsets).tolist() == [0, 263, 456, 455, 526, 714]


@pytest.mark.real_data
def test_nearest_neighbours_under_harsh_light(command, real_data):
    root = f"data.root={real_data / 'CroppedYale'}"
    done = command("+experiment=faces_lighting", root, "model=raw_pixels,tan_triggs", "seed=0")
    harshest = [result["metrics"]["test/accuracy_subset_5"] for result in done.results]
    assert harshest == pytest.approx([0.03, 0.97], abs=0.015)


@pytest.mark.real_data
def test_frozen_alexnet_on_the_scenes(command, real_data):
    files = f"data.root={real_data / 'scenes_lazebnik'}", f"model.weights={real_data / ALEXNET}"
    (row,) = command("+experiment=scenes", *files, "model.freeze=all").rows("summary.csv")
    assert row["n"] == "5"
    assert float(row["test/accuracy_mean"]) == pytest.approx(0.908, abs=0.02)


@pytest.mark.real_data
@pytest.mark.hub
def test_classify_learns_the_scenes_with_its_default_backbone(command, real_data):
    sizes = "data.train_per_class=20", "data.test_per_class=20", "data.val_per_class=0"
    done = command("+experiment=classify", f"data.root={real_data / 'scenes_lazebnik'}", *sizes)
    assert done.results[0]["metrics"]["test/accuracy"] > 0.75


@pytest.mark.hub
def test_dinov2_is_the_same_from_timm_and_from_hugging_face():
    images = torch.nn.functional.interpolate(torch.rand(2, 3, 9, 9), 224, mode="bilinear")
    name, options = "vit_small_patch14_dinov2.lvd142m", {"dynamic_img_size": True}
    first = Timm(name, size=224, freeze="all", options=options)(images)
    second = HuggingFace("facebook/dinov2-small", freeze="all")(images)
    # They resample the position embedding differently.
    assert torch.cosine_similarity(first, second).min() > 0.9
