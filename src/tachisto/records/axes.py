"""Finds the settings by which a study's conditions differ."""

import json
from pathlib import PurePath
from typing import Any

from tachisto.records.run import Run

# By fingerprint, the settings that say where its files come from.
_SOURCES: dict[str, tuple[str, ...]] = {
    "data.fingerprint": (
        *("data._target_", "data.root", "data.annotations", "data.responses"),
        *("data.response_column", "data.keep_everyone"),
    ),
    "model.fingerprint": (
        *("model._target_", "model.name", "model.weights", "model.path"),
        *("model.options", "model.descriptors"),
    ),
    "method": (
        *("data._target_", "model._target_", "task._target_"),
        *("data.root", "data.group", "data.near_copies"),
    ),
}
# Axes that nobody set. What differs on one was made from other files, and is not compared.
UNASKED = (*_SOURCES, "code", "revision")


def value_on(run: Run, axis: str) -> Any:
    """A run's setting, or for a config group such as `model`, the option that it chose."""
    return run.result["command"]["choices"].get(axis, run.settings.get(axis))


def find_axes(runs: list[Run]) -> list[str]:
    """The swept keys, then whatever else it takes to show every difference between the runs.

    A key is left out only where the user did not set it and it follows from the axes of its own
    section, as `model.size` follows from `model`.
    """

    def keys(part: str) -> list[str]:
        return list(dict.fromkeys(key for run in runs for key in run.result["command"][part]))

    def column(key: str) -> list[str]:
        return [json.dumps(value_on(run, key), sort_keys=True) for run in runs]

    groups = keys("choices")
    settings = list(dict.fromkeys(key for run in runs for key in run.settings))
    axes = [key for key in keys("swept") if key in (*groups, *settings)]
    # An experiment only names some settings: two that come to the same ones are one condition.
    groups = [group for group in groups if group != "experiment"]
    typed = keys("overrides")
    for key in dict.fromkeys([*groups, *(key for key in typed if key in settings), *settings]):
        values = column(key)
        if key in axes or len(set(values)) == 1:
            continue
        if key == "code":
            # Another class has other code, and only a change to the same one is news.
            related = [column(o) for o in settings if o.endswith("_target_") or o == "study"]
        elif key in _SOURCES:
            related = [column(other) for other in settings if _names_source(other, key, runs)]
        else:
            related = [column(axis) for axis in axes if _can_explain(axis, key)]
        explained = len(set(zip(*related, values, strict=True))) == len(
            set(zip(*related, strict=True))
        )
        if key in typed or not explained:
            axes.append(key)
    return axes


def _can_explain(axis: str, key: str) -> bool:
    if axis == "study":
        return key == "revision"
    return axis.split(".")[0] == key.split(".")[0]


def _names_source(setting: str, key: str, runs: list[Run]) -> bool:
    """Another file accounts for other weights, but another input size does not."""
    sources = _SOURCES[key]
    sources += tuple(p for run in runs for p, of in run.paths.items() if of == key)
    sources += ("study",) * (key == "method")
    if key == "model.fingerprint" and any(run.knows_only_kept_weights for run in runs):
        sources += ("model.cut", "model.layers")
    return any(setting == source or setting.startswith(f"{source}.") for source in sources)


def as_text(value: Any) -> str:
    """A setting as it would be typed on the command line."""
    if isinstance(value, str):
        return value
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def short_text(value: Any) -> str:
    """For labels, where a whole path would not fit."""
    text = as_text(value)
    return PurePath(text).name if PurePath(text).is_absolute() else text
