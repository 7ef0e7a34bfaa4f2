"""Dot categories in stock PyTorch, with the tutorial's network and recipe or with dot_net's.

Usage: stock_dots.py NETWORK IMAGES BATCH EPOCHS SEEDS. Prints each seed's accuracy on 1,600 new
patterns as JSON.
"""

import json
import os
import sys

import torch
from dot_loop import shapes
from torch import nn
from torch.utils.data import DataLoader, Dataset

name, (images, batch, epochs, seeds) = sys.argv[1], map(int, sys.argv[2:])
device, tutorial = "cuda" if torch.cuda.is_available() else "cpu", name == "tutorial_net"
mixed = os.environ["TRAINING_PRECISION"] == "bf16-mixed"


class Patterns(Dataset):
    """Drawn a batch at a time, since 300,000 images would take 7 GB."""

    def __init__(self, count: int, seed: int) -> None:
        self.count, self.seed = count, seed

    def __len__(self) -> int:
        return self.count // batch

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor]:
        drawn = torch.from_numpy(shapes([2048, 314, 777], batch, self.seed * 10**7 + index))
        return drawn[:, None], torch.arange(batch) % 3


def make_network() -> nn.Module:
    layers, channels = [], 1
    if not tutorial:
        for filters, *kernel in ((16, 6, 6, 0), (32, 3, 2, 1), (48, 3, 2, 1), (64, 3, 2, 1)):
            convolution = nn.Conv2d(channels, filters, *kernel, bias=False)
            layers += [convolution, nn.BatchNorm2d(filters), nn.ReLU()]
            channels = filters
        return nn.Sequential(*layers, nn.Flatten(), nn.Linear(1024, 3))
    for filters in (16, 32, 64, 128, 128, 128):
        layers += [nn.Conv2d(channels, filters, 5, stride=2, padding=2), nn.ReLU()]
        channels = filters
    return nn.Sequential(
        *layers,
        *(nn.Conv2d(128, 256, 3, padding=1), nn.ReLU(), nn.AdaptiveAvgPool2d(6), nn.Flatten()),
        *(nn.Dropout(), nn.Linear(9216, 1000), nn.ReLU(), nn.Dropout(), nn.Linear(1000, 3)),
    )


def scaled(pixels: torch.Tensor) -> torch.Tensor:
    return pixels.to(device) / 127.5 - 1 if tutorial else pixels.to(device) / 255


def accuracy_of(seed: int) -> float:
    torch.manual_seed(seed)
    network, patterns = make_network().to(device), Patterns(images, seed)
    if epochs > 1:
        train = DataLoader([patterns[index] for index in range(len(patterns))], None, True)
    else:
        # On a CPU, workers would only take cores from the network.
        train = DataLoader(patterns, None, True, num_workers=2 * (device == "cuda"))
    if tutorial:
        optimizer, schedule = torch.optim.Adam(network.parameters(), 1e-4), None
    else:
        optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
        steps = epochs * len(train)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, steps, pct_start=0.1)
    loss = nn.CrossEntropyLoss(label_smoothing=0 if tutorial else 0.05)
    for _ in range(epochs):
        for pixels, labels in train:
            optimizer.zero_grad()
            with torch.autocast(device, torch.bfloat16, enabled=mixed):
                error = loss(network(scaled(pixels)), labels.to(device))
            error.backward()
            optimizer.step()
            if schedule:
                schedule.step()
    with torch.no_grad():
        right = [
            network.eval()(scaled(pixels)).argmax(dim=1).cpu() == labels
            for pixels, labels in DataLoader(Patterns(1600, 1000 + seed), None)
        ]
    return float(torch.cat(right).float().mean())


print(json.dumps([accuracy_of(seed) for seed in range(seeds)]))
