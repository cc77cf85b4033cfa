"""Which normal segments are held out together. Neighbours resemble each other, as do those of one day or one unit."""

import numpy as np

from offkey.arrays import Flags, Integers

BLOCKS = 8

_LEAST_LEFT = 0.25  # of a group, beside its largest block of days


def blocks(groups: Integers, days: Integers | None = None) -> Integers:
    """Each row's block: whole days if its group has enough on other days, or else a contiguous part of its group."""
    numbers = np.zeros(len(groups), int)
    by_day = np.zeros(len(groups), int)
    if days is not None:
        known, ranks = np.unique(days, return_inverse=True)
        by_day = ranks * BLOCKS // len(known)
    for group in np.unique(groups):
        rows = np.flatnonzero(groups == group)
        left = len(rows) - np.bincount(by_day[rows]).max()
        contiguous = (np.arange(len(rows)) * BLOCKS // len(rows) + group) % BLOCKS
        numbers[rows] = by_day[rows] if left >= max(_LEAST_LEFT * len(rows), 4) else contiguous
    return numbers


def with_whole_units(numbers: Integers, units: Integers) -> Integers:
    """These blocks, but with each unit in one: then a held-out score is that of a unit which was never heard."""
    known = units != 0
    names, ranks = np.unique(units[known], return_inverse=True)
    numbers = numbers.copy()
    if len(names) > 1:
        numbers[known] = ranks % BLOCKS
    return numbers


def hidden_from_networks(conditions: Integers) -> Flags:
    """A quarter of the rows, and at least one: they show how a network hears sound that is new to it."""
    return np.isin(blocks(conditions), (1, 6))
