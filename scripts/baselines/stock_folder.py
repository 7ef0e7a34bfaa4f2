"""Training on a folder with ImageFolder, v2 transforms, DataLoader workers and a default Trainer.

Usage: stock_folder.py NETWORK ROOT TRAIN TEST EPOCHS SEEDS [WEIGHTS], with TRAIN and TEST images a
class. Prints each seed's accuracy as JSON.
"""

import json
import os
import sys

import lightning
import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, Subset
from torchvision import datasets, models
from torchvision.transforms import v2


class LogContrast(nn.Module):
    def forward(self, images: Tensor) -> Tensor:
        logs = (functional.avg_pool2d(images, 2) + 2 / 255).log()
        contrast = logs - functional.avg_pool2d(logs, 5, 1, 2, count_include_pad=False)
        return torch.tanh(contrast / (2 * contrast.abs().mean((1, 2, 3), keepdim=True) + 1e-4))


def make_network(name: str, classes: int) -> tuple[nn.Module, nn.Linear]:
    if name == "mobilenet":
        import timm

        body = timm.create_model("mobilenetv3_large_100.ra_in1k", pretrained=True, num_classes=0)
        return body, nn.Linear(1280, classes)
    if name == "scene_net":
        first = nn.Conv2d(3, 50, 11), nn.ReLU(), nn.MaxPool2d(3, 1)
        body = nn.Sequential(*first, nn.Conv2d(50, 60, 5), nn.ReLU(), nn.MaxPool2d(3, 2))
        return body, nn.Linear(60 * 105**2, classes)
    if name == "face_net":
        layers: list[nn.Module] = [LogContrast()]
        for given, made, side in ((1, 16, 5), (16, 32, 3), (32, 64, 3)):
            convolution = nn.Conv2d(given, made, side, 2, side // 2, bias=False)
            layers += [convolution, nn.BatchNorm2d(made), nn.ReLU()]
        return nn.Sequential(*layers, nn.Dropout(0.3)), nn.Linear(64 * 12 * 11, classes)
    alexnet = models.alexnet()
    alexnet.load_state_dict(load_file(sys.argv[7]), strict=False)
    return alexnet.features.requires_grad_(name == "alexnet_tuned"), nn.Linear(9216, classes)


class Recipe(lightning.LightningModule):
    def __init__(self, name: str, classes: int) -> None:
        super().__init__()
        self.body, self.head = make_network(name, classes)
        if not name.endswith("_net"):  # as tachisto starts a pretrained network's new layer
            for parameter in self.head.parameters():
                nn.init.zeros_(parameter)
        self.rates = {"mobilenet": (5e-4, 3e-3), "face_net": (3e-3, 1e-3)}.get(name)

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.body(images).flatten(1))

    def training_step(self, batch: list[Tensor], index: int) -> Tensor:
        smoothing = 0.1 if self.rates else 0
        return functional.cross_entropy(self(batch[0]), batch[1], label_smoothing=smoothing)

    def test_step(self, batch: list[Tensor], index: int) -> None:
        self.log("accuracy", (self(batch[0]).argmax(dim=1) == batch[1]).float().mean())

    def configure_optimizers(self) -> object:
        if not self.rates:
            tuned = [parameter for parameter in self.parameters() if parameter.requires_grad]
            return torch.optim.SGD(tuned, 1e-4, momentum=0.9, weight_decay=1e-4)
        adam = torch.optim.AdamW([{"params": part.parameters()} for part in (self.body, self.head)])
        steps = int(self.trainer.estimated_stepping_batches)
        schedule = torch.optim.lr_scheduler.OneCycleLR(adam, list(self.rates), steps, pct_start=0.1)
        return [adam], [{"scheduler": schedule, "interval": "step"}]


def main(name: str, root: str, trained: int, tested: int, epochs: int, seeds: int) -> None:
    steps = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]
    if name == "face_net":
        steps.insert(0, v2.Grayscale())
    else:
        usual = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
        normalise = v2.Normalize(*([[0.5] * 3] * 2 if name == "scene_net" else usual))
        steps = [v2.Resize([224 if name == "mobilenet" else 227] * 2), *steps, normalise]
    folder = datasets.ImageFolder(
        root,
        v2.Compose(steps),
        is_valid_file=lambda file: file.endswith((".jpg", ".pgm")) and "Ambient" not in file,
    )
    accuracies = []
    for seed in range(seeds):
        lightning.seed_everything(seed)
        rng, train, test = np.random.default_rng(seed), [], []
        for label in range(len(folder.classes)):
            members = rng.permutation(np.flatnonzero(np.array(folder.targets) == label)).tolist()
            test += members[:tested]
            train += members[tested : tested + trained]
        batch = 32 if name == "face_net" else 16
        options = {"batch_size": batch, "num_workers": 2, "persistent_workers": True}
        task = Recipe(name, len(folder.classes))
        precision = "32-true" if name.endswith("frozen") else os.environ["TRAINING_PRECISION"]
        trainer = lightning.Trainer(max_epochs=epochs, precision=precision)
        trainer.fit(task, DataLoader(Subset(folder, train), shuffle=True, **options))
        trainer = lightning.Trainer()
        (scores,) = trainer.test(task, DataLoader(Subset(folder, test), **options), verbose=False)
        accuracies.append(scores["accuracy"])
    print("\n" + json.dumps(accuracies))


if __name__ == "__main__":
    main(*sys.argv[1:3], *map(int, sys.argv[3:7]))
