"""Launchers and DDP give the study that a plain sweep gives."""

import os
import sys
import threading

import cv2
import numpy as np
import pytest
import torch
import wandb
from conftest import TINY_DOTS
from test_studies import same_weights, weights

from tachisto.runs.catalogue import Catalogue
from tachisto.runs.forks import run_in_forks, stop_forks
from tachisto.runs.launch import gpu_shares, needs_launching
from tachisto.runs.plan import plan
from tachisto.settings import threads

SWEEP = ["-m", *TINY_DOTS, "task.optimizer=sgd", "task.lr=0.01,1e30", "trainer.accelerator=cpu"]


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_a_launcher_gives_the_plain_sweeps_study(command, launcher):
    plain = command(*SWEEP, output="plain", expect=1)
    two = ["hydra.launcher.n_jobs=2"] * (launcher == "joblib")
    launched = command(*SWEEP, f"hydra/launcher={launcher}", *two, expect=1)
    assert "Lower task.lr" in launched.err
    assert [run.name for run in launched.runs] == [run.name for run in plain.runs]
    assert {file.name for file in launched.study.iterdir()} == {
        file.name for file in plain.study.iterdir()
    }
    assert [result["status"] for result in launched.results] == ["finished", "failed"]
    assert launched.results[0]["metrics"] == pytest.approx(plain.results[0]["metrics"], abs=1e-4)
    assert launched.results[0]["provenance"]["threads"] == max(threads() // 2, 1)


def dying_network():
    if torch.initial_seed() == 0:
        os._exit(9)
    return plain_network()


def plain_network():
    return torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.ReLU())


def own(name):
    return "model=custom", "model.size=12", f"model.network._target_={__name__}.{name}"


@pytest.mark.parametrize(
    "way",
    [("hydra/launcher=joblib", "hydra.launcher.n_jobs=2"), ("threads=1",)],
    ids=["joblib", "forks"],
)
def test_a_worker_that_dies_costs_only_its_own_job(command, monkeypatch, way):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: False)
    done = command(
        "-m",
        *TINY_DOTS,
        *own("dying_network"),
        "seed=0,1,2",
        "trainer.accelerator=cpu",
        *way,
        expect=1,
    )
    assert [row["status"] for row in done.rows("results.csv")] == ["failed", "finished", "finished"]
    assert "its process was lost" in done.err


@pytest.mark.skipif(sys.platform != "linux", reason="forks are for Linux")
def test_forks_take_each_job_once_and_can_use_threads_that_the_parent_has_used(tmp_path):
    def work(number):
        cv2.setNumThreads(2)
        torch.set_num_threads(2)
        blurred = cv2.GaussianBlur(np.ones((900, 900), np.uint8), (5, 5), 1)
        with (tmp_path / str(number)).open("a") as file:
            print(int(torch.from_numpy(blurred).sum()), file=file)

    before = torch.get_num_threads()
    work("parent")
    forking = threading.Thread(target=run_in_forks, args=(work, [3, 5, 8, 9, 11], 2), daemon=True)
    forking.start()
    forking.join(60)
    stop_forks()
    torch.set_num_threads(before)
    written = {file.name: file.read_text() for file in tmp_path.iterdir() if file.is_file()}
    assert written == dict.fromkeys(["parent", "3", "5", "8", "9", "11"], "810000\n")


@pytest.mark.skipif(sys.platform != "linux", reason="forks are for Linux")
def test_forks_that_log_nothing_leave_the_parents_wandb_session_alone(tmp_path):
    with wandb.init(dir=tmp_path, mode="offline") as run:
        run_in_forks(lambda number: None, [0, 1], 2)
        run.log({"after": 1})
        assert run.summary["after"] == 1
    wandb.teardown()


def test_gpus_are_shared_out_by_their_visible_names():
    assert gpu_shares(None, 3, 1) == [["0"], ["1"], ["2"]]
    assert gpu_shares("4,6,7,9,1", 5, 2) == [["4", "6"], ["7", "9"]]
    assert gpu_shares(None, 0, 1) == []


def test_two_ranks_inside_a_sweep_learn_what_one_process_learns(command):
    # Odd sizes, so that the ranks' parts differ and a padded test set would show.
    odd = "data.train_per_class=22", "data.test_per_class=11", "data.batch_size=15"
    done = command(
        *SWEEP,
        *own("plain_network"),
        *odd,
        "task.lr=0.05",
        "trainer.devices=1,2",
        "trainer.precision=32",
    )
    torch.testing.assert_close(*map(weights, done.runs))
    single, shared = done.results
    assert shared["metrics"] == pytest.approx(single["metrics"], abs=1e-5)
    assert [row["name"] for row in done.rows(done.runs[1] / "items.csv")] == [
        f"test {i}" for i in range(33)
    ]
    for one, other in zip(*(done.rows(run / "curves.csv") for run in done.runs), strict=True):
        assert list(map(float, one.values())) == pytest.approx(
            list(map(float, other.values())), abs=1e-5
        )


def test_one_thread_a_job_runs_them_side_by_side_to_the_same_weights(command, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    recipe = ["-m", *TINY_DOTS, "threads=1", "trainer.accelerator=cpu"]
    for more, launched in [
        (["seed=0,1"], True),
        (["seed=1"], False),
        (["seed=0,1", "threads=2"], False),
        (["seed=0,1", "hydra/launcher=basic"], False),
        (["seed=0,1", *own("Net")[:2], "model.network._target_=__main__.Net"], False),
    ]:
        assert needs_launching(plan([*recipe[1:], *more], True, Catalogue())) == launched
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        alone = command(*recipe, "seed=1", output="alone")
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)
    assert alone.results[0]["provenance"]["threads"] == 1
    assert same_weights(command(*recipe, "seed=0,1").runs[1], alone.runs[0])
