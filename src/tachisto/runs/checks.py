"""Checks a job's config, and makes its paths absolute."""

from pathlib import Path
from typing import Any

from tachisto.errors import InputError, unknown
from tachisto.runs.overrides import PATH_KEYS
from tachisto.settings import RULES, check

_SECTIONS = ("data", "model", "task", "augment", "trainer", "logger")


def checked_config(config: dict[str, Any]) -> dict[str, Any]:
    _check(config)
    _make_paths_absolute(config)
    return config


def _check(config: dict[str, Any]) -> None:
    for key in ("seed", "threads", "output", "study", "headline"):
        check(key, config.get(key))
    for section in _SECTIONS:
        settings = config.get(section) or {}
        target = settings.get("_target_", "tachisto.")
        for name, value in settings.items():
            if value == "???" or (isinstance(value, dict) and "???" in value.values()):
                inner = "._target_" * isinstance(value, dict)
                raise InputError(
                    f"This study needs {section}.{name}{inner}=... on the command line."
                )
            # The user's own classes have their own ideas, and Lightning has many more keys.
            if target.startswith("tachisto.") and name != "_target_":
                if name not in RULES and section != "trainer":
                    valid = (f"{section}.{key}" for key in settings if key in RULES)
                    raise unknown("key", f"{section}.{name}", valid)
                check(name, value, owner=target.rpartition(".")[2], prefix=f"{section}.")


def _make_paths_absolute(config: dict[str, Any]) -> None:
    """So that one folder is one condition, however its path was typed."""
    for key in PATH_KEYS:
        section, _, name = key.rpartition(".")
        node = config[section] if section else config
        value = node.get(name)
        if isinstance(value, str) and (name != "weights" or value not in ("default", "random")):
            path = Path(value).expanduser()
            # A link to a file keeps its own name, whose suffix tells the format.
            node[name] = str(
                path.parent.resolve() / path.name if path.is_file() else path.resolve()
            )
    for name in ("root", "annotations", "responses"):
        read = config["data"].get(name)
        if isinstance(read, str) and Path(config["output"], config["study"]).is_relative_to(read):
            raise InputError(
                f"Results would go to {config['output']}, inside data.{name}, which is never "
                "written to. Set output= to a folder outside it."
            )
