"""Jobs on all cores, with results in order and a bounded amount of work in flight."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from itertools import chain, islice
from multiprocessing import current_process
from typing import TypeVar

import numpy  # noqa: F401 (the controller finds only a BLAS that is loaded)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_threads_allowed = ContextVar("threads_allowed", default=True)
# Now, before we start threads: listing the loaded libraries deadlocks with a thread that is loading one.
_thread_pools = ThreadpoolController()
_limit = ExitStack()
_limit_lock = threading.Lock()
_limit_users = 0


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS's threads from fighting ours, and its sums in one order on any number of cores.

    The limit is process-wide, so it lasts until the last of any overlapping users has left.
    """
    global _limit_users
    with _limit_lock:
        if not _limit_users:
            _limit.enter_context(_thread_pools.limit(limits=1, user_api="blas"))
        _limit_users += 1
    try:
        yield
    finally:
        with _limit_lock:
            _limit_users -= 1
            if not _limit_users:
                _limit.close()


@contextmanager
def one_thread() -> Iterator[None]:
    """Within this, the maps below start no threads: for a job that is itself one of several side by side."""
    token = _threads_allowed.set(False)
    try:
        yield
    finally:
        _threads_allowed.reset(token)


def spare_cores() -> int:
    """Beyond the one that is running this."""
    return CORES - 1 if _threads_allowed.get() and not current_process().daemon else 0


def in_order(submit: Callable[[Item], Future[Result]], items: Iterable[Item], ahead: int) -> Iterator[Result]:
    """The result of each item's job, with at most `ahead` more submitted."""
    pending: deque[Future[Result]] = deque()
    for item in items:
        pending.append(submit(item))
        while pending and (len(pending) > ahead or pending[0].done()):
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def ordered_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, in threads."""
    with single_threaded_blas():
        if not _threads_allowed.get():
            yield from map(function, items)
            return
        pool = ThreadPoolExecutor(CORES)
        try:
            yield from in_order(lambda item: pool.submit(function, item), items, ahead=4 * CORES)
        finally:
            pool.shutdown(cancel_futures=True)


def flat_map(function: Callable[[Item], Result], sources: Iterable[Iterator[Item]]) -> Iterator[Result]:
    """`function` of every item of every source, where drawing an item is work too.

    A short source is one job from start to end. A long one is drawn here while the threads work on its items,
    so both many clips and one long recording use every core.
    """

    def begin(source: Iterator[Item]) -> tuple[list[Result], Iterator[Item] | None]:
        done = [function(item) for item in islice(source, 2)]
        following = list(islice(source, 1))
        return done, chain(following, source) if following else None

    for done, rest in ordered_map(begin, sources):
        yield from done
        if rest:
            yield from ordered_map(function, rest)
