"""Whole commands that train or probe a network."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.timing import ROOT, SCRATCH, Finished, Row, real_data, timed
from tachisto import load_study

ALEXNET = "weights/alexnet_features_imagenet1k.safetensors"


def study(
    name: str, *arguments: str, cache: Path | None = None
) -> tuple[Finished, list[float], str]:
    """The command, each seed's accuracy, and the precision that was used."""
    done = timed(
        SCRATCH / name, ROOT / "train.py", *arguments, "output=.", "study=study", cache=cache
    )
    runs = load_study(SCRATCH / name / "study").runs
    precision = runs[0].result["provenance"]["precision"]
    return done, [run.metrics["test/accuracy"] for run in runs], precision


def dots() -> Iterator[Row]:
    ours, (accuracy,), precision = study("dots", "+experiment=dots")
    stock = timed(SCRATCH / "stock", ROOT / "scripts/baselines/stock_tutorial.py", 16_000, 1, 1)
    epoch, _ = json.loads(stock.last_line)
    detail = f"accuracy {accuracy:.4f}, {precision}; the baseline is ten times one epoch"
    yield Row("dots, whole command", ours, 10 * epoch, 10, accuracy >= 0.9975, detail)


def tutorial() -> Iterator[Row]:
    for images in (480, 4800):
        sizes = f"data.train_images={images}", "trainer.max_epochs=1", "data.val_per_class=0"
        ours, (accuracy,), _ = study("tutorial", "+experiment=dots_tutorial", *sizes)
        stock = timed(SCRATCH / "stock", ROOT / "scripts/baselines/stock_tutorial.py", images, 1, 1)
        loop, (theirs,) = json.loads(stock.last_line)
        (run,) = load_study(SCRATCH / "tutorial/study").runs
        agrees, detail = abs(accuracy - theirs) < 0.2, f"{accuracy:.3f} against {theirs:.3f}"
        yield Row(f"the tutorial on {images:,}", ours, stock, 2, agrees, detail)
        seconds = run.result["provenance"]["seconds"]
        yield Row("  its run, against the bare loop", seconds, loop, 2, agrees, "")


def folder(
    network: str, trained: int, tested: int, epochs: int, seeds: int, target: float = 2
) -> Iterator[Row]:
    if not (data := real_data()):
        return
    root = data / ("CroppedYale" if network == "face_net" else "scenes_lazebnik")
    alexnet = ["+experiment=scenes", f"model.weights={data / ALEXNET}"]
    recipe = {
        "alexnet_frozen": [*alexnet, "model.freeze=all"],
        "alexnet_tuned": alexnet,
        "scene_net": ["+experiment=scenes_scratch"],
        "mobilenet": ["-m", "+experiment=classify"],
        "face_net": ["+experiment=faces", "augment=none"],
    }[network] + [f"data.root={root}", f"trainer.max_epochs={epochs}", f"seed=range({seeds})"]
    recipe += [
        f"data.{s}_per_class={n}" for s, n in (("train", trained), ("val", 0), ("test", tested))
    ]
    shutil.rmtree(cache := SCRATCH / "cache", ignore_errors=True)
    measured = {"cold": study(network, *recipe, cache=cache)}
    if network == "alexnet_frozen":  # Elsewhere the cache saves only the first decoding.
        measured["warm"] = study(network, *recipe, cache=cache)
    if measured["cold"][2] != "32-true":
        measured["float32"] = study(network, *recipe, "trainer.precision=32-true")
    script = ROOT / "scripts/baselines/stock_folder.py"
    stock = timed(
        SCRATCH / "stock", script, network, root, trained, tested, epochs, seeds, data / ALEXNET
    )
    theirs, images = (
        np.mean(json.loads(stock.last_line)),
        seeds * tested * len(list(root.glob("*/"))),
    )
    for name, (ours, accuracies, precision) in measured.items():
        # Three standard errors of a difference between two shares of this many test images.
        share = (np.mean(accuracies) + theirs) / 2
        agrees = abs(np.mean(accuracies) - theirs) <= 3 * np.sqrt(2 * share * (1 - share) / images)
        detail = f"{np.mean(accuracies):.3f} in {precision} against {theirs:.3f}"
        yield Row(f"{network}, {trained} a class, {name}", ours, stock, target, agrees, detail)


def probe() -> Iterator[Row]:
    if not (data := real_data()):
        return
    weights, script = data / ALEXNET, ROOT / "scripts/baselines/stock_probe.py"
    recipe = "+experiment=numerosity", f"model.weights={weights}", "output=."
    ours = timed(SCRATCH / "probe", ROOT / "train.py", *recipe)
    (run,) = load_study(SCRATCH / "probe" / "numerosity").runs
    theirs = timed(SCRATCH / "stock", script, weights)
    found = json.loads(line := theirs.last_line)
    agrees = all(np.isclose(run.metrics[name], value, rtol=0.02) for name, value in found.items())
    yield Row("probe, against a stock script", ours, theirs, 2, agrees, line)
    images = len(run.table("stimuli"))
    bare = timed(SCRATCH / "stock", ROOT / "scripts/baselines/bare_forward.py", weights, images)
    yield Row(
        "probe, against its bare passes", ours, bare, round(1 / 1.3, 2), True, f"{images:,} images"
    )
