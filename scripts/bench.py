"""Times tachisto beside what a user could pick instead: `make bench ROWS="shapes augment"`.

The scenes and probe rows need TACHISTO_TEST_DATA. Run nothing else meanwhile.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from baselines import dot_loop
from scipy import stats

from tachisto import DotDistortions, load_study

ROOT = Path(__file__).resolve().parents[1]
SCRATCH = ROOT / "outputs" / "bench"
ALEXNET = "weights/alexnet_features_imagenet1k.safetensors"
CATEGORIES = [2048, 314, 777]


@dataclass
class Row:
    name: str
    ours: float
    baseline: float
    target: float
    agrees: bool
    detail: str

    def __str__(self) -> str:
        ratio = self.baseline / self.ours
        verdict = "DIFFERS" if not self.agrees else "met" if ratio >= self.target else "MISSED"
        figures = f"{self.ours:8.3f} s {self.baseline:9.3f} s {ratio:6.2f}× {self.target:4g}×"
        return f"{self.name:<34}{figures}  {verdict:<7} {self.detail}"


def best_of(*calls: Callable[[], Any], rounds: int = 5) -> list[float]:
    """Each call's least time, taking turns so that a slow spell of the machine hits all."""
    times = np.zeros((rounds, len(calls)))
    for turn, index in np.ndindex(times.shape):
        began = time.perf_counter()
        calls[index]()
        times[turn, index] = time.perf_counter() - began
    return times.min(axis=0).tolist()


def stimuli(single: bool) -> Iterator[Row]:
    loop = dot_loop.shapes if single else dot_loop.displays

    def make(count: int) -> np.ndarray:
        return DotDistortions(7.7, count, single, category_seeds=CATEGORIES, seed=0).images()

    for count in (1_600, 16_000, 160_000) if single else (160, 1_600, 16_000):
        calls = partial(make, count), partial(loop, CATEGORIES, count, 0)
        ours, theirs = best_of(*calls, rounds=3)
        lit = [call().mean(axis=(1, 2), dtype=np.float32) for call in calls]
        agrees = stats.ks_2samp(*lit).pvalue > 0.001
        detail = f"{count / ours:,.0f} against {count / theirs:,.0f} a second"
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
        rates = [f"{count / seconds:,.0f}" for seconds in (ours, *peers)]
        detail = "{} against {} (torchvision) and {} (kornia) a second".format(*rates)
        agrees = stats.ks_2samp(*means).pvalue > 0.001
        yield Row(f"augment, batch of {count}", ours, min(peers), 2, agrees, detail)


def timed(folder: Path, *arguments: object) -> tuple[float, str]:
    """A whole Python command with a cold cache: its seconds and its last line."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    environment = os.environ | {"TACHISTO_CACHE": str(folder / "cache"), "WANDB_MODE": "offline"}
    command = [sys.executable, *map(str, arguments)]
    began = time.perf_counter()
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, check=False
    )
    seconds = time.perf_counter() - began
    if done.returncode:
        sys.exit(done.stderr)
    return seconds, done.stdout.splitlines()[-1]


def study(name: str, *arguments: str) -> tuple[float, list[float], str]:
    """Seconds, each seed's accuracy, and the precision that was used."""
    seconds, _ = timed(SCRATCH / name, ROOT / "train.py", *arguments, "output=.", "study=study")
    runs = load_study(SCRATCH / name / "study").runs
    precision = runs[0].result["provenance"]["precision"]
    return seconds, [run.metrics["test/accuracy"] for run in runs], precision


def dots() -> Iterator[Row]:
    ours, (accuracy,), precision = study("dots", "+experiment=dots")
    _, epoch = timed(SCRATCH / "stock", ROOT / "scripts/baselines/stock_tutorial.py")
    detail = f"accuracy {accuracy:.4f}, {precision}; the baseline is ten times one epoch"
    yield Row("dots, whole command", ours, 10 * float(epoch), 10, accuracy >= 0.9975, detail)


def real_data() -> Path | None:
    if "TACHISTO_TEST_DATA" not in os.environ:
        print("Skipped a row: TACHISTO_TEST_DATA is not set.")
        return None
    return Path(os.environ["TACHISTO_TEST_DATA"]).resolve()


def scenes(freeze: str, seeds: int, target: float) -> Iterator[Row]:
    if not (data := real_data()):
        return
    root, weights = data / "scenes_lazebnik", data / ALEXNET
    stock = ROOT / "scripts/baselines/stock_scenes.py"
    recipe = [
        "+experiment=scenes",
        f"data.root={root}",
        f"model.weights={weights}",
        f"model.freeze={freeze}",
        f"seed=range({seeds})",
    ]
    measured = [study(f"scenes_{freeze}", *recipe)]
    if measured[0][2] != "32-true":
        measured.append(study(f"scenes_{freeze}_32", *recipe, "trainer.precision=32-true"))
    theirs, line = timed(SCRATCH / "stock", stock, root, weights, freeze, seeds)
    for ours, accuracies, precision in measured:
        both = accuracies, json.loads(line)
        detail = " against ".join(f"{np.mean(a):.3f} ± {np.std(a, ddof=1):.3f}" for a in both)
        agrees = stats.ttest_ind(*both).pvalue > 0.01
        yield Row(f"scenes, freeze={freeze}, {precision}", ours, theirs, target, agrees, detail)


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
        detail = f"{count / ours:,.0f} against {count / theirs:,.0f} a second"
        yield Row(
            f"{count:,} arrays of 16 dots",
            ours,
            theirs,
            20,
            abs(areas[1] / areas[0] - 1) < 0.15,
            detail,
        )


def probe() -> Iterator[Row]:
    if not (data := real_data()):
        return
    weights, script = data / ALEXNET, ROOT / "scripts/baselines/stock_probe.py"
    recipe = "+experiment=numerosity", f"model.weights={weights}", "output=."
    ours, _ = timed(SCRATCH / "probe", ROOT / "train.py", *recipe)
    (run,) = load_study(SCRATCH / "probe" / "numerosity").runs
    theirs, line = timed(SCRATCH / "stock", script, weights)
    found = json.loads(line)
    agrees = all(np.isclose(run.metrics[name], value, rtol=0.02) for name, value in found.items())
    yield Row("probe, against a stock script", ours, theirs, 2, agrees, line)
    images = len(run.table("stimuli"))
    bare, _ = timed(SCRATCH / "stock", ROOT / "scripts/baselines/bare_forward.py", weights, images)
    yield Row(
        "probe, against its bare passes", ours, bare, round(1 / 1.3, 2), True, f"{images:,} images"
    )


BENCHMARKS: dict[str, Callable[[], Iterator[Row]]] = {
    "shapes": partial(stimuli, single=True),
    "displays": partial(stimuli, single=False),
    "augment": augment,
    "dots": dots,
    "arrays": arrays,
    "probe": probe,
    "scenes_frozen": partial(scenes, "all", 5, 10),
    "scenes_tuned": partial(scenes, "none", 3, 2),
}

if __name__ == "__main__":
    if set(sys.argv[1:]) - BENCHMARKS.keys():
        sys.exit(f"Choose rows from: {' '.join(BENCHMARKS)}")
    print(f"{'':<34}{'tachisto':>10} {'baseline':>11} {'ratio':>7} target")
    for benchmark in sys.argv[1:] or BENCHMARKS:
        for row in BENCHMARKS[benchmark]():
            print(row, flush=True)
