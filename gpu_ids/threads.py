"""The thread limit that all backends share, and the thread pool that our CPU kernels run on."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import islice, pairwise
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

ANY_NUMBER = 1 << 20
"""The ``max_parts`` to give ``spans`` when only the size of the parts matters."""

_limit: ContextVar[int | None] = ContextVar("threads", default=None)


@cache
def usable_cores() -> int:
    """The number of cores that this process may use, given its affinity and any container quota."""
    import joblib

    return int(joblib.cpu_count())


def thread_count() -> int:
    """The number of threads to use: the limit in force, or else all that Numba and the CPU
    allow."""
    if limit := _limit.get():
        return limit
    # Numba is asked only if it is in use: to read flows, it need not be imported.
    if numba := sys.modules.get("numba"):
        return min(numba.get_num_threads(), usable_cores())
    setting = os.environ.get("NUMBA_NUM_THREADS", "")
    if setting.isdecimal() and int(setting) > 0:
        return min(int(setting), usable_cores())
    return usable_cores()


def boosting_threads(rows: int) -> int:
    """The number of threads for XGBoost or LightGBM: one for each 50,000 rows.

    Their threads synchronise at every node and spin while they wait. On few rows they gain little,
    and on a busy machine they can be a hundred times slower.
    """
    return min(thread_count(), 1 + rows // 50_000)


def idle_threads() -> int:
    """The usual number of threads, less the cores that other work is using; at least 1."""
    import psutil

    loads = psutil.cpu_percent(interval=0.1, percpu=True)
    own = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(len(loads))
    idle = sum(1 - load / 100 for core, load in enumerate(loads) if core in own)
    return max(1, min(thread_count(), round(idle)))


@contextmanager
def limit_threads(count: int) -> Iterator[None]:
    """Give our kernels, scikit-learn, OpenMP and BLAS ``count`` threads each."""
    token = _limit.set(count)
    try:
        with _native_pools().limit(limits=count):
            yield
    finally:
        _limit.reset(token)


def limit_blas() -> AbstractContextManager[object]:
    """Keep BLAS to one thread while our own pool calls it from several."""
    return _native_pools().limit(limits=1, user_api="blas")


def in_parallel(task: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Run ``task`` on each item in the thread pool, and return the results in order.

    Only tasks that release the GIL get faster.
    """
    waiting = deque(enumerate(items))
    if len(waiting) < 2:
        return [task(item) for _, item in waiting]
    threads = thread_count()
    results: list[Any] = [None] * len(waiting)

    # All threads, this one too, take items from one queue: a future each would cost more than many
    # of the tasks do.
    def work() -> None:
        try:
            while (job := _pop_or_none(waiting)) is not None:
                position, item = job
                results[position] = task(item)
        finally:
            waiting.clear()  # after an error or Ctrl-C, the others stop too

    helpers = [
        _pool(threads - 1, os.getpid()).submit(copy_context().run, work)
        for _ in range(min(threads, len(waiting)) - 1)
    ]
    try:
        work()
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return results


def _pop_or_none(waiting: deque[Item]) -> Item | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Yield the items, producing each in a background thread while the previous one is used.

    The first two are produced in this thread, so that a short input starts no other.
    """
    # Counting the usable cores is slow, and a second thread does no harm on one of them.
    is_single = str(_limit.get() or os.environ.get("NUMBA_NUM_THREADS")) == "1"
    yield from islice(items, None if is_single else 2)
    with ThreadPoolExecutor(1) as producer:
        pending = producer.submit(next, items, None)
        while (item := pending.result()) is not None:
            pending = producer.submit(next, items, None)
            yield item


def spans(length: int, min_size: int, max_parts: int = 64) -> list[slice]:
    """Cut ``range(length)`` into even parts of at least ``min_size`` items.

    The cuts do not depend on the thread count, so neither do sums that are taken part by part.
    The number of parts is a power of two, which shares out evenly on most machines.
    """
    parts = min(max_parts, 1 << max(0, (length // min_size).bit_length() - 1))
    return [slice(*ends) for ends in pairwise(length * i // parts for i in range(parts + 1))]


def transposed(X: np.ndarray) -> np.ndarray:
    """Return ``X.T`` in C order.

    If that takes a copy, all threads make it in cache-sized blocks.
    """
    if X.T.flags.c_contiguous:
        return X.T
    result = np.empty(X.shape[::-1], X.dtype)
    source, target = (X, result.T) if len(X) >= X.shape[1] else (X.T, result)

    def copy(part: slice) -> None:
        for first in range(part.start, part.stop, 512):
            block = slice(first, min(first + 512, part.stop))
            target[block] = source[block]

    in_parallel(copy, spans(len(source), 4096, 16))
    return result


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child inherits the pool without its threads.
    return ThreadPoolExecutor(threads, thread_name_prefix=f"gpu-ids-{process}")


@cache
def _native_pools() -> ThreadpoolController:
    import sklearn  # noqa: F401  (the controller only sees libraries that are loaded)

    return ThreadpoolController()
