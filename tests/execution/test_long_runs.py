"""Limits, crashes, full disks and resuming."""

import errno
import json
import re
import signal
import threading
import time
import weakref
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import gpu_ids
from gpu_ids.data.loading import reader
from gpu_ids.datasets.synthetic import synthetic_flows
from gpu_ids.execution import memory
from gpu_ids.execution.isolated import Isolated
from gpu_ids.execution.workers import Workers
from gpu_ids.study import estimate
from tests.helpers import Spy, cells_in, detection, planted, start, until

pytestmark = pytest.mark.usefixtures("time_once", "no_charts")
STUDY = {
    "select": ["forest:k=3,trees=5", "random:k=3"],
    "models": ["kmeans", "knn"],
    "folds": 3,
    "draws": 1,
}
SAME = ["verdict", "delta_recall_low", "delta_fpr_high", "stability", "random_wins", "lost_attacks"]


def agree(run, unbroken):
    """Assert that a run has the same detection figures and verdicts as an unbroken one."""
    pd.testing.assert_frame_equal(detection(run), detection(unbroken), check_dtype=False)
    pd.testing.assert_frame_equal(run.summary[SAME], unbroken.summary[SAME], check_dtype=False)
    pd.testing.assert_frame_equal(run.per_class, unbroken.per_class, check_dtype=False)


def test_a_time_limit_ends_a_compiled_kernel_and_the_study_goes_on():
    flows = planted(300_000, gap=0.3, noise=2)  # large enough for its columns to be shared
    select = ["forest:k=2,trees=100000", "list:rate"]
    run = gpu_ids.bench(
        flows,
        select=select,
        models=["random-forest:trees=100000", "majority"],
        holdout=0.5,
        repeats=1,
        time_limit=3,
    )
    assert run.results.status.tolist() == ["timeout"] * 3 + ["ok", "timeout", "ok"]
    assert run.results.reason[4] == "in selection: it passed the time limit of 3 s"
    assert run.results.fn[3] == pytest.approx((flows.label != "benign").sum() / 2, abs=2)
    assert (run.results.peak_host_mib > 100).all() and run.results.peak_device_mib.isna().all()
    assert not [own for own in psutil.Process().children() if "isolated" in str(own.cmdline())]


@pytest.mark.parametrize(
    ("death", "said"), [(signal.SIGSEGV, "crashed"), (signal.SIGKILL, "want of memory")]
)
def test_a_crash_costs_one_cell_and_resuming_tries_it_again(tmp_path, death, said):
    def crash(done, total, doing):
        if doing.endswith("fold 2: kmeans on all"):
            (worker,) = (
                own for own in psutil.Process().children() if "isolated" in str(own.cmdline())
            )
            worker.suspend()
            threading.Timer(0.3, lambda: (worker.send_signal(death), worker.resume())).start()

    run = gpu_ids.bench(planted(), isolate=True, progress=crash, out=tmp_path, **STUDY)
    (failed,) = run.results.query("status != 'ok'").itertuples()
    assert (failed.fold, failed.status) == (1, "failed") and said in failed.reason
    spy = Spy()
    agree(
        gpu_ids.bench(planted(), out=tmp_path, resume=True, executor=spy, **STUDY),
        gpu_ids.bench(planted(), **STUDY),
    )
    assert sum(getattr(unit, "is_timed", False) for unit in spy.units) == 1


def test_after_kill_9_resume_does_only_what_is_left(cli):
    command = [
        "bench",
        "flows.csv",
        "--select",
        "random:k=3",
        "--model",
        "kmeans",
        "--repeats",
        4,
        "--out",
        "run",
    ]
    first = start(*command, cwd=".")
    until(lambda: cells_in("run") >= 5)
    first.suspend()
    assert "another run is writing" in cli(*command, "--resume")[2]
    (worker,) = first.children()
    first.kill()
    first.wait()
    until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE, 20)
    before = pd.read_csv("run/results.csv")
    with Path("run/results.csv").open("a") as results:
        results.write("cpu,all,kme")  # a row that was cut short

    assert len(before) < 40 and cli(*command)[0] == 2 and cli(*command, "--resume")[0] == 0
    resumed = gpu_ids.load_run("run")
    np.testing.assert_allclose(resumed.results.fit_s[: len(before)], before.fit_s, rtol=1e-9)
    cli(*command[:-1], "unbroken")
    agree(resumed, gpu_ids.load_run("unbroken"))
    stored = Path("run/results.csv").read_bytes()
    assert cli(*command, "--resume")[0] == 0 and Path("run/results.csv").read_bytes() == stored
    assert not Path("run/.progress").exists()


@pytest.mark.parametrize("room", [0, 1, 9, 25, 39, 42, 44])
def test_after_a_full_disk_resume_gives_the_unbroken_run(tmp_path, monkeypatch, room):
    write, writes = Path.write_bytes, iter(range(room))

    def filling(file, contents):
        if next(writes, None) is None:
            write(file, contents[:10])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(file, contents)

    first, second, whole = Spy(), Spy(), Spy()
    # On one core a single unit runs at a time, so at most one is lost when the disk fills.
    monkeypatch.setattr("gpu_ids.execution.workers.thread_count", lambda: 1)
    with (
        monkeypatch.context() as patch,
        pytest.raises(gpu_ids.InputError, match=r"No space.*--resume"),
    ):
        patch.setattr(Path, "write_bytes", filling)
        gpu_ids.bench(planted(), out=tmp_path, executor=first, **STUDY)
    resumed = gpu_ids.bench(planted(), out=tmp_path, resume=True, executor=second, **STUDY)
    agree(resumed, gpu_ids.bench(planted(), executor=whole, **STUDY))
    assert len(first.units) + len(second.units) <= len(whole.units) + 1
    assert (tmp_path / "report.html").exists() and not list(tmp_path.rglob("*.part"))


def interrupted_study(folder, after_cells, **options):
    """Run the study until that many cells are done, and then press Ctrl-C."""

    def interrupt(done, total, doing):
        if done >= after_cells:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gpu_ids.bench(planted(), out=folder, progress=interrupt, **STUDY, **options)


@pytest.mark.parametrize("cores", [(2, 2, 2), (3, 1, 1), (1, 1, 3)])
def test_a_run_resumes_on_another_number_of_cores_and_says_so(tmp_path, monkeypatch, cores):
    def use_cores(count):
        monkeypatch.setattr("gpu_ids.execution.workers.thread_count", lambda: count)

    use_cores(cores[0])
    interrupted_study(tmp_path, after_cells=4)
    use_cores(cores[1])
    interrupted_study(tmp_path, after_cells=9, resume=True)
    use_cores(cores[2])
    resumed = gpu_ids.bench(planted(), out=tmp_path, resume=True, **STUDY)

    agree(resumed, gpu_ids.bench(planted(), **STUDY))
    notes = [note for note in gpu_ids.load_run(tmp_path).facts.notes if "threads" in note]
    if cores[0] == cores[2]:
        assert not notes
    else:
        (note,) = notes
        assert f"({cores[0]}, then {cores[2]})" in note


def test_resume_refuses_a_run_that_the_first_release_began(tmp_path):
    interrupted_study(tmp_path, after_cells=4)
    info = json.loads((tmp_path / "run.json").read_text())
    info["versions"]["gpu-ids"] = "0.1.0"
    (tmp_path / "run.json").write_text(json.dumps(info))
    with pytest.raises(gpu_ids.InputError, match="another release"):
        gpu_ids.bench(planted(), out=tmp_path, resume=True, **STUDY)


def test_resume_refuses_another_study_or_other_data(tmp_path):
    data = gpu_ids.load(planted())
    gpu_ids.bench(data, out=tmp_path, **STUDY)
    stored = {file: file.read_bytes() for file in tmp_path.glob("*.*")}
    with pytest.raises(gpu_ids.InputError, match="seed was 0, and is 1"):
        gpu_ids.bench(data, out=tmp_path, resume=True, seed=1, **STUDY)
    data.X.loc[0, "rate"] += 1
    for other in (data, planted(seed=1), gpu_ids.load(planted(), drop="noise0")):
        with pytest.raises(gpu_ids.InputError, match="data has changed"):
            gpu_ids.bench(other, out=tmp_path, resume=True, **STUDY)
    with pytest.raises(gpu_ids.InputError, match="Give it with --out"):
        gpu_ids.bench(data, resume=True)
    assert {file: file.read_bytes() for file in tmp_path.glob("*.*")} == stored


@pytest.mark.parametrize("levels", [0, 100])
def test_a_study_too_large_is_refused_unread_with_a_sample_that_fits(tmp_path, monkeypatch, levels):
    flows, file = synthetic_flows(30_000), tmp_path / "flows.csv.gz"
    flows["service"] = [f"s{i % levels}" for i in range(len(flows))] if levels else 0
    flows.to_csv(file, index=False, compression={"method": "gzip", "compresslevel": 1})
    options = {"select": [], "models": "kmeans", "folds": 2}
    monkeypatch.setenv("GPU_IDS_MEMORY_MIB", str((2 * estimate.PROCESS >> 20) + 15))
    with monkeypatch.context() as patch, pytest.raises(gpu_ids.InputError, match="GiB") as refusal:
        patch.delattr(reader.Reader, "read")
        gpu_ids.bench(file, **options)
    rows, sample = (
        int(n.replace(",", "")) for n in re.findall(r"(?:some|sample) ([\d,]+)", str(refusal.value))
    )
    assert 24_000 < rows < 36_000 and 2000 < sample < 30_000
    assert gpu_ids.bench(file, sample=sample, **options).results.n_test.sum() == sample


@pytest.mark.parametrize(
    ("limit", "stat"),
    [
        ("memory.max", "anon 104857600\nfile 9999999999"),
        ("memory/memory.limit_in_bytes", "total_rss 104857600"),
    ],
)
def test_a_containers_limit_counts(tmp_path, monkeypatch, limit, stat):
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    (tmp_path / "memory").mkdir()
    (tmp_path / limit).with_name("memory.stat").write_text(stat)
    (tmp_path / limit).write_text(str(300 << 20))
    beyond_our_own = memory.available() - psutil.Process().memory_info().rss
    assert beyond_our_own / 2**20 == pytest.approx(200, abs=5)


def test_a_rows_peak_is_its_own(monkeypatch):
    from gpu_ids.models.majority import Majority

    fit = Majority._fit

    def greedy(model, X, *rest):
        if X.shape[1] == 8:
            held = np.ones(40 << 20)
            time.sleep(0.1)
            del held
        fit(model, X, *rest)

    monkeypatch.setattr(Majority, "_fit", greedy)
    peaks = gpu_ids.bench(
        planted(), select="list:rate", models="majority", folds=2
    ).results.peak_host_mib
    assert (peaks[::2].to_numpy() - peaks[1::2].to_numpy()).tolist() == pytest.approx(
        [320] * 2, abs=40
    )


def test_the_time_left_follows_what_each_kind_of_cell_took(monkeypatch):
    submit, said = Workers.submit, []

    def slowed(workers, name, unit):
        future = submit(workers, name, unit)
        slow = getattr(unit, "model", None) and unit.model.label == "knn"
        future.result().seconds, future.result().value.compile_s = 600 if slow else 0, 0
        return future

    monkeypatch.setattr(Workers, "submit", slowed)
    options = {
        "select": [],
        "models": ["knn", "majority"],
        "progress": lambda *own: said.append(own),
    }
    gpu_ids.bench(planted(), **options)
    assert (4, 10, "about 30 min left; cpu, fold 3: knn on all") in said


def test_once_the_flows_are_shared_with_the_second_process_the_first_copy_is_freed(monkeypatch):
    load, tables, alive = Isolated.load, [], []

    def watched(workers, table):
        tables.append(weakref.ref(table))
        return load(workers, table)

    def progress(done, total, doing):
        alive.append(tables[0]() is not None)

    monkeypatch.setattr(Isolated, "load", watched)
    gpu_ids.bench(planted(), select=[], models="majority", isolate=True, progress=progress)
    assert alive and not any(alive)
