"""The config groups and their options, read straight from the files."""

from pathlib import Path
from typing import Any

import yaml

from tachisto.errors import InputError

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries conf/ inside the package; a checkout has it at the top.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"


def read_config(file: Path) -> dict[str, Any]:
    try:
        return yaml.load(file.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)) or {}
    except yaml.YAMLError as error:
        raise InputError(f"Cannot read {file}. Save it as YAML in UTF-8. {error}") from None


class Catalogue:
    def __init__(self, own_folder: str | None = None) -> None:
        """`own_folder` holds the user's configs, laid out as conf/ is."""
        self.own = Path(own_folder).expanduser().resolve() if own_folder else None
        if self.own and not self.own.is_dir():
            raise InputError(f"--config-dir {own_folder} is not a folder.")
        self.groups: dict[str, dict[str, Path]] = {}
        for folder in filter(None, [CONF, self.own]):
            for file in sorted(folder.glob("*/*.yaml")):
                options = self.groups.setdefault(file.parent.name, {})
                if options.setdefault(file.stem, file).resolve() != file.resolve():
                    raise InputError(f"{file} would be hidden by a built-in config. Rename it.")

    def descriptions(self) -> str:
        """A line for each experiment."""
        return "\n".join(
            f"  {name:<21} {read_config(file).get('description', '')}"
            for name, file in self.groups["experiment"].items()
        )

    def set_by(self, experiment: str, group: str) -> set[str]:
        """The built-in keys of `group` that an experiment sets, itself or through another."""
        file = self.groups["experiment"].get(experiment)
        content = read_config(file) if file else {}
        keys = set(content.get(group) or ())
        if keys:
            keys &= {key for option in CONF.glob(f"{group}/*.yaml") for key in read_config(option)}
        parents = (name for name in content.get("defaults", ()) if isinstance(name, str))
        return keys.union(*(self.set_by(name, group) for name in parents))
