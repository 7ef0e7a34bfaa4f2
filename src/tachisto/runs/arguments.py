"""Puts a command line into Hydra's grammar, so that paths and text can be typed as they are."""

import itertools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import OmegaConf

from tachisto.errors import InputError
from tachisto.records.identity import DATA_PATHS
from tachisto.runs.catalogue import Catalogue

PATH_KEYS = (*DATA_PATHS, "model.weights", "model.path")
_TEXT_KEYS = (
    *PATH_KEYS,
    "output",
    "study",
    "description",
    "logger.project",
    *(f"data.{role}_column" for role in ("response", "label", "image", "split")),
    "data.target",
)
_CONFIG_DIR = ("-cd", "--config-dir")
_WITH_A_PATH = (*_CONFIG_DIR, "-cp", "--config-path", "--experimental-rerun")


def as_written(node: Any) -> Any:
    """A part of Hydra's config, with its interpolations left as text."""
    return OmegaConf.to_container(node) if node else {}


def parse(overrides: Iterable[str]) -> list[Override]:
    return OverridesParser.create().parse_overrides(list(overrides))


class CommandLine:
    def __init__(self, arguments: list[str]) -> None:
        self.flags: list[str] = []
        typed, own_folder = [], None
        for before, argument in itertools.pairwise(["", *arguments]):
            # A W&B agent writes --key=value.
            text = re.sub(r"^--(?=(\w+\.[\w.]+|seed|data|model|task|augment)=)", "", argument)
            if before in _CONFIG_DIR or text.startswith("--config-dir="):
                own_folder = text.removeprefix("--config-dir=")
                self.flags += (
                    [str(Path(own_folder).expanduser())] if before in _CONFIG_DIR else [text]
                )
            elif before in _WITH_A_PATH or not re.match(r"~|[^-].*=", text, re.DOTALL):
                self.flags.append(text)
            else:
                typed.append(text)
        self.catalogue = Catalogue(own_folder)
        # By key. The last of several counts, as it does for a plain value in Hydra.
        self.overrides: dict[str, str] = {}
        for text in typed:
            self._add(*text.partition("="))
        for key, text in self.overrides.items():
            # Hydra first composes a sweep with the default option, which may lack the key.
            group = self.overrides.get(key.partition(".")[0], "")
            if (
                "." in key
                and text[0] not in "+~"
                and group
                and parse([group])[0].is_sweep_override()
            ):
                self.overrides[key] = f"++{text}"

    def _add(self, signed: str, equals: str, value: str) -> None:
        key = signed.lstrip("+")
        if key == "experiment":
            signed = "+experiment"
        elif key not in self.catalogue.groups and "/" not in key:
            added = signed != key or self.overrides.get(key, "").startswith("+")
            signed = "++" * added + key
        text = signed + equals + _as_typed(key, value)
        try:
            parse([text])
        except HydraException:
            if not (value and Path(value).expanduser().exists()):
                raise InputError(
                    f"Cannot read '{key}={value}'. Write KEY=VALUE with no space around the =, and "
                    "quote a value with unusual characters twice, for the shell and for Hydra: "
                    "\"KEY='a (b), c'\"."
                ) from None
            text = f"{signed}={_quoted(str(Path(value).expanduser()))}"
        self.overrides[key] = text

    def for_each_experiment(self) -> list[list[str]]:
        """An experiment may bring a sweep of its own, so each takes a call of Hydra."""
        choices: list[dict[str, str]] = [{}]
        if (text := self.overrides.get("experiment")) and parse([text])[0].is_sweep_override():
            names = parse([text])[0].sweep_string_iterator()
            choices = [{"experiment": f"+experiment={name}"} for name in names]
        return [[*(self.overrides | choice).values(), *self.flags] for choice in choices]


def _quoted(text: str) -> str:
    if "${" in text and Path(text).expanduser().exists():
        text = text.replace("${", r"\${")
    return QuotedString(text, Quote.single).with_quotes()


def _as_typed(key: str, value: str) -> str:
    """Hydra's grammar refuses ~, accents and brackets, and reads a folder named 007 as 7."""
    is_text = key in _TEXT_KEYS or (key == "data.group" and not re.fullmatch(r"[\w,]*", value))
    if not is_text:
        # Python's word for null, which W&B's agents write.
        return re.sub(r"(^|,)None(?=,|$)", r"\1null", value)
    if value == "null" or value.startswith(("'", '"')):
        return value
    whole = key not in PATH_KEYS or "${" in value or Path(value).expanduser().exists()
    return ",".join(map(_quoted, [value] if whole else map(str.strip, value.split(","))))
