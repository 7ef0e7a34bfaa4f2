"""Writes a design as images and conditions files, and reads it back."""

import json
import operator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import Field

from tachisto.data.files.images import decode_whole
from tachisto.data.files.text import read_json
from tachisto.errors import InputError, unknown
from tachisto.fingerprints import fingerprint
from tachisto.lab.designs import DESIGNS, Trial
from tachisto.records.files import write_table
from tachisto.settings import AnyPath, Seed, checked

FORMAT = 1
MANIFEST = "design.json"


@dataclass(frozen=True)
class Export:
    folder: Path
    experiment: str
    lists: list[list[Trial]]
    digests: dict[str, str]  # of each image's pixels

    def image(self, name: str) -> NDArray[np.uint8]:
        """(height, width, 1)."""
        pixels = decode_whole(self.folder / name)[..., 0]
        if fingerprint(pixels) != self.digests[name]:
            raise InputError(f"{self.folder / name} has changed since its export. Put it back.")
        return pixels[..., None]


@checked
def export_trials(
    design: str, folder: AnyPath, seed: Seed = 0, repeats: Annotated[int, Field(ge=1, le=20)] = 3
) -> Export:
    """Into a new or empty folder: PNG files, and a PsychoPy conditions file for each list."""
    folder = Path(folder).expanduser()
    if design not in DESIGNS:
        raise unknown("design", design, DESIGNS)
    if folder.is_file() or (folder.exists() and any(folder.iterdir())):
        raise InputError(f"{folder} is not empty, and may hold a running study. Name a new folder.")
    made = DESIGNS[design](seed, repeats)
    try:
        (folder / "images").mkdir(parents=True)
    except OSError as error:
        raise InputError(f"Cannot make {folder}: {error.strerror}. Name another.") from error
    digests = {}
    for name, image in made.images.items():
        digests[name] = fingerprint(image)
        Image.fromarray(image).save(folder / name)
    # So that responses to another export cannot be taken for this one's.
    tag = fingerprint(digests)[:5]
    lists = [
        [
            {"trial_id": f"t{tag}_{n}_{i:03}", "list_number": n} | trial
            for i, trial in enumerate(trials, 1)
        ]
        for n, trials in enumerate(made.lists, start=1)
    ]
    about = {"format": FORMAT, "design": design, "seed": seed, "experiment": made.experiment}
    (folder / MANIFEST).write_text(json.dumps(about | {"lists": lists, "images": digests}))
    for number, trials in enumerate(lists, start=1):
        # PsychoPy takes a list for several keys, and any other text for the name of one.
        keys = ({"response_keys": json.dumps(str(t["response_keys"]).split())} for t in trials)
        write_table(folder / f"list_{number}.csv", map(operator.or_, trials, keys))
    return Export(folder, made.experiment, lists, digests)


def read_export(folder: Path, experiment: str) -> Export:
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} has no {MANIFEST}. Set data.root to a folder from `export`.")
    content = read_json(folder / MANIFEST, dict[str, Any], "It must stay as it was exported.")
    if content["format"] > FORMAT:
        raise InputError(f"{folder} was exported by a newer tachisto. Upgrade to read it.")
    if content["experiment"] != experiment:
        raise InputError(
            f"{folder} holds {content['design']} trials. Use +experiment={content['experiment']}."
        )
    return Export(folder, experiment, content["lists"], content["images"])
