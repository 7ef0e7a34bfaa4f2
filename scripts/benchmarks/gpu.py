"""Whole sweeps on a CUDA device, beside the stock scripts on the same card."""

import json
from collections.abc import Iterator

import numpy as np

from benchmarks.networks import ALEXNET, study
from benchmarks.timing import ROOT, SCRATCH, Row, real_data, timed

_BASELINES = ROOT / "scripts/baselines"


def sweeps() -> Iterator[Row]:
    import torch

    if not torch.cuda.is_available():
        print("Skipped the GPU rows: there is no CUDA device.")
        return

    def imports(names: str) -> float:
        code = f"import {names}; torch.zeros(1).cuda(); print()"
        return timed(SCRATCH / "stock", "-c", code).seconds

    with_lightning, torch_alone = imports("torch, torchvision, lightning"), imports("torch")

    def rows(name: str, recipe: list[str], script: list[object], start: float) -> Iterator[Row]:
        ours, accuracies, precision = study("gpu", *recipe)
        stock = timed(SCRATCH / "stock", *script)
        theirs = json.loads(stock.last_line)
        theirs = theirs[1] if isinstance(theirs[1], list) else theirs
        agrees = bool(np.mean(accuracies) > np.mean(theirs) - 0.015)
        detail = f"{np.mean(accuracies):.4f} in {precision} against {np.mean(theirs):.4f}"
        yield Row(name, ours, stock, 5, agrees, f"{detail}; {torch.cuda.get_device_name()}")
        past = ours.seconds - with_lightning, stock.seconds - start
        yield Row("  past the imports", *past, 5, agrees, f"{with_lightning:.0f} and {start:.0f} s")

    script = [_BASELINES / "stock_tutorial.py", 16_000, 10, 2]
    yield from rows("dots, two seeds", ["-m", "+experiment=dots", "seed=0,1"], script, torch_alone)
    if data := real_data():
        root, weights = data / "scenes_lazebnik", data / ALEXNET
        recipe = ["+experiment=scenes", f"data.root={root}", f"model.weights={weights}"]
        script = [_BASELINES / "stock_folder.py", "alexnet_tuned", root, 100, 50, 5, 5, weights]
        yield from rows("scenes, five seeds", recipe, script, with_lightning)
