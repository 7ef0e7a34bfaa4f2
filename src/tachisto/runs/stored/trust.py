"""A stored config names the code to run, and may have come from anyone."""

import importlib
import pkgutil
from collections.abc import Iterator
from typing import Any

from tachisto import paradigms
from tachisto.errors import InputError
from tachisto.records.identity import own_manipulations
from tachisto.records.run import RESULT, Run
from tachisto.report.wandb.mirror import WANDB_LOGGER


def _exported() -> set[str]:
    homes = [f"paradigms.{module.name}" for module in pkgutil.iter_modules(paradigms.__path__)]
    packages = (
        importlib.import_module(f"tachisto.{n}") for n in ("data", "models", "tasks", *homes)
    )
    names = (f"{own.__name__}.{name}" for own in packages for name in own.__all__)
    # Submodules are in `__all__` too. The logger is the default one, which the mirror opens.
    return {WANDB_LOGGER} | {
        name for name in names if name.rpartition(".")[2].startswith("from_") or not name.islower()
    }


def _foreign(node: Any, exported: set[str]) -> Iterator[str]:
    if isinstance(node, dict):
        if "_target_" in node and not (
            isinstance(node["_target_"], str) and node["_target_"] in exported
        ):
            yield str(node["_target_"])
        yield from own_manipulations(node)
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from _foreign(child, exported)
    # Hydra resolves an interpolation as it builds, and that can yield a _target_ of its own.
    elif isinstance(node, str) and "${" in node:
        yield node


def require_trusted(run: Run, to_build: Any, trust: bool) -> None:
    """`to_build` is the part of the run's config that is about to be built."""
    if not trust and (foreign := list(dict.fromkeys(_foreign(to_build, _exported())))):
        raise InputError(
            f"{run.folder / RESULT} names code from outside tachisto: {', '.join(foreign)}. "
            "Loading the run would call it. If the run is yours, or you trust its maker, add "
            "--trust (in Python, trust=True)."
        )
