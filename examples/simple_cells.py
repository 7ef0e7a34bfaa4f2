"""A network of one's own: a layer of oriented filters, and their energy."""

from torch import Tensor, nn


class SimpleCells(nn.Module):
    def __init__(self, cells: int = 8) -> None:
        super().__init__()
        self.filters = nn.Conv2d(1, cells, 15, stride=3)
        self.norm = nn.BatchNorm1d(cells)

    def forward(self, images: Tensor) -> Tensor:
        return self.norm(self.filters(images).square().mean(dim=(2, 3)))
