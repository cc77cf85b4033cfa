from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from offkey.features.views import SegmentViews, axes
from offkey.scoring.calibration import calibrate_distances
from offkey.scoring.detector import Detector
from offkey.scoring.distance import Neighbours
from offkey.scoring.holding_out import blocks, hidden_from_networks
from offkey.scoring.references import References, thin
from offkey.scoring.thresholds import Tail, rate_for_each

AXES = {name: axes(1000, 400)[name] for name in ("spectrum", "peaks", "floor")}


def references(vectors, conditions=None):
    count, vectors = len(vectors), vectors.astype(np.float32)
    zeros = np.zeros(count, int)
    conditions = zeros if conditions is None else conditions
    noise = np.random.default_rng(1).normal
    views = {name: noise(size=(count, len(axis.hertz))).astype(np.float32) for name, axis in AXES.items()}
    views |= {"own": vectors, "level": np.zeros((count, 1), np.float32), "rhythm": views["peaks"]}
    columns = zeros.astype(str), zeros, zeros, conditions, zeros == 0, zeros > 0, zeros, zeros
    return References(views, *columns, operating_points=np.full(count, ""), bands=zeros, units=zeros)


@pytest.mark.parametrize(("count", "length"), [(10, 60), (200, 8)])
def test_the_distance_is_mahalanobis_over_the_root_of_sparseness(count, length):
    rng = np.random.default_rng(0)
    normal, fresh = np.split(50 + rng.normal(size=(count + 5, length)) @ rng.normal(size=(length, length)), [count])
    variances = normal.var(axis=0)
    diagonal = variances + 0.1 * np.median(variances) + 1e-4 * variances.mean()
    shrinkage = length / (length + 4 * count)
    target = np.diag(diagonal) * np.mean(variances / diagonal)
    inverse = np.linalg.inv((1 - shrinkage) * np.cov(normal.T, bias=True) + shrinkage * target + 0.3**2)
    gaps = np.sort(cdist(normal, normal, "mahalanobis", VI=inverse))[:, 1:3].mean(axis=1)
    expected = cdist(fresh, normal, "mahalanobis", VI=inverse) ** 2 / length / (gaps / np.median(gaps)).clip(0.4, 2.5)
    found = Neighbours(normal.astype(np.float32), drift=0.3).squares(fresh.astype(np.float32))
    np.testing.assert_allclose(found, expected, rtol=5e-3)


@pytest.mark.parametrize("count", [5, 20, 500])
@pytest.mark.parametrize(("draw", "lowest"), [("exponential", 0.005), ("standard_normal", 0)])
def test_the_threshold_holds_on_average_however_few_scores_there_are(count, draw, lowest):
    sample = getattr(np.random.default_rng(0), draw)
    fresh = np.sort(sample(size=100_000))
    thresholds = [Tail.fit(sample(size=count), least_scale=1e-6).at(0.01) for _ in range(1500)]
    assert lowest < 1 - np.searchsorted(fresh, thresholds).mean() / len(fresh) < 0.016


def test_a_few_wild_scores_do_not_blind_the_threshold():
    scores = np.random.default_rng(0).exponential(size=200)
    clean, dirty = (Tail.fit(each, 1e-6).at(0.01) for each in (scores, np.r_[scores, np.full(6, 1000)]))
    assert dirty < 1.5 * clean


@given(st.floats(1e-9, 0.4), st.integers(1, 10_000))
def test_the_rate_for_each_segment_adds_up_to_the_files(rate, segments):
    assert 1 - (1 - rate_for_each(rate, segments)) ** segments == pytest.approx(rate, rel=2e-3)


def test_the_threshold_holds_when_neighbours_resemble_each_other():
    rng, flagged = np.random.default_rng(0), []
    for _ in range(10):
        runs = np.repeat(rng.normal(size=(40, 30)), 10, axis=0) + 0.2 * rng.normal(size=(400, 30))
        detector = Detector(normal := references(runs), calibrate_distances(normal, AXES, {"own": 1}), AXES)
        threshold = detector.calibration.threshold.at(0.01)
        views = SegmentViews(SimpleNamespace(seconds=1), lambda *_: rng.normal(0, 1.02, 30), whole_seconds=1)
        flagged += [detector.as_heard(views.of(views.segment)).raw_score > threshold for _ in range(200)]
    assert np.mean(flagged) < 0.04


@given(st.lists(st.integers(0, 3), min_size=5, max_size=200))
def test_no_condition_of_several_clips_is_held_out_whole(labels):
    conditions = np.array(labels)
    numbers = blocks(conditions)
    for condition in set(labels):
        assert len(set(numbers[conditions == condition])) == min(labels.count(condition), 8)


@given(st.integers(5, 300))
def test_networks_see_most_clips_but_never_all(count):
    assert 1 <= hidden_from_networks(np.zeros(count, int)).sum() <= 0.4 * count


def test_thinning_keeps_small_conditions_and_rare_sounds():
    vectors = np.random.default_rng(0).normal(size=(3000, 20))
    vectors[1501:1504] += 8
    many = references(vectors, conditions=(np.arange(3000) >= 2997).astype(int))
    rows, typical = thin(replace(many, views={"spectrum": vectors, "peaks": vectors}), limit=100)
    assert len(rows) == 100
    assert {2997, 2998, 2999} <= set(rows)
    assert {1501, 1502, 1503} & set(rows)
    assert typical[rows].sum() == 75
