import numpy as np
import pytest
import timm
import torch
from PIL import Image
from torch.nn import functional

from helpers import assert_close, make_folder
from tachisto import InputError, activations
from tachisto.models import HOG, DotNet, Timm, Torchvision
from tachisto.tasks import layer_outputs


def pixels(side, count=3):
    return np.random.default_rng(0).integers(0, 256, (count, side, side, 3), np.uint8)


def hooked(model, layer, images):
    kept = []
    with model.body.get_submodule(layer).register_forward_hook(
        lambda *given: kept.append(given[2].clone())
    ):
        model.eval()(torch.from_numpy(images).permute(0, 3, 1, 2) / 255)
    return kept[0].detach()


@pytest.mark.parametrize(
    ("make", "stages"),
    [
        (lambda: Timm("resnet18", "random", 64), "act1 layer1 layer2 layer3 layer4 features"),
        (lambda: Torchvision("alexnet", "random"), "relu1 relu2 relu5 avgpool output"),
        (lambda: Timm("test_vit", "random"), "blocks.1 blocks.2 blocks.4 blocks.5 features"),
        (lambda: Timm("test_convnext", "random"), "stages.0 stages.1 stages.2 norm_pre features"),
        (
            lambda: Torchvision("vit_b_32", "random", cut="encoder.layers.encoder_layer_2"),
            "encoder.layers.encoder_layer_0 encoder.layers.encoder_layer_1 features",
        ),
        (DotNet, "relu1 relu2 relu3 relu4 features"),
        (HOG, "features"),
    ],
)
def test_the_default_layers_are_the_ends_of_the_stages(make, stages):
    assert list(activations(pixels(64, 1), make(), pool="mean")) == stages.split()


def test_maps_are_pooled_over_their_positions():
    model, images = Torchvision("resnet18", "random", 80), pixels(80)
    maps = hooked(model, "layer2", images)
    model.train()
    for pool, side in ((None, 10), ("mean", 1), ("grid", 2), (3, 3)):
        found = torch.from_numpy(activations(images, model, ["layer2"], pool)["layer2"])
        assert_close(found, functional.adaptive_avg_pool2d(maps, side).flatten(1))
    assert model.training
    with pytest.raises(InputError, match="no class token"):
        activations(images, model, "layer2", "cls")
    with pytest.raises(InputError, match="cut away"):
        activations(images, model, "fc")


def test_tokens_and_maps_with_their_channels_last():
    vit, images = Timm("test_vit", "random"), pixels(160)
    tokens = hooked(vit, "blocks.2", images)
    corner = tokens[:, 1:].unflatten(1, (10, 10))[:, :5, :5].mean(dim=(1, 2))
    for pool, expected in (("cls", tokens[:, 0]), ("mean", tokens.mean(dim=1)), ("grid", corner)):
        found = activations(images, vit, "blocks.2", pool)["blocks.2"]
        assert_close(torch.from_numpy(found[:, :: 4 if pool == "grid" else 1]), expected)
    last = Timm("test_mambaout", "random")
    expected = hooked(last, "stages.1", images).mean(dim=(1, 2))
    assert_close(
        torch.from_numpy(activations(images, last, "stages.1", "mean")["stages.1"]), expected
    )


@pytest.mark.parametrize(
    ("make", "layer", "axes"),
    [
        (lambda: Timm("resnet18", "random", (196, 150)), "layer1", (2, 3)),
        (lambda: Timm("test_convnext", "random", 96), "stages.0", (2, 3)),
        (lambda: Timm("test_mambaout", "random", 64), "stages.0", (1, 2)),
        (
            lambda: Torchvision("convnext_tiny", "random", 384, cut="features.2"),
            "features.1",
            (2, 3),
        ),
        (lambda: Torchvision("swin_t", "random", 384, cut="features.2"), "features.1", (1, 2)),
    ],
)
def test_channels_are_found_even_where_a_side_has_their_number(make, layer, axes):
    model, images = make(), pixels(64, 1)
    found = torch.from_numpy(activations(images, model, layer, "mean")[layer])
    assert_close(found, hooked(model, layer, images).mean(dim=axes))


def test_one_picture_is_not_taken_for_a_batch():
    with pytest.raises(InputError, match=r"image\[None\]"):
        activations(pixels(64)[0], HOG())
    assert len(activations(list(pixels(64)), HOG())["features"]) == 3


def test_files_give_what_their_pixels_give_even_on_disk(tmp_path, monkeypatch):
    root, model = make_folder(tmp_path / "photos", size=(48, 48)), DotNet(size=48)
    files = sorted(root.glob("*/*"))
    expected = activations(np.stack([Image.open(file) for file in files]), model, "relu2")
    monkeypatch.setattr(layer_outputs, "_MOST_BYTES_IN_MEMORY", 0)
    for images in (root, files):
        found = activations(images, model, "relu2")
        assert isinstance(found["relu2"], np.memmap)
        assert np.array_equal(found["relu2"], expected["relu2"])
    assert activations(root, model).names[10] == "light/000.png"


def test_the_commands_list_layers_and_save_their_outputs(command, folder, tmp_path):
    torch.save(timm.create_model("resnet18").state_dict(), weights := tmp_path / "my weights.pt")
    model = "model=resnet18", f"model.weights={weights}", "model.size=32"
    listed = [line.split() for line in command("layers", *model).out.splitlines()]
    assert ["*", "layer2", "128", "x", "4", "x", "4"] in listed and ["fc", "1000"] in listed
    saving = "activations", folder, "--into", tmp_path / "a.npz", *model, "model.layers=[layer3,fc]"
    command(*saving)
    expected = activations(folder, Timm("resnet18", weights, 32, layers=["layer3", "fc"]))
    with np.load(tmp_path / "a.npz") as saved:
        assert saved["names"].tolist() == expected.names and saved["fc"].shape == (20, 1000)
        assert saved["layer3"] == pytest.approx(expected["layer3"], abs=1e-3)
    assert "exists already" in command(*saving, expect=2).err
    assert "model=NAME" in command("layers", "model.size=32", expect=2).err
