"""The benchmark's own arithmetic and page. No time is asserted."""

import re
from pathlib import Path

import numpy as np
import pytest

from benchmarks.peers import commands, measure, page
from benchmarks.peers.contenders import CONTENDERS, OURS
from benchmarks.peers.tasks import flow_task


@pytest.mark.parametrize("stage", ["knn", "kmeans", "mutual-info", "wrapper"])
def test_a_race_gives_both_sides_the_same_task(monkeypatch, stage):
    monkeypatch.setattr(measure, "SEEDS", 1)
    monkeypatch.setattr("benchmarks.peers.contenders.thread_count", lambda: 1)
    monkeypatch.setitem(
        CONTENDERS, stage, {n: CONTENDERS[stage][n] for n in (OURS, "scikit-learn")}
    )
    ours, theirs = measure.race(stage, flow_task("synthetic", Path(), keep=10, rows=2000))
    assert ours["quality"] == pytest.approx(theirs["quality"], rel=0.1)


def test_nsl_kdd_has_its_122_columns(shared):
    task = flow_task("NSL-KDD", shared)
    assert (task.X.shape, task.columns.shape) == ((125_973, 122), (125_973, 41))
    assert np.all(task.truth[task.rare] == 1) and task.rare.any()


def test_the_page_shows_a_loss_as_one_and_keeps_its_prose(tmp_path):
    (tmp_path / "performance.md").write_text(
        "before <!-- bench-peers -->stale<!-- /bench-peers --> after"
    )
    entry = {
        "stage": "knn",
        "data": "x",
        "features": "full",
        "shape": [9, 2],
        "quality": {"accuracy": 1},
    }
    times = {OURS: 2.0, "FAISS": 1.0, "intelex": 8.0}
    records = [
        {"kind": "race", "library": name, "seconds": s, **entry} for name, s in times.items()
    ]
    records.append({"kind": "race", "library": "SciPy", "unfinished": "over 10 s", **entry})
    records.append({"kind": "command", "command": "list", "seconds": 1.5, "note": ""})
    method = {"kind": "method", "stage": "model", "spec": "svm", "data": "x", "accuracy": 0.5}
    records += [method | {"seconds": seconds} for seconds in (1.0, 3.0)]
    sweep = {"kind": "sweep", "stage": "knn", "library": OURS, "seconds": 1.0, "size": 5}
    records += [sweep | {"axis": axis} for axis in ("rows", "features")]
    records.append({"kind": "growth", "stage": "som", "seconds": [1, 9], "bytes": [2**20, 2**23]})
    page.write({"records": records, "versions": {}, "threads": 2, "cpu": "x"}, tmp_path)
    text = (tmp_path / "performance.md").read_text()
    assert "**0.50×, a loss** (FAISS; x)" in text and "| 8.00 s (1) | over 10 s |" in text
    assert "3.00 s (0.5000) = 3.0×" in text and "1 → 8 MiB = 8.0×" in text
    assert text.startswith("before") and text.endswith("after") and "stale" not in text
    assert "<svg" in (tmp_path / "performance.svg").read_text()


def test_every_command_that_needs_no_network_is_timed(cli):
    listed = set(re.findall(r"^  (\w+)  ", cli("--help")[1], re.MULTILINE))
    timed = {command.split()[0] for command in commands.COMMANDS}
    assert listed - timed == {"fetch", "reproduce"}  # benchmarks.recipes times the second
