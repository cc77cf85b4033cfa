"""The papers' own scores and their threshold."""

from math import log

import numpy as np
import onnx
import pytest
import torch
from scipy import stats
from scipy.spatial.distance import mahalanobis
from torch import nn

from offkey.errors import OffkeyError
from offkey.features.corpus import Corpus
from offkey.features.segment import Segment
from offkey.methods.graph import Graph
from offkey.methods.registry import configure
from offkey.networks import autoencoder, export, heads
from offkey.scoring.thresholds import Gamma


def test_the_score_is_the_log_odds_against_the_clips_machine():
    scores = heads.LogitScore(2, 3)(torch.tensor([[0.2, 0.3, 0.5]]).log() + 7)
    assert scores.tolist() == [pytest.approx([log(0.8 / 0.2), log(0.7 / 0.3)], abs=1e-5)]


def test_the_score_is_exact_where_p_rounds_to_1():
    logits = torch.tensor([[200.0, 0, 0]])
    assert logits.softmax(dim=1)[0, 0] == 1
    assert heads.LogitScore(3, 3)(logits).tolist() == [pytest.approx([log(2) - 200, 200, 200])]


class FirstFrame(nn.Module):
    def forward(self, windows):
        return windows[:, 0, :2]


def test_equation_5_is_the_mean_over_all_windows():
    """With two classes, ln((1 - p) / p) is the other logit less the clip's own."""
    graph = Graph(export.to_onnx(nn.Sequential(FirstFrame(), heads.LogitScore(2, 2)), 16))
    spectrogram = np.zeros((19, 128), np.float32)
    spectrogram[:, 0] = np.arange(19) ** 2
    method = configure("dptrans", "paper", {"frames": 16})
    assert [method.view(graph, spectrogram, machine).item() for machine in (0, 1)] == pytest.approx([-3.5, 3.5])


@pytest.mark.parametrize(("available", "frames"), [(32, 64), (200, 128), (313, 256)])
def test_dptrans_takes_the_longest_window_that_clips_fill(available, frames):
    assert configure("dptrans", "paper", {}).for_segments(available).frames == frames


def test_aithu_scales_each_waveform():
    samples = np.random.default_rng(0).normal(size=16_000).astype(np.float32)
    plain = configure("dptrans", "paper", {}).spectrogram(Segment(stats.zscore(samples), 16_000, 8000))
    scaled = configure("aithu", "paper", {}).spectrogram(Segment(0.01 * samples + 0.02, 16_000, 8000))
    np.testing.assert_allclose(scaled, plain, atol=0.01)


def stacked(spectrogram):
    return np.array([spectrogram[first : first + 5].ravel() for first in range(len(spectrogram) - 4)])


@pytest.fixture
def rebuilds_ones():
    """An autoencoder whose residual is its input less 1."""
    network = autoencoder.Autoencoder().eval().requires_grad_(False)
    network.layers[-1].weight.zero_()
    network.layers[-1].bias.fill_(1)
    return network


def test_the_autoencoders_score_is_its_mean_squared_error(rebuilds_ones):
    clip = np.random.default_rng(0).normal(size=(9, 128)).astype(np.float32)
    score = autoencoder.ClipScore(rebuilds_ones, None)(torch.from_numpy(clip[None]))
    assert score.item() == pytest.approx(np.mean((stacked(clip) - 1) ** 2), rel=1e-5)


def test_selective_mahalanobis_takes_the_nearer_domain(rebuilds_ones):
    """The source varies in its low bands and the target in its high ones, so each explains one of the two clips."""
    rng, low = np.random.default_rng(0), np.where(np.arange(128) < 64, 3, 1)
    domains = [(1 + rng.normal(size=(1500, 128)) * spread).astype(np.float32) for spread in (low, low[::-1])]
    precisions = autoencoder.residual_precisions(rebuilds_ones, Corpus.collect(domains, np.zeros(2, int), np.arange(2)))
    clips = np.array([np.tile(spread, (6, 1)) for spread in (low, low[::-1])], np.float32)
    clips += rng.normal(size=clips.shape).astype(np.float32) / 10
    inverses = [np.linalg.inv(np.cov(stacked(each).reshape(-1, 128).T)) for each in domains]
    means = [stacked(clip).reshape(-1, 128).mean(axis=0) for clip in clips]
    distances = np.array([[mahalanobis(mean, np.ones(128), each) for each in inverses] for mean in means])
    assert distances.argmin(axis=1).tolist() == [0, 1]
    scores = autoencoder.ClipScore(rebuilds_ones, precisions)(torch.from_numpy(clips))
    assert scores.ravel().tolist() == pytest.approx(distances.min(axis=1) ** 2, rel=1e-4)


@pytest.mark.parametrize(("shape", "location"), [(2, -12), (9, 3)])
def test_the_threshold_is_the_90th_percentile_of_a_fitted_gamma(shape, location):
    scores = stats.gamma.rvs(shape, location, 0.7, size=2000, random_state=0)
    expected = stats.gamma.ppf(0.9, *stats.gamma.fit(scores, shape, loc=location, scale=0.7))
    threshold = Gamma.fit(scores).at(0.1)
    assert threshold == pytest.approx(expected, abs=0.01)
    assert np.mean(scores > threshold) == pytest.approx(0.1, abs=0.015)


def test_a_stored_network_cannot_read_other_files(tmp_path, monkeypatch):
    stored = onnx.load_from_string(export.to_onnx(nn.Linear(128, 64), frames=4))
    Graph(stored.SerializeToString())
    monkeypatch.chdir(tmp_path)
    onnx.save(stored, "graph.onnx", save_as_external_data=True, location="weights")
    with pytest.raises(OffkeyError, match="cannot be loaded"):
        Graph((tmp_path / "graph.onnx").read_bytes())


def test_a_graph_is_the_same_each_time_and_names_no_file_of_this_computer():
    network = nn.Sequential(FirstFrame(), heads.LogitScore(2, 2))
    graph = export.to_onnx(network, 16)
    assert graph == export.to_onnx(network, 16) and b".py" not in graph
