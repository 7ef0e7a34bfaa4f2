import os

import pytest
import torch
from torch import nn

from helpers import assert_close, make_folder
from tachisto import load_classifier
from tachisto.models import Custom, Timm, Torchvision
from tachisto.models.classifier import to_unit_range
from tachisto.models.engine import Engine
from tachisto.tasks import Classification, activations


@pytest.fixture
def conversions(monkeypatch):
    """Every job is then large enough. Gives each conversion's size."""
    monkeypatch.setattr(activations, "_FEWEST_WEIGHTS", 1)
    monkeypatch.setattr(activations, "_FEWEST_PIXELS", 1)
    sizes, convert = [], Engine._convert

    def noting(*given):
        sizes.append(len(converted := convert(*given)))
        return converted

    monkeypatch.setattr(Engine, "_convert", noting)
    return sizes


def pixels(side, count=6, channels=3):
    generator = torch.Generator().manual_seed(0)
    return torch.randint(256, (count, side, side, channels), dtype=torch.uint8, generator=generator)


def of(encoder):
    return activations.Activations(
        encoder, encoder.responses, 1, lambda: activations.whole_fingerprint(encoder)
    )


def on_engine(passes):
    return [not engine.failed for engine in passes._engines.values()] == [True]


NETWORKS = {
    "resnet": lambda: Torchvision("resnet18", "random", 64, layers=["conv1", "layer2", "avgpool"]),
    "alexnet": lambda: Torchvision("alexnet", "random", 67, layers=["conv2", "pool5"]),
    "mobilenet": lambda: Timm("mobilenetv3_small_050", "random", 64),
    "vit": lambda: Timm("test_vit.r160_in1k", "random", layers=["blocks.0", "blocks.2"]),
    "convnext": lambda: Timm("test_convnext", "random", 64),
}


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize(("extra", "channels"), [(0, 3), (0, 1), (9, 3)])
def test_several_layers_come_from_one_pass_with_torchs_values(conversions, name, extra, channels):
    encoder = NETWORKS[name]()
    images = pixels(encoder.size[0] + extra, channels=channels)
    found = (passes := of(encoder))(images)
    assert on_engine(passes) and encoder.training
    for layer, expected in encoder.eval().responses(to_unit_range(images)).items():
        assert_close(found[layer], expected)
        assert torch.equal(passes(images[4:])[layer], found[layer][4:])


def test_a_conversion_is_kept_until_the_weights_change(conversions):
    encoder = NETWORKS["mobilenet"]()
    for change in (0, 0, 1):
        encoder.body.conv_stem.weight.data += change
        of(encoder)(pixels(64))
    assert len(conversions) == 2 and os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_a_small_job_is_not_converted():
    encoder = Torchvision("resnet18", "random")
    assert [activations.repays_converting(encoder, n * 224**2) for n in (20, 500)] == [False, True]


class Odd(nn.Module):
    def __init__(self, change):
        super().__init__()
        self.layer, self.change = nn.Conv2d(3, 2, 3), change

    def forward(self, images):
        return self.change(self.layer(images))


@pytest.mark.parametrize(
    "change",
    [
        lambda maps: torch.fft.fft2(maps).abs(),
        lambda maps: maps * 2 if maps.sum() > 1e9 else maps,
        lambda maps: maps + torch.onnx.is_in_onnx_export(),
    ],
    ids=["no such operator", "a branch on its data", "other values"],
)
def test_a_network_that_does_not_convert_runs_in_torch(conversions, change):
    encoder = Custom(Odd(change), size=8)
    found = (passes := of(encoder))(pixels(8))["features"]
    assert not on_engine(passes)
    assert torch.equal(found, encoder(to_unit_range(pixels(8))))


def test_a_study_and_its_predictions_are_the_same_on_the_engine(command, tmp_path, request):
    root = make_folder(tmp_path / "photos", "abc")
    model = "model=timm", "model.name=test_resnet", "model.weights=random", "model.size=32"
    study = "+experiment=classify", f"data.root={root}", *model, "model.freeze=all"

    def run(name):
        done = command(*study, "trainer.accelerator=cpu", "trainer.precision=32", output=name)
        shares = [one.probability for one in load_classifier(done.study).predict(root)]
        return [*done.results[0]["metrics"].values(), *shares]

    in_torch, sizes = run("torch"), request.getfixturevalue("conversions")
    assert run("engine") == pytest.approx(in_torch, abs=1e-4)
    assert len(sizes) == 2 and all(sizes)


def test_bf16_is_for_training_steps_alone_unless_it_is_named(command, folder, monkeypatch):
    able = {"avx512_bf16": True}
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: able, raising=False)
    seen, score = set(), Classification._score

    def noting(self, features):
        seen.add((self.training, torch.is_autocast_enabled("cpu")))
        return score(self, features)

    monkeypatch.setattr(Classification, "_score", noting)
    study = "+experiment=classify", f"data.root={folder}", "model=dot_net", "model.size=48"
    made_with = command(*study, "trainer.accelerator=cpu").results[0]["provenance"]
    assert seen == {(True, True), (False, False)}
    assert (made_with["precision"], made_with["test_precision"]) == ("bf16-mixed", "32-true")
    command(*study, "trainer.accelerator=cpu", "trainer.precision=bf16-mixed")
    assert (False, True) in seen
