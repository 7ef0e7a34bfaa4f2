"""The config groups and their options, read straight from the files."""

from pathlib import Path

import yaml

from tachisto.errors import InputError

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries conf/ inside the package; a checkout has it at the top.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"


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

    def descriptions(self) -> dict[str, str]:
        """Each experiment's own line."""
        return {
            name: (yaml.safe_load(file.read_bytes()) or {}).get("description", "")
            for name, file in self.groups["experiment"].items()
        }
