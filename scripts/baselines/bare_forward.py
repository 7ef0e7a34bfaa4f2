"""Start-up and the engine's passes through AlexNet's convolutions or ResNet-18, and nothing else.

Usage: bare_forward.py WEIGHTS IMAGES SIDE, where WEIGHTS is AlexNet's file, or resnet18.
"""

import sys

from tachisto.runs.process import load_libraries

load_libraries()

import torch  # noqa: E402

from tachisto.models import Timm, Torchvision  # noqa: E402
from tachisto.models.engine import Engine  # noqa: E402

count, side = map(int, sys.argv[2:])
if sys.argv[1] == "resnet18":
    network = Timm("resnet18.a1_in1k")
else:
    network = Torchvision("alexnet", sys.argv[1], side, layers=["pool5"])
engine = Engine(network, network.responses, lambda convert: convert())
images = torch.rand(32, 1, side, side)
for _ in range(count // len(images)):
    engine(images)
assert not engine.failed
