import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.linear_model import RidgeCV

from helpers import TINY_DOTS, TINY_FOLDER
from tachisto import activations, load_study
from tachisto.analysis.intervals import Score, condition_estimate
from tachisto.analysis.metric_kinds import judged
from tachisto.models import DotNet
from tachisto.models.heads import RELATIVE_PENALTIES
from tachisto.paradigms.layers.analysis import scores_of_layer


def table(done, name, run=0):
    return done.rows(f"runs/{done.runs[run].name}/{name}.csv")


def test_the_best_layer_is_chosen_on_validation_and_models_meet_best_against_best(command):
    sizes = [own for own in TINY_DOTS if "per_class" in own]
    layers = "model=dot_net,pixels", "data=dots", "seed=0,1"
    done = command("-m", "+experiment=layers", *layers, *sizes, "task.pool=grid")
    for run, result in enumerate(done.results):
        rows = table(done, "layers", run)
        (best,) = (row for row in rows if row["best"] == "1")
        assert float(best["val"]) == max(float(row["val"]) for row in rows)
        assert result["metrics"]["test/accuracy"] == result["metrics"][f"{best['layer']}/accuracy"]
    assert [row["layer"] for row in table(done, "layers")][:2] == ["relu1", "relu2"]
    assert [row["metric"] for row in done.rows("differences.csv")] == ["test/accuracy"]


def test_a_number_is_predicted_as_scikit_learn_predicts_it(command, tmp_path):
    (root := tmp_path / "photos").mkdir()
    rng, lines = np.random.default_rng(0), ["file,rating"]
    for n, level in enumerate(rng.uniform(0, 150, 60)):
        Image.fromarray((rng.integers(0, 100, (48, 48)) + level).astype(np.uint8)).save(
            root / f"{n:02}.png"
        )
        lines.append(f"{n:02},{level + rng.normal(0, 20):.2f}")
    (root / "ratings.csv").write_text("\n".join(lines))
    torch.save(DotNet(size=48).body.state_dict(), weights := tmp_path / "w.pt")
    data = (
        f"data.root={root}",
        "data.labels=ratings.csv",
        "data.target=rating",
        "data.near_copies=false",
    )
    done = command(
        "+experiment=layers", *data, "model=dot_net", "model.size=48", f"model.weights={weights}"
    )
    x = activations(root, DotNet(weights, 48), "relu1", "mean")["relu1"].astype(float)
    y = np.array([float(line.split(",")[1]) for line in lines[1:]])
    test, val = (
        [int(row["name"][:2]) for row in table(done, name)] for name in ("items", "val_items")
    )
    train = np.setdiff1d(range(60), test + val)
    ridge = RidgeCV(x[train].var(axis=0).sum() * np.array(RELATIVE_PENALTIES)).fit(
        x[train], y[train]
    )
    found = load_study(done.study).conditions[0].estimate("relu1/correlation")
    assert found.mean == pytest.approx(np.corrcoef(ridge.predict(x[test]), y[test])[0, 1], abs=1e-3)
    assert found.low < found.mean < found.high
    assert "needs classes" in command(*TINY_FOLDER, *data, output="classes", expect=2).err


def test_a_correlations_interval_covers_the_truth():
    rng, covered = np.random.default_rng(0), 0
    for study in range(300):
        pairs = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 100)
        rows = [
            {"name": f"{study} {n}", "from a": a, "target": b} for n, (a, b) in enumerate(pairs)
        ]
        ((_, value, items),) = scores_of_layer(rows, "a", numeric=True)
        found = judged(
            "a/correlation", condition_estimate([Score(value, items=items)], share=False)
        )
        covered += found.low < 0.6 < found.high
    assert 0.92 <= covered / 300 <= 0.985


def test_a_cut_is_worded_as_before_its_layer(command, folder):
    done = command(
        "-m", *TINY_FOLDER, f"data.root={folder}", "model.cut=conv2,conv3", "trainer.max_epochs=1"
    )
    assert "before conv3" in done.out


def test_no_layer_is_chosen_without_validation_images(command, folder):
    recipe = "+experiment=layers", "model=dot_net", f"data.root={folder}", "data.val_per_class=0"
    assert "data.val_per_class above 0" in command(*recipe, expect=2).err
