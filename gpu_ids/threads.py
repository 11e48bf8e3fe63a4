"""One thread count for every backend, and the pool that our kernels run on."""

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

_limit: ContextVar[int | None] = ContextVar("threads", default=None)


@cache
def usable_cores() -> int:
    """By this process's affinity, and any quota of its container."""
    import joblib

    return int(joblib.cpu_count())


def thread_count() -> int:
    """The limit in force, or else as many threads as both Numba and the machine allow."""
    if limit := _limit.get():
        return limit
    # Numba is asked only if it is in use: to read flows, it need not be imported.
    numba, allowed = sys.modules.get("numba"), os.environ.get("NUMBA_NUM_THREADS", "")
    most = numba.get_num_threads() if numba else int(allowed) if allowed.isdecimal() else 0
    return min(most or usable_cores(), usable_cores())


def boosting_threads(rows: int) -> int:
    """For XGBoost and LightGBM. Their threads meet at every node and spin while they wait, so on
    few rows they gain little, and on a busy machine they lose a hundredfold."""
    return min(thread_count(), 1 + rows // 50_000)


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
    """``task`` over ``items``, results in order. Only tasks that release the GIL gain."""
    waiting = deque(enumerate(items))
    if len(waiting) < 2:
        return [task(item) for _, item in waiting]
    threads = thread_count()
    results: list[Any] = [None] * len(waiting)

    # Threads help themselves to items, this one too: a future for each would cost more than many
    # of the tasks do.
    def work() -> None:
        try:
            while (job := _next(waiting)) is not None:
                results[job[0]] = task(job[1])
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


def _next(waiting: deque[Item]) -> Item | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def ahead(items: Iterator[Item]) -> Iterator[Item]:
    """The same items. From the third on, each is made while the one before is used."""
    yield from islice(items, 2 if thread_count() > 1 else None)
    with ThreadPoolExecutor(1) as maker:
        coming = maker.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = maker.submit(next, items, None)
            yield item


def spans(length: int, least: int, most_parts: int = 64) -> list[slice]:
    """Cut ``range(length)`` into even parts of at least ``least`` items.

    The cuts do not depend on the thread count, so neither do sums that are taken part by part.
    The number of parts is a power of two, which shares out evenly on most machines.
    """
    parts = min(most_parts, 1 << max(0, (length // least).bit_length() - 1))
    return [slice(*ends) for ends in pairwise(length * i // parts for i in range(parts + 1))]


def transposed(X: np.ndarray) -> np.ndarray:
    """``X.T`` in C order. Unless it already is, all threads copy it, in cache-sized blocks."""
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
