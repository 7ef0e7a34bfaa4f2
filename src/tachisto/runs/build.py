"""Makes the objects that a config names."""

import copy
import json
from typing import Any

from lightning import seed_everything

from tachisto.runs.targets import build
from tachisto.tasks.base import Task

# By config: the latest models whose weights owe nothing to the seed.
_pretrained: dict[str, Any] = {}
_shared: dict[str, Any] = {}


def _model(config: dict[str, Any]) -> Any:
    key = json.dumps(config)
    if key not in _pretrained:
        model = build(config)
        if not getattr(model, "weights_fingerprint", ""):
            return model
        if len(_pretrained) == 2:
            del _pretrained[next(iter(_pretrained))]
        _pretrained[key] = model
    return copy.deepcopy(_pretrained[key])


def forget_built() -> None:
    """Weights and data may change between commands."""
    _shared.clear()
    _pretrained.clear()


def make_data(config: dict[str, Any]) -> Any:
    """The last source is used again if it is `shareable`, as in a sweep of models."""
    key = json.dumps([config["data"], config["augment"], config["seed"]])
    if key not in _shared:
        _shared.clear()
        augment = build(config["augment"])
        data = build(
            config["data"], seed=config["seed"], **({"augment": augment} if augment else {})
        )
        if not getattr(data, "shareable", False):
            return data
        _shared[key] = data
    return _shared[key]


def assemble(config: dict[str, Any], data: Any = None, fold: int = 0) -> tuple[Task, Any]:
    """A job's task and its data, set up and seeded."""
    seed_everything(config["seed"], verbose=False)
    model = _model(config["model"])
    data = data or make_data(config)
    data.fold = fold
    # Again, so that nothing depends on whether the model was built just now or copied.
    seed_everything(config["seed"] ^ 0x5EED5EED, verbose=False)
    task = build(config["task"], model=model)
    task.prepare(data)
    return task, data
