"""Start-up and the engine's passes through AlexNet's convolutions, and nothing else.

Usage: bare_forward.py WEIGHTS IMAGES SIDE.
"""

import sys

from tachisto.runs.process import load_libraries

load_libraries()

import torch  # noqa: E402

from tachisto.models import Torchvision  # noqa: E402
from tachisto.models.engine import Engine  # noqa: E402

count, side = map(int, sys.argv[2:])
network = Torchvision("alexnet", sys.argv[1], side, layers=["pool5"])
engine = Engine(network, network.responses, lambda convert: convert())
images = torch.rand(32, 1, side, side)
for _ in range(count // len(images)):
    engine(images)
assert not engine.failed
