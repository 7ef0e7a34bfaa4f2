"""The dot tutorial's recipe in stock PyTorch.

Usage: stock_tutorial.py IMAGES EPOCHS SEEDS. Prints the seconds of its training loops and each
seed's accuracy on 1,600 new patterns, as JSON.
"""

import json
import sys
import time

import torch
from dot_loop import shapes
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

images, epochs, seeds = map(int, sys.argv[1:])
device = "cuda" if torch.cuda.is_available() else "cpu"


def loader(count: int, seed: int, shuffle: bool) -> DataLoader:
    drawn = torch.from_numpy(shapes([2048, 314, 777], count, seed))[:, None]
    return DataLoader(TensorDataset(drawn, torch.arange(count) % 3), 16, shuffle)


seconds, accuracies = 0.0, []
for seed in range(seeds):
    torch.manual_seed(seed)
    layers, channels = [], 1
    for filters in (16, 32, 64, 128, 128, 128):
        layers += [nn.Conv2d(channels, filters, 5, stride=2, padding=2), nn.ReLU()]
        channels = filters
    network = nn.Sequential(
        *layers,
        *(nn.Conv2d(128, 256, 3, padding=1), nn.ReLU(), nn.AdaptiveAvgPool2d(6), nn.Flatten()),
        *(nn.Dropout(), nn.Linear(9216, 1000), nn.ReLU(), nn.Dropout(), nn.Linear(1000, 3)),
    ).to(device)
    optimizer, train = torch.optim.Adam(network.parameters(), 1e-4), loader(images, seed, True)
    began = time.perf_counter()
    for _ in range(epochs):
        for batch, labels in train:
            optimizer.zero_grad()
            scores = network(batch.to(device) / 127.5 - 1)
            nn.functional.cross_entropy(scores, labels.to(device)).backward()
            optimizer.step()
    seconds += time.perf_counter() - began
    with torch.no_grad():
        right = sum(
            (network.eval()(batch.to(device) / 127.5 - 1).argmax(dim=1).cpu() == labels).sum()
            for batch, labels in loader(1600, 1000 + seed, False)
        )
    accuracies.append(int(right) / 1600)
print(json.dumps([seconds, accuracies]))
