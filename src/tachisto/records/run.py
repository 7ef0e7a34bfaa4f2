"""One run's folder. `result.json` is written last, so a folder that has it is complete."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from PIL import Image

from tachisto.errors import InputError
from tachisto.fingerprints import fingerprint
from tachisto.records.files import Row, read_table, write_table, write_whole
from tachisto.records.outcome import Gallery, Outcome
from tachisto.settings import AnyPath

FORMAT = 1
RESULT = "result.json"
CHECKPOINT = Path("checkpoints/model.ckpt")
RESUME = Path("checkpoints/resume.ckpt")
FINISHED, FAILED = "finished", "failed"

# These say where a result goes, how it is shown and how cores are shared. They make no condition.
_PRESENTATION = ("output", "study", "description", "headline", "published", "logger", "threads")
# The settings that are known only once a run is built.
DERIVED = (
    "trainer.accelerator",
    "trainer.precision",
    "data.fingerprint",
    "model.fingerprint",
    "code",
)


def flatten(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        nested = isinstance(value, dict) and value
        flat |= flatten(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat


def without_identifiers(config: dict[str, Any]) -> dict[str, Any]:
    """For whatever is shown or sent: a response file is often named after its participant."""
    if not (path := config["data"].get("responses")):
        return config
    return config | {"data": config["data"] | {"responses": f"withheld-{fingerprint(path)[:6]}"}}


def defining_settings(config: dict[str, Any], provenance: dict[str, Any]) -> dict[str, Any]:
    """Everything but the seed that can change a run's numbers. Runs that share it are averaged."""
    config = without_identifiers(config)
    settings = flatten({key: v for key, v in config.items() if key not in (*_PRESENTATION, "seed")})
    settings.pop("trainer.enable_progress_bar", None)
    # JSON tells 5 from 5.0, and a sweep should not.
    settings = {
        k: int(v) if isinstance(v, float) and v % 1 == 0 and abs(v) < 1e15 else v
        for k, v in settings.items()
    }
    fingerprints = provenance.get("fingerprints", {})
    return settings | {
        "trainer.accelerator": provenance.get("device"),
        "trainer.precision": provenance.get("precision"),
        "data.fingerprint": fingerprints.get("data"),
        "model.fingerprint": fingerprints.get("weights"),
        "code": fingerprints.get("code"),
    }


def condition_file(study: Path, config: dict[str, Any], provenance: dict[str, Any]) -> Path:
    """Named by the condition's hash. It holds the name that its first run gave the condition."""
    return study / ".conditions" / fingerprint(defining_settings(config, provenance))


@functools.lru_cache(maxsize=8)
def _recent_table(path: Path, started: str) -> list[Row]:
    """A figure asks for one table many times. `started` tells a folder's attempts apart."""
    return read_table(path)


@dataclass(frozen=True)
class Run:
    folder: Path
    result: dict[str, Any]

    @classmethod
    def load(cls, folder: AnyPath) -> "Run":
        folder = Path(folder).expanduser()
        try:
            result = json.loads((folder / RESULT).read_bytes())
        except FileNotFoundError:
            raise InputError(
                f"{folder} has no {RESULT}. Name a finished run: <output>/<study>/runs/<run>."
            ) from None
        except ValueError:
            raise InputError(f"{folder / RESULT} is damaged. Delete that run's folder.") from None
        if result["format"] > FORMAT:
            raise InputError(f"{folder} was written by a newer tachisto. Upgrade to read it.")
        return cls(folder, result)

    @classmethod
    def store(cls, folder: Path, about: dict[str, Any], outcome: Outcome | Exception) -> "Run":
        """`about` holds the run's `config`, `command` and `provenance`."""
        result = {"format": FORMAT, "status": FAILED, **about, "metrics": {}}
        config = yaml.safe_dump(about["config"], sort_keys=False, allow_unicode=True)
        write_whole(folder / "config.yaml", config)
        if isinstance(outcome, Exception):
            result["error"] = f"{type(outcome).__name__}: {outcome}"
        else:
            tables = {name: rows for name, rows in outcome.tables.items() if rows}
            for name, rows in tables.items():
                write_table(folder / f"{name}.csv", rows)
            for name, gallery in outcome.galleries.items():
                gallery.sheet.save(folder / f"{name}.png", compress_level=1)
            for name, text in outcome.files.items():
                write_whole(folder / name, text)
            if outcome.arrays:
                np.savez_compressed(folder / "arrays.npz", allow_pickle=False, **outcome.arrays)
            result |= {
                "status": FINISHED,
                "kind": outcome.kind,
                "metrics": outcome.metrics,
                "headline": outcome.headline,
                "tables": list(tables),
                "galleries": {
                    name: {"title": g.title, "captions": g.captions, "columns": g.columns}
                    for name, g in outcome.galleries.items()
                },
                "details": outcome.details,
                "notes": outcome.notes,
            }
        text = json.dumps(result, indent=1, allow_nan=False)
        write_whole(folder / RESULT, text)
        return cls(folder, json.loads(text))

    @property
    def config(self) -> dict[str, Any]:
        return self.result["config"]

    @property
    def seed(self) -> int:
        return self.config["seed"]

    @property
    def metrics(self) -> dict[str, float]:
        return self.result["metrics"]

    @property
    def details(self) -> dict[str, Any]:
        return self.result["details"]

    @property
    def finished(self) -> bool:
        return self.result["status"] == FINISHED

    @functools.cached_property
    def settings(self) -> dict[str, Any]:
        return defining_settings(self.config, self.result["provenance"])

    @property
    def group(self) -> str:
        """Its condition's name, as the first of its runs gave it."""
        named = condition_file(self.folder.parents[1], self.config, self.result["provenance"])
        return named.read_text(encoding="utf-8") if named.exists() else named.name[:6]

    def table(self, name: str) -> list[Row]:
        """A stored table, or no rows if this run has none of that name."""
        if name not in self.result.get("tables", []):
            return []
        return _recent_table(self.folder / f"{name}.csv", self.result["provenance"]["started"])

    def array(self, name: str) -> np.ndarray:
        with np.load(self.folder / "arrays.npz", allow_pickle=False) as arrays:
            return arrays[name]

    def gallery(self, name: str) -> Gallery:
        with Image.open(self.folder / f"{name}.png") as sheet:
            return Gallery(sheet=sheet.copy(), **self.result["galleries"][name])
