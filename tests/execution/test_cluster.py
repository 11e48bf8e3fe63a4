"""A real Dask scheduler and real workers, on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

import gpu_ids
from gpu_ids.execution import cluster
from gpu_ids.threads import thread_count
from tests.emulator import emulated
from tests.execution.test_long_runs import agree
from tests.helpers import ROOT, planted, start, until

pytestmark = pytest.mark.usefixtures("time_once", "no_charts")
STUDY = {
    "select": ["forest:k=3,trees=5", "random:k=3"],
    "models": ["kmeans", "knn"],
    "folds": 6,
    "backends": "cpu",
}
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Dask:
    def __init__(self, folder):
        self.folder, self.processes, self.workers = folder, [], {}
        file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file)
        self.address = json.loads(
            until(
                lambda: (
                    file.exists() and file.read_text().strip().endswith("}") and file.read_text()
                )
            )
        )["address"]

    def _start(self, *arguments, source=ROOT):
        command = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK]
        environment = os.environ | {"PYTHONPATH": str(source)}
        self.processes.append(
            psutil.Popen(command, cwd=self.folder, env=environment, stderr=subprocess.DEVNULL)
        )
        return self.processes[-1]

    def add_workers(self, count, source=ROOT):
        from distributed import Client

        options = ["--nthreads", "1", "--no-nanny"]
        for _ in range(count):
            self._start("worker", self.address, *options, source=source)
        with Client(self.address) as client:
            client.wait_for_workers(len(self.processes) - 1, timeout=120)
            self.workers = {
                name: psutil.Process(pid) for name, pid in client.run(os.getpid).items()
            }


@pytest.fixture
def dask(tmp_path):
    started = Dask(tmp_path)
    yield started
    for process in started.processes:
        with suppress(psutil.Error):
            process.kill()
        process.wait()


def test_two_workers_give_the_local_figures_although_one_is_killed(dask, tmp_path, monkeypatch):
    from distributed import Client

    dask.add_workers(2)
    flows, scatter, sent, killed = planted(3000, gap=1), Client.scatter, [], []

    def counting(client, data, workers, **options):
        sent.extend(workers)
        return scatter(client, data, workers, **options)

    submit = cluster.Cluster.submit

    def killing(workers, name, unit):
        # Between a model's full cell and a reduced one, which must not end up apart.
        if not killed and unit.fold.number == 3 and len(getattr(unit, "kept", ())) == 3:
            killed.append(name)
            dask.workers[name].kill()
        return submit(workers, name, unit)

    monkeypatch.setattr(Client, "scatter", counting)
    monkeypatch.setattr(cluster.Cluster, "submit", killing)
    run = gpu_ids.bench(flows, scheduler=dask.address, out=tmp_path / "run", **STUDY)

    agree(run, gpu_ids.bench(flows, **STUDY))
    assert killed and sorted(sent) == sorted(dask.workers) == sorted(set(run.results.worker))
    assert (run.results.groupby(["fold", "model"]).worker.nunique() == 1).all()
    assert run.results.hardware.str.contains("cores").all() and run.info["threads"] == 1
    (survivor,) = (process for name, process in dask.workers.items() if name not in killed)
    until(lambda: not survivor.children(), 20)


def test_a_worker_with_other_code_is_refused(dask, tmp_path):
    shutil.copytree(
        ROOT / "gpu_ids", tmp_path / "other/gpu_ids", ignore=shutil.ignore_patterns("*.nb?")
    )
    (tmp_path / "other/gpu_ids/version.py").write_text('__version__ = "0.0.1"\n')
    dask.add_workers(1, source=tmp_path / "other")
    with pytest.raises(gpu_ids.InputError, match=r"other versions: gpu-ids 0\.0\.1 there"):
        gpu_ids.bench(planted(), scheduler=dask.address, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_no_scheduler_and_no_worker_are_clear_errors(dask, cli, monkeypatch):
    monkeypatch.setattr(cluster, "FIRST_WORKER_S", 0.5)
    status, _, error = cli("bench", "--scheduler", dask.address)
    assert status == 2 and "has no worker" in error
    monkeypatch.setattr(cluster, "CONNECT_S", 0.5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{deaf.getsockname()[1]}", "no-protocol://127.0.0.1"):
            status, _, error = cli("bench", "--scheduler", address)
            assert status == 2 and f"no Dask scheduler answers at {address}" in error


def test_a_local_cluster_listens_on_loopback_alone_and_keeps_time_limits(tmp_path):
    planted(5000).to_csv(tmp_path / "flows.csv", index=False)
    models = ["--model", "majority", "--model", "som:grid=60x60,epochs=100000"]
    options = ["--select", "all", "--folds", 2, "--time-limit", 2, "--scheduler", "local"]
    command = start("bench", "flows.csv", *models, *options, "--out", "run", cwd=tmp_path)
    until(lambda: (tmp_path / "run/results.csv").exists())
    sockets = [
        own for process in (command, *command.children(True)) for own in process.net_connections()
    ]
    assert {own.laddr.ip for own in sockets if own.status == "LISTEN"} == {"127.0.0.1"}
    _, error = command.communicate(timeout=200)
    assert command.returncode == 1 and "Traceback" not in error
    assert gpu_ids.load_run(tmp_path / "run").results.status.tolist() == ["ok", "timeout"] * 2


@pytest.mark.usefixtures("compilers")
def test_a_gpu_workers_host_work_gets_its_share_of_the_cores(dask):
    dask.add_workers(1, source=f"{ROOT}:{ROOT / 'tests/emulator/site'}")  # with one Dask thread
    options = {"select": (), "models": "knn", "folds": 2, "scheduler": dask.address}
    run = gpu_ids.bench(planted(), **options)
    assert set(run.results.device) == {"Emulated GPU"} and run.info["threads"] == thread_count()
    assert gpu_ids.bench(planted(), backends="cpu", **options).info["threads"] == 1


@pytest.mark.usefixtures("compilers")
def test_on_a_gpu_machine_only_a_gpu_backend_needs_dask_cuda():
    options = {"select": (), "models": "majority", "folds": 2, "scheduler": "local", "threads": 64}
    with emulated():
        assert set(gpu_ids.bench(planted(), backends="cpu", **options).results.status) == {"ok"}
        with pytest.raises(gpu_ids.InputError, match="needs dask-cuda"):
            gpu_ids.bench(planted(), **options)


def test_the_default_needs_no_dask(cli, monkeypatch):
    for name in ("dask", "distributed"):
        monkeypatch.setitem(sys.modules, name, None)
    assert cli("bench", "flows.csv", "--model", "majority")[0] == 0
    assert "pip install" in cli("bench", "flows.csv", "--scheduler", "local")[2]
