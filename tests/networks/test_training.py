"""The papers' augmentations, losses and schedule, and the loop that uses them."""

from math import log

import numpy as np
import pytest
import torch
from scipy import stats
from torch import nn

from offkey.errors import OffkeyError
from offkey.features.corpus import Corpus
from offkey.networks import augment, heads, loop
from offkey.networks.windows import Windows


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def windows_of(spectrograms, frames, rng):
    """Each spectrogram is the only clip of a machine."""
    machines = np.arange(len(spectrograms))
    return Windows(Corpus.collect(spectrograms, machines, 0 * machines), frames, rng, "cpu")


@pytest.fixture
def levels(rng):
    """Three machines whose every value is 0, 10 and 20."""
    return windows_of([np.full((4, 128), level, np.float32) for level in (0, 10, 20)], 1, rng)


def test_equations_6_and_7():
    first = torch.full((1, 2, 2), 4.0), torch.tensor([[1.0, 0.0]])
    second = torch.full((1, 2, 2), 8.0), torch.tensor([[0.0, 1.0]])
    windows, targets = augment.mix(first, second, np.array([0.25]))
    assert windows.unique().tolist() == [7] and targets.tolist() == [[0.25, 0.75]]


def test_mixup_draws_one_uniform_weight_for_sound_and_label(levels, rng):
    classes = np.arange(900) % 3
    windows, targets = augment.mixup(levels.of_classes(classes), rng)
    torch.testing.assert_close(windows[:, 0, 0], targets @ torch.tensor([0.0, 10, 20]))
    assert stats.kstest(targets[np.arange(900), classes], "uniform").pvalue > 0.01


def test_aithu_mixes_in_three_ways_equally_often(levels):
    windows, targets = augment.weighted_mix(levels.of_classes(np.arange(900) % 3), levels)
    torch.testing.assert_close(windows[:, 0, 0], targets @ torch.tensor([0.0, 10, 20]))
    weights = targets.double().numpy().round(4)
    kinds, counts = np.unique(np.sort(weights), axis=0, return_counts=True)
    assert kinds.tolist() == [[0, 0, 1], [0, 0.4, 0.6], [0, 0.5, 0.5]]
    assert stats.chisquare(counts).pvalue > 0.01
    assert len(np.unique(weights, axis=0)) == 3 + 3 + 6  # every machine, pair and ordered pair


def test_spec_augment_hides_whole_frames_and_bands(rng):
    windows = torch.from_numpy(rng.normal(size=(400, 32, 128)))
    masked, _ = augment.spec_augment((windows, torch.zeros(400, 2)), rng)
    hidden = masked != windows
    frames, bands = hidden.all(dim=2), hidden.all(dim=1)
    assert torch.equal(hidden, frames[:, :, None] | bands[:, None, :])
    assert torch.equal(masked[hidden], windows.mean(dim=(1, 2), keepdim=True).expand_as(windows)[hidden])
    for mask, widest in ((frames, 4), (bands, 8)):
        runs = (np.diff(mask.int(), prepend=0) == 1).sum(axis=1)
        assert set(runs) == {0, 1, 2} and widest < mask.sum(dim=1).max() <= 2 * widest


def test_both_losses():
    logits, weights = torch.tensor([[0.2, 0.3, 0.5]] * 2).log() + 3, torch.tensor([[0.6, 0.4, 0], [0, 0, 1]])
    entropy = -(0.6 * log(0.2) + 0.4 * log(0.3) + log(0.5)) / 2
    divergence = (0.6 * log(0.6 / 0.2) + 0.4 * log(0.4 / 0.3) + log(1 / 0.5)) / 2
    assert heads.cross_entropy(logits, weights).item() == pytest.approx(entropy)
    assert heads.kl_divergence(logits, weights).item() == pytest.approx(divergence)


def test_the_rate_rises_and_then_decays_every_two_epochs():
    rates = loop.warm_up_then_decay(0.5, warm_up=4, steps_in_epoch=2, epochs=7)
    assert rates == pytest.approx([0.125, 0.25, 0.375, 0.5, *[0.5] * 4, *[0.49] * 4, *[0.4802] * 2])


def test_an_epoch_holds_every_window_once(rng):
    frames = np.arange(20, dtype=np.float32)[:, None].repeat(128, axis=1)
    batches, steps = windows_of([frames, frames[:12] + 100], 4, rng).epochs_of_all(stride=8, batch=2, epochs=1)
    seen = [
        (int(window[0, 0]), int(window[-1, 0]), int(label.argmax()))
        for batch in batches
        for window, label in zip(*batch, strict=True)
    ]
    assert sorted(seen) == [(0, 3, 0), (8, 11, 0), (16, 19, 0), (100, 103, 1), (108, 111, 1)]
    assert steps == 2


def test_a_lone_machine_is_told_from_shifted_copies(rng):
    tone = np.zeros((4, 128), np.float32)
    tone[:, 50] = 1
    windows, _ = windows_of([tone], 4, rng).of_classes(np.arange(3))
    assert windows[:, 0].argmax(dim=1).tolist() == [50, 48, 52]


def test_the_loop_takes_adams_steps_at_the_given_rates():
    """Under a constant gradient, each of Adam's steps is as long as the rate."""
    network = nn.Linear(1, 1, bias=False)
    nn.init.zeros_(network.weight)
    loop.fit(network, [(torch.ones(1, 1), None)] * 2, lambda output, _: output.sum(), np.array([0.1, 0.02]), "cpu")
    assert network.weight.item() == pytest.approx(-0.12, abs=1e-6) and not network.training


def test_a_non_finite_loss_stops_training():
    batches = [(torch.full((1, 1), value), torch.ones(1, 1)) for value in (1.0, torch.nan, 1.0)]
    with pytest.raises(OffkeyError, match="step 2: the loss is nan"):
        loop.fit(nn.Linear(1, 1), batches, nn.functional.mse_loss, np.full(3, 0.1), "cpu")


@pytest.mark.parametrize(("steps", "said"), [(50, ""), (600, "about 20 minutes"), (9000, "about 5 hours")])
def test_a_long_training_says_early_how_long_it_will_take(monkeypatch, capsys, steps, said):
    """By a clock on which each step takes two seconds. The sixth step ends the training."""
    clock = [0]

    def loss(output, _):
        clock[0] += 2
        return output.sum() * (torch.nan if clock[0] > 10 else 1)

    monkeypatch.setattr(loop, "monotonic", lambda: clock[0])
    with pytest.raises(OffkeyError, match="step 6"):
        loop.fit(nn.Linear(1, 1), [(torch.ones(1, 1), None)] * steps, loss, np.full(steps, 0.1), "cpu")
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) == bool(said) and all(said in line for line in lines)
