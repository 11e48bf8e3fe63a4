"""Run units on a Dask cluster. Each Dask worker keeps the table in a child process of its own."""

import hashlib
import logging
import os
import socket
import threading
import time
import uuid
import warnings
import weakref
from collections import Counter
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from gpu_ids.backends import BACKENDS, get_backend
from gpu_ids.candidates import Lineup
from gpu_ids.device import CudaDevice
from gpu_ids.errors import InputError, describe, join_truncated
from gpu_ids.execution.isolated import Isolated
from gpu_ids.execution.machine import hardware, versions
from gpu_ids.execution.workers import Outcome, Unit, WorkerLost, Workers
from gpu_ids.pipeline.table import Table
from gpu_ids.results.facts import Hardware
from gpu_ids.study_options import Study
from gpu_ids.threads import thread_count

CONNECT_S = 5
"""Seconds to wait for the scheduler to answer."""
FIRST_WORKER_S = 15
"""Seconds to wait for the first worker to join."""
NEXT_WORKER_S = 60
"""Seconds to wait for a new worker once all are gone."""
MOST_LOCAL = 4
"""The most CPU workers that ``--scheduler local`` starts. Each holds a copy of the flows."""
_MUST_MATCH = "gpu-ids source python numpy scipy pandas scikit-learn numba dask distributed".split()

# These two are used on the Dask workers. The lock keeps a worker to one unit at a time, whatever
# its threads and however many studies use it, so that units do not disturb each other's times.
_one_at_a_time = threading.Lock()
_children: weakref.WeakValueDictionary[str, Isolated] = weakref.WeakValueDictionary()


class _WorkerFacts(NamedTuple):
    """What a Dask worker reports about itself."""

    backends: list[str]
    """The study's backends, with ``auto`` resolved as it would be on that worker."""
    hardware: Hardware
    has_gpu: bool
    cores: int
    core_set: str
    """The machine and the cores that the worker may use. Workers that share cores have the same."""


class Cluster(Workers):
    """The workers of a Dask scheduler. The address ``local`` starts a cluster on this machine."""

    def __init__(self, address: str, study: Study) -> None:
        if not find_spec("distributed"):
            raise InputError(
                "--scheduler needs Dask. Run pip install '.[dask]' in the source folder."
            )
        from distributed import Client

        super().__init__()
        self._address = address
        self._stack = ExitStack()
        self._token = uuid.uuid4().hex
        """Tells this study's child processes from those of other studies on the cluster."""
        self._worker_facts: dict[str, _WorkerFacts] = {}
        self._children: dict[str, Any] = {}
        """Dask's future for the child process of each worker that has been sent the table."""
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        local = self._stack.enter_context(_local_cluster(study)) if address == "local" else None
        self.local_count = len(local.workers) if local else 0
        try:
            with warnings.catch_warnings(action="ignore"):  # versions are checked below
                self._client = Client(local or address, timeout=CONNECT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            self._stack.close()
            raise InputError(
                f"no Dask scheduler answers at {address} ({describe(error)}). Start one with "
                "'dask scheduler', or use --scheduler local."
            ) from error
        self._stack.callback(self._client.close)

    def resolve(self, study: Study, lineup: Lineup) -> Study:
        self._lineup = lineup
        threads = self._wait_for_workers(FIRST_WORKER_S)
        for name in threads:
            self._worker_facts[name] = self._check_worker(name, study)
        # Where workers differ, auto is the backend that they all have: the last in ``BACKENDS``.
        resolved = zip(*(facts.backends for facts in self._worker_facts.values()), strict=True)
        backends = [max(choices, key=list(BACKENDS).index) for choices in resolved]
        # dask-cuda gives a worker one thread, but the CPU's part of its work can use more.
        sharing = Counter(facts.core_set for facts in self._worker_facts.values())
        for name in threads:
            facts = self._worker_facts[name]
            if facts.has_gpu:
                threads[name] = max(threads[name], facts.cores // sharing[facts.core_set])
        self._study = study.spelt_out(backends, min(threads.values()))
        return self._study

    def hardware(self, study: Study) -> Hardware:
        found = {name: facts.hardware for name, facts in self._worker_facts.items()}
        workers = {name: asdict(each) for name, each in found.items()}
        return replace(next(iter(found.values())), workers=workers)

    def load(self, table: Table) -> Table:
        self._table = table
        return table

    def names(self) -> list[str]:
        live = self._wait_for_workers(NEXT_WORKER_S)
        for name in live.keys() - self._worker_facts.keys():  # it joined late
            try:
                self._worker_facts[name] = self._check_worker(name, self._study)
            except InputError:
                if name in self._live():
                    raise
        return [name for name in live if name in self._worker_facts]

    def submit(self, name: str, unit: Unit) -> Future[Outcome]:
        future: Future[Outcome] = Future()

        def run_and_report() -> None:
            try:
                future.set_result(self._run_on(name, unit))
            except Exception as error:
                self._children.pop(name, None)
                future.set_exception(WorkerLost(f"{name}: {describe(error)}"))

        threading.Thread(target=run_and_report, daemon=True).start()
        return future

    def unload(self) -> None:
        if self._children:
            self._children = {}
            with suppress(Exception):  # the cluster may be gone
                self._client.run(
                    _stop_child, self._token, callback_timeout=CONNECT_S, on_error="ignore"
                )

    def close(self) -> None:
        self.unload()
        self._stack.close()

    def _run_on(self, name: str, unit: Unit) -> Outcome:
        """Run a unit on the named worker, first sending it the table if it has none."""
        from distributed import wait

        client = self._client
        on_worker = {"workers": [name], "pure": False}
        if name not in self._children:
            (table,) = client.scatter([self._table], workers=[name], hash=False, timeout=CONNECT_S)
            self._children[name] = client.submit(_start_child, table, self._token, **on_worker)
            del table
        with warnings.catch_warnings(action="ignore"):  # Dask warns that a fold's mask is large
            task = client.submit(_run_in_child, self._children[name], unit, **on_worker)
        while not task.done():
            with suppress(TimeoutError), client.as_current():
                wait(task, timeout=0.5)
            # A task that is tied to a dead worker would wait for ever.
            if not task.done() and name not in self._live():
                raise ConnectionError("it left the cluster")
        return task.result(timeout=NEXT_WORKER_S)

    def _live(self) -> dict[str, int]:
        """The number of threads of each live worker, by its address."""
        try:
            return self._client.nthreads(callback_timeout=3 * CONNECT_S)
        except Exception as error:
            raise InputError(
                f"the Dask scheduler at {self._address} no longer answers. Start it again, then "
                "run with --resume."
            ) from error

    def _wait_for_workers(self, seconds: float) -> dict[str, int]:
        deadline = time.monotonic() + seconds
        while not (live := self._live()):
            if time.monotonic() > deadline:
                raise InputError(
                    f"the Dask scheduler at {self._address} has no worker. Start one with "
                    f"'dask worker {self._address}'; --resume keeps any finished cells."
                )
            time.sleep(0.2)
        return live

    def _check_worker(self, name: str, study: Study) -> _WorkerFacts:
        """Refuse a worker that has other versions or lacks a library; otherwise describe it."""
        try:
            theirs = self._client.run(_versions, workers=[name])[name]
        except Exception as error:
            raise InputError(
                f"worker {name} cannot run gpu-ids ({describe(error)}). Install this version there."
            ) from error
        ours = _versions()
        if mismatches := [
            f"{key} {theirs.get(key, 'missing')} there and {ours.get(key, 'missing')} here"
            for key in _MUST_MATCH
            if theirs.get(key) != ours.get(key)
        ]:
            raise InputError(
                f"worker {name} has other versions: {join_truncated(mismatches)}. Install the same."
            )
        try:
            return self._client.run(_describe_worker, study, self._lineup, workers=[name])[name]
        except Exception as error:
            raise InputError(f"worker {name}: {error}") from error


def _local_cluster(study: Study) -> Any:
    """Start a cluster on loopback, with no dashboard. A GPU backend gets a worker for each GPU."""
    options: dict[str, Any] = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": 0}
    options |= {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    devices = (get_backend(name).device() for name in study.backends)
    if any(isinstance(device, CudaDevice) for device in devices):
        if not find_spec("dask_cuda"):
            raise InputError("a worker for each GPU needs dask-cuda. Run pip install dask-cuda.")
        from dask_cuda import LocalCUDACluster

        return LocalCUDACluster(**options)
    from distributed import LocalCluster

    threads = study.threads or max(1, thread_count() // MOST_LOCAL)
    workers = min(MOST_LOCAL, max(1, thread_count() // threads))
    return LocalCluster(
        n_workers=workers, threads_per_worker=threads, silence_logs=logging.CRITICAL, **options
    )


def _versions() -> dict[str, str]:
    """The versions here, with a hash of our source: two checkouts may share a version number."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    source = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:8]
    found = versions()
    return found | {"source": source, "python": found["python"].rpartition(".")[0]}


def _describe_worker(study: Study, lineup: Lineup) -> _WorkerFacts:
    lineup.check_libraries()
    backends = [get_backend(name).name for name in study.backends]
    devices = (BACKENDS[name].device() for name in backends)
    return _WorkerFacts(
        backends=backends,
        hardware=hardware(backends),
        has_gpu=any(isinstance(device, CudaDevice) for device in devices),
        cores=thread_count(),
        core_set=f"{socket.gethostname()} {_affinity()} {thread_count()}",
    )


def _affinity() -> list[int]:
    """The cores that this process may use. dask-cuda pins a worker to those near its GPU."""
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []


def _start_child(table: Table, token: str) -> Isolated:
    """Start a worker's child process, and give it the table.

    Dask holds the result for the client. If the client goes, the process and the table are freed.
    """
    child = _children[token] = Isolated()
    child.load(table)
    return child


def _run_in_child(child: Isolated, unit: Unit) -> Outcome:
    with _one_at_a_time:
        return child.run(unit)


def _stop_child(token: str) -> None:
    if child := _children.get(token):
        child.stop()
