"""Read-outs that are fitted in closed form. Each gives one score a class; the highest wins."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tachisto.models.encoder import Fitted
from tachisto.models.neighbours import dot_products


class NearestNeighbour(Fitted):
    """A class scores minus the distance to its nearest training image."""

    centre: Tensor
    gallery: Tensor
    norms: Tensor
    labels: Tensor

    def __init__(self, classes: int, cosine: bool) -> None:
        super().__init__()
        self.classes, self.cosine = classes, cosine
        for name in ("centre", "gallery", "norms"):
            self.register_buffer(name, torch.empty(0))
        self.register_buffer("labels", torch.empty(0, dtype=torch.long))

    def _embed(self, features: Tensor) -> Tensor:
        # Centring keeps the norms small, and so the rounding error of their difference.
        return (functional.normalize(features) if self.cosine else features) - self.centre

    def fit(self, features: Tensor, labels: Tensor) -> None:
        self.centre = features.new_zeros(()) if self.cosine else features.mean(dim=0)
        self.gallery, self.labels = self._embed(features), labels
        self.norms = self.gallery.norm(dim=1).square()

    def forward(self, features: Tensor) -> Tensor:
        points = self._embed(features)
        squared = self.norms - 2 * dot_products(self.gallery, points).T
        squared = squared + points.norm(dim=1, keepdim=True).square()
        distances = squared.clamp(min=0).sqrt()
        nearest = distances.new_full((len(features), self.classes), torch.finfo().max)
        return -nearest.scatter_reduce(1, self.labels.expand_as(distances), distances, "amin")


# Times the features' total variance, so that the choice ignores their scale.
RELATIVE_PENALTIES = tuple(10 ** (step / 2) for step in range(-8, 7))


def fit_ridge(features: Tensor, targets: Tensor) -> tuple[Tensor, Tensor, float]:
    """Weights (features, targets), biases, and the penalty of least leave-one-out squared error."""
    # On the CPU, since some accelerators lack float64.
    x, y = features.cpu().double(), targets.cpu().double()
    x_mean, y_mean = x.mean(0), y.mean(0)
    x, y = x - x_mean, y - y_mean
    # x xᵀ = basis basisᵀ, through whichever of the two Gram matrices is smaller.
    if len(x) <= x.shape[1]:
        spectrum, vectors = torch.linalg.eigh(x @ x.T)
        basis = vectors * spectrum.clamp(min=0).sqrt()
    else:
        spectrum, vectors = torch.linalg.eigh(x.T @ x)
        basis = x @ vectors
    projected, squares = basis.T @ y, basis.square()
    scale = float(spectrum.sum() / len(x)) or 1.0

    def residuals(penalty: float) -> Tensor:
        return y - basis @ (projected / (spectrum + penalty)[:, None])

    def left_out_error(penalty: float) -> float:
        leverage = 1 / len(x) + squares @ (spectrum + penalty).reciprocal()
        return float((residuals(penalty) / (1 - leverage)[:, None]).square().mean())

    penalty = min((scale * share for share in RELATIVE_PENALTIES), key=left_out_error)
    weight = x.T @ residuals(penalty) / penalty
    return weight, y_mean - x_mean @ weight, penalty


class Ridge(Fitted):
    """Ridge regression onto targets of +1 for the class and -1 for the others."""

    weight: Tensor
    bias: Tensor
    penalty: Tensor

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.classes = classes
        for name in ("weight", "bias", "penalty"):
            self.register_buffer(name, torch.empty(0))

    def fit(self, features: Tensor, labels: Tensor) -> None:
        weight, bias, penalty = fit_ridge(
            features, functional.one_hot(labels, self.classes) * 2 - 1
        )
        self.weight, self.bias = weight.T.to(features).contiguous(), bias.to(features)
        self.penalty = features.new_tensor(penalty)

    def forward(self, features: Tensor) -> Tensor:
        return functional.linear(features, self.weight, self.bias)


def make_head(kind: str, features: int, classes: int) -> nn.Linear | Ridge | NearestNeighbour:
    if kind == "linear":
        return nn.Linear(features, classes)
    if kind == "ridge":
        return Ridge(classes)
    return NearestNeighbour(classes, cosine=kind == "nearest_cosine")
