"""Activations beside a stock loop of hooks, and similarity's intervals beside rsatoolbox's."""

import json
from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import pdist

from benchmarks.contest import BASELINES
from benchmarks.timing import ROOT, SCRATCH, Row, best_of, real_data, timed
from tachisto.analysis.intervals import Score, condition_estimate, crossed
from tachisto.analysis.similarity import Ranked, agreement, noise_ceilings


def activations() -> Iterator[Row]:
    root, model = real_data() / "scenes_lazebnik", ["model=resnet18", "--pool", "mean"]
    stock, lines = timed(SCRATCH / "stock", BASELINES / "stock_layers.py", root, 0)
    ours, _ = timed(
        SCRATCH / "own", ROOT / "train.py", "activations", root, "--into", "a.npz", *model
    )
    agrees = abs(np.load(SCRATCH / "own/a.npz")["layer4"].mean() / json.loads(lines[-1]) - 1) < 1e-4
    yield Row("activations of 1,200 scenes, command", ours, stock, 2, bool(agrees))


def similarity() -> Iterator[Row]:
    import rsatoolbox

    rng = np.random.default_rng(0)
    points = rng.normal(size=(92, 10))
    judged = np.array([pdist(points * rng.gamma(3, size=10)) for _ in range(16)])
    layers = [pdist(points[:, :units]) for units in range(2, 8)]
    errors = []

    def ours() -> None:
        people = list(map(Ranked, judged))
        noise_ceilings(people)
        found = [agreement((one, own) for one in people) for own in map(Ranked, layers)]
        ends = [condition_estimate([Score(own.value, items=crossed(*own))], False) for own in found]
        errors.append(np.array([(own.high - own.low) / 2 for own in ends]))

    def theirs() -> None:
        models = [rsatoolbox.model.ModelFixed(str(n), own) for n, own in enumerate(layers)]
        found = rsatoolbox.inference.eval_bootstrap(
            models, rsatoolbox.rdm.RDMs(judged), method="spearman"
        )
        errors.append(2 * np.sqrt(found.model_var))

    took = best_of(ours, theirs, rounds=1)
    ratios = errors[0] / errors[1]
    detail = f"widths {ratios.min():.2f} to {ratios.max():.2f} of its bootstrap's"
    yield Row(
        "intervals of 6 layers, 92 images and 16 people",
        *took,
        10,
        abs(ratios - 1).max() < 0.3,
        detail,
    )
