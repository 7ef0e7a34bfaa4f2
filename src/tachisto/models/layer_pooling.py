"""Reduces a layer's maps or tokens to one vector for each image."""

import math
from typing import Annotated, Literal

from pydantic import Field
from torch import Tensor

from tachisto.errors import InputError
from tachisto.models.backbones.pooling import pool_by_products

# The mean over positions, the class token, or the means in a grid; "grid" has a side of 2.
Pool = Literal["mean", "cls", "grid"] | Annotated[int, Field(ge=1, le=16)] | None
_MOST_OTHER_TOKENS = 8


def _grid_of(tokens: int, size: tuple[int, int]) -> tuple[int, int] | None:
    """The rows and columns of patches that leave the fewest other tokens, such as a class token."""
    grids = ((size[0] // side, size[1] // side) for side in range(1, min(size) + 1))
    return next((own for own in grids if 0 <= tokens - math.prod(own) <= _MOST_OTHER_TOKENS), None)


def pooled(name: str, output: Tensor, pool: Pool, size: tuple[int, int], last: bool) -> Tensor:
    """(n, units), for an input of that `size`. `last` says that maps have their channels last."""
    if pool is None or output.ndim not in (3, 4):
        return output.flatten(1)
    if output.ndim == 3:
        if pool == "mean":
            return output.mean(dim=1)
        if (grid := _grid_of(count := int(output.shape[1]), size)) is None:
            raise InputError(f"The tokens of layer {name} form no grid. Pool it by mean.")
        if (others := count - math.prod(grid)) and pool == "cls":
            return output[:, 0]
        maps = output[:, others:].transpose(1, 2).unflatten(2, grid)
    else:
        maps = output.permute(0, 3, 1, 2) if last else output
    if pool == "cls":
        raise InputError(f"Layer {name} has no class token. Pool it by mean or grid.")
    if pool == "mean":
        return maps.mean(dim=(2, 3))
    side = 2 if pool == "grid" else int(pool)
    return pool_by_products(maps, *(min(side, int(own)) for own in maps.shape[2:])).flatten(1)
