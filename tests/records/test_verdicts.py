"""What a study prints of its scores: intervals, baselines, comparisons and probabilities."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from scipy import special, stats

import tachisto
from helpers import TINY_DOTS
from tachisto.analysis.calibration import confidence, fit_temperature
from tachisto.tasks import Task

PIXELS = ["+experiment=classify", "model=pixels", "model.size=16", "data.size=16"]


def write_blotches(root, counts, signal, seed=0):
    """Classes of coarse noise, whose brightness differs by `signal`."""
    rng = np.random.default_rng(seed)
    for label, count in enumerate(counts):
        (root / f"c{label}").mkdir(parents=True)
        for index in range(count):
            cells = rng.normal(110 + signal * label, 30, (8, 8)).clip(0, 255).astype(np.uint8)
            Image.fromarray(cells).resize((16, 16), 0).save(root / f"c{label}/{index}.png")
    return root


@pytest.fixture
def fixed(tmp_path):
    for seed, name in enumerate(["train", "test"]):
        write_blotches(tmp_path / "fixed" / name, [60, 60], 10, seed)
    return [*PIXELS, f"data.root={tmp_path / 'fixed'}", "data.val_per_class=0"]


def ends(row, metric="test/accuracy_"):
    return [float(row[f"{metric}ci_{end}"]) for end in ("low", "high")]


def test_more_seeds_on_a_fixed_test_folder_leave_the_interval_of_its_images(command, fixed):
    for seeds in ("0", "0,1,2,3"):
        done = command("-m", *fixed, f"seed={seeds}")
        (row,) = done.rows("summary.csv")
        right = round(120 * float(row["test/accuracy_mean"]))
        wilson = stats.binomtest(right, 120).proportion_ci(method="wilson")
        assert ends(row) == pytest.approx(wilson, abs=0.002)
        assert "models trained on these training images" in done.out


def test_deterministic_methods_get_a_verdict_from_one_seed(command, fixed):
    done = command("-m", *fixed, "model.head=nearest,nearest_cosine", "model.size=8")
    (row,) = done.rows("differences.csv")
    assert row["verdict"] == "lower" and ends(row, "")[1] < 0


def test_any_two_conditions_are_compared_and_the_table_takes_neighbours(fixed, tmp_path):
    sizes = "data.train_per_class=2,5,10,20,60"
    study = tachisto.run(*fixed, sizes, "seed=0,1", "logger=none", f"output={tmp_path / 'out'}")
    table = study.frame("differences")
    assert list(table["minus"]) == [f"train_per_class={n}" for n in (2, 5, 10, 20)]
    assert (table["corrected_p"] >= table["p"]).all() and (table["corrected_p"] > table["p"]).any()
    far = study.compare({"data.train_per_class": 60}, "train_per_class=2")
    assert far.difference.mean == pytest.approx(table["mean"].sum())
    assert far.difference.low < far.difference.mean < far.difference.high
    with pytest.raises(tachisto.InputError, match=r"fits 0 conditions.*train_per_class=5"):
        study.compare({"data.train_per_class": 3}, "train_per_class=2")


def test_a_study_stored_without_its_design_gets_intervals_from_its_items(command, fixed, tmp_path):
    done = command("-m", *fixed, "seed=0,1")
    (before,) = done.rows("summary.csv")
    for run, result in zip(done.runs, done.results, strict=True):
        del result["files"], result["provenance"]["design"], result["details"]["settled"]
        (run / "result.json").write_text(json.dumps(result | {"format": 1}))
    command("report", done.study)
    assert done.rows("summary.csv") == [before]
    shutil.rmtree(done.runs[1])
    assert "The test set is fixed" in command("report", done.study).out


def test_unequal_classes_lead_with_balanced_accuracy_beside_the_majoritys_score(command, tmp_path):
    root = write_blotches(tmp_path / "photos", [190, 10], signal=0)
    done = command("-m", *PIXELS, "model.head=ridge", f"data.root={root}", "seed=0,1")
    first, second = (line.split() for line in done.out.splitlines() if line.startswith("test/"))
    assert (first[0], first[2], first[-1]) == ("test/balanced_accuracy", "0.5000", "0.5000")
    assert (second[0], second[2], second[-1]) == ("test/accuracy", "0.9500", "0.9500")
    assert "majority baseline 0.9500" in done.err
    for name in ("summary.md", "summary.tex", "report.html"):
        text = (done.study / name).read_text(encoding="utf-8")
        assert "majority baseline" in text and "balanced" in text
    (row,) = done.rows("summary.csv")
    assert float(row["test/accuracy_baseline"]) == 0.95 and ends(row)[0] < 0.93


@pytest.mark.parametrize("scale", [0.2, 1, 30])
def test_a_known_temperature_is_recovered(scale):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (6000, 5))
    labels = (special.softmax(logits, axis=1).cumsum(axis=1) < rng.random((6000, 1))).sum(axis=1)
    assert fit_temperature(scale * logits, labels) == pytest.approx(scale, rel=0.06)


def test_a_few_right_answers_promise_no_certainty():
    scores = np.tile([5.0, 0], (8, 1))
    assert confidence(scores, fit_temperature(scores, np.zeros(8, int))) == pytest.approx(
        0.9, abs=1e-3
    )


@pytest.mark.parametrize(
    "model", [("model=dot_net", "model.size=48"), ("model=pixels", "model.head=ridge")]
)
def test_predict_is_about_as_sure_as_it_is_right(command, tmp_path, model):
    root = write_blotches(tmp_path / "photos", [250, 250], signal=14)
    recipe = *model, "task.label_smoothing=0.6", "data.val_per_class=0.4"
    done = command("+experiment=classify", "data.size=16", f"data.root={root}", *recipe)
    new = write_blotches(tmp_path / "new", [200, 200], signal=14, seed=1)
    found = tachisto.load_classifier(done.study).predict(new)
    right = np.mean([one.label == one.image.parent.name for one in found])
    assert right > 0.65
    assert np.mean([one.probability for one in found]) == pytest.approx(right, abs=0.06)


def test_without_validation_images_no_probability_is_given(command, fixed, tmp_path):
    done = command("predict", command(*fixed).study, tmp_path / "fixed/test/c0/0.png")
    assert done.out.endswith(',""\n') and "data.val_per_class" in done.err


def test_a_detectors_one_run_has_intervals_and_a_percentage_is_refused(command, street, tmp_path):
    files = street, tmp_path / "boxes.csv", tmp_path / "found.json"
    keys = ("data.root", "data.annotations", "model.path")
    detect = ["+experiment=detect", "model=predictions", *map("{}={}".format, keys, files)]
    (row,) = command(*detect).rows("summary.csv")
    for metric in ("test/map_", "test/mean_iou_"):
        assert 0 <= ends(row, metric)[0] < float(row[f"{metric}mean"]) < ends(row, metric)[1] <= 1
    assert "For 50%, give 0.5" in command(*detect, "task.score_threshold=50", expect=2).err
    assert "No detection reaches" in command(*detect, "task.score_threshold=0.95").err
    for threshold in (50, float("nan")):
        with pytest.raises(tachisto.InputError, match="score_threshold"):
            tachisto.score_detections(*files, score_threshold=threshold)
    files[2].write_text(files[2].read_text().replace("0.9", "90"))
    assert "such as 50" in command(*detect, expect=2).err
    assert tachisto.score_detections(*files, score_threshold=50)["recall"] == pytest.approx(2 / 3)


class Brightness(Task):
    def __init__(self, model, **_):
        super().__init__(model)

    def test_step(self, batch, batch_idx):
        light = batch[0].mean(dim=(1, 2, 3))
        self.log_dict({"test/light": light.mean(), "test/other": 1.0})
        return {"light": light}


def test_a_task_of_ones_own_gets_intervals_from_its_items(command, fixed):
    done = command("-m", *fixed, f"task._target_={__name__}.Brightness", "seed=0,1")
    (row,) = done.rows("summary.csv")
    light = tachisto.load_study(done.study).frame("items").query("seed == 0")["light"]
    assert ends(row, "test/light_") == pytest.approx(
        stats.ttest_1samp(light, 0).confidence_interval()
    )
    assert row["test/other_ci_low"] == "" and "has no interval" in done.out


def test_generated_seeds_that_all_score_alike_still_have_an_interval(command):
    easy = "data.distortion=0", "trainer.max_epochs=8"
    (row,) = command("-m", *TINY_DOTS, *easy, "seed=0,1").rows("summary.csv")
    assert float(row["test/accuracy_sd"]) == 0
    assert ends(row) == pytest.approx(
        stats.binomtest(60, 60).proportion_ci(method="wilson"), abs=0.005
    )


def test_one_simulated_participant_gets_no_interval_and_no_verdict(command):
    done = command(
        "+experiment=dots_prototype", "model=prototype", "data.distortion=low,high", "seed=0"
    )
    assert [row["verdict"] for row in done.rows("differences.csv")] == ["cannot tell: one seed"]
    assert not done.rows("summary.csv")[0]["test/accuracy_new_ci_low"] and "-m seed=" in done.out
