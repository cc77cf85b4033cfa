"""Cutting a run of samples into the stretches that each get one score."""

from collections.abc import Iterable, Iterator

import numpy as np
import soxr

from offkey.arrays import Floats

DEFAULT_SECONDS = 10.0
LONGEST_CLIP = 15.0
DROPPED_REMAINDER = 0.05


def cut(blocks: Iterable[Floats], length: int, dropped: float = DROPPED_REMAINDER) -> Iterator[tuple[int, Floats]]:
    """Give (first sample, samples) for segments of `length` that follow each other from the start.

    A remainder of more than `dropped` of a segment gets one more that reaches back from the end, so that none is
    padded. Sound that is shorter than one segment comes whole. Time runs along the blocks' first axis.
    """
    waiting: list[Floats] = []
    count = position = 0
    previous = np.empty(0, np.float32)
    for block in blocks:
        while count + len(block) >= length:
            is_whole = not count and len(block) == length  # as a clip often is, and a copy would take a while
            previous = block if is_whole else np.concatenate([*waiting, block[: length - count]])
            yield position, previous
            block, waiting, count, position = block[length - count :], [], 0, position + length
        waiting.append(block)
        count += len(block)
    if count and not position:
        yield 0, np.concatenate(waiting)
    elif count > dropped * length:
        yield position + count - length, np.concatenate([previous[count:], *waiting])


def usual_length(clip_seconds: list[float]) -> float:
    """The segment length that suits training clips of these lengths."""
    usual = sorted(clip_seconds)[len(clip_seconds) // 2] if clip_seconds else DEFAULT_SECONDS
    return round(usual, 4) if usual < LONGEST_CLIP else DEFAULT_SECONDS


def resample(samples: Floats, rate: int, new_rate: int) -> Floats:
    return samples if rate == new_rate else soxr.resample(samples, rate, new_rate)
