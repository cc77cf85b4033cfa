"""The one training loop, and its learning-rate schedules."""

import math
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from time import monotonic

import numpy as np
import torch
from torch import Tensor, nn

from offkey.arrays import Floats
from offkey.errors import OffkeyError, UsageError
from offkey.networks.windows import Batch
from offkey.progress import progress_bar

_one_at_a_time = threading.Lock()  # PyTorch's generator and its ONNX exporter are process-wide

_TIMED_SECONDS = 3.0  # of steps, from which the whole training's time is estimated
_LONG_SECONDS = 120.0  # a shorter training is not announced


def choose_device(device: str) -> str:
    if device == "cuda" and not torch.cuda.is_available():
        raise UsageError("--device cuda: PyTorch finds no CUDA device on this computer")
    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    return device


@contextmanager
def seeded(seed: int) -> Iterator[np.random.Generator]:
    """Make initial weights and sampling repeatable, and leave the caller's random state as it was."""
    cudnn = torch.backends.cudnn
    with _one_at_a_time, torch.random.fork_rng(devices=[]), cudnn.flags(enabled=cudnn.enabled, deterministic=True):
        torch.default_generator.manual_seed(seed)
        yield np.random.default_rng(seed)


def warm_up_then_decay(peak: float, warm_up: int, steps_in_epoch: int, epochs: int) -> Floats:
    """DPTrans's rate at each step: a linear rise, then times 0.98 every two epochs."""
    steps = np.arange(steps_in_epoch * epochs)
    epochs_since = np.maximum(steps - warm_up, 0) // steps_in_epoch
    return peak * np.minimum((steps + 1) / warm_up, 1) * 0.98 ** (epochs_since // 2)


def one_cycle(peak: float, steps: int) -> Floats:
    """A rise over the first tenth of the steps, and half a cosine down to zero."""
    done = np.arange(steps) / steps
    return peak * np.minimum((done + 1 / steps) * 10, 1) * (1 + np.cos(np.pi * done)) / 2


def _announcing(batches: Iterable[Batch], steps: int) -> Iterator[Batch]:
    """Says how long a long training will take, in a log too. The first step is not timed, since it is slower."""
    began, estimated = 0.0, False
    for done, batch in enumerate(batches):
        if done == 1:
            began = monotonic()
        elif done and not estimated and (elapsed := monotonic() - began) >= _TIMED_SECONDS:
            estimated, seconds = True, elapsed / (done - 1) * steps
            if seconds >= _LONG_SECONDS:
                time = f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:,.0f} hours"
                print(f"Training this network will take about {time}, for {steps:,} steps.", file=sys.stderr)
        yield batch


def fit(
    network: nn.Module, batches: Iterable[Batch], loss: Callable[[Tensor, Tensor], Tensor], rates: Floats, device: str
) -> None:
    """Take one step of Adam for each batch and rate. The network ends on the CPU, ready to score."""
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimiser = torch.optim.Adam(network.parameters(), fused=True)
    mixed_precision = device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    batches = _announcing(batches, len(rates))
    with progress_bar("Training the network", len(rates)) as advance:
        for step, (rate, (windows, targets)) in enumerate(zip(rates, batches, strict=True), 1):
            optimiser.param_groups[0]["lr"] = float(rate)
            optimiser.zero_grad()
            with torch.autocast(device, torch.bfloat16, enabled=mixed_precision):
                error = loss(network(windows), targets)
            value = error.item()
            if not math.isfinite(value):
                raise OffkeyError(f"training stopped at step {step}: the loss is {value}; try a lower learning_rate")
            error.backward()
            optimiser.step()
            advance(detail=f"loss {value:.3f}")
    network.cpu().eval()
