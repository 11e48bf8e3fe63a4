"""Timings on a busy machine, and where a run's time went."""

import json
import os
import subprocess
import sys
import time

import pytest

import gpu_ids
from gpu_ids.device import HOST
from gpu_ids.execution import disturbance, stopwatch
from gpu_ids.execution.disturbance import Usage
from tests.helpers import planted


@pytest.mark.parametrize(
    ("running", "waiting", "is_on_host", "expected"),
    [
        (2.0, {"a": 0.01, "b": 0.01}, True, False),
        (1.0, {"a": 0.5, "b": 0.5}, True, True),
        (2.0, {"a": 1, "b": 1, "c": 1}, True, False),  # more threads than cores, all its own
        (0.1, {"a": 0.0}, True, False),  # asleep, as in waiting for a disk
        (0.4, {}, True, True),  # a system that does not tell of waiting
        (0.4, {}, False, False),  # there, the wait may be for the card
    ],
)
def test_a_second_on_two_cores(monkeypatch, running, waiting, is_on_host, expected):
    monkeypatch.setattr(disturbance, "usable_cores", lambda: 2)
    found = disturbance.is_disturbed(Usage(0, {}), Usage(running, waiting), 1, is_on_host)
    assert found == expected


@pytest.mark.skipif(sys.platform != "linux", reason="it pins processes to a core")
def test_a_call_that_shares_its_core_is_found_out():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    spin = [sys.executable, "-c", "print(flush=True)\nwhile True: pass"]
    try:
        with subprocess.Popen(spin, stdout=subprocess.PIPE) as rival:
            rival.stdout.readline()
            watch = stopwatch.Stopwatch()
            watch.time(lambda: sum(range(10**7)), HOST)
            rival.kill()
    finally:
        os.sched_setaffinity(0, cores)
    assert watch.is_disturbed


@pytest.mark.parametrize("is_busy", [False, True])
def test_disturbed_times_are_marked_beside_the_saving(cli, monkeypatch, is_busy):
    monkeypatch.setattr(disturbance, "LEAST", 0)
    monkeypatch.setattr(disturbance, "is_disturbed", lambda *usage: is_busy)
    planted(3000, gap=8).to_csv("clear.csv", index=False)
    chosen = "--select", "info-gain:k=3", "--model", "naive-bayes", "--repeats", 1
    _, said, _ = cli("bench", "clear.csv", *chosen, "--out", "run")
    run = gpu_ids.load_run("run")
    assert (run.results.disturbed == is_busy).all()
    assert run.recommendation.saved.disturbed == 5 * is_busy
    assert ("these times are disturbed" in " ".join(said.split())) == is_busy
    assert ("disturbed" in (run.folder / "report.html").read_text()) == is_busy


def test_the_phases_account_for_the_wall_time(tmp_path, time_once, no_charts):
    planted(3000).to_csv(file := tmp_path / "flows.csv", index=False)
    options = {"select": "info-gain:k=3", "models": "knn", "repeats": 1, "out": tmp_path / "run"}
    bench, started = gpu_ids.bench, time.perf_counter()
    run = bench(file, **options)
    wall, info = time.perf_counter() - started, json.loads((tmp_path / "run/run.json").read_text())
    assert 0.8 * wall < info["wall_s"] == pytest.approx(sum(info["phases"].values()))
    assert info["wall_s"] <= wall and {"reading", "judging", "report"} <= set(info["phases"])
    reported = run.results[["train_s", "score_s", "select_s"]].sum().sum()
    assert info["phases"]["timed work"] == pytest.approx(reported, rel=0.02)
