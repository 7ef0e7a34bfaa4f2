import csv
import json
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image

from tachisto.runs.cli import main
from tachisto.runs.verbs import VERBS
from tachisto.stimuli.prototypes import sample_session

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
TINY_DOTS = [
    "+experiment=dots",
    "data.train_per_class=20",
    "data.val_per_class=4",
    "data.test_per_class=10",
    "data.batch_size=16",
    "trainer.max_epochs=2",
    "trainer.val_check_interval=1.0",
]
TINY_PROBE = [
    "data.sets=[area,radius,hull]",
    "data.numbers=[1,4,8,14,20,30]",
    "data.train_per_class=3",
    "data.test_per_class=2",
    "data.layouts=4",
]


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    """No test sees the developer's cache or W&B login."""
    home = tmp_path_factory.mktemp("home")
    for name in [name for name in os.environ if name.startswith(("WANDB_", "TACHISTO_CACHE"))]:
        monkeypatch.delenv(name)
    for name in (
        "TACHISTO_CACHE",
        "NETRC",
        "WANDB_CONFIG_DIR",
        "WANDB_DATA_DIR",
        "WANDB_CACHE_DIR",
    ):
        monkeypatch.setenv(name, str(home / name.lower()))


@pytest.fixture
def real_data():
    folder = os.environ.get("TACHISTO_TEST_DATA")
    if not folder:
        pytest.skip("TACHISTO_TEST_DATA is not set")
    return Path(folder)


@dataclass
class Finished:
    status: int
    out: str
    err: str
    output: Path

    @property
    def study(self):
        (study,) = self.output.iterdir()
        return study

    def rows(self, name):
        with (self.study / name).open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    @property
    def runs(self):
        return [self.study / "runs" / row["run"] for row in self.rows("results.csv")]

    @property
    def results(self):
        return [json.loads((run / "result.json").read_text()) for run in self.runs]


@pytest.fixture
def command(tmp_path, capsys):
    """Runs the command line in this process, with W&B off."""

    def run(*arguments, output="out", expect=0):
        own = [] if arguments[0] in VERBS else [f"output={tmp_path / output}", "logger=none"]
        with pytest.raises(SystemExit) as exit_:
            main([*map(str, arguments), *own])
        out, err = capsys.readouterr()
        assert exit_.value.code == expect, err
        return Finished(exit_.value.code, out, err, tmp_path / output)

    return run


def make_folder(root, classes=("dark", "light"), count=10, size=(24, 20), seed=0):
    """Noise images whose brightness gives their class."""
    rng = np.random.default_rng(seed)
    for label, name in enumerate(classes):
        (root / name).mkdir(parents=True)
        for index in range(count):
            pixels = rng.integers(0, 50, (size[1], size[0], 3)) + 200 * label // (len(classes) - 1)
            Image.fromarray(pixels.astype(np.uint8)).save(root / name / f"{index:03}.png")
    return root


@pytest.fixture
def folder(tmp_path):
    return make_folder(tmp_path / "photos")


TINY_SEARCH = [
    "data.train_shapes=24",
    "data.train_displays=8",
    "data.val_displays=6",
    "data.test_displays=8",
    "trainer.max_epochs=1",
]
# File, label, x, y, width, height. The images are 200×100, and c.png has no objects.
BOXES = [
    ("a.png", "car", 10, 20, 60, 40),
    ("a.png", "traffic light", 120.5, 10, 20, 50.25),
    ("b.png", "car", 0, 0, 200, 100),
]


@pytest.fixture
def street(tmp_path):
    """Three images, their boxes as CSV, and detections that get the first box half right."""
    root = tmp_path / "street"
    root.mkdir()
    for seed, name in enumerate("abc"):
        pixels = np.random.default_rng(seed).integers(0, 255, (100, 200, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(root / f"{name}.png")
    lines = ["image,label,x,y,width,height", *(",".join(map(str, b)) for b in BOXES), "c.png"]
    (tmp_path / "boxes.csv").write_text("\n".join(lines))
    found = [(*BOXES[0][:5], 30), BOXES[1], ("c.png", "car", 5, 5, 20, 20)]
    entries = [{"image_id": n, "category_id": c, "bbox": b, "score": 0.9} for n, c, *b in found]
    (tmp_path / "found.json").write_text(json.dumps(entries, indent=1))
    return root


COLOURS = {"red": (200, 30, 30), "green": (30, 200, 30), "blue": (30, 30, 200)}


@pytest.fixture
def album(tmp_path):
    """Thirty blotchy images of three colours, and captions.csv beside them, which names it."""
    root, rng, lines = tmp_path / "album", np.random.default_rng(0), ["image,caption"]
    root.mkdir()
    for index in range(30):
        word, colour = list(COLOURS.items())[index % 3]
        blotches = (colour + rng.integers(-30, 30, (6, 8, 3))).astype(np.uint8)
        Image.fromarray(blotches).resize((80, 60)).save(root / f"{index:02}.png")
        lines += [f"{index:02}.png,A {word} {kind}." for kind in (f"thing{index}", "wall at night")]
    (tmp_path / "captions.csv").write_text("\n".join(lines))
    return root


def write_sessions(path, people=4, seed=0):
    """Short sessions, laid out as Hu and Nosofsky's; people are right four times in five."""
    rng = np.random.default_rng(seed)
    header = ["subject", "condition", "phase", "trial", "pattern_type", "category", "response"]
    rows = [header + [f"{axis}{dot}" for dot in range(1, 10) for axis in "xy"]]
    for person in range(people):
        condition = ["low", "high"][person % 2]
        session = sample_session(condition, 3, 3, 9 + person, 1, person)
        for trial, (points, label, kind, _) in enumerate(zip(*vars(session).values(), strict=True)):
            response = (label + (rng.random() > 0.8)) % 3 + 1
            about = [f"Zelda{person // 2}", condition, 1 + (kind >= 0), trial, max(kind, 0) + 1]
            rows.append([*about, label + 1, response, *(points.ravel() - 25)])
    path.write_text("\n".join(",".join(map(str, row)) for row in rows))
    return path


def write_responses(path, export, respond, people=2):
    """A plain response file. `respond(person, trial)` gives a key."""
    lines = ["participant,trial_id,response"]
    for person in range(people):
        for trial in export.lists[person % len(export.lists)]:
            lines.append(f"Zelda{person},{trial['trial_id']},{respond(person, trial)}")
    path.write_text("\n".join(lines))
    return path


def rightly(person, trial):
    return trial["correct_key"] or "f"
