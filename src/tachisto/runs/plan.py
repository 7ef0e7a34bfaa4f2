"""Turns a command line into the checked configs of its jobs, before anything heavy is imported.

Hydra composes each combination of config groups once. Plain values are then set on copies, since
composing every cell of a sweep would cost more than a small run does.
"""

import copy
import itertools
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from hydra import compose, initialize_config_dir
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from tachisto.errors import InputError, unknown
from tachisto.runs.catalogue import CONF, Catalogue
from tachisto.runs.checks import checked_config
from tachisto.runs.overrides import Override, parse_override

MAX_JOBS = 10_000


@dataclass(frozen=True)
class Job:
    config: dict[str, Any]
    choices: dict[str, str]  # the option of each config group
    overrides: dict[str, Any]  # what the command line and the sweep set
    swept: list[str]
    hydra: dict[str, Any] | None = None  # its own settings, where they name a launcher
    launcher_implied: bool = False  # by `threads`, and not asked for
    queued: str = ""  # when its command began, and its place in that

    @property
    def study_folder(self) -> Path:
        return Path(self.config["output"], self.config["study"])


@dataclass(frozen=True)
class _Composed:
    config: dict[str, Any]
    choices: dict[str, str]
    sweep: dict[str, Any]
    multirun: bool
    hydra: dict[str, Any] | None


class _Composer:
    def __init__(self, catalogue: Catalogue, hydra_arguments: list[str]) -> None:
        self.catalogue, self.arguments = catalogue, list(hydra_arguments)
        if catalogue.own:
            quoted = catalogue.own.as_posix().replace("'", "\\'")
            self.arguments.append(f"hydra.searchpath=['file://{quoted}']")
        self._known: dict[tuple[str, ...], _Composed] = {}

    def __call__(self, cell: dict[str, Any]) -> _Composed:
        chosen = tuple(
            f"{'+' * (key == 'experiment')}{key}={value}"
            for key, value in cell.items()
            if key in self.catalogue.groups
        )
        if chosen not in self._known:
            self._known[chosen] = self._compose([*self.arguments, *chosen])
        return self._known[chosen]

    def _compose(self, arguments: list[str]) -> _Composed:
        try:
            with initialize_config_dir(str(CONF), version_base="1.3"):
                composed = compose("config", arguments, return_hydra_config=True)
        except (HydraException, OmegaConfBaseException, YAMLError) as error:
            raise InputError(str(error)) from error
        config = cast(dict[str, Any], OmegaConf.to_container(composed))
        hydra = config.pop("hydra")
        choices = hydra["runtime"]["choices"]
        if choices["hydra/sweeper"] != "basic":
            raise InputError("A study is a grid of values. Leave out hydra/sweeper.")
        shown = {
            g: choices[g]
            for g in ("experiment", "data", "model", "task", "augment")
            if choices.get(g)
        }
        multirun, launched = hydra["mode"] == RunMode.MULTIRUN, choices["hydra/launcher"] != "basic"
        return _Composed(
            config, shown, hydra["sweeper"]["params"] or {}, multirun, hydra if launched else None
        )


def plan(arguments: list[str], multirun: bool, catalogue: Catalogue) -> list[Job]:
    for_hydra = [text for text in arguments if text.lstrip("+~").startswith(("hydra.", "hydra/"))]
    typed = _read([text for text in arguments if text not in for_hydra], catalogue)
    if "experiment" not in typed and "data" not in typed:
        names = ", ".join(catalogue.groups["experiment"])
        raise InputError(f"Name an experiment: +experiment=NAME.\nChoose from: {names}")
    composer = _Composer(catalogue, for_hydra)
    jobs = []
    for experiment in typed["experiment"].values if "experiment" in typed else [None]:
        own = typed | ({"experiment": Override("experiment", [experiment])} if experiment else {})
        first = composer({key: override.values[0] for key, override in own.items()})
        overrides = (
            _read([f"{key}={values}" for key, values in first.sweep.items()], catalogue) | own
        )
        several = [key for key, override in typed.items() if len(override.values) > 1]
        if several and not (multirun or first.multirun):
            raise InputError(
                f"{several[0]} has several values. Add -m to run each of them, or write [a,b] "
                "for a list."
            )
        # The seed varies fastest, so that each condition's model is built once.
        keys = sorted(overrides, key=lambda key: key == "seed")
        if (count := math.prod(len(overrides[key].values) for key in keys)) > MAX_JOBS:
            raise InputError(f"That is {count:,} jobs; a command takes {MAX_JOBS:,}. Split it up.")
        for values in itertools.product(*(overrides[key].values for key in keys)):
            cell = dict(zip(keys, values, strict=True))
            jobs.append(_job(composer(cell), cell, overrides, catalogue))
    if _could_run_side_by_side(jobs) and not any("hydra/launcher" in text for text in for_hydra):
        hydra = _Composer(catalogue, [*for_hydra, "hydra/launcher=joblib"])(cell).hydra
        return [replace(job, hydra=hydra, launcher_implied=True) for job in jobs]
    return jobs


def _could_run_side_by_side(jobs: list[Job]) -> bool:
    # Another process cannot import a class from a script or a notebook.
    return len(jobs) > 1 and all(
        job.config["threads"] and not job.hydra and "__main__." not in str(job.config)
        for job in jobs
    )


def _read(arguments: list[str], catalogue: Catalogue) -> dict[str, Override]:
    overrides = {override.key: override for override in map(parse_override, arguments)}
    for key, override in overrides.items():
        if not override.values:
            raise InputError(f"{key} has no values to run.")
        for value in override.values if key in catalogue.groups else []:
            if str(value) not in catalogue.groups[key]:
                raise unknown(key, value, catalogue.groups[key])
    return overrides


def _job(
    composed: _Composed, cell: dict[str, Any], overrides: dict[str, Override], catalogue: Catalogue
) -> Job:
    config = copy.deepcopy(composed.config)
    for key, value in cell.items():
        if key not in catalogue.groups:
            _set(config, overrides[key], value)
    config["study"] = config["study"] or composed.choices.get("experiment", "study")
    try:
        resolved = OmegaConf.to_container(OmegaConf.create(config), resolve=True)
    except OmegaConfBaseException as error:
        raise InputError(str(error)) from error
    config = checked_config(cast(dict[str, Any], resolved))
    swept = [key for key, override in overrides.items() if len(override.values) > 1]
    return Job(config, composed.choices, cell, swept, composed.hydra)


def _set(config: dict[str, Any], override: Override, value: Any) -> None:
    *parents, last = parts = override.key.split(".")
    node = config
    for depth, part in enumerate(parts):
        if not isinstance(node, dict):
            raise InputError(f"{'.'.join(parts[:depth])} has no keys of its own. Set it whole.")
        if part not in node and not override.adds:
            prefix = "".join(f"{parent}." for parent in parts[:depth])
            choices = [*node, *(["experiment"] if depth == 0 else [])]
            raise unknown(
                "key", prefix + part, (prefix + key for key in choices if key != "_target_")
            )
        if depth < len(parents):
            node[part] = {} if node.get(part) is None else node[part]
            node = node[part]
    if override.deletes:
        del node[last]
    elif isinstance(value, dict) and isinstance(node.get(last), dict):
        node[last] |= value
    else:
        node[last] = value
