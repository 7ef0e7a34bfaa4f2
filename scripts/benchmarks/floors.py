"""The bare passes of each inference engine, beside stock torch's."""

import importlib.util
import os
from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks.timing import Row, best_of


def _on_openvino(network: Any, images: Any) -> Any:
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    import openvino

    converted = openvino.convert_model(network, example_input=images[:1], input=images[:1].shape)
    settings = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "THROUGHPUT"}
    queue = openvino.AsyncInferQueue(openvino.compile_model(converted, "CPU", settings))

    def run() -> None:
        for image in images.split(1):
            queue.start_async(image.numpy())
        queue.wait_all()

    return run


def passes() -> Iterator[Row]:
    import timm
    import torch
    import torchvision

    from tachisto.models.engine import Engine

    images = torch.rand(16, 3, 224, 224)
    for name in ("resnet50", "vit_small_patch16_224", "mobilenetv3_large_100", "alexnet"):
        make = partial(timm.create_model, name, num_classes=0)
        network = torchvision.models.alexnet().features if name == "alexnet" else make()
        network.eval().requires_grad_(False)
        engine = Engine(network, lambda x, own=network: {"": own(x)}, lambda convert: convert())
        error = (engine(images)[""] - (wanted := network(images))).abs().max() / wanted.abs().max()
        ours, stock = best_of(partial(engine, images), partial(network, images), rounds=3)
        agrees = bool(error < 1e-4) and not engine.failed
        yield Row(f"16 images through {name}", ours, stock, 2, agrees, f"error {error:.0e}")
        if importlib.util.find_spec("openvino"):
            (other,) = best_of(_on_openvino(network, images), rounds=3)
            yield Row("  OpenVINO in place of tachisto", other, stock, 0)
