import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import rightly, write_responses
from tachisto import InputError, export_trials
from tachisto.lab.responses import read_responses


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    return export_trials("comparison", tmp_path_factory.mktemp("export") / "trials", repeats=1)


@pytest.fixture
def responses(tmp_path, export):
    (tmp_path / "data").mkdir()
    return write_responses(tmp_path / "data/whole.csv", export, rightly, people=1).parent


def keys_of(read):
    return ["fj"[answer] for answer in read.answer]


IDLE = {
    "quit.csv": "consent.keys,participant,expName,\nspace,p3,dots,\n",
    "practised.csv": "practice.keys,participant\nf,p4\nj,p4\n",
    "empty.csv": "",
    "header.csv": "participant,trial_id,response\n",
    "screens.json": '[{"trial_type": "instructions", "rt": 70}]',
}


def test_files_without_answers_are_left_out_and_counted(export, responses):
    alone = read_responses(responses, export)
    for name, text in IDLE.items():
        (responses / name).write_text(text)
    for name in ("list_1.csv", "design.json"):
        shutil.copy(export.folder / name, responses)
    read = read_responses(responses, export)
    assert read.fingerprint == alone.fingerprint
    assert any(note.startswith("7 file(s) hold no answer") for note in read.notes)


@pytest.mark.parametrize(("old", "new"), [("trial_id", "item"), ("response", "pressed")])
def test_a_file_with_answers_is_never_left_out(export, responses, old, new):
    text = (responses / "whole.csv").read_text().replace(old, new).replace("Zelda", "Link")
    text = text.replace(",f", ",box1").replace(",j", ",box2") if new == "pressed" else text
    (responses / "other.csv").write_text(text)
    with pytest.raises(InputError, match=f"other.csv has no column named {old}"):
        read_responses(responses, export)


@pytest.mark.parametrize(
    ("column", "left", "right"),
    [("key_press", 70, 74), ("key_press", 37.0, 39.0), ("response", "KeyF", "KeyJ")],
)
@pytest.mark.parametrize("layout", ["list", "lines", "object", "csv"])
def test_jspsychs_files_in_each_version(export, tmp_path, column, left, right, layout):
    wanted = [rightly(0, trial) for trial in export.lists[0]]
    rows = [{"trial_type": "html", "time_elapsed": 1, "rt": 9, column: 32, "trial_id": None}] + [
        {"trial_type": "image", "time_elapsed": 2, "rt": 650, column: left if key == "f" else right}
        | {"trial_id": trial["trial_id"]}
        for trial, key in zip(export.lists[0], wanted, strict=True)
    ]
    cells = [rows[0], *(row.values() for row in rows)]
    text = {
        "list": json.dumps(rows, indent=1),
        "lines": json.dumps(rows[:9]) + "\n" + json.dumps(rows[9:]),
        "object": json.dumps({"subject": "p1", "data": {"all": rows}}),
        "csv": "\n".join(",".join(map(str, row)) for row in cells),
    }[layout]
    (file := tmp_path / ("a.csv" if layout == "csv" else "a.json")).write_text(text)
    read = read_responses(file, export)
    assert keys_of(read) == wanted and set(read.seconds) == {0.65}


BUILDER = """
import sys
from unittest.mock import MagicMock
import numpy as np
from psychopy import data, experiment
from psychopy.experiment.components.keyboard import KeyboardComponent
from psychopy.experiment.exports import IndentingBuffer

study = experiment.Experiment()
keyboard = KeyboardComponent(study, "trial", name="answer", allowedKeys="$response_keys")
study.addRoutine("trial").addComponent(keyboard)
keyboard.writeFrameCode(frame := IndentingBuffer(target="PsychoPy"))
answer = MagicMock(status=0)
names = {"np": np, "answer": answer, "win": MagicMock(), "thisExp": MagicMock()}
names |= dict.fromkeys(["NOT_STARTED", "t", "tThisFlip", "tThisFlipGlobal", "frameN"], 0)
names |= {"STARTED": 1, "frameTolerance": 0, "_answer_allKeys": []}
names |= data.importConditions(sys.argv[1])[-1]
for _ in range(2):
    exec(frame.getvalue(), names)
print("keys:", answer.getKeys.call_args.kwargs["keyList"])
"""


@pytest.mark.hub
def test_psychopy_builders_own_code_listens_for_each_key(tmp_path):
    if not (installed := Path(sys.prefix, "psychopy")).exists():
        pytest.skip("`make test-real` installs PsychoPy")
    export = export_trials("search", tmp_path / "trials", repeats=1)
    done = subprocess.run(
        [sys.executable, "-c", BUILDER, export.folder / "list_1.csv"],
        env=os.environ | {"PYTHONPATH": str(installed), "HOME": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert "keys: ['a', 'b', 'c', 'n']" in done.stdout, done.stderr
