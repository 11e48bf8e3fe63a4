"""Workers on a Dask cluster. Each keeps the table in an isolated process of its own."""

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
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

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
FIRST_WORKER_S = 15
NEXT_WORKER_S = 60
"""How long to wait for a worker once all are gone."""
MOST_LOCAL = 4
"""Workers on the CPU. Each holds a copy of the flows."""
_MUST_MATCH = "gpu-ids source python numpy scipy pandas scikit-learn numba dask distributed".split()

_one_at_a_time = threading.Lock()  # on a worker, whatever its threads and however many studies
_hosts: weakref.WeakValueDictionary[str, Isolated] = weakref.WeakValueDictionary()


class Cluster(Workers):
    def __init__(self, address: str, study: Study) -> None:
        if not find_spec("distributed"):
            raise InputError(
                "--scheduler needs Dask. Run pip install '.[dask]' in the source folder."
            )
        from distributed import Client

        self._address, self._stack, self._token = address, ExitStack(), uuid.uuid4().hex
        self._facts: dict[str, dict[str, Any]] = {}
        self._hosts: dict[str, Any] = {}
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        local = self._stack.enter_context(_local_cluster(study)) if address == "local" else None
        self.here = len(local.workers) if local else 0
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
            self._facts[name] = self._examine(name, study)
        found = (facts["backends"] for facts in self._facts.values())
        # Where workers differ, auto is the backend that they all have.
        backends = [max(each, key=list(BACKENDS).index) for each in zip(*found, strict=True)]
        # dask-cuda gives a worker one thread, but the host's part of its work can use more.
        sharing = Counter(facts["cores"] for facts in self._facts.values())
        for name in threads:
            if self._facts[name]["has_card"]:
                cores = self._facts[name]["cores"]
                threads[name] = max(threads[name], cores[-1] // sharing[cores])
        self._study = study.spelt_out(backends, min(threads.values()))
        return self._study

    def hardware(self, study: Study) -> Hardware:
        found = {name: facts["hardware"] for name, facts in self._facts.items()}
        workers = {name: asdict(each) for name, each in found.items()}
        return replace(next(iter(found.values())), workers=workers)

    def load(self, table: Table) -> Table:
        self._table = table
        return table

    def names(self) -> list[str]:
        live = self._wait_for_workers(NEXT_WORKER_S)
        for name in live.keys() - self._facts.keys():  # it joined late
            try:
                self._facts[name] = self._examine(name, self._study)
            except InputError:
                if name in self._live():
                    raise
        return [name for name in live if name in self._facts]

    def submit(self, name: str, unit: Unit) -> Future[Outcome]:
        future: Future[Outcome] = Future()

        def follow() -> None:
            try:
                future.set_result(self._run_on(name, unit))
            except Exception as error:
                self._hosts.pop(name, None)
                future.set_exception(WorkerLost(f"{name}: {describe(error)}"))

        threading.Thread(target=follow, daemon=True).start()
        return future

    def unload(self) -> None:
        hosts, self._hosts = self._hosts, {}
        if hosts:
            with suppress(Exception):  # the cluster may be gone
                self._client.run(_stop, self._token, callback_timeout=CONNECT_S, on_error="ignore")

    def close(self) -> None:
        self.unload()
        self._stack.close()

    def _run_on(self, name: str, unit: Unit) -> Outcome:
        from distributed import wait

        client, there = self._client, {"workers": [name], "pure": False}
        if name not in self._hosts:
            (table,) = client.scatter([self._table], workers=[name], hash=False, timeout=CONNECT_S)
            self._hosts[name] = client.submit(_host, table, self._token, **there)
            del table
        with warnings.catch_warnings(action="ignore"):  # of a large task: it holds a fold's mask
            task = client.submit(_run, self._hosts[name], unit, **there)
        while not task.done():
            with suppress(TimeoutError), client.as_current():
                wait(task, timeout=0.5)
            # A task that is tied to a dead worker would wait for ever.
            if not task.done() and name not in self._live():
                raise ConnectionError("it left the cluster")
        return task.result(timeout=NEXT_WORKER_S)

    def _live(self) -> dict[str, int]:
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

    def _examine(self, name: str, study: Study) -> dict[str, Any]:
        try:
            theirs = self._client.run(_versions, workers=[name])[name]
        except Exception as error:
            raise InputError(
                f"worker {name} cannot run gpu-ids ({describe(error)}). Install this version there."
            ) from error
        ours = _versions()
        if unlike := [
            f"{key} {theirs.get(key, 'missing')} there and {ours.get(key, 'missing')} here"
            for key in _MUST_MATCH
            if theirs.get(key) != ours.get(key)
        ]:
            raise InputError(
                f"worker {name} has other versions: {join_truncated(unlike)}. Install the same."
            )
        try:
            return self._client.run(_facts, study, self._lineup, workers=[name])[name]
        except Exception as error:
            raise InputError(f"worker {name}: {error}") from error


def _local_cluster(study: Study) -> Any:
    """On loopback alone, and with no dashboard. If a backend needs a GPU, a worker for each."""
    quiet: dict[str, Any] = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": 0}
    quiet |= {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    devices = (get_backend(name).device() for name in study.backends)
    if any(isinstance(device, CudaDevice) for device in devices):
        if not find_spec("dask_cuda"):
            raise InputError("a worker for each GPU needs dask-cuda. Run pip install dask-cuda.")
        from dask_cuda import LocalCUDACluster

        return LocalCUDACluster(**quiet)
    from distributed import LocalCluster

    threads = study.threads or max(1, thread_count() // MOST_LOCAL)
    workers = min(MOST_LOCAL, max(1, thread_count() // threads))
    return LocalCluster(
        n_workers=workers, threads_per_worker=threads, silence_logs=logging.CRITICAL, **quiet
    )


def _versions() -> dict[str, str]:
    """Two checkouts may share a version number, so the source counts too."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    source = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:8]
    found = versions()
    return found | {"source": source, "python": found["python"].rpartition(".")[0]}


def _facts(study: Study, lineup: Lineup) -> dict[str, Any]:
    lineup.check_libraries()
    backends: Sequence[str] = [get_backend(name).name for name in study.backends]
    devices = (BACKENDS[name].device() for name in backends)
    return {
        "backends": backends,
        "hardware": hardware(backends),
        "has_card": any(isinstance(device, CudaDevice) for device in devices),
        "cores": (socket.gethostname(), str(_affinity()), thread_count()),
    }


def _affinity() -> list[int]:
    """dask-cuda ties each worker to the cores that are near its card."""
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []


def _host(table: Table, token: str) -> Isolated:
    """Dask holds the result for the client. Once that is gone, so are the process and the table."""
    host = _hosts[token] = Isolated()
    host.load(table)
    return host


def _run(host: Isolated, unit: Unit) -> Outcome:
    with _one_at_a_time:
        return host.run(unit)


def _stop(token: str) -> None:
    if host := _hosts.get(token):
        host.stop()
