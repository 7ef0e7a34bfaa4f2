"""A study survives an upgrade and a move."""

import json
import shutil
import tarfile

import pytest
import torch
from hydra.utils import get_object

import tachisto
from helpers import ROOT, TINY_FOLDER
from tachisto.models.backbones.small import DotNet
from tachisto.tasks import Classification

PIXELS = ["-m", "+experiment=classify", "model=pixels", "data.size=16"]


def test_moved_data_and_weights_are_the_same_condition(command, folder, tmp_path):
    torch.save(DotNet().body.state_dict(), tmp_path / "w.pt")
    recipe = "-m", *TINY_FOLDER, "trainer.max_epochs=1"
    command(*recipe, f"data.root={folder}", f"model.weights={tmp_path / 'w.pt'}", "seed=0,1")
    moved = f"data.root={folder.rename(tmp_path / 'pictures')}"
    weights = f"model.weights={(tmp_path / 'w.pt').rename(tmp_path / 'v.pt')}"
    done = command(*recipe, moved, weights, "seed=1,2")
    assert done.err.count("already run") == 1 and "the place of their files" in done.out
    assert [row["n"] for row in done.rows("summary.csv")] == ["3"]
    assert "the same" in command("rerun", done.runs[1]).out


def test_another_library_or_device_is_told_of_and_makes_no_condition(command, folder):
    (run,) = (done := command(*PIXELS, f"data.root={folder}")).runs
    (result,) = done.results
    result["provenance"]["versions"]["torch"] = "2.0.0"
    result["provenance"] |= {"device": "cuda", "device_name": "A card"}
    (run / "result.json").write_text(json.dumps(result))
    done = command(*PIXELS, f"data.root={folder}", "seed=0,1")
    assert "already run" in done.err and len(done.rows("summary.csv")) == 1
    assert "differ in device (A card, " in done.out and "torch (2.0.0, " in done.out


def test_a_new_version_of_a_method_is_neither_reused_nor_compared(command, folder, monkeypatch):
    command(*PIXELS, f"data.root={folder}")
    monkeypatch.setattr(Classification, "method_version", 7)
    done = command(*PIXELS, f"data.root={folder}")
    assert [row["method"] for row in done.rows("summary.csv")] == ["null", "Classification 7"]
    assert not (done.study / "differences.csv").exists()


@pytest.fixture
def stored(tmp_path):
    """Written in format 1, with its pictures then blanked to keep the archive small."""
    with tarfile.open(ROOT / "tests/stored/format_1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.mark.parametrize(
    ("name", "section"),
    [
        ("classify", "Confusion matrix"),
        ("dots", "Learning curves"),
        ("detect", "Worst first"),
        ("dots_search", "Search against overlap"),
        ("retrieval", "Random queries"),
        ("dots_prototype", "typicality gradient"),
        ("dots_replay", "Beside people"),
        ("lab_number", "Beside people"),
        ("numerosity_controls", "Signatures"),
        ("numerosity_compare", "Signatures"),
    ],
)
def test_a_study_of_format_1_reports_whole(command, stored, name, section):
    study = stored / "outputs" / name
    before = {file: file.read_bytes() for file in study.glob("runs/*/result.json")}
    command("report", study)
    assert section in (study / "report.html").read_text(encoding="utf-8")
    for run in tachisto.load_study(study).runs:
        file = run.folder / "result.json"
        assert file.read_bytes() == before.pop(file)
        assert run.metrics == json.loads(file.read_bytes())["metrics"]
        assert all(get_object(run.config[part]["_target_"]) for part in ("data", "model", "task"))
    assert not before


def test_a_study_of_format_1_grows_and_its_classifier_predicts(command, stored):
    recipe = "-m", "+experiment=classify", "model=hog", "model.size=32", "trainer.precision=32-true"
    shutil.copytree(stored / "outputs/classify", stored / "out/classify")
    done = command(*recipe, f"data.root={stored / 'photos'}", "seed=0,1,2")
    assert done.err.count("already run") == 2
    assert [row["n"] for row in done.rows("summary.csv")] == ["3"]
    items = done.rows(done.runs[0] / "items.csv")
    found = tachisto.load_classifier(done.runs[0]).predict(
        stored / "photos" / i["name"] for i in items
    )
    assert [one.label for one in found] == [item["predicted"] for item in items]


def test_a_retriever_an_export_and_stimuli_of_format_1_open(command, stored):
    shutil.copytree(stored / "outputs/retrieval", stored / "out/retrieval")
    files = f"data.root={stored / 'album'}", f"data.annotations={stored / 'captions.csv'}"
    done = command("+experiment=retrieval", "model=pixels", "trainer.precision=32-true", *files)
    assert "already run" in done.err
    assert (
        tachisto.load_retriever(done.study).by_image(stored / "album/04.png")[0].image.stem == "04"
    )

    lab = f"data.root={stored / 'export'}", f"data.responses={stored / 'responses.csv'}"
    small = "model=pixel_statistics", "data.train_images=30"
    (now,) = command("+experiment=lab_number", *lab, *small, output="lab").results
    (then,) = tachisto.load_study(stored / "outputs/lab_number").runs
    assert now["metrics"]["people/accuracy"] == then.metrics["people/accuracy"]

    (saved := tachisto.DotDistortions(length=1)).load(stored / "stimuli.npz")
    assert (saved[3][0] == tachisto.DotDistortions(length=4, seed=3, train_like=False)[3][0]).all()
