"""Start-up and tachisto's own forward passes to AlexNet's pool5, and nothing else.

Usage: bare_forward.py WEIGHTS IMAGES.
"""

import sys

from tachisto.runs.process import heavy_imports

with heavy_imports():
    import lightning  # noqa: F401
    import torch

    from tachisto.models import Torchvision

network = Torchvision("alexnet", sys.argv[1], layers=["pool5"]).eval()
images = torch.rand(32, 1, 224, 224)
with torch.inference_mode():
    for _ in range(int(sys.argv[2]) // len(images)):
        network.responses(images)
