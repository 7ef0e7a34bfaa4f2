"""What a Lightning user brings. None of it imports tachisto."""

import lightning
import torch
from torch.utils.data import DataLoader, TensorDataset, random_split


class Bars(lightning.LightningDataModule):
    """A bright left or right half. As in many examples, its split has no seed."""

    def __init__(self, scale=1.0, notes=None):
        super().__init__()
        self.scale = scale

    def setup(self, stage):
        labels = torch.arange(101) % 2
        images = torch.rand(101, 3, 12, 12, generator=torch.Generator().manual_seed(0)) / 2
        images[labels == 0, ..., :6] += 0.3
        images[labels == 1, ..., 6:] += 0.3
        whole = TensorDataset(images * self.scale, labels)
        self.train, self.val, self.test = random_split(whole, [60, 20, 21])

    def train_dataloader(self):
        return DataLoader(self.train, 8, shuffle=True)

    def val_dataloader(self):
        return DataLoader(self.val, 8)

    def test_dataloader(self):
        return DataLoader(self.test, 8)


class Linear(lightning.LightningModule):
    def __init__(self, lr=0.1):
        super().__init__()
        self.save_hyperparameters()
        self.layer = torch.nn.Linear(3 * 12 * 12, 2)
        self.seen = set()

    def forward(self, images):
        return self.layer(torch.dropout(images.view(len(images), -1) - 0.4, 0.2, self.training))

    def training_step(self, batch, batch_idx):
        images, labels = batch
        self.seen.update(images.sum(dim=(1, 2, 3)).tolist())
        loss = torch.nn.functional.cross_entropy(self(images), labels)
        self.log("train_loss", loss, on_step=False, on_epoch=True)
        return loss

    def validation_step(self, batch, batch_idx):
        self.log("val_loss", torch.nn.functional.cross_entropy(self(batch[0]), batch[1]))

    def test_step(self, batch, batch_idx):
        images, labels = batch
        right = (self(images).argmax(dim=1) == labels).float()
        self.log("test_acc", right.mean())
        self.log("ranks", self.trainer.world_size)
        self.log("leaked", len(self.seen.intersection(images.sum(dim=(1, 2, 3)).tolist())))
        return {"acc": right}

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), self.hparams.lr, momentum=0.9)
