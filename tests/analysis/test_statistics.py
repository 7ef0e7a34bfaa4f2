import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from tachisto.analysis.classification import confusion_matrix, margins
from tachisto.analysis.intervals import mean_over
from tachisto.analysis.statistics import estimate, wilson_interval


@given(st.integers(2, 30), st.integers(0, 1000))
def test_estimates_agree_with_scipy(count, seed):
    values = np.random.default_rng(seed).random(count)
    found = estimate(values.tolist())
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert (found.n, found.mean, found.sd) == pytest.approx(
        (count, values.mean(), values.std(ddof=1))
    )
    assert (found.low, found.high) == pytest.approx(expected)


def test_one_value_has_no_spread_and_equal_values_have_none_at_all():
    assert (estimate([0.5]).sd, estimate([0.5]).low) == (None, None)
    assert estimate([0.1] * 3).sd == 0


@given(st.integers(0, 50), st.integers(1, 50))
def test_wilson_agrees_with_scipy(right, wrong):
    expected = stats.binomtest(right, right + wrong).proportion_ci(method="wilson")
    assert wilson_interval(right, right + wrong) == pytest.approx(expected, abs=1e-12)


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.integers(0, 1000), st.integers(2, 8), st.integers(1, 40))
def test_classification_agrees_with_scikit_learn(seed, classes, count):
    rng = np.random.default_rng(seed)
    labels, scores = rng.integers(classes, size=count), rng.normal(size=(count, classes))
    predicted = scores.argmax(axis=1)
    expected = metrics.confusion_matrix(labels, predicted, labels=range(classes))
    assert np.array_equal(confusion_matrix(labels, predicted, classes), expected)
    assert mean_over(labels == predicted, range(count), labels)[0] == pytest.approx(
        metrics.balanced_accuracy_score(labels, predicted)
    )
    assert np.array_equal(margins(scores, labels) > 0, predicted == labels)
