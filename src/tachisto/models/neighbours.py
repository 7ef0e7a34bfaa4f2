"""Exact nearest neighbours, in blocks.

Float32 products find the candidates. Wherever their order is closer than those products' rounding
error can vouch for, float64 decides. Of equally near rows, the first wins.
"""

import math
from typing import Any, Literal, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tachisto.settings import check

_GALLERY_VALUES, _QUERY_VALUES, _SCORES = 2**25, 2**23, 2**23
_SPARE, _GROUP = 4, 32
Distance = Literal["correlation", "cosine", "euclidean"]


class Vectors(Protocol):
    """(n, features): an array, or something that reads rows on demand."""

    def __len__(self) -> int: ...
    def __getitem__(self, rows: NDArray[np.intp], /) -> NDArray[Any]: ...


class _Space:
    """Moves vectors so that a larger `query @ row + offset` always means nearer."""

    def __init__(self, gallery: Vectors, distance: str, device: torch.device) -> None:
        self.distance, self.device = distance, device
        sample = gallery[np.arange(0, len(gallery), len(gallery) // 256 + 1)]
        self.features = sample.shape[1]
        # Any centre gives the same Euclidean distances, and a good one less rounding error.
        self.centre = torch.from_numpy(sample.mean(axis=0, dtype=np.float32)).to(device)

    def place(self, vectors: NDArray[Any], dtype: torch.dtype) -> Tensor:
        # Float64 stays on the CPU, since some accelerators lack it.
        x = torch.from_numpy(vectors).to(self.device if dtype == torch.float32 else "cpu")
        x = x.to(torch.promote_types(x.dtype, dtype) if x.device.type == "cpu" else dtype)
        if self.distance == "euclidean":
            return (x - self.centre.to(x.device)).to(dtype)
        if self.distance == "correlation":
            # First by one of its own values, so that a constant vector becomes exactly zero.
            x = x - x[..., :1]
            x -= x.mean(dim=-1, keepdim=True)
        return (x / x.norm(dim=-1, keepdim=True).clamp(min=1e-30)).to(dtype)

    def offset(self, placed: Tensor) -> Tensor | None:
        return -placed.norm(dim=-1).square() / 2 if self.distance == "euclidean" else None

    def distances(self, scores: Tensor, query_norms: Tensor) -> Tensor:
        if self.distance == "euclidean":
            return (query_norms[:, None] ** 2 - 2 * scores).clamp(min=0).sqrt()
        return (1 - scores).clamp(0, 2)


def nearest(
    queries: Vectors,
    gallery: Vectors,
    k: int = 5,
    distance: str = "correlation",
    device: torch.device | str = "cpu",
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Rows of `gallery`, nearest first, and their distances; both (queries, k).

    A constant vector is at a correlation distance of 1 from all, as a zero one is by cosine.
    """
    check("distance", distance, Distance)
    space, k = _Space(gallery, distance, torch.device(device)), min(k, len(gallery))
    everyone, kept = np.arange(len(queries)), min(k + _SPARE, len(gallery))
    with torch.autocast(space.device.type, enabled=False):
        scores, rows, norms, longest = _scan(space, queries, everyone, gallery, kept, torch.float32)
    if not scores.isfinite().all():
        raise ArithmeticError("the descriptors are not finite.")
    # The worst case for a sum of this many products, and for placing their terms.
    size = longest * (norms + longest * (distance == "euclidean"))
    error = (space.features + 16) * 2.0**-24 * size
    close = (scores[:, :-1] - scores[:, 1:])[:, :k] <= 2 * error[:, None]
    open_ended = (scores[:, k - 1] - scores[:, -1] <= 2 * error) & (kept < len(gallery))
    # A distance near zero is the small difference of large numbers.
    close = close.any(dim=1) | (space.distances(scores[:, :1], norms)[:, 0] ** 2 < 100 * error)

    doubtful = everyone[(close & ~open_ended).numpy()]
    for some in _blocks(doubtful, _QUERY_VALUES // 8 // (space.features * kept)):
        placed = space.place(queries[some], torch.float64)
        others = space.place(gallery[rows[some].numpy().ravel()], torch.float64)
        others = others.view(len(some), kept, -1)
        exact = (others @ placed[..., None])[..., 0]
        exact = exact if (offset := space.offset(others)) is None else exact + offset
        scores[some], rows[some] = _ranked(exact, rows[some], kept, size[some])
        norms[some] = placed.norm(dim=1)
    if len(again := everyone[open_ended.numpy()]):
        scores[again], rows[again], norms[again], _ = _scan(
            space, queries, again, gallery, kept, torch.float64, size[again]
        )
    return rows[:, :k].numpy(), space.distances(scores[:, :k], norms).numpy()


def _blocks(rows: NDArray[np.intp], size: int) -> list[NDArray[np.intp]]:
    return [rows[start : start + max(size, 1)] for start in range(0, len(rows), max(size, 1))]


def _scan(
    space: _Space,
    queries: Vectors,
    asked: NDArray[np.intp],
    gallery: Vectors,
    kept: int,
    dtype: torch.dtype,
    size: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor, float]:
    """The best scores and their rows, the queries' lengths, and the longest row's."""
    best = torch.full((len(asked), kept), -math.inf, dtype=torch.float64)
    rows, norms = torch.zeros(best.shape, dtype=torch.long), best.new_zeros(len(asked))
    longest, at_once = 0.0, max(min(_GALLERY_VALUES // space.features, 8192), _GROUP)
    for some in _blocks(np.arange(len(asked)), _GALLERY_VALUES // space.features):
        placed = space.place(queries[asked[some]], dtype)
        norms[some] = placed.norm(dim=1).cpu().double()
        own_best, own_rows = best[some].to(placed), rows[some].to(placed.device)
        for block in _blocks(np.arange(len(gallery)), at_once):
            others = space.place(gallery[block], dtype)
            offset, longest = space.offset(others), max(longest, float(others.norm(dim=1).max()))
            for start in range(0, len(some), step := _SCORES // at_once):
                part = slice(start, start + step)
                scores = dot_products(placed[part], others, offset)
                if size is None:
                    scores, columns = _largest(scores, kept)
                else:
                    columns = torch.arange(len(block)).expand_as(scores)
                own_best[part], own_rows[part] = _ranked(
                    torch.cat([own_best[part], scores], dim=1),
                    torch.cat([own_rows[part], columns + int(block[0])], dim=1),
                    kept,
                    None if size is None else size[some[part]],
                )
        best[some], rows[some] = own_best.cpu().double(), own_rows.cpu()
    return best, rows, norms, longest


def dot_products(queries: Tensor, others: Tensor, offset: Tensor | None = None) -> Tensor:
    """`queries @ others.T + offset`. The others are repacked at each call, so let them be fewer."""
    if queries.device.type != "cpu" or queries.dtype != torch.float32:
        return torch.nn.functional.linear(queries, others, offset)
    # As a 1×1 convolution, which oneDNN runs at full speed on AMD's processors, and MKL does not.
    image = queries[None, None].permute(0, 3, 1, 2)
    return torch.nn.functional.conv2d(image, others[..., None, None], offset)[0, :, 0].T


def _largest(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """As `topk`, but looking only into the groups of columns with the largest maxima."""
    groups = scores.shape[1] // _GROUP
    if groups < 2 * count:
        return scores.topk(min(count, scores.shape[1]), sorted=False)
    maxima = scores[:, : groups * _GROUP].unflatten(1, (_GROUP, groups)).amax(dim=1)
    every = torch.arange(scores.shape[1], device=scores.device)
    chosen = maxima.topk(count, sorted=False).indices[:, None] + every[:_GROUP, None] * groups
    columns = torch.cat([chosen.flatten(1), every[groups * _GROUP :].expand(len(scores), -1)], 1)
    values, places = scores.gather(1, columns).topk(count, sorted=False)
    return values, columns.gather(1, places)


def _ranked(scores: Tensor, rows: Tensor, count: int, size: Tensor | None) -> tuple[Tensor, Tensor]:
    """With a `size`, scores that agree to eleven digits of it tie, and then go by row."""
    if size is None:
        order = scores.topk(count).indices
    else:
        by_row = rows.argsort(dim=1, stable=True)
        levels = (scores / size[:, None].clamp(min=1e-30) * 1e11).round().gather(1, by_row)
        order = by_row.gather(1, levels.argsort(dim=1, descending=True, stable=True)[:, :count])
    return scores.gather(1, order), rows.gather(1, order)
