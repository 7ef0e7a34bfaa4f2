"""Reads one KEY=VALUE of the command line."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from tachisto.errors import InputError

PATH_KEYS = (
    "data.root",
    "data.annotations",
    "data.responses",
    "model.weights",
    "model.path",
    "output",
)
_TEXT_KEYS = (*PATH_KEYS, "study", "description", "logger.project", "data.response_column")


@dataclass(frozen=True)
class Override:
    key: str
    values: list[Any]  # several for a sweep
    adds: bool = False
    deletes: bool = False


def parse_override(text: str) -> Override:
    key, equals, value = text.partition("=")
    # Hydra's grammar refuses ~, accents and brackets, and reads a folder named 007 as 7.
    as_typed = key in _TEXT_KEYS or (key == "data.group" and not re.fullmatch(r"[\w,]*", value))
    if equals and as_typed and not value.startswith(("'", '"')) and "${" not in value:
        whole = key not in PATH_KEYS or key == "output" or Path(value).expanduser().exists()
        return Override(key, [value] if whole else [part.strip() for part in value.split(",")])
    try:
        parsed = OverridesParser.create().parse_overrides([text])[0]
    except HydraException:
        raise InputError(
            f"Cannot read '{text}'. Write KEY=VALUE with no space around the =, and quote a value "
            "with unusual characters twice, for the shell and for Hydra: \"KEY='a (b), c'\"."
        ) from None
    if parsed.is_sweep_override() and not parsed.is_discrete_sweep():
        raise InputError(f"'{text}' has no definite values. List them, or use range().")
    values = list(parsed.sweep_iterator()) if parsed.is_sweep_override() else [parsed.value()]
    return Override(
        parsed.key_or_group,
        [_plain(value) for value in values],
        adds=parsed.is_add() or parsed.is_force_add(),
        deletes=parsed.is_delete(),
    )


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return getattr(value, "text", value)  # a quoted string
