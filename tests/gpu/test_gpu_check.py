import json

import pytest

from benchmarks.gpu_check import page, running
from benchmarks.gpu_check.measuring import Settings
from benchmarks.gpu_check.phases import CHECKS, DEFAULT_PHASES, PHASES, SWEPT
from benchmarks.workload import STAGES
from gpu_ids.backends import BACKENDS
from gpu_ids.kernels.cuda.sizes import CHOICES
from tests.helpers import planted, python

COMMAND = "-m", "benchmarks.gpu_check"


def test_without_a_gpu_it_says_so_and_writes_nothing(tmp_path):
    done = python(*COMMAND, "--out", tmp_path / "x", CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 2 and "needs a GPU" in done.stderr
    assert not (tmp_path / "x").exists()


def test_under_the_simulator_it_checks_parity_and_keeps_other_phases(tmp_path):
    file, earlier = tmp_path / "gpu-check.json", [{"phase": "sweep"}, {"phase": "parity"}]
    file.write_text(json.dumps({"device": "simulator", "figures": earlier}))
    done = python(*COMMAND, "--out", tmp_path, NUMBA_ENABLE_CUDASIM="1")
    assert done.returncode == 0, done.stdout + done.stderr
    kept, *figures = (report := json.loads(file.read_text()))["figures"]
    assert kept == earlier[0]
    assert [figure["stage"] for figure in figures] == [*BACKENDS["cuda"].stages, "encode"]
    with pytest.raises(ValueError, match="not a card"):
        page.section([report])


def test_each_phase_ends_within_nine_minutes_and_sweeps_every_size():
    assert all(phase.seconds <= 8 * 60 for phase in PHASES.values())
    assert sum(PHASES[name].seconds for name in DEFAULT_PHASES) <= 8.5 * 60
    assert SWEPT.keys() == CHOICES.keys()
    assert {target.check for target in page.TARGETS} <= CHECKS.keys()


@pytest.mark.usefixtures("emulator")
@pytest.mark.parametrize(
    "name",
    "ceilings real-flows memcheck default-sizes kmeans-target forest-target "
    "stages-dense-126000 search study-real-126000".split(),
)
def test_a_check_runs_to_its_end(name, tmp_path):
    planted(100, noise=9).to_csv(tmp_path / "flows.csv", index=False)
    figures = list(CHECKS[name].run(Settings(tmp_path / "flows.csv", 260)))
    assert figures and all(figure["passed"] for figure in figures), figures
    if name.startswith("stages"):
        assert {figure["stage"] for figure in figures} == set(STAGES)


@pytest.mark.parametrize(("seconds", "words"), [(120, "status 2"), (0.01, "stopped")])
def test_a_check_that_crashes_or_hangs_is_a_failed_figure(monkeypatch, seconds, words):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    (figure,) = running.in_a_process("kernels", Settings(), seconds)
    assert figure["passed"] is False and words in figure["detail"]


def test_a_sanitizer_that_is_missing_has_not_passed_and_one_that_objects_has_failed(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert next(running.in_a_process("racecheck", Settings(), 60))["passed"] is None
    (tmp_path / "compute-sanitizer").write_text('#!/bin/sh\necho "hazard: $2 $3 $4"; exit 9\n')
    (tmp_path / "compute-sanitizer").chmod(0o755)
    (figure,) = running.in_a_process("racecheck", Settings(), 60)
    detail = "status 9: hazard: racecheck --report-api-errors no"
    assert figure == {"passed": False, "detail": detail}


def test_the_manuals_table_comes_from_the_figures():
    def timed(phase, check, seconds, rows):
        figure = {"phase": phase, "check": check, "stage": "knn", "flows": "dense", "rows": rows}
        return figure | {"backend": "cuda", "seconds": seconds, "cpu_seconds": 8, "passed": True}

    figures = [
        timed("studies", "study-repetitive-2800000", 2, 2_800_000),
        timed("studies", "study-real-126000", 4, 125_973),
        timed("studies", "study-dense-2800000", 1, 5000),  # cut short by --rows
        timed("sweep", "default-sizes", 3, 400_000),
        timed("sweep", "queries=16", 2, 400_000),
        {"phase": "parity", "check": "kernels", "passed": False},
    ]
    report = {"device": "A card", "cpu": "a CPU", "threads": 16, "date": "2027-01-01T00"}
    text = page.section([report | {"figures": figures}])
    for words in ("4.00×, missed", "2.00×, met", "| parity | 0 | 1 | 0 |", "dense | 1.50× |"):
        assert words in text
    assert text.count("not measured") == len(page.TARGETS) - 2

    manual = page.PAGE.read_text("utf-8").split(page.START)[1].split(page.END)[0]
    assert manual == page.section([]) or manual.startswith("Measured on")
