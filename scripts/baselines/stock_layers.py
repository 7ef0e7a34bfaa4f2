"""Forward hooks on a timm ResNet-18, and scikit-learn's ridge read-out of each layer's means.

Usage: stock_layers.py ROOT SEEDS. Prints each seed's test accuracy of the layer that is best on
validation as JSON. With 0 seeds it saves the activations, and prints their mean.
"""

import json
import sys

import numpy as np
import timm
import torch
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import train_test_split
from torch.utils.data import DataLoader
from torchvision import datasets
from torchvision.transforms import v2

network = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
kept: dict[str, list[torch.Tensor]] = {}
for name in ("act1", "layer1", "layer2", "layer3", "layer4"):
    network.get_submodule(name).register_forward_hook(
        lambda _, __, out, name=name: kept.setdefault(name, []).append(out.mean(dim=(2, 3)))
    )
normalise = v2.Normalize(network.pretrained_cfg["mean"], network.pretrained_cfg["std"])
steps = [v2.Resize((224, 224)), v2.ToImage(), v2.ToDtype(torch.float32, scale=True), normalise]
folder = datasets.ImageFolder(sys.argv[1], v2.Compose(steps))
with torch.inference_mode():
    for images, _ in DataLoader(folder, 16, num_workers=2):
        network(images)
layers = {name: torch.cat(parts).numpy() for name, parts in kept.items()}
labels, found = np.array(folder.targets), []
for seed in range(int(sys.argv[2])):
    rest, test = train_test_split(
        range(len(labels)), test_size=0.2, stratify=labels, random_state=seed
    )
    train, val = train_test_split(rest, test_size=0.125, stratify=labels[rest], random_state=seed)
    scores = []
    for x in layers.values():
        ridge = RidgeClassifierCV(np.logspace(-4, 3, 15) * x.var(0).sum()).fit(
            x[train], labels[train]
        )
        scores.append((ridge.score(x[val], labels[val]), ridge.score(x[test], labels[test])))
    found.append(max(reversed(scores), key=lambda pair: pair[0])[1])
if not found:
    np.savez("activations.npz", **layers)
print(json.dumps(found or float(layers["layer4"].mean())))
