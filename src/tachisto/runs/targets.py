"""Calls the `_target_` that a config names."""

import inspect
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate

from tachisto.errors import InputError


def build(config: dict[str, Any], **extra: Any) -> Any:
    """Like Hydra's `instantiate`, with the constructor's own error in place of Hydra's wrapper."""
    try:
        # As a partial, because Hydra would copy the extra objects into a config.
        make = instantiate(config, _convert_="all", _partial_=True)
    except InstantiationException as error:
        cause = error.__cause__
        if isinstance(cause, InputError):
            raise cause from None
        raise InputError(
            f"{error}\nA _target_ is module.Class, from an installed module or the working folder."
        ) from error
    try:
        inspect.signature(make).bind(**extra)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{config['_target_']} does not fit its config: {error.__cause__ or error}. "
            "Take a key away with ~, as in '~model.cut', or add one with +."
        ) from None
    return make(**extra)
