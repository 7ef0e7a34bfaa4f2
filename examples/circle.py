"""A plain LightningModule and DataModule: is a point inside a circle?"""

from collections.abc import Iterator
from typing import Any

import lightning
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

from tachisto.report import Table


class Points(lightning.LightningDataModule):
    def __init__(self, per_class: int = 500, seed: int = 0) -> None:
        super().__init__()
        self.per_class, self.seed = per_class, seed

    def setup(self, stage: str) -> None:
        generator = torch.Generator().manual_seed(self.seed)
        points = torch.randn(2, 2 * self.per_class, 2, generator=generator)
        # Half of all points lie within this radius.
        self.train, self.test = (TensorDataset(p, (p.norm(dim=1) < 1.18).long()) for p in points)

    def train_dataloader(self) -> DataLoader[Any]:
        return DataLoader(self.train, batch_size=32, shuffle=True)

    def test_dataloader(self) -> DataLoader[Any]:
        return DataLoader(self.test, batch_size=256)


class Perceptron(lightning.LightningModule):
    def __init__(self, width: int = 8) -> None:
        super().__init__()
        self.save_hyperparameters()
        self.layers = nn.Sequential(nn.Linear(2, width), nn.ReLU(), nn.Linear(width, 2))

    def training_step(self, batch: list[Tensor], batch_idx: int) -> Tensor:
        loss = nn.functional.cross_entropy(self.layers(batch[0]), batch[1])
        self.log("train/loss", loss, on_step=False, on_epoch=True)
        return loss

    def test_step(self, batch: list[Tensor], batch_idx: int) -> dict[str, Tensor]:
        points, labels = batch
        right = (self.layers(points).argmax(dim=1) == labels).float()
        self.log("test/accuracy", right.mean())
        return {"accuracy": right, "radius": points.norm(dim=1)}

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=0.02)

    @staticmethod
    def sections(study: Any, conditions: list[Any]) -> Iterator[Table]:
        rows = []
        for condition in conditions:
            items = (item for run in condition.runs for item in run.table("items"))
            radii = torch.tensor([item["radius"] for item in items if not item["accuracy"]])
            rows.append([condition.label, f"{radii.mean():.2f}"])
        yield Table("Where the mistakes lie", ["condition", "mean radius"], rows)
