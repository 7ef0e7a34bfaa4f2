"""The scenes recipe with ImageFolder, v2 transforms, DataLoader workers and a default Trainer.

Usage: stock_scenes.py ROOT WEIGHTS all|none SEEDS. Prints each seed's accuracy as JSON.
"""

import json
import sys

import lightning
import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.utils.data import DataLoader, Subset
from torchvision import datasets, models
from torchvision.transforms import v2


class Transfer(lightning.LightningModule):
    def __init__(self, weights: str, frozen: bool, classes: int) -> None:
        super().__init__()
        alexnet = models.alexnet()
        alexnet.load_state_dict(load_file(weights), strict=False)
        alexnet.features.requires_grad_(not frozen)
        self.network = nn.Sequential(alexnet.features, nn.Flatten(), nn.Linear(9216, classes))

    def training_step(self, batch: list[Tensor], index: int) -> Tensor:
        return nn.functional.cross_entropy(self.network(batch[0]), batch[1])

    def test_step(self, batch: list[Tensor], index: int) -> None:
        self.log("accuracy", (self.network(batch[0]).argmax(dim=1) == batch[1]).float().mean())

    def configure_optimizers(self) -> torch.optim.SGD:
        tuned = [parameter for parameter in self.parameters() if parameter.requires_grad]
        return torch.optim.SGD(tuned, 1e-4, momentum=0.9, weight_decay=1e-4)


def main(root: str, weights: str, freeze: str, seeds: str) -> None:
    normalise = v2.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    steps = [v2.Resize((227, 227)), v2.ToImage(), v2.ToDtype(torch.float32, scale=True), normalise]
    folder = datasets.ImageFolder(root, v2.Compose(steps))
    accuracies = []
    for seed in range(int(seeds)):
        lightning.seed_everything(seed)
        rng, train, test = np.random.default_rng(seed), [], []
        for label in range(len(folder.classes)):
            members = rng.permutation(np.flatnonzero(np.array(folder.targets) == label)).tolist()
            test += members[:50]
            train += members[50:150]
        options = {"batch_size": 16, "num_workers": 2, "persistent_workers": True}
        task = Transfer(weights, freeze == "all", len(folder.classes))
        trainer = lightning.Trainer(max_epochs=5)
        trainer.fit(task, DataLoader(Subset(folder, train), shuffle=True, **options))
        (scores,) = trainer.test(task, DataLoader(Subset(folder, test), **options), verbose=False)
        accuracies.append(scores["accuracy"])
    print("\n" + json.dumps(accuracies))


if __name__ == "__main__":
    main(*sys.argv[1:])
