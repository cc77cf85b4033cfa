"""What each recipe really gives its network to learn from."""

import numpy as np
import pytest
import soxr
from support import RATE, takes

import offkey
from offkey.datasets.simulator import Machine
from offkey.features.corpus import Corpus
from offkey.methods.registry import configure
from offkey.networks import loop


class Caught(Exception):
    pass


@pytest.fixture
def lessons(monkeypatch):
    """(windows, targets, rates) of a training on three clips of 10 s. Frame f of clip c holds 1000 c + f."""

    def catch(_network, batches, _loss, rates, _device):
        windows, targets = zip(*batches, strict=True)
        raise Caught(np.concatenate(windows), np.concatenate(targets), rates)

    def of(method, recipe, **settings):
        clips = [np.arange(1000 * clip, 1000 * clip + 313, dtype=np.float32).repeat(128) for clip in range(3)]
        corpus = Corpus.collect([each.reshape(313, 128) for each in clips], np.arange(3), np.zeros(3, int))
        with pytest.raises(Caught) as caught:
            configure(method, recipe, settings).fit(corpus, np.random.default_rng(0), "cpu")
        return caught.value.args

    monkeypatch.setattr(loop, "fit", catch)
    return of


def test_an_epoch_of_aithu_holds_all_58_windows_of_each_clip(lessons):
    windows, _, rates = lessons("aithu", "paper", epochs=1, mixing=False)
    assert windows.shape[1] == 256 and set(rates) == {1e-3}
    assert sorted(windows[:, 0, 0]) == [1000 * clip + first for clip in range(3) for first in range(58)]


def test_aithus_cheaper_schedule_takes_a_few_windows_of_each_clip(lessons):
    _, targets, rates = lessons("aithu", "paper", windows_per_clip=1, mixing=False, anneal=True)
    assert targets.sum(axis=0).tolist() == [20, 20, 20]
    assert rates[-1] < 0.01 * rates.max()


@pytest.mark.parametrize(
    ("method", "recipe", "settings"),
    [("aithu", "paper", {"epochs": 1}), ("aithu", "tuned", {"steps": 6}), ("dptrans", "tuned", {"steps": 6})],
)
def test_a_recipe_trains_on_the_weighted_mix(lessons, method, recipe, settings):
    windows, targets, _ = lessons(method, recipe, **settings)
    assert set(targets.max(axis=1).astype(float).round(3)) == {0.5, 0.6, 1}
    offsets = windows[:, 0, 0] - targets @ [0, 1000, 2000]  # the sound is mixed as the label is
    assert offsets.min() > -0.01 and offsets.max() < 313


def test_dptrans_trains_with_mixup_and_spec_augment(lessons):
    windows, targets, _ = lessons("dptrans", "paper", epochs=3, frames=64)
    mixed = targets.max(axis=1)[targets.max(axis=1) < 0.999]
    assert len(mixed) > len(targets) / 2 and len(set(mixed)) > len(mixed) / 2
    offsets = np.median(windows, axis=(1, 2)) - targets @ [0, 1000, 2000]
    assert offsets.min() > 0 and offsets.max() < 313
    hides_bands = (np.ptp(windows, axis=1) == 0).any(axis=1)
    hides_frames = (np.diff(windows.max(axis=2)) <= 0).any(axis=1)
    assert hides_bands.mean() == pytest.approx(2 / 3, abs=0.1) and hides_frames.mean() > 0.3


def test_a_papers_recipe_learns_and_scores_every_clip_that_can_be_read():
    clips = takes(Machine("fan"), range(16), seconds=1)
    clipped, stuck = np.clip(100 * clips[0], -1, 1), np.where(np.arange(RATE) < RATE / 2, clips[1], 0)
    narrow = soxr.resample(soxr.resample(clips[2], RATE, 4000), 4000, RATE)
    flawed = [clipped, stuck, narrow, 0 * clips[3], clips[4][:4800], clips[5][:1]]
    model = offkey.train(flawed + clips[6:], "autoencoder", recipe="paper", settings={"steps": 2}, sample_rate=RATE)
    assert (model.summary.segments, model.summary.left_out) == (16, [])
    rows = [*model.score(flawed, sample_rate=RATE), *model.score(clips[0][::4], sample_rate=4000)]
    assert np.isfinite([row.score for row in rows]).all()
    assert not {"error", "too_short"} & {row.state for row in rows}
    assert "bandwidth" in rows[-1].note
