"""Two observers of search displays."""

import math

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tachisto.models.backbones.small import normalised_convolutions
from tachisto.models.classifier import Classifier, to_unit_range
from tachisto.models.detectors import Detector
from tachisto.stimuli.shapes import centred


class ShapeByShape(Detector):
    """Cuts out each outline with all inside it, and shows it to a classifier of single shapes.

    The classifier's last class is "none". Shapes that touch are taken for one.
    """

    def __init__(self, classifier: Classifier, classes: list[str]) -> None:
        super().__init__()
        self.classifier, self.classes = classifier, classes

    def forward(self, images: Tensor) -> list[Tensor]:
        patches, corners, counts = [], [], []
        for display in images[..., 0].cpu().numpy():
            outlines, _ = cv2.findContours(display, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
            counts.append(len(outlines))
            for outline in outlines:
                x, y, w, h = cv2.boundingRect(outline)
                inside = np.zeros((h, w), dtype=np.uint8)
                cv2.drawContours(inside, [outline], 0, 255, cv2.FILLED, offset=(-x, -y))
                patches.append(display[y : y + h, x : x + w] & inside)
                corners.append([x, y, x + w, y + h])
        shapes = torch.from_numpy(centred(patches)[..., None]).to(images.device)
        scores, labels = self.classifier(to_unit_range(shapes)).softmax(dim=1)[:, :-1].max(dim=1)
        boxes = scores.new_tensor(corners).view(-1, 4)
        return list(torch.column_stack([boxes, scores, labels]).split(counts))


def _quarter(pixels: Tensor) -> Tensor:
    """The means of 4×4 blocks, in 0..1. Torch's pooling of one channel is slow on a CPU."""
    sums = pixels.to(torch.promote_types(pixels.dtype, torch.int16))
    for _ in range(2):
        sums = sums[:, :-1:2] + sums[:, 1::2]
    for _ in range(2):
        sums = sums[..., :-1:2] + sums[..., 1::2]
    return sums / (16 * 255)


class SearchNet(Detector):
    """A small one-stage detector: each cell of a grid scores the classes, and places one box."""

    STRIDE, KEPT = 32, 20

    def __init__(self) -> None:
        super().__init__()
        plan = [(16, 4, 2, 1), (32, 4, 2, 1), (48, 4, 2, 1), (64, 3, 1, 1), (64, 3, 1, 1)]
        layers = normalised_convolutions(1, plan).values()
        self.body = nn.Sequential(*layers).to(memory_format=torch.channels_last)

    def name_classes(self, classes: list[str]) -> None:
        self.classes = classes
        self.head = nn.Linear(64, 4 + len(classes))
        nn.init.zeros_(self.head.weight)
        with torch.no_grad():
            # Boxes start a shape wide, and scores at the rarity of targets among cells.
            self.head.bias.copy_(torch.tensor([0, 0, *[math.log(2.5)] * 2, *[-5] * len(classes)]))

    def _cells(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each cell's centre, its box's centre and log size, and its logits; all in strides."""
        features = self.body(_quarter(images[..., 0])[:, None]).permute(0, 2, 3, 1)
        with torch.autocast(images.device.type, enabled=False):
            outputs = self.head(features.float()).flatten(1, 2)
        rows, columns = (torch.arange(n, device=images.device) for n in features.shape[1:3])
        centres = torch.cartesian_prod(rows, columns).flip(1) + 0.5
        return centres, outputs[..., :4] + functional.pad(centres, (0, 2)), outputs[..., 4:]

    def loss(self, images: Tensor, labels: Tensor, xywh: Tensor) -> Tensor:
        """For images with one object each. The cells around its centre answer for it."""
        centres, boxes, logits = self._cells(images)
        corner, size = (xywh / self.STRIDE).split(2, dim=1)
        wanted = torch.cat([corner + size / 2, size.log()], dim=1)[:, None]
        answering = ((centres - wanted[..., :2]).abs() < 1).all(dim=2, keepdim=True)
        own_class = labels[:, None, None] == torch.arange(logits.shape[2], device=labels.device)
        naming = functional.binary_cross_entropy_with_logits(
            logits, (answering & own_class).float(), reduction="sum"
        )
        return (naming + ((boxes - wanted).abs() * answering).sum()) / answering.sum()

    def forward(self, images: Tensor) -> list[Tensor]:
        from torchvision.ops import nms

        _, boxes, logits = self._cells(images)
        logits, labels = logits.max(dim=2)
        half = boxes[..., 2:].exp() / 2
        corners = torch.cat([boxes[..., :2] - half, boxes[..., :2] + half], dim=2) * self.STRIDE
        rows = torch.cat([corners, logits.sigmoid()[..., None], labels[..., None]], dim=2)
        best = logits.topk(self.KEPT).indices
        rows = rows.take_along_dim(best[..., None], dim=1).cpu()
        return [own[nms(own[:, :4], own[:, 4], 0.4)] for own in rows]
