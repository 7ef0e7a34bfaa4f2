"""search_net in a stock loop, with DataLoader workers and torchmetrics' mAP.

Usage: stock_search.py DISPLAYS EPOCHS. It is handed tachisto's own displays and network, and so is
faster than a user's would be. Prints AP50 on 500 new displays.
"""

import os
import sys

import torch
from torch.utils.data import DataLoader
from torchmetrics.detection import MeanAveragePrecision

from tachisto import DotDistortions
from tachisto.models import SearchNet

CATEGORIES = [2048, 314, 777]
device = "cuda" if torch.cuda.is_available() else "cpu"


def batches(count: int, share: float, seed: int) -> DataLoader:
    displays = DotDistortions(3, count, False, share, CATEGORIES, torch_transform=True, seed=seed)
    return DataLoader(displays, 16, shuffle=True, num_workers=2)


def main(count: int, epochs: int) -> None:
    torch.manual_seed(0)
    network, train = SearchNet(), batches(count, 1, 0)
    network.name_classes(CATEGORIES)
    network.to(device, memory_format=torch.contiguous_format)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 1e-2, epochs * len(train), pct_start=0.1
    )
    for batch in (batch for _ in range(epochs) for batch in train):
        images, boxes, labels = (part.to(device) for part in batch)
        corners = boxes[labels >= 0].float()
        xywh = torch.cat([corners[:, :2], corners[:, 2:] - corners[:, :2] + 1], dim=1)
        optimizer.zero_grad()
        mixed = os.environ["TRAINING_PRECISION"] == "bf16-mixed"
        with torch.autocast(device, torch.bfloat16, enabled=mixed):
            loss = network.loss(images[..., None] * 255, labels[labels >= 0], xywh)
        loss.backward()
        optimizer.step()
        schedule.step()
    metric = MeanAveragePrecision()
    with torch.no_grad():
        for images, boxes, labels in batches(500, 0.5, 1):
            found = network.eval()(images.to(device)[..., None] * 255)
            metric.update(
                [{"boxes": f[:, :4], "scores": f[:, 4], "labels": f[:, 5].long()} for f in found],
                [
                    {"boxes": b[own >= 0].float(), "labels": own[own >= 0]}
                    for b, own in zip(boxes, labels, strict=True)
                ],
            )
    print(float(metric.compute()["map_50"]))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
