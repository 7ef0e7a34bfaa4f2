"""Start-up and training steps on one batch that is already in memory, and nothing else.

Usage: bare_steps.py NETWORK BATCH STEPS TESTED. It takes steps for 15 s, and prints as JSON the
seconds that the rest of them, and passes over TESTED images, would take.
"""

import json
import sys
import time

from tachisto.runs.process import load_libraries

load_libraries()

import torch  # noqa: E402

from tachisto import models  # noqa: E402
from tachisto.models.classifier import to_unit_range  # noqa: E402
from tachisto.runs.job.trainer import hardware  # noqa: E402

name, (batch, steps, tested) = sys.argv[1], map(int, sys.argv[2:])
encoder = {
    "dot_net": models.DotNet,
    "face_net": models.FaceNet,
    "alexnet": lambda: models.Torchvision("alexnet", "random", 227, cut="fc6"),
    "mobilenet": lambda: models.Timm("mobilenetv3_large_100", "random"),
}[name]()
network = models.Classifier(encoder, 8)
adam = torch.optim.AdamW(network.parameters(), 1e-6, fused=True)
images = torch.randint(256, (batch, *encoder.size, encoder.channels), dtype=torch.uint8)
mixed, taken = hardware({"accelerator": "cpu"})[1] != "32-true", []
while sum(taken) < 15 and len(taken) < steps:
    began = time.perf_counter()
    adam.zero_grad()
    with torch.autocast("cpu", enabled=mixed):
        scores = network(to_unit_range(images))
    scores.logsumexp(dim=1).mean().backward()
    adam.step()
    taken.append(time.perf_counter() - began)
with torch.inference_mode():
    began = time.perf_counter()
    network.eval()(to_unit_range(images))
passes = (time.perf_counter() - began) * tested / batch
print(json.dumps(sum(taken[1:]) / len(taken[1:]) * (steps - len(taken)) + passes))
