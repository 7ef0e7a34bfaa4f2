"""A model as plain values, from which a checkpoint can build it again."""

from typing import Any

from torch import nn

from tachisto import models
from tachisto.errors import InputError
from tachisto.settings import plain

_PREFIX = "tachisto.models."


def description_of(value: Any) -> Any:
    """In the form of a config. A module of the user's own is named, and not described."""
    if isinstance(value, dict):
        return {key: description_of(item) for key, item in value.items()}
    if isinstance(value := plain(value), list):
        return list(map(description_of, value))
    if value is None or isinstance(value, str | int | float | dict):
        return value
    kind = type(value)
    if not isinstance(value, nn.Module) or getattr(models, kind.__name__, None) is not kind:
        return {"_target_": f"{kind.__module__}.{kind.__qualname__}"}
    kept = {"blueprint": value.blueprint} if hasattr(value, "blueprint") else {}
    arguments = description_of(getattr(value, "arguments", {}))
    return {"_target_": _PREFIX + kind.__name__} | arguments | kept


def build_described(description: Any, untrained: bool) -> Any:
    """Builds only what `tachisto.models` exports. `untrained` leaves out files and downloads."""
    if isinstance(description, list):
        return [build_described(item, untrained) for item in description]
    if not isinstance(description, dict):
        return description
    arguments = {key: build_described(item, untrained) for key, item in description.items()}
    if (target := arguments.pop("_target_", None)) is None:
        return arguments
    if str(target).removeprefix(_PREFIX) not in models.__all__:
        raise InputError(
            f"This checkpoint's model uses {target}, which is not part of tachisto. Build the "
            "model yourself, and pass it: load_from_checkpoint(path, model=...)."
        )
    make = getattr(models, target.removeprefix(_PREFIX))
    if untrained and issubclass(make, models.Network):
        arguments["weights"] = "random"
    return make(**arguments)
