import subprocess
import sys

import pytest
import yaml
from conftest import ROOT, TINY_DOTS, make_folder

from tachisto.runs.catalogue import Catalogue
from tachisto.runs.plan import plan


def configs(*arguments, multirun=False):
    return [job.config for job in plan(list(map(str, arguments)), multirun, Catalogue())]


def test_help_lists_every_experiment_and_the_keys(command):
    text = command("--help").out
    for file in (ROOT / "conf" / "experiment").glob("*.yaml"):
        assert f"\n  {file.stem} " in text
        assert yaml.safe_load(file.read_text())["description"]
    assert "data.distortion" in text and "TACHISTO_CACHE" in text


@pytest.mark.parametrize(
    ("mistake", "answer"),
    [
        ("data.distorton=3", "Did you mean data.distortion?"),
        ("+data.distorton=3", "Did you mean data.distortion?"),
        ("sed=1", "Did you mean seed?"),
        ("data.distortion=1,4.5", "one of 0, 1, 2, 3, 4, 5, 6, 7.7, 8.6, 9.7"),
        ("model=alexnot", "Did you mean alexnet?"),
        ("augment=none,flop", "flip"),
        ("+experiment=dot", "dots_tutorial"),
        ("task.optimizer=adma", "sgd, adam, adamw"),
        ("task.lr=fast", "a number above 0"),
        ("trainer.max_epochs=-1", "a whole number"),
        ("trainer.devices=0", "a whole number"),
        ("trainer.precision=16", "bf16-mixed"),
        ("seed=1.5", "a whole number"),
        ("seed=range(20000)", "20,000 jobs"),
        ("data.train_per_class=0.5", "a whole number"),
        ("data.categories=[3,3]", "different whole numbers"),
        ("model.weights=absent.pt", "an existing file"),
        ("model=timm", "needs model.name="),
        ("data.train_images=9", "Unknown key 'data.train_images'"),
        ("study=../up", "without slashes"),
        ("logger.project=a/b", "without /"),
        ("model.cut=(a", "quote a value"),
        ("hydra/launcher=jobleb", "joblib"),
    ],
)
def test_a_mistake_is_answered_before_any_job(command, mistake, answer):
    finished = command("-m", *TINY_DOTS, mistake, expect=2)
    assert answer in finished.err
    assert not finished.output.exists()


@pytest.mark.parametrize("argument", ["--help", "data.distortion=4.5", "data.oops=1"])
def test_quick_answers_import_nothing_heavy(argument):
    traced = [sys.executable, "-X", "importtime", ROOT / "train.py", "+experiment=dots", argument]
    log = subprocess.run(traced, capture_output=True, text=True, check=False).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "yaml" in imported and not imported & {"torch", "numpy", "matplotlib", "wandb"}


def test_a_bad_layer_in_the_last_cell_stops_the_first(command):
    finished = command("-m", *TINY_DOTS, "model.cut=conv3,conv9", expect=2)
    assert "conv4" in finished.err and not finished.output.exists()


def test_a_sweep_needs_m_unless_the_experiment_is_one(command):
    assert "Add -m" in command(*TINY_DOTS, "seed=0,1", expect=2).err
    cells = configs("+experiment=dots_distortion", "data.distortion=2,4")
    assert [(c["data"]["distortion"], c["seed"]) for c in cells] == [
        (level, seed) for level in (2, 4) for seed in (0, 1, 2)
    ]


def test_classify_asks_for_its_folder(command):
    assert "needs data.root=" in command("+experiment=classify", expect=2).err


@pytest.mark.parametrize("name", ["été (2), [new]", "007", "a=b c", "it's"])
def test_a_path_is_taken_as_typed(tmp_path, monkeypatch, name):
    (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    for typed in (name, f"~/{name}", f'"{tmp_path / name}"'):
        (config,) = configs("+experiment=classify", f"data.root={typed}")
        assert config["data"]["root"] == str(tmp_path / name)


def test_results_never_go_into_the_data_folder(command, tmp_path):
    make_folder(tmp_path)
    assert (
        "never written to" in command("+experiment=classify", f"data.root={tmp_path}", expect=2).err
    )


def test_an_experiment_of_ones_own(command, tmp_path):
    (tmp_path / "my conf" / "experiment").mkdir(parents=True)
    (tmp_path / "my conf" / "experiment" / "mine.yaml").write_text(
        "# @package _global_\ndefaults: [dots, _self_]\ndata: {distortion: 2}\n"
    )
    shown = command("--config-dir", tmp_path / "my conf", "+experiment=mine", "--cfg", "job").out
    config = yaml.safe_load(shown)
    assert (config["study"], config["data"]["distortion"]) == ("mine", 2)


def test_torchmetrics_is_whole_once_it_is_asked_for():
    script = """
import sys
from tachisto.runs.process import heavy_imports
with heavy_imports():
    import lightning, torch
assert "torchmetrics.functional" not in sys.modules
from torchmetrics.classification import BinaryAccuracy
import torchmetrics
metric = torchmetrics.Accuracy("binary")
assert isinstance(metric, BinaryAccuracy)
assert isinstance(metric, lightning.pytorch.core.module.Metric)
print(float(metric(torch.tensor([1, 0]), torch.tensor([1, 1]))))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "0.5\n"
