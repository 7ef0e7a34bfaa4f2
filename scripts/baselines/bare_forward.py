"""Start-up and tachisto's own forward passes to AlexNet's pool5, and nothing else.

Usage: bare_forward.py WEIGHTS IMAGES.
"""

import sys

from tachisto.runs.process import load_libraries

load_libraries()

import torch  # noqa: E402

from tachisto.models import Torchvision  # noqa: E402

network = Torchvision("alexnet", sys.argv[1], layers=["pool5"]).eval()
images = torch.rand(32, 1, 224, 224)
with torch.inference_mode():
    for _ in range(int(sys.argv[2]) // len(images)):
        network.responses(images)
