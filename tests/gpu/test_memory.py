"""Small cards, and what a study is said to hold."""

import numpy as np
import pandas as pd
import pytest

import gpu_ids
from gpu_ids import device as devices
from gpu_ids.backends import probe
from gpu_ids.candidates import Lineup
from gpu_ids.study.estimate import Estimate, Shape
from gpu_ids.study_options import Study
from tests.emulator import arrays, counting
from tests.helpers import planted


@pytest.mark.parametrize("capacity", [600_000, 4_000_000], ids=["the table", "its copies"])
def test_what_does_not_fit_is_streamed(emulator, monkeypatch, capacity):
    flows = planted(3000, noise=37, gap=1.5)  # 940 kB
    models = ["kmeans:clusters=2,iterations=2", "knn:k=1", "random-forest:trees=2"]
    select = ["chi2:k=2", "forest:k=2,trees=2"]
    options = {"select": select, "models": models, "holdout": 0.05, "repeats": 1}
    figures = ["status", "reason", "features", "tp", "fp", "tn", "fn"]
    expected = gpu_ids.bench(flows, backends="cpu", **options).results[figures]
    monkeypatch.setattr(arrays.pool, "capacity", capacity + arrays.pool.used_bytes())
    monkeypatch.setenv("GPU_IDS_DEVICE_MIB", str(0.95 * capacity / 2**20))
    probe.card.cache_clear()
    found = gpu_ids.bench(flows, backends="cuda", **options).results[figures]
    pd.testing.assert_frame_equal(found, expected)


def test_a_full_card_fails_one_cell(emulator, monkeypatch):
    monkeypatch.setattr(arrays.pool, "capacity", 400_000 + arrays.pool.used_bytes())
    models = ["som:grid=90x90,epochs=1", "knn:k=1"]  # its centres alone are too large
    run = gpu_ids.bench(planted(150), select=(), models=models, folds=2, backends="cuda").results
    assert run.status.tolist() == ["failed", "ok"] * 2
    assert f"{arrays.CARD} ran out of memory. Set GPU_IDS_DEVICE_MIB" in run.reason[0]


def test_a_cells_peak_on_the_card_is_its_own(emulator):
    options = {"select": (), "holdout": 0.3, "repeats": 1, "backends": "cuda"}
    flows, small = planted(3000), "kmeans:clusters=2"
    (alone,) = gpu_ids.bench(flows, models=small, **options).results.peak_device_mib
    models = ["som:grid=60x60,epochs=1", small]
    large, after = gpu_ids.bench(flows, models=models, **options).results.peak_device_mib
    assert after == pytest.approx(alone, abs=0.3) and large > after + 1


def test_pinned_memory_is_bounded_and_in_the_estimate(emulator, monkeypatch):
    lineup, shape = Lineup.of((), "knn"), Shape(10**6, 0, 40, 40, 160)
    on_cpu, on_card = (
        Estimate(Study(backends=name), lineup, 2, 0).needed(shape) for name in ("cpu", "cuda")
    )
    assert on_card - on_cpu == 2 * 4 * devices.MAX_PINNED_BYTES

    monkeypatch.setattr(devices, "MAX_PINNED_BYTES", 100)
    host = np.arange(600.0).reshape(20, 30)
    for part in (host, host.T, host[2:9, 3:], host.T[4:8], host[:, 3]):
        with counting() as counts:
            np.testing.assert_array_equal(emulator.to_host(emulator.to_device(part)), part)
        assert (counts["uploaded_bytes"], counts["pinned_bytes"]) == (part.nbytes, 0)
