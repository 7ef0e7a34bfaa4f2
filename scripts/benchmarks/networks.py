"""Whole commands that train or probe a network."""

import json
from collections.abc import Iterator

import numpy as np
from scipy import stats

from benchmarks.timing import ROOT, SCRATCH, Row, real_data, timed
from tachisto import load_study

ALEXNET = "weights/alexnet_features_imagenet1k.safetensors"


def study(name: str, *arguments: str) -> tuple[float, list[float], str]:
    """Seconds, each seed's accuracy, and the precision that was used."""
    seconds, _, _ = timed(SCRATCH / name, ROOT / "train.py", *arguments, "output=.", "study=study")
    runs = load_study(SCRATCH / name / "study").runs
    precision = runs[0].result["provenance"]["precision"]
    return seconds, [run.metrics["test/accuracy"] for run in runs], precision


def dots() -> Iterator[Row]:
    ours, (accuracy,), precision = study("dots", "+experiment=dots")
    _, epoch, _ = timed(SCRATCH / "stock", ROOT / "scripts/baselines/stock_tutorial.py")
    detail = f"accuracy {accuracy:.4f}, {precision}; the baseline is ten times one epoch"
    yield Row("dots, whole command", ours, 10 * float(epoch), 10, accuracy >= 0.9975, detail)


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
    theirs, line, _ = timed(SCRATCH / "stock", stock, root, weights, freeze, seeds)
    for ours, accuracies, precision in measured:
        both = accuracies, json.loads(line)
        detail = " against ".join(f"{np.mean(a):.3f} ± {np.std(a, ddof=1):.3f}" for a in both)
        agrees = stats.ttest_ind(*both).pvalue > 0.01
        yield Row(f"scenes, freeze={freeze}, {precision}", ours, theirs, target, agrees, detail)


def probe() -> Iterator[Row]:
    if not (data := real_data()):
        return
    weights, script = data / ALEXNET, ROOT / "scripts/baselines/stock_probe.py"
    recipe = "+experiment=numerosity", f"model.weights={weights}", "output=."
    ours, _, _ = timed(SCRATCH / "probe", ROOT / "train.py", *recipe)
    (run,) = load_study(SCRATCH / "probe" / "numerosity").runs
    theirs, line, _ = timed(SCRATCH / "stock", script, weights)
    found = json.loads(line)
    agrees = all(np.isclose(run.metrics[name], value, rtol=0.02) for name, value in found.items())
    yield Row("probe, against a stock script", ours, theirs, 2, agrees, line)
    images = len(run.table("stimuli"))
    bare, _, _ = timed(
        SCRATCH / "stock", ROOT / "scripts/baselines/bare_forward.py", weights, images
    )
    yield Row(
        "probe, against its bare passes", ours, bare, round(1 / 1.3, 2), True, f"{images:,} images"
    )
