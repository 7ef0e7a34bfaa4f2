import sys

import numpy as np
import pytest

from helpers import TINY_DOTS, TINY_FOLDER, stock_trainer
from tachisto import InputError, load_classifier, load_study, rerun
from tachisto.analysis.intervals import Score, condition_estimate, jackknifed
from tachisto.analysis.psychometrics import fit_chance_to_ceiling
from tachisto.data import ImageFolder
from tachisto.models import Pixels
from tachisto.paradigms.robustness import Robustness
from tachisto.paradigms.robustness.analysis import Curve, column_of

# People's accuracy in Geirhos et al. (2021), at each percentage of the contrast.
CONTRASTS = np.array([100, 50, 30, 15, 10, 5, 3, 1])
PEOPLE = np.array([0.856, 0.827, 0.795, 0.734, 0.595, 0.353, 0.150, 0.062])


def test_peoples_contrast_curve_has_its_reference_fit():
    fit = fit_chance_to_ceiling(np.log10(CONTRASTS), PEOPLE, 1 / 16)
    assert fit[:3] == pytest.approx((0.8286, 0.3205, 0.1657), abs=0.002)
    mirrored = fit_chance_to_ceiling(-np.log10(CONTRASTS), PEOPLE, 1 / 16)
    assert mirrored[:2] == pytest.approx((-fit.threshold, -fit.spread), abs=1e-3)


@pytest.mark.hub
def test_the_fit_is_psignifits():
    psignifit = pytest.importorskip("psignifit")
    trials = np.column_stack([np.log10(CONTRASTS), np.rint(PEOPLE * 640), np.full(8, 640)])
    theirs = psignifit.psignifit(trials, experiment_type="16AFC", sigmoid="norm").parameter_estimate
    fit = fit_chance_to_ceiling(np.log10(CONTRASTS), PEOPLE, 1 / 16)
    assert (fit.threshold, fit.lapses) == pytest.approx(
        (theirs["threshold"], theirs["lambda"]), abs=0.003
    )


LEVELS = [0, 0.05, 0.1, 0.2, 0.35, 0.6, 0.9]


def simulated(seed, images=120, threshold=0.25):
    """Each image is lost from a level of its own, and is then right by chance."""
    rng = np.random.default_rng(seed)
    known = (rng.normal(threshold, 0.08, (images, 1)) > LEVELS) & (rng.random((images, 1)) < 0.85)
    right = known | (rng.random((images, len(LEVELS))) < 0.25)
    rows = [
        {"name": f"{seed} {n}", "label": n % 4}
        | {column_of("m", v): r for v, r in zip(LEVELS, own, strict=True)}
        for n, own in enumerate(right)
    ]
    return Curve("m", LEVELS, "linear", rows)


def test_a_thresholds_interval_covers_the_truth():
    covered = 0
    for seed in range(25):
        value, without = (curve := simulated(seed)).threshold(), curve.left_out()
        items = jackknifed(value, list(without.values()), list(without))
        found = condition_estimate([Score(value, items=items)], share=False)
        covered += found.low < 0.25 < found.high and found.high - found.low < 0.15
    assert covered >= 22


def test_a_curve_that_never_gets_there_says_so():
    assert "never falls" in simulated(0, threshold=5).why_no_threshold()
    assert "not clearly above chance" in simulated(0, threshold=-5).why_no_threshold()
    assert simulated(0).why_no_threshold() is None


def study(folder, *more):
    return (
        "+experiment=robustness",
        f"data.root={folder}",
        "model=raw_pixels",
        "model.size=16",
        *more,
    )


def levels_of(done, run=0):
    rows = done.rows(f"runs/{done.runs[run].name}/levels.csv")
    return {(row["manipulation"], float(row["level"])): float(row["accuracy"]) for row in rows}


def test_a_study_gives_curves_a_threshold_and_a_report(command, folder, negative):
    own = (
        "task.manipulations=[occlusion,rotation,my_changes.loss]",
        "+task.levels.loss=[0,2,4,6,8,10]",
    )
    done = command(*study(folder, "data.folds=5", *own))
    levels, metrics = levels_of(done), done.results[0]["metrics"]
    assert (levels["occlusion", 0], levels["occlusion", 1], levels["rotation", 180]) == (1, 0.5, 1)
    assert "falls in one step, from 0." in done.err and metrics["rotation/cost"] == 0
    found = load_study(done.study).conditions[0].estimate("loss/threshold")
    assert found.low < 5 < found.high and found.mean == pytest.approx(5, abs=2)
    assert (done.study / "figures/curve_occlusion.png").exists()
    assert load_classifier(done.study).classes == ["dark", "light"]


def test_no_clean_feature_is_scored_for_a_degraded_image(command, folder):
    frozen = "model=dot_net", "model.size=48", "model.freeze=all", "model.head=ridge"
    recipe = (
        "+experiment=robustness",
        f"data.root={folder}",
        *frozen,
        "task.manipulations=[contrast]",
    )
    for output in ("cold", "warm"):
        done = command(*recipe, "+task.levels.contrast=[0,1]", output=output)
        assert levels_of(done) == {("contrast", 1): 1, ("contrast", 0): 0.5}
    assert "a fit needs 4 levels" in done.err and "not pinned down" in done.out


def test_an_images_noise_depends_on_no_other_image_or_level(command):
    def right(output, *more):
        task = "task=robustness", "task.manipulations=[salt_and_pepper]"
        done = command(*TINY_DOTS, *task, *more, output=output)
        rows = done.rows(f"runs/{done.runs[0].name}/level_items.csv")
        return [row["salt_and_pepper/accuracy_0.1"] for row in rows]

    fewer = right("fewer", "data.test_per_class=5", "+task.levels.salt_and_pepper=[0.1]")
    assert right("all")[:15] == fewer


@pytest.fixture
def negative(tmp_path, monkeypatch):
    (tmp_path / "my_changes.py").write_text(
        "def negative(images, level, seed): return 255 - images if level else images\n"
        "def loss(images, level, seed): return images * (seed % 10 >= level)"
    )
    monkeypatch.syspath_prepend(tmp_path)
    yield "task.manipulations=[my_changes.negative]", "+task.levels.negative=[0,1]"
    sys.modules.pop("my_changes", None)


def test_ones_own_function_can_be_tested_and_trained_on(command, folder, negative):
    recipe = study(folder, *negative, "+task.levels.grayscal=[1]")
    assert "Did you mean greyscale" in command(*recipe, expect=2).err
    done = command("-m", *recipe[:-1], "task.train_on=null,my_changes.negative")
    assert levels_of(done) == {("negative", 0): 1, ("negative", 1): 0}
    assert 0 < levels_of(done, 1)["negative", 1] <= 1 and levels_of(done, 1) != levels_of(done)
    assert "Trained on one manipulation" in (done.study / "report.html").read_text()
    assert done.results[0]["provenance"]["fingerprints"]["code"]
    with pytest.raises(InputError, match=r"my_changes\.negative"):
        rerun(done.runs[0])


def test_a_saved_run_is_tested_as_it_is(command, folder):
    first = command(*TINY_FOLDER, f"data.root={folder}", output="first")
    saved = f"model.weights={first.runs[0] / 'checkpoints/model.ckpt'}", "trainer.max_epochs=0"
    done = command("+experiment=robustness", *TINY_FOLDER[1:], f"data.root={folder}", *saved)
    assert done.results[0]["metrics"]["test/loss"] == pytest.approx(
        first.results[0]["metrics"]["test/loss"]
    )


def test_it_runs_under_a_stock_trainer(folder, tmp_path):
    task, data = Robustness(Pixels(head="nearest"), ["power_equalisation"]), ImageFolder(folder)
    (trainer := stock_trainer(tmp_path)).fit(task, data)
    trainer.test(task, data, verbose=False)
    assert task.outcome.metrics["power_equalisation/accuracy_0"] == 1
