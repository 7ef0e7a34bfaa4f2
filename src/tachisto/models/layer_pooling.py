"""Reduces a layer's maps or tokens to one vector for each image."""

import math
from typing import Annotated, Literal

from pydantic import Field
from torch import Tensor

from tachisto.errors import InputError
from tachisto.models.backbones.pooling import pool_by_products

# The mean over positions, the class token, or the means in a grid; "grid" has a side of 2.
Pool = Literal["mean", "cls", "grid"] | Annotated[int, Field(ge=1, le=16)] | None


def _channels_are_last(maps: Tensor, size: tuple[int, int]) -> bool:
    """As in Swin. The two axes that have the image's proportions are the positions."""
    a, b, c = map(int, maps.shape[1:])
    first, last = (abs(math.log(own * size[1] / size[0])) for own in (a / b, b / c))
    return first < last


def sides_of(maps: Tensor, size: tuple[int, int]) -> tuple[int, ...]:
    return tuple(maps.shape[1:3] if _channels_are_last(maps, size) else maps.shape[2:])


def pooled(name: str, output: Tensor, pool: Pool, size: tuple[int, int]) -> Tensor:
    """(n, units), for an input of that `size`. Without a `pool`, every unit is kept."""
    if pool is None or output.ndim not in (3, 4):
        return output.flatten(1)
    extra = 0
    if output.ndim == 3:
        count = int(output.shape[1])
        rows = max(int(math.sqrt(count * size[0] / size[1])), 1)
        extra = count - rows * (columns := max(rows * size[1] // size[0], 1))
        if pool == "cls" and extra:
            return output[:, 0]
        if pool == "mean":
            return output.mean(dim=1)
        maps = output[:, extra:].transpose(1, 2).unflatten(2, (rows, columns))
    else:
        maps = output.permute(0, 3, 1, 2) if _channels_are_last(output, size) else output
    if pool == "cls":
        raise InputError(f"Layer {name} has no class token. Pool it by mean or grid.")
    if pool == "mean":
        return maps.mean(dim=(2, 3))
    side = 2 if pool == "grid" else int(pool)
    return pool_by_products(maps, *(min(side, int(own)) for own in maps.shape[2:])).flatten(1)
