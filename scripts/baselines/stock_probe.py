"""The unit probe with a hook on stock AlexNet and loops over batches and units.

Usage: stock_probe.py WEIGHTS REPEATS. It is handed tachisto's own stimuli, so that the answers can
be compared; making its own would only slow it. Prints its findings as JSON.
"""

import json
import sys

import numpy as np
import torch
from safetensors.torch import load_file
from scipy import optimize, special
from scipy.spatial.distance import cdist
from torchvision import models
from torchvision.transforms import v2

from tachisto.paradigms.number import NumberArrays
from tachisto.stimuli.number import draw_arrays

network = models.alexnet().eval()
network.load_state_dict(load_file(sys.argv[1]), strict=False)
kept: list[np.ndarray] = []
network.features[12].register_forward_hook(lambda _, __, out: kept.append(out.flatten(1).numpy()))
normalise = v2.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
repeats = int(sys.argv[2])
data = NumberArrays(train_per_class=repeats, test_per_class=repeats, layouts=4 * repeats)
data.setup()


def pool5(part: str) -> np.ndarray:
    kept.clear()
    with torch.no_grad():
        for batch in torch.from_numpy(draw_arrays(data.arrays[part])).split(32):
            network(normalise(batch[:, None].repeat(1, 3, 1, 1) / 255))
    return np.concatenate(kept)


curves = pool5("select").reshape(repeats, 7, 30, -1).mean(axis=0)
with np.errstate(invalid="ignore", divide="ignore"):
    selected = [unit for unit in range(9216) if (np.corrcoef(curves[..., unit]) > 0).all()]
templates = pool5("measure").reshape(repeats, 210, -1).mean(axis=0)[:, selected]


def read(part: str) -> np.ndarray:
    return cdist(pool5(part)[:, selected], templates).argmin(axis=1) % 30 + 1


def cost(parameters: np.ndarray, chosen: np.ndarray) -> float:
    """Minus the log likelihood of a PSE and a spread."""
    z = np.log(parameters[0] / np.arange(5, 31)) / parameters[1]
    return -(chosen * special.log_ndtr(z) + (1 - chosen) * special.log_ndtr(-z)).sum()


linked = read("connectedness").reshape(22, -1).mean(axis=1)[:8]
found = {"units/selected": len(selected), "connectedness/slope": np.polyfit(range(8), linked, 1)[0]}
random = read("comparison").reshape(-1, 26)
for paired in (16, 20):
    chosen = np.sign(read(f"paired_{paired}")[:, None, None] - random).mean(axis=(0, 1)) / 2 + 0.5
    fit = optimize.minimize(cost, (15, 0.3), (chosen,), method="Nelder-Mead")
    found[f"grouping/pse_{paired}"] = fit.x[0]
print(json.dumps({name: round(float(value), 3) for name, value in found.items()}))
