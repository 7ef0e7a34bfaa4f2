"""Eigenfaces and Fisherfaces: linear projections of the pixels, fitted to the training images."""

import torch
from torch import Tensor
from torch.nn import functional

from tachisto.errors import InputError
from tachisto.models.classical.pixels import Pixels
from tachisto.models.encoder import Channels, Fitted, Head
from tachisto.settings import Count, Size, Whole, checked


def principal_axes(centred: Tensor, count: int) -> Tensor:
    """Up to `count` unit rows, by falling variance; fewer where the data span fewer."""
    wide = len(centred) <= centred.shape[1]
    gram = centred @ centred.T if wide else centred.T @ centred
    variances, vectors = torch.linalg.eigh(gram.cpu().double())
    count = min(count, int((variances > 1e-6 * variances[-1]).sum()))
    leading = vectors.flip(1)[:, :count].T.to(centred)
    return functional.normalize(leading @ centred) if wide else leading


class _Projection(Pixels, Fitted):
    fits_in_closed_form = True
    centre: Tensor
    axes: Tensor

    def __init__(self, size: Size, channels: Channels, head: Head) -> None:
        super().__init__(size, channels, head)
        if head == "linear":
            raise InputError("This model is fitted in one step. Set model.head=nearest or ridge.")
        self.register_buffer("centre", torch.empty(0))
        self.register_buffer("axes", torch.empty(0))

    def find_axes(self, centred: Tensor, labels: Tensor) -> Tensor:
        raise NotImplementedError

    def fit(self, frozen: Tensor, labels: Tensor) -> None:
        self.centre = frozen.mean(dim=0)
        axes = self.find_axes(frozen - self.centre, labels)
        # An eigenvector's sign is arbitrary; this one does not depend on the solver.
        self.axes = axes * axes.gather(1, axes.abs().argmax(dim=1, keepdim=True)).sign()

    def learned_part(self, frozen: Tensor) -> Tensor:
        with torch.autocast(frozen.device.type, enabled=False):
            return (frozen - self.centre) @ self.axes.T

    def components(self) -> Tensor:
        return self.axes.view(-1, self.channels, *self.size)


class Eigenfaces(_Projection):
    """`count` principal components after the first `skip`, which in faces mostly hold the light."""

    @checked
    def __init__(
        self,
        count: Count = 100,
        skip: Whole = 0,
        size: Size = (192, 168),
        channels: Channels = 1,
        head: Head = "nearest",
    ) -> None:
        super().__init__(size, channels, head)
        self.count, self.skip = count, skip

    def find_axes(self, centred: Tensor, labels: Tensor) -> Tensor:
        axes = principal_axes(centred, self.skip + self.count)
        if len(axes) <= self.skip:
            raise InputError(
                f"The training images have {len(axes)} components, and model.skip={self.skip} "
                "leaves none. Add images, or lower it."
            )
        return axes[self.skip :]


class Fisherfaces(_Projection):
    """Belhumeur, Hespanha and Kriegman (1997): principal components, then linear discriminants.

    `count` caps the principal components, which are otherwise images minus classes, as published.
    """

    @checked
    def __init__(
        self,
        count: Count | None = None,
        size: Size = (192, 168),
        channels: Channels = 1,
        head: Head = "nearest",
    ) -> None:
        super().__init__(size, channels, head)
        self.count = count

    def find_axes(self, centred: Tensor, labels: Tensor) -> Tensor:
        classes, members = labels.cpu().unique(return_inverse=True)
        freedom = len(labels) - len(classes)
        if freedom < 1:
            raise InputError("Fisherfaces need two training images of some class. Add images.")
        principal = principal_axes(centred, min(self.count or freedom, freedom))
        points = (centred @ principal.T).cpu().double()
        indicator = functional.one_hot(members).double()
        sizes = indicator.sum(dim=0)[:, None]
        # Between against total scatter has the discriminants of between against within, and
        # the total is already diagonal in principal components.
        spread = points.norm(dim=0)
        weighted_means = indicator.T @ (points / spread) / sizes.sqrt()
        directions = torch.linalg.svd(weighted_means, full_matrices=False).Vh[: len(classes) - 1]
        return functional.normalize((directions / spread).to(centred) @ principal)
