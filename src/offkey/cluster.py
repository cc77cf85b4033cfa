"""Jobs in other processes or on a Dask cluster, with results in order."""

import logging
import signal
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

import cloudpickle

from offkey import parallel
from offkey.errors import OffkeyError, UsageError

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_JOBS = 256

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60
_IDLE_SECONDS = 20

_shared: Any = None  # in a worker process


def job_map(
    function: Callable[[Any, Item], Result],
    items: Iterable[Item],
    *,
    shared: Any = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Iterator[Result]:
    """`function(shared, item)` for each item: here, in `jobs` processes, or on the workers of a `scheduler`.

    `shared` travels once to each worker.
    """
    if jobs is not None and not 1 <= jobs <= MAX_JOBS:
        raise UsageError(f"the number of jobs must be from 1 to {MAX_JOBS}, not {jobs}")
    if scheduler and jobs:
        raise UsageError("give --jobs or --scheduler, not both: a cluster's workers decide how many jobs it runs")
    if scheduler:
        return _on_cluster(function, items, shared, scheduler)
    if jobs and jobs > 1:
        return _in_processes(function, items, shared, jobs)
    return map(partial(_alone, function, shared) if jobs else partial(function, shared), items)


def _alone(function: Callable[[Any, Item], Result], shared: Any, item: Item) -> Result:
    with parallel.one_thread():
        return function(shared, item)


def _receive(packed: bytes) -> None:
    global _shared
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the parent ends it
    _shared = cloudpickle.loads(packed)


def _with_received(function: Callable[[Any, Item], Result], item: Item) -> Result:
    return _alone(function, _shared, item)


@contextmanager
def _processes(count: int, shared: Any, threads: int) -> Iterator[Executor]:
    import loky  # unlike the standard pool, it neither forks nor runs the user's script again

    packed = cloudpickle.dumps(shared)  # or starting a worker would wait for the imports that unpacking it takes
    warnings.filterwarnings("ignore", "A worker was restarted")  # loky takes the import of PyTorch for a leak
    limit = {"OMP_NUM_THREADS": str(threads)}
    # The timeout ends a worker whose parent was killed.
    pool = loky.ProcessPoolExecutor(count, initializer=_receive, initargs=(packed,), env=limit, timeout=_IDLE_SECONDS)
    try:
        yield pool
    except loky.BrokenProcessPool as error:
        raise OffkeyError("a worker process died, perhaps for lack of memory: try fewer --jobs") from error
    finally:
        pool.shutdown(kill_workers=True)


def _in_processes(
    function: Callable[[Any, Item], Result], items: Iterable[Item], shared: Any, jobs: int
) -> Iterator[Result]:
    with _processes(jobs, shared, threads=max(1, parallel.CORES // jobs)) as pool:
        yield from parallel.in_order(lambda item: pool.submit(_with_received, function, item), items, ahead=4 * jobs)


def helped_map(
    function: Callable[[Any, Item], Result], items: Iterable[Item], shared: Any, helpers: int
) -> Iterator[Result]:
    """As `job_map`, for short jobs: this process begins at once, and each helper joins in when it has started."""
    free: SimpleQueue[Callable[[Item], Result]] = SimpleQueue()
    free.put(partial(_alone, function, shared))

    def run(item: Item) -> Result:
        worker = free.get()
        try:
            return worker(item)
        finally:
            free.put(worker)

    with _processes(helpers, shared, threads=1) as pool, ThreadPoolExecutor(1) as starter:

        def join_in(started: Future[int]) -> None:
            if not started.exception():
                free.put(lambda item: pool.submit(_with_received, function, item).result())

        for _ in range(helpers):
            starter.submit(lambda: pool.submit(int).add_done_callback(join_in))
        yield from parallel.ordered_map(run, items)


def _on_cluster(
    function: Callable[[Any, Item], Result], items: Iterable[Item], shared: Any, scheduler: str
) -> Iterator[Result]:
    try:
        import distributed
    except ImportError as error:
        raise OffkeyError('--scheduler needs Dask: in offkey\'s folder, run pip install ".[cluster]"') from error
    logging.getLogger("distributed.client").disabled = True  # it prints tracebacks for what is reported below
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OffkeyError(f"cannot reach a Dask scheduler at {scheduler}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
            with warnings.catch_warnings(action="ignore"):  # that the task is large
                # As a task's result, unlike scattered data, it is made again if its workers die.
                travelled = client.submit(cloudpickle.loads, cloudpickle.dumps(shared), pure=False)

            def submit(item: Item) -> Any:
                return client.submit(partial(_alone, function, item=item), travelled, pure=False)

            yield from parallel.in_order(submit, items, ahead=max(16, 4 * sum(client.nthreads().values())))
        except TimeoutError as error:
            raise OffkeyError(f"no worker joined the scheduler at {scheduler}") from error
        except (distributed.KilledWorker, distributed.CancelledError) as error:
            raise OffkeyError(f"the cluster at {scheduler} lost the job: its scheduler or its workers died") from error
        except ImportError as error:
            raise OffkeyError(f"each worker needs the same offkey and extras as this computer: {error}") from error
