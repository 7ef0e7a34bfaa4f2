"""A study beside a stock script: as a command and from Python, with a cold cache and a warm one."""

import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from benchmarks.timing import ROOT, SCRATCH, Row, Took, empty_cache, timed
from tachisto import load_study
from tachisto.records.run import Run

BASELINES = ROOT / "scripts/baselines"
_PAST_IMPORTS = ROOT / "scripts/benchmarks/past_imports.py"
# From tachisto's runs and what the stock script printed: whether they agree, and their figures.
Judge = Callable[[list[Run], Any], tuple[bool, str]]


@dataclass
class Contest:
    arguments: list[str]
    # A file in `baselines`, whose last line of output is JSON, and its arguments.
    stock: list[Any]
    judge: Judge
    target: float = 2
    # Whether the study keeps anything in the cache.
    caches: bool = True
    # A script that does only what no study could leave out, and how many times its time is allowed.
    floor: tuple[list[Any], float] | None = None

    def stock_side(self) -> tuple[Took, Took, Any]:
        """As a command, past its imports, and its answer."""
        from tachisto.runs.job.trainer import hardware

        # Its training steps get the precision that tachisto's have on this machine.
        os.environ["TRAINING_PRECISION"] = hardware({})[1]
        script, *arguments = self.stock
        took, lines = timed(SCRATCH / "stock", _PAST_IMPORTS, BASELINES / script, *arguments)
        answer = json.loads(lines[-2])
        # What a script that took a sample would have needed for the rest.
        unspent = answer.get("unspent_seconds", 0) if isinstance(answer, dict) else 0
        took.seconds += unspent
        return took, replace(took, seconds=float(lines[-1]) + unspent), answer

    def own_side(self, in_python: bool) -> tuple[Took, list[Run]]:
        start = (
            (_PAST_IMPORTS, BASELINES / "call_tachisto.py")
            if in_python
            else (ROOT / "train.py", "-m")
        )
        took, lines = timed(SCRATCH / "own", *start, *self.arguments, "output=.", "study=study")
        runs = load_study(SCRATCH / "own/study").runs
        return replace(took, seconds=float(lines[-1])) if in_python else took, runs

    def rows(self, name: str, size: str) -> Iterator[Row]:
        command, python, answer = self.stock_side()
        # Whether in Python, and whether warm. Long jobs are not run in all four ways.
        ways = [(False, False)] + [(True, self.caches)] * (size != "usual")
        if size == "small" and self.caches:
            ways += [(True, False), (False, True)]
        for in_python, warm in ways:
            if not warm:
                empty_cache()
            took, runs = self.own_side(in_python)
            agrees, detail = self.judge(runs, answer)
            title = f"{name}, {size}, {'Python' if in_python else 'command'}" + ", warm" * warm
            precision = runs[0].result["provenance"]["precision"]
            baseline = python if in_python else command
            yield Row(title, took, baseline, self.target, agrees, f"{detail}; {precision}")
            if self.floor and size == "usual":
                (script, *arguments), allowed = self.floor
                bare, lines = timed(SCRATCH / "stock", BASELINES / script, *arguments)
                bare.seconds += float(lines[-1]) if lines else 0
                yield Row(f"  against {script}", took, bare, round(1 / allowed, 2))
        empty_cache()


def same_accuracy(runs: list[Run], theirs: list[float]) -> tuple[bool, str]:
    """Within three standard errors: those of the test images, and of the seeds."""
    ours = [run.metrics["test/accuracy"] for run in runs]
    share, images = np.mean([*ours, *theirs]), sum(len(run.table("items")) for run in runs)
    variance = 2 * share * (1 - share) / images + (np.var(ours) + np.var(theirs)) / len(ours)
    agrees = abs(np.mean(ours) - np.mean(theirs)) <= 3 * np.sqrt(variance)
    return bool(agrees), f"accuracy {np.mean(ours):.4f} against {np.mean(theirs):.4f}"


def same_metrics(rtol: float = 0, atol: float = 0) -> Judge:
    """For a script that prints its metrics by name; a list of them if there are several runs."""

    def judge(runs: list[Run], theirs: Any) -> tuple[bool, str]:
        each = zip(runs, theirs if isinstance(theirs, list) else [theirs], strict=True)
        pairs = [(run.metrics[name], value) for run, own in each for name, value in own.items()]
        agrees = np.allclose(*zip(*pairs, strict=True), rtol=rtol, atol=atol)
        return agrees, ", ".join(f"{ours:.4g} against {value:.4g}" for ours, value in pairs)

    return judge
