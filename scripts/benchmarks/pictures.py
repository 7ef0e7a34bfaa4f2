"""Making and changing pictures."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from baselines import dot_loop
from scipy import stats

from benchmarks.timing import Row, best_of
from tachisto import DotDistortions

CATEGORIES = [2048, 314, 777]


def stimuli(single: bool) -> Iterator[Row]:
    loop = dot_loop.shapes if single else dot_loop.displays

    def make(count: int) -> np.ndarray:
        return DotDistortions(7.7, count, single, category_seeds=CATEGORIES, seed=0).images()

    for count in (1_600, 16_000, 160_000) if single else (160, 1_600, 16_000):
        calls = partial(make, count), partial(loop, CATEGORIES, count, 0)
        ours, theirs = best_of(*calls, rounds=2)
        lit = [call().mean(axis=(1, 2), dtype=np.float32) for call in calls]
        agrees = stats.ks_2samp(*lit).pvalue > 0.001
        detail = f"{count / ours.seconds:,.0f} against {count / theirs.seconds:,.0f} a second"
        yield Row(f"{count:,} {loop.__name__}", ours, theirs, 2, agrees, detail)


def augment() -> Iterator[Row]:
    import kornia.augmentation as kornia
    import torch
    from torchvision.transforms import InterpolationMode, v2

    from tachisto.data import Augmentation

    affine = {"degrees": 15, "translate": (0.1, 0.1), "scale": (0.8, 1.2), "shear": 10}
    mine = Augmentation(True, False, 15, 0.2, 10, 0.1, 0.5, 0.3)
    each = v2.Compose(
        [
            v2.ColorJitter(0.5, 0.3),
            v2.RandomHorizontalFlip(),
            v2.RandomAffine(**affine, interpolation=InterpolationMode.BILINEAR),
        ]
    )
    batched = torch.nn.Sequential(
        kornia.ColorJitter(0.5, 0.3, p=1),
        kornia.RandomHorizontalFlip(),
        kornia.RandomAffine(**affine, p=1),
    )
    ways: list[Callable[[torch.Tensor, torch.Tensor], torch.Tensor]] = [
        lambda images, planar: mine(images, range(len(images))),
        # One call an image, since v2 draws once for a whole batch.
        lambda images, planar: torch.stack([each(image) for image in planar]),
        lambda images, planar: batched(planar / 255),
    ]
    torch.manual_seed(0)
    for count in (16, 160):
        images = torch.randint(40, 160, (count, 227, 227, 3), dtype=torch.uint8)
        calls = [partial(way, images, images.permute(0, 3, 1, 2).contiguous()) for way in ways]
        ours, *peers = best_of(*calls)
        means = [call().float().flatten(1).mean(dim=1).numpy() for call in calls[:2]]
        rates = [f"{count / took.seconds:,.0f}" for took in (ours, *peers)]
        detail = "{} against {} (torchvision) and {} (kornia) a second".format(*rates)
        agrees = stats.ks_2samp(*means).pvalue > 0.001
        yield Row(
            f"augment, batch of {count}",
            ours,
            min(peers, key=lambda took: took.seconds),
            2,
            agrees,
            detail,
        )


def arrays() -> Iterator[Row]:
    import pynsn
    from pynsn.image import pil_image

    from tachisto.stimuli.number import draw_arrays, measure_cues, sample_arrays

    def mine(count: int) -> np.ndarray:
        made = sample_arrays("radius", [16], count)
        measure_cues(made)
        return draw_arrays(made)

    def peer(count: int) -> np.ndarray:
        factory = pynsn.StimulusFactory(
            pynsn.Dot(diameter=216), min_distance=3, min_distance_target_area=0
        )
        factory.shape_add(pynsn.Dot(diameter=14, attribute="white"), n=16)
        drawn = (pil_image.create(factory.create(), antialiasing=True) for _ in range(count))
        return np.stack([np.asarray(image.convert("RGBA").getchannel("A")) for image in drawn])

    for count in (100, 1000):
        ours, theirs = best_of(partial(mine, count), partial(peer, count), rounds=2)
        areas = [make(20).sum() / 255 / 20 for make in (mine, peer)]
        detail = f"{count / ours.seconds:,.0f} against {count / theirs.seconds:,.0f} a second"
        yield Row(
            f"{count:,} arrays of 16 dots",
            ours,
            theirs,
            20,
            abs(areas[1] / areas[0] - 1) < 0.15,
            detail,
        )
