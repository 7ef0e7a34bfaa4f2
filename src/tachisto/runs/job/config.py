"""A job's config as plain values, with the checks that need nothing to be built."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, cast

import msgspec
from omegaconf import DictConfig, OmegaConf
from pydantic import Field

from tachisto.errors import InputError, unknown
from tachisto.records.identity import DATA_PATHS, flatten, set_key
from tachisto.runs.arguments import PATH_KEYS, as_written, parse
from tachisto.runs.catalogue import Catalogue
from tachisto.settings import Seed, Text, check, such_that

_BUILT = ("data", "model", "task", "augment")
_SECTIONS = (*_BUILT, "callbacks", "trainer", "logger")


class _Published(msgspec.Struct, forbid_unknown_fields=True):
    metric: str
    value: float | str
    source: str
    where: dict[str, Any] = {}


def _is_folder_name(name: str) -> bool:
    return 0 < len(name) <= 100 and not name.startswith(".") and not set(name) & set("/\\")


_KEYS = {
    "seed": Seed,
    "threads": Annotated[int, Field(ge=1, le=1024)] | None,
    "output": Annotated[Text, such_that(lambda path: not Path(path).is_file(), "a folder")],
    "study": Annotated[
        str,
        such_that(
            _is_folder_name,
            "a name of up to 100 characters, without slashes or a leading dot",
        ),
    ],
    "description": Any,
    "headline": Annotated[list[Text], Field(description="a list such as [test/accuracy]")] | None,
    "published": list[Any] | None,
    "optimized_metric": Annotated[
        str, such_that(lambda name: not name.startswith("test"), "a validation score")
    ],
}


@dataclass(frozen=True)
class Job:
    config: dict[str, Any]
    choices: dict[str, Any]  # the option of each config group
    overrides: dict[str, Any]  # what the command line and the sweep set
    swept: list[str]
    queued: str = ""  # when its command began, and its place in that
    # Keys that were meant for another model, task or data set, and that this one need not take.
    optional: list[str] = field(default_factory=list)
    # Keys that name this command's own time or folder.
    incidental: list[str] = field(default_factory=list)
    # Its share of the machine's, where jobs run side by side.
    gpus: list[int] | None = None

    @property
    def study_folder(self) -> Path:
        return Path(self.config["output"], self.config["study"])

    @classmethod
    def of(
        cls, config: DictConfig, hydra: Any, swept: list[str], queued: str, catalogue: Catalogue
    ) -> "Job":
        """From what Hydra gives a task function."""
        config.study = config.study or hydra.runtime.choices.get("experiment", "study")
        raw, resolved = (
            cast(dict[str, Any], OmegaConf.to_container(config, resolve=resolve))
            for resolve in (False, True)
        )
        require_known_keys(raw)
        typed = [override.key_or_group for override in parse(as_written(hydra.overrides.task))]
        options = as_written(hydra.runtime.choices)
        choices = {
            group: option
            for group, option in options.items()
            if option
            and group in ("experiment", "callbacks", *_BUILT, *typed)
            and group != "logger"
        }
        flat = flatten(resolved)
        overrides = {key: options[key] if key in options else flat.get(key) for key in typed}
        optional = [key for key in flat if key.partition(".")[0] + "._target_" in typed]
        for group in set(_BUILT).intersection(typed):
            own = catalogue.set_by(options.get("experiment", ""), group)
            optional += [f"{group}.{key}" for key in own]
        incidental = [
            key
            for key, value in flatten(raw).items()
            if "${now:" in str(value) or hydra.runtime.output_dir in str(flat.get(key))
            if key not in (*PATH_KEYS, "seed")
        ]
        checked_config(resolved, Path(hydra.runtime.cwd))
        optional = [key for key in optional if key not in typed]
        return cls(resolved, choices, overrides, swept, queued, optional, incidental)


def require_known_keys(raw: dict[str, Any]) -> None:
    """A key of the user's own counts as known if an interpolation refers to it."""
    if "experiment" in raw:
        raise InputError(
            "The experiment's file must begin with the line '# @package _global_', before any "
            "'---'. Without it, Hydra would not apply its settings."
        )
    text = json.dumps(raw, default=str)
    for key in raw.keys() - {*_KEYS, *_SECTIONS}:
        if not re.search(rf"\$\{{(\.*|[\w.]+:){re.escape(str(key))}\b", text):
            raise unknown("key", key, [*_KEYS, *_SECTIONS, "experiment"])


def check_output(config: dict[str, Any], base: Path) -> None:
    """Before anything is written. It also makes paths absolute."""
    flat = flatten(config)
    for key in ("output", *PATH_KEYS):
        value = flat.get(key)
        if isinstance(value, str) and value not in ("default", "random", "???", ""):
            path = base / Path(value).expanduser()
            if key == "data.labels" and not path.is_file():
                path = Path(str(flat.get("data.root")), value)
            if key == "data.labels" and not path.is_file():
                continue  # "folders", or a mistake that the data will name
            # A link to a file keeps its own name, whose suffix tells the format.
            flat[key] = str(path.parent.resolve() / path.name if path.is_file() else path.resolve())
            set_key(config, key, flat[key])
    for key in ("output", "study"):
        check(key, config[key], _KEYS[key])
    for key in DATA_PATHS:
        read = flat.get(key)
        if isinstance(read, str) and Path(config["output"], config["study"]).is_relative_to(read):
            raise InputError(
                f"Results would go to {config['output']}, inside {key}, which is never written "
                "to. Set output= to a folder outside it."
            )


def checked_config(config: dict[str, Any], base: Path) -> None:
    for key, value in flatten(config).items():
        if value == "???":
            raise InputError(f"This study needs {key}=... on the command line.")
    for section in _SECTIONS:
        config[section] = config.get(section) or {}
        check(section, config[section], dict[str, Any] | list[Any])
    check_output(config, base)
    for key in _KEYS.keys() & config.keys():
        check(key, config[key], _KEYS[key])
    try:
        msgspec.convert(config.get("published") or [], list[_Published])
    except msgspec.ValidationError as error:
        raise InputError(
            f"In the experiment's `published`: {error}. Give each entry a metric, a value and a "
            "source."
        ) from None
