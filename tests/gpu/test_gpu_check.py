import json
from functools import partial

import pytest

import gpu_ids
from benchmarks import gpu_check
from benchmarks.workload import STAGES
from gpu_ids.backends import BACKENDS
from tests.helpers import python


def test_without_a_gpu_it_says_so_and_writes_nothing(tmp_path):
    done = python("-m", "benchmarks.gpu_check", "--out", tmp_path / "x", CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 2 and "needs a GPU" in done.stderr
    assert not (tmp_path / "x").exists()


def test_under_the_simulator_it_checks_parity_and_gives_no_times(tmp_path):
    done = python("-m", "benchmarks.gpu_check", "--out", tmp_path / "x", NUMBA_ENABLE_CUDASIM="1")
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads((tmp_path / "x").read_text())
    assert report["device"] == "simulator"
    assert [figure["stage"] for figure in report["figures"]] == list(BACKENDS["cuda"].stages)


def test_every_stage_can_be_timed():
    figures = list(gpu_check.timings("cpu", 300))
    assert [f["stage"] for f in figures if f["passed"]][::2] == list(STAGES), figures


@pytest.mark.parametrize(
    ("backend", "seconds", "words"), [("none", 60, "KeyError"), ("cpu", 0.01, "stopped")]
)
def test_a_check_that_crashes_or_hangs_is_a_failed_figure(backend, seconds, words):
    (figure,) = gpu_check.in_a_process("parity", backend, seconds)
    assert not figure["passed"] and words in figure["detail"]


def test_a_sanitizer_that_is_missing_has_not_passed_and_one_that_objects_has_failed(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert gpu_check.in_a_process("racecheck", "cuda", 60)[0]["passed"] is None
    (tmp_path / "compute-sanitizer").write_text('#!/bin/sh\necho "hazard under $2"; exit 9\n')
    (tmp_path / "compute-sanitizer").chmod(0o755)
    (figure,) = gpu_check.in_a_process("racecheck", "cuda", 60)
    assert figure == {"passed": False, "detail": "status 9: hazard under racecheck"}


@pytest.mark.usefixtures("time_once")
def test_the_study_target_runs_both_sides(monkeypatch):
    monkeypatch.setattr(
        "gpu_ids.bench", partial(gpu_ids.bench, models="knn", select="chi2:k=3"), raising=False
    )
    (figure,) = gpu_check.CHECKS["study"].run("cpu", 300)
    assert figure["passed"] and figure["ratio"] == figure["baseline"] / figure["ours"]
