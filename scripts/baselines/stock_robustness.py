"""A frozen ResNet-18 with a ridge read-out under contrast, noise and blur, in NumPy and torch.

Usage: stock_robustness.py ROOT TRAIN TEST, with so many images a class. Prints its accuracy over
all levels of each as JSON.
"""

import json
import sys
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from scipy.ndimage import gaussian_filter
from sklearn.linear_model import RidgeClassifierCV

network = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
mean, std = (torch.tensor(network.pretrained_cfg[key])[:, None, None] for key in ("mean", "std"))
rng, (trained, tested) = np.random.default_rng(0), map(int, sys.argv[2:])
files = [rng.permutation(sorted(own.glob("*.jpg"))) for own in sorted(Path(sys.argv[1]).glob("*/"))]


def load(start: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    chosen = (Image.open(file) for own in files for file in own[start : start + count])
    images = [image.convert("L").resize((224, 224), Image.Resampling.BILINEAR) for image in chosen]
    return np.stack(images) / np.float32(255), np.arange(len(files)).repeat(count)


@torch.inference_mode()
def features(images: np.ndarray) -> np.ndarray:
    batches = torch.from_numpy(images.clip(0, 1)).float()[:, None].split(16)
    return torch.cat([network((batch - mean) / std) for batch in batches]).numpy()


(train, taught), (test, truth) = load(tested, trained), load(0, tested)
ridge = RidgeClassifierCV([0.1, 1, 10, 100, 1000]).fit(features(train), taught)
ridge.score(features(test), truth)
curves = {
    "contrast": (c * test + (1 - c) / 2 for c in (1, 0.3, 0.1, 0.05, 0.03, 0.01)),
    "uniform_noise": (
        0.3 * test + 0.35 + rng.uniform(-w, w, test.shape)
        for w in (0, 0.05, 0.1, 0.2, 0.35, 0.6, 0.9)
    ),
    "low_pass": (
        gaussian_filter(test, (0, sd, sd), mode="constant", cval=0.4423)
        for sd in (0, 1, 3, 5, 7, 15, 40)
    ),
}
found = {
    f"{name}/accuracy": np.mean(
        [ridge.score(features(np.rint(own * 255) / 255), truth) for own in levels]
    )
    for name, levels in curves.items()
}
print(json.dumps(found))
