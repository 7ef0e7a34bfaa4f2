"""How much of a network's time is spent inside torch's convolutions and matrix products."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from benchmarks.contest import BASELINES
from benchmarks.inputs import ALEXNET
from benchmarks.studies import probe
from benchmarks.timing import SCRATCH, Row, Took, best_of, real_data, timed

_PRODUCTS = ("convolution", "::mm", "::bmm", "::addmm", "attention")


def _against_its_products(name: str, call: Callable[[], Any]) -> Row:
    """The least of each, and apart: the profiler's records make the heap grow, which is slow."""
    import torch

    def in_products() -> float:
        with torch.profiler.profile() as profile:
            call()
        own = [e for e in profile.key_averages() if e.key.startswith("aten")]
        return sum(e.self_cpu_time_total for e in own if any(w in e.key for w in _PRODUCTS)) / 1e6

    (whole,) = best_of(call, rounds=8)
    inside = min(in_products() for _ in range(5))
    return Row(f"{name}, against its products", whole, Took(inside), 0)


def steps() -> Iterator[Row]:
    import torch

    from tachisto import models
    from tachisto.models.classifier import to_unit_range
    from tachisto.runs.job.trainer import hardware

    def step(network: Any, adam: Any, images: torch.Tensor) -> None:
        adam.zero_grad()
        with torch.autocast("cpu", enabled=hardware({"accelerator": "cpu"})[1] != "32-true"):
            scores = network(to_unit_range(images))
        scores.logsumexp(dim=1).mean().backward()
        adam.step()

    for name, make, batch in (
        ("dot_net", models.DotNet, 128),
        ("tutorial_net", models.TutorialNet, 16),
        ("face_net", models.FaceNet, 32),
        ("scene_net", models.SceneNet, 16),
        ("alexnet", partial(models.Torchvision, "alexnet", "random", 227, cut="fc6"), 16),
        ("mobilenet", partial(models.Timm, "mobilenetv3_large_100", "random"), 32),
    ):
        network = models.Classifier(encoder := make(), 8)
        adam = torch.optim.Adam(network.parameters(), 1e-6, fused=True)
        images = torch.randint(256, (batch, *encoder.size, encoder.channels), dtype=torch.uint8)
        yield _against_its_products(f"a step of {name}", partial(step, network, adam, images))


def probe_overhead() -> Iterator[Row]:
    """The whole study may take 1.3 times what start-up and its forward passes do."""
    took, (run,) = probe("usual").own_side(in_python=False)
    images = len(run.table("stimuli"))
    bare, _ = timed(SCRATCH / "stock", BASELINES / "bare_forward.py", real_data() / ALEXNET, images)
    yield Row(f"probe, against {images:,} bare passes", took, bare, round(1 / 1.3, 2))


def passes() -> Iterator[Row]:
    import torch

    from tachisto.models import HuggingFaceDetector, Torchvision

    alexnet = Torchvision("alexnet", real_data() / ALEXNET, layers=["pool5"], freeze="all")
    photograph = torch.randint(256, (1, 480, 640, 3), dtype=torch.uint8)
    calls = {
        "32 arrays through AlexNet": partial(alexnet.responses, torch.rand(32, 1, 224, 224)),
        "a photograph through DETR": partial(HuggingFaceDetector(), photograph),
    }
    for name, call in calls.items():
        yield _against_its_products(name, torch.inference_mode()(call))
