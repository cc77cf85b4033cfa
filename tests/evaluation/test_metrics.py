import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as oracle

from offkey.evaluation import metrics
from offkey.evaluation.protocol import groups, official_score
from offkey.evaluation.results import Clip, measure

any_score = st.integers(-3, 3).map(float) | st.floats(-1e6, 1e6)  # the integers make ties
classes = st.lists(any_score, min_size=1, max_size=40)


def joined(normal, anomalous):
    return [False] * len(normal) + [True] * len(anomalous), normal + anomalous


@given(classes, classes, st.sampled_from([0.05, 0.1, 0.5]))
def test_areas_agree_with_scikit_learn(normal, anomalous, limit):
    labels, scores = joined(normal, anomalous)
    assert metrics.auc(labels, scores) == pytest.approx(oracle.roc_auc_score(labels, scores), abs=1e-12)
    expected = oracle.roc_auc_score(labels, scores, max_fpr=limit)
    assert metrics.partial_auc(labels, scores, limit) == pytest.approx(expected, abs=1e-12)


@given(classes, classes)
def test_weighted_curves_agree_with_scikit_learn(normal, anomalous):
    labels, scores = joined(normal, anomalous)
    weights = np.random.default_rng(0).exponential(size=(2, len(labels)))
    false, true = metrics.roc_curve(labels, scores, weights)
    expected = oracle.roc_curve(labels, scores, sample_weight=weights[1], drop_intermediate=False)
    np.testing.assert_allclose([false[1], true[1]], expected[:2], atol=1e-12)


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1))
def test_decisions_agree_with_scikit_learn(pairs):
    labels, flagged = zip(*pairs, strict=True)
    expected = oracle.precision_recall_fscore_support(labels, flagged, average="binary", zero_division=0)
    assert metrics.precision_recall_f1(labels, flagged) == pytest.approx(expected[:3])


@pytest.mark.parametrize("values", [[0.5, 0.9, 0.7], [0.5, 0.0]])
def test_harmonic_mean(values):
    assert metrics.harmonic_mean(values) == pytest.approx(stats.hmean(values))


def test_one_class_has_no_curve():
    with pytest.raises(ValueError, match="both"):
        metrics.auc([0, 0], [1, 2])


def test_each_year_compares_its_own_clips():
    """Each domain is ranked perfectly, but the target's normal clip outranks the source's anomaly."""
    rows = [("source", False, 0), ("source", True, 1), ("target", False, 2), ("target", True, 3)]
    clips = [Clip(str(row), "fan", "section_00", *row, None) for row in rows]
    pooled_pauc = 0.5 + 0.5 * (0.05 - 0.005) / 0.095
    expected = {2020: (0.75 + pooled_pauc) / 2, 2021: 1, 2024: 3 / (1 / 1 + 1 / 0.5 + 1 / pooled_pauc)}
    assert {year: official_score(groups(clips, year), year) for year in expected} == pytest.approx(expected)


def test_folds_are_ranked_apart_and_a_clip_counts_once():
    rows = [("n0", False, 0, False, 0), ("a", True, 1, False, 0), ("n1", False, 2, True, 1), ("a", True, 3, True, 1)]
    result = measure("fan", "id_00", "all", [Clip(name, "fan", "id_00", None, *rest) for name, *rest in rows])
    assert (result.normal, result.anomalous, result.auc) == (2, 1, 1)
    assert (result.precision, result.recall, result.false_alarms) == pytest.approx((1 / 3, 0.5, 0.5))
