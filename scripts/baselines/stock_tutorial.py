"""One epoch of the dot tutorial's recipe in stock PyTorch. Prints its seconds."""

import time

import torch
from dot_loop import shapes
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

layers, channels = [], 1
for filters in (16, 32, 64, 128, 128, 128):
    layers += [nn.Conv2d(channels, filters, 5, stride=2, padding=2), nn.ReLU()]
    channels = filters
network = nn.Sequential(
    *layers,
    *(nn.Conv2d(128, 256, 3, padding=1), nn.ReLU(), nn.AdaptiveAvgPool2d(6), nn.Flatten()),
    *(nn.Dropout(), nn.Linear(9216, 1000), nn.ReLU(), nn.Dropout(), nn.Linear(1000, 3)),
)
optimizer = torch.optim.Adam(network.parameters(), 1e-4)
images = torch.from_numpy(shapes([2048, 314, 777], 16_000, seed=0))[:, None]
loader = DataLoader(TensorDataset(images, torch.arange(16_000) % 3), batch_size=16, shuffle=True)

began = time.perf_counter()
for batch, labels in loader:
    optimizer.zero_grad()
    nn.functional.cross_entropy(network(batch / 127.5 - 1), labels).backward()
    optimizer.step()
print(time.perf_counter() - began)
