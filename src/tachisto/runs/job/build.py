"""Makes the objects that a config names."""

import copy
import inspect
import json
import sys
from typing import Any, NamedTuple

from hydra.errors import InstantiationException
from hydra.utils import get_object, instantiate
from lightning import LightningModule, seed_everything

from tachisto.data.labelled import LabelledImages
from tachisto.data.source import Source
from tachisto.errors import InputError, unknown
from tachisto.runs.job.config import Job
from tachisto.tasks.base import Task

# By command and config: the latest models whose weights owe nothing to the seed, and the last data.
_pretrained: dict[str, Any] = {}
_shared: dict[str, Any] = {}


class Parts(NamedTuple):
    model: Any  # None for a LightningModule that brings its own
    data: Any
    task: LightningModule


def _parameters(config: dict[str, Any]) -> dict[str, inspect.Parameter]:
    if "_target_" not in config:
        raise InputError(f"This config needs a _target_, as module.Class: {config}")
    try:
        return dict(inspect.signature(get_object(config["_target_"])).parameters)
    except ImportError as error:
        raise InputError(
            f"{error}\nA _target_ is module.Class, from an installed module or the working folder."
        ) from error


def build(config: dict[str, Any], **extra: Any) -> Any:
    """Like Hydra's `instantiate`, with the constructor's own error in place of Hydra's wrapper."""
    parameters = _parameters(config)
    if not any(one.kind == one.VAR_KEYWORD for one in parameters.values()):
        for key in config.keys() - parameters.keys():
            if not key.startswith("_"):
                raise unknown("setting", key, parameters, setting=key)
    # The config is resolved already, so this is the user's text.
    literal = {k: v for k, v in config.items() if isinstance(v, str) and "${" in v}
    rest = {"_convert_": "all"} | {k: v for k, v in config.items() if k not in literal}
    try:
        # As a partial, because Hydra would copy the extra objects into a config.
        make = instantiate(rest, _partial_=True)
    except InstantiationException as error:
        cause = error.__cause__
        raise (cause if isinstance(cause, InputError) else InputError(str(error))) from error
    try:
        inspect.signature(make).bind(**literal | extra)
    except TypeError as error:
        raise InputError(f"{config['_target_']}: {error}. Add it, with +KEY=VALUE.") from None
    return make(**literal | extra)


def _section(job: Job, name: str, **offered: Any) -> Any:
    """It gets those of `offered` that it asks for, and that its config leaves open."""
    config = job.config[name]
    extra = {k: v for k, v in offered.items() if _takes(config, k)}
    try:
        return build(config, **extra)
    except InputError as error:
        key, text = f"{name}.{error.setting}", str(error)
        if text.startswith("Unknown") and key in job.optional and error.setting in config:
            value = config.pop(error.setting)
            print(f"  Note: {key}={value} does not apply to this {name}.", file=sys.stderr)
            return _section(job, name, **offered)
        if text.startswith("Unknown setting"):
            others = (f"{name}.{own}" for own in config if own not in (error.setting, "_target_"))
            raise InputError(
                f"{unknown('key', key, others)}\nIf a file sets it, take it away with '~{key}'."
            ) from None
        if error.setting and text.startswith(f"{error.setting}="):
            raise InputError(f"{name}.{text}") from None
        raise


def _takes(config: dict[str, Any], name: str) -> bool:
    if name in config:
        return False
    parameters, kind = _parameters(config), get_object(config["_target_"])
    # A subclass may pass its arguments on without naming them.
    passes_on = any(one.kind == one.VAR_KEYWORD for one in parameters.values())
    bases = {"model": Task, "seed": Source, "augment": LabelledImages}
    return name in parameters or (
        passes_on and isinstance(kind, type) and issubclass(kind, bases[name])
    )


def _key(job: Job, *sections: str) -> str:
    # Files may change between commands.
    return json.dumps([job.queued.partition(" ")[0], *(job.config[name] for name in sections)])


def _model(job: Job) -> Any:
    if (key := _key(job, "model")) not in _pretrained:
        model = _section(job, "model")
        if not getattr(model, "weights_fingerprint", ""):
            return model
        if len(_pretrained) == 2:
            del _pretrained[next(iter(_pretrained))]
        _pretrained[key := _key(job, "model")] = model
    return copy.deepcopy(_pretrained[key])


def _data(job: Job) -> Any:
    """The last source is used again if it is `shareable`, as in a sweep of models."""
    if (key := _key(job, "data", "augment", "seed")) not in _shared:
        _shared.clear()
        augment = _section(job, "augment") if job.config["augment"] else None
        if augment and not _takes(job.config["data"], "augment"):
            raise InputError("These data take no augmentation. Set augment=none.")
        data = _section(
            job, "data", seed=job.config["seed"], **{"augment": augment} if augment else {}
        )
        if not getattr(data, "shareable", False):
            return data
        _shared[key] = data
    return _shared[key]


def forget_built() -> None:
    _shared.clear()
    _pretrained.clear()


def _leave_out(job: Job, section: str, reason: str) -> None:
    for key in job.overrides:
        if key.partition(".")[0] == section and job.config[section]:
            raise InputError(f"{key} would do nothing, since {reason}. Leave it out.")
    job.config[section] = {}
    job.choices.pop(section, None)


def _require_one_rate(job: Job) -> None:
    if isinstance(optimizer := job.config["task"].get("optimizer"), dict):
        for name in ("momentum", "weight_decay", *{"lr"}.intersection(optimizer)):
            if f"task.{name}" in job.overrides:
                raise InputError(f"task.optimizer has its own settings. Set task.optimizer.{name}.")


def assemble(job: Job, fold: int = 0) -> Parts:
    """Seeded, and as far set up as is possible without a Trainer."""
    config, seed = job.config, job.config["seed"]
    seed_everything(seed, verbose=False)
    _require_one_rate(job)
    if config["task"] and not _takes(config["task"], "model"):
        _leave_out(job, "model", "this task takes no `model`")
    model = _model(job) if config["model"] else None
    data = _data(job) if config["data"] else None
    if isinstance(data, Source):
        data.fold, data.trainer = fold, None
        if isinstance(data, LabelledImages):
            data.ask_size(model)
    # Again, so that nothing depends on whether the model was built just now or copied.
    seed_everything(seed ^ 0x5EED5EED, verbose=False)
    if isinstance(model, LightningModule):
        _leave_out(job, "task", "this model is a LightningModule")
        task = model
    else:
        task = _section(job, "task", model=model)
    if not isinstance(task, LightningModule):
        raise InputError(f"task._target_ must give a LightningModule, and gave {type(task)}.")
    if isinstance(data, Source):
        if not type(data).__module__.startswith("tachisto."):
            data.prepare_data()
        data.setup("fit")
        if isinstance(task, Task):
            task.adapt_to(data)
    elif data is not None:
        data.prepare_data()
    return Parts(model, data, task)
