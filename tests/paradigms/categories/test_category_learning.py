"""The prototype design, its observers, and the replay of people's trials."""

import copy
import csv
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score
from torch.nn import functional

from helpers import write_sessions
from tachisto import InputError
from tachisto.models import ExemplarModel, PatternNet, Pixels, PrototypeModel, Torchvision
from tachisto.models.learners import OwnNetworks, ReadOut, _pictures
from tachisto.paradigms.categories import RecordedSessions
from tachisto.paradigms.categories.choice_rule import Rule, fit_rule, held_out_rules
from tachisto.paradigms.categories.report import HU_NOSOFSKY
from tachisto.paradigms.categories.sessions import error_consistency, without_pictures
from tachisto.stimuli.prototypes import PATTERN_TYPES, TRAINING, sample_session


def test_a_session_has_the_parts_of_the_design():
    low, mixed = (sample_session(name, 3, 6, 54, 4, seed=1) for name in ("low", "mixed"))
    studied = {points.tobytes() for points in low.points[low.kinds == TRAINING]}
    assert len(studied) == 18
    assert np.bincount(low.kinds + 1).tolist() == [54, 12, 3, 12, 12, 12]
    assert all(
        (p.tobytes() in studied) == (k <= 0) for p, k in zip(low.points, low.kinds, strict=True)
    )
    assert (
        np.unique(mixed.levels[mixed.kinds == TRAINING], return_counts=True)[1].tolist() == [18] * 3
    )
    assert (low.points[low.kinds > 0] == mixed.points[mixed.kinds > 0]).all()
    other = sample_session("low", 3, 6, 54, 4, seed=2)
    assert (other.points[other.kinds == 1] != low.points[low.kinds == 1]).any()
    prototypes = low.points[low.kinds == 1][low.labels]
    moved = [np.abs(low.points - prototypes)[low.kinds == kind].mean() for kind in range(1, 5)]
    assert moved == sorted(moved)


def two_people():
    """The second has a shorter training."""
    sessions = [sample_session("medium", 3, 2, 12, 1, seed) for seed in (0, 1)]
    points = torch.tensor(np.stack([s.points for s in sessions])).float()
    taught = functional.one_hot(torch.tensor(np.stack([s.labels for s in sessions]))).float()
    taught[0, 12:], taught[1, 8:] = 0, 0
    return points, taught


def observers():
    torch.manual_seed(0)
    return [PrototypeModel(), ExemplarModel(), ReadOut(Pixels(16)), OwnNetworks(PatternNet(), 3)]


@pytest.mark.parametrize("observer", observers(), ids=lambda o: type(o).__name__)
def test_a_trial_owes_nothing_to_its_own_feedback_or_to_other_people(observer):
    (points, taught), settings = two_people(), torch.tensor(observer.settings[:2])
    evidence = observer(points, taught, settings)
    torch.testing.assert_close(
        observer(points[1:], taught[1:], settings), evidence[:, 1:], atol=1e-3, rtol=1e-3
    )
    taught[:, 6] = taught[:, 6].roll(1, dims=1)
    changed = observer(points, taught, settings)
    torch.testing.assert_close(changed[:, :, :7], evidence[:, :, :7])
    assert not torch.allclose(changed[:, :, 7], evidence[:, :, 7])


def test_the_coordinate_models_follow_their_formulas():
    points, taught = two_people()
    members = [points[0][taught[0, :, label] == 1] for label in range(3)]

    def distance(other):
        return (points[0, -1] - other).square().sum(dim=-1).mean(dim=-1).sqrt()

    expected = {
        PrototypeModel: [-0.4 * distance(own.mean(dim=0)) for own in members],
        ExemplarModel: [(-0.4 * distance(own)).exp().sum().log() for own in members],
    }
    for kind, values in expected.items():
        torch.testing.assert_close(
            kind()(points, taught, torch.tensor([0.4]))[0, 0, -1], torch.stack(values)
        )


def one_by_one(network, optimizer, inputs, taught):
    answers = []
    for one, target in zip(inputs, taught, strict=True):
        answers.append(network(one[None])[0])
        if target.any():
            optimizer.zero_grad()
            functional.cross_entropy(answers[-1], target).backward()
            optimizer.step()
    return torch.stack(answers).detach()


def test_the_batched_networks_learn_as_one_ordinary_loop_does():
    (points, taught), (*_, read_out, own) = two_people(), observers()
    got = own(points, taught, torch.tensor([1e-2, 1e-3]))[1, 1]
    network = copy.deepcopy(own.network)
    adam = torch.optim.Adam(network.parameters(), 1e-3, betas=(0.0, 0.999), eps=1e-9)
    torch.testing.assert_close(
        got, one_by_one(network, adam, _pictures(points[1]), taught[1]), atol=1e-3, rtol=0
    )

    got = read_out(points, taught, torch.tensor([0.1, 2.0]))[1, 1]
    features = functional.normalize(read_out.encoder(_pictures(points[1])) - read_out._centre)
    layer = torch.nn.Linear(256, 3, bias=False)
    torch.nn.init.zeros_(layer.weight)
    torch.testing.assert_close(
        got, one_by_one(layer, torch.optim.SGD(layer.parameters(), 2), features, taught[1])
    )


@given(st.integers(0, 10**6))
def test_error_consistency_is_cohens_kappa(seed):
    first, second = (np.random.default_rng(seed).random((2, 1, 60)) < 0.6).astype(float)
    where = np.arange(60)[None] < 50
    expected = cohen_kappa_score(first[where], second[where])
    assert error_consistency(first, second, where)[0] == pytest.approx(expected)


def test_a_known_choice_rule_is_recovered():
    rng = np.random.default_rng(0)
    evidence = rng.normal(0, 2, (3, 20_000, 3))
    responses = (Rule(1, 1.5, 0.2)(evidence).cumsum(axis=1) < rng.random((20_000, 1))).sum(axis=1)
    assert fit_rule(evidence, responses) == pytest.approx((1, 1.5, 0.2), rel=0.1)


def recorded(path):
    data = RecordedSessions(path)
    data.setup()
    return data


def test_a_persons_own_responses_never_shape_their_rule(tmp_path):
    sessions = recorded(write_sessions(tmp_path / "trials.csv")).sessions
    evidence = np.eye(3)[sessions.labels][None] + np.random.default_rng(0).normal(
        0, 0.3, (*sessions.labels.shape, 3)
    )
    changed = replace(
        sessions, responses=np.vstack([0 * sessions.responses[:1], sessions.responses[1:]])
    )
    before, after = (
        held_out_rules(evidence, s, np.array([0, 0, 1, 1])) for s in (sessions, changed)
    )
    assert before[0] == after[0]
    assert before[1] != after[1]


def test_the_order_of_the_rows_within_a_person_does_not_matter(tmp_path):
    path = write_sessions(tmp_path / "trials.csv", people=1)
    header, *lines = path.read_text().splitlines()
    expected = recorded(path).fingerprint
    path.write_text("\n".join(["Study 1", header.upper(), *reversed(lines)]).replace(",", ";"))
    assert recorded(path).fingerprint == expected


@pytest.mark.parametrize(
    ("line", "column", "value", "fault"),
    [
        (0, 6, "key", "no column named response"),
        (3, 6, "9", "line 4: response is '9'"),
        (3, 6, "-1", "line 4: response is '-1'"),
        (10, 1, "other", "line 11: This participant has no training"),
        (3, 3, "1", "line 4 repeats .* line 3"),
        (5, 8, "40", "line 6: A dot is off the grid"),
        (5, 2, "practice", "line 6: phase is 'practice'"),
        (2, 1, "low.", "line 3: This participant has 1 trial"),
        (2, 0, "Zelda", "line 3: This participant has 1 trial"),
        (2, 5, "11", "line 3: Category '11' is in 1 trial"),
        (12, 5, "22", "line 13: Category '22' is in 1 trial"),
    ],
)
def test_a_fault_in_the_trials_is_named(tmp_path, line, column, value, fault):
    path = write_sessions(tmp_path / "trials.csv")
    rows = [row.split(",") for row in path.read_text().splitlines()]
    rows[line][column] = value
    path.write_text("\n".join(map(",".join, rows)))
    with pytest.raises(InputError, match=fault):
        recorded(path)


def test_replay_gives_the_peoples_own_accuracy_and_counts_a_blank(command, tmp_path):
    path = write_sessions(tmp_path / "trials.csv")
    rows = [row.split(",") for row in path.read_text().splitlines()]
    rows[-1][6] = ""
    path.write_text("\n".join(map(",".join, rows)))
    (result,) = command(
        "+experiment=dots_replay", f"data.responses={path}", "model=exemplar"
    ).results
    tests = [row for row in rows if row[1:3] == ["high", "2"] and row[6]]
    each = [np.mean([r[5] == r[6] for r in tests if r[0] == name]) for name in ("Zelda0", "Zelda1")]
    assert result["metrics"]["people/high/accuracy"] == pytest.approx(np.mean(each))
    assert result["notes"][0].startswith(
        f"1 trial(s) have no response, the first on line {len(rows)}"
    )


@pytest.mark.real_data
def test_hu_and_nosofskys_table_comes_out_of_their_trials(command, real_data):
    trials = f"data.responses={real_data / 'human/hu_nosofsky_2024_trials.csv.gz'}"
    metrics = command(
        "+experiment=dots_replay", trials, "model=prototype", "data.keep_everyone=true"
    ).results[0]["metrics"]
    assert metrics["baseline/log_likelihood"] == pytest.approx(-0.838, abs=0.002)
    with (real_data / "human/hu_nosofsky_2024_summary.csv").open() as file:
        for row in csv.DictReader(file):
            kind, cited = int(row["pattern_type"]) - 1, HU_NOSOFSKY[row["condition"]]
            measured = metrics[f"people/{row['condition']}/accuracy_{PATTERN_TYPES[kind]}"]
            assert round(measured, 4) == float(row["mean"]) == cited[1][kind]


def test_more_seeds_on_the_same_people_never_narrow_an_interval(command, tmp_path):
    replay = "+experiment=dots_replay", f"data.responses={write_sessions(tmp_path / 't.csv', 6)}"
    rows = [
        command(*replay, "model=prototype", seeds).rows("summary.csv")[0]
        for seeds in ("seed=0", "seed=0,1,2")
    ]
    for metric in ("people/accuracy", "test/log_likelihood"):
        one, three = (float(r[f"{metric}_ci_high"]) - float(r[f"{metric}_ci_low"]) for r in rows)
        assert three > 0.8 * one


def test_a_colour_network_with_wide_layers_can_learn_side_by_side():
    observer = OwnNetworks(Torchvision("resnet18", "random", 224, cut="layer3"), 3)
    taught = torch.eye(3).repeat(2, 1, 1)
    taught[:, 2] = 0
    evidence = observer(torch.rand(2, 3, 9, 2) * 40, taught, torch.tensor([1e-3]))
    assert evidence.shape == (1, 2, 3, 3) and evidence.isfinite().all()


def test_an_accent_is_one_letter_however_it_is_typed(tmp_path):
    path = write_sessions(tmp_path / "trials.csv")
    path.write_text(path.read_text().replace("Zelda", "Zo\u00eb"), encoding="utf-8")
    expected = recorded(path).fingerprint
    path.write_text(path.read_text("utf-8").replace("\u00eb", "e\u0308", 1), encoding="utf-8")
    assert recorded(path).fingerprint == expected


def test_the_ceiling_is_what_an_observers_own_samples_score():
    rng = np.random.default_rng(0)
    chances, where = np.tile(rng.uniform(0.4, 0.9, 200), (2000, 1)), np.ones((2000, 200), bool)
    sampled = error_consistency(1.0 * (rng.random(chances.shape) < chances), chances, where)
    assert error_consistency(chances, chances, where)[0] == pytest.approx(sampled.mean(), abs=0.003)


def test_the_baseline_knows_other_peoples_accuracy_and_not_ones_own(tmp_path):
    sessions = recorded(write_sessions(tmp_path / "trials.csv", people=6)).sessions
    others = (sessions.kinds[2::2] == 0) & (sessions.responses[2::2] >= 0)
    right = (sessions.responses == sessions.labels)[2::2][others]
    trial = int((sessions.kinds[0] == 0).argmax())
    chances = without_pictures(sessions)[0, trial]
    assert chances[sessions.labels[0, trial]] == pytest.approx(
        (right.sum() + 1 / 3) / (len(right) + 1)
    )
    assert chances.sum() == pytest.approx(1)
