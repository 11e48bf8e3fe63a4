"""The GPU backends end to end, on a card or under the simulator."""

import numpy as np
import pandas as pd
import pytest

import gpu_ids
from gpu_ids.backends import BACKENDS, get_backend
from gpu_ids.harness.parity import check_backend
from tests.helpers import planted, python

pytestmark = pytest.mark.gpu
MODELS = ["kmeans:clusters=3,iterations=3", "som:grid=2x2,epochs=2", "knn", "random-forest:trees=2"]


@pytest.mark.parametrize("name", ["cuda", "rapids"])
def test_each_stage_agrees_with_the_reference(device, name):
    if obstacle := BACKENDS[name].obstacle():
        pytest.skip(obstacle)
    checks = list(check_backend(BACKENDS[name]))
    assert all(check.passed for check in checks), checks
    assert BACKENDS[name].stages.keys() - {check.stage for check in checks} <= {"xgboost"}


@pytest.mark.parametrize("spec", MODELS[:2])
def test_one_seed_gives_the_cpus_centres_every_time(device, spec):
    X = np.random.default_rng(0).normal(size=(150, 4))
    cpu, first, second = (
        gpu_ids.make_model(spec, backend=backend).fit(X, X[:, 0] > 0).cluster_centers_
        for backend in ("cpu", "cuda", "cuda")
    )
    np.testing.assert_allclose(first, cpu, atol=1e-5)
    np.testing.assert_array_equal(first, second)


def test_a_study_gives_the_cpus_figures_and_records_where_it_ran(device, tmp_path):
    flows = planted(90, noise=1, gap=1.5)
    flows.loc[::9, "rate"] = np.inf
    flows.to_csv(tmp_path / "flows.csv", index=False)
    options = [
        "--backend=cuda",
        "--backend=cpu",
        "--select=info-gain:k=2",
        "--folds=2",
        "--out=run",
    ]
    done = python(
        "-m",
        "gpu_ids",
        "bench",
        "flows.csv",
        *options,
        *(f"--model={m}" for m in [*MODELS, "naive-bayes"]),
        cwd=tmp_path,
    )
    assert done.returncode == 0, done.stderr
    results = pd.read_csv(tmp_path / "run/results.csv")
    cpu, cuda = (rows.reset_index() for _, rows in results.groupby("backend"))
    figures = ["model", "features", "tp", "fp", "tn", "fn"]
    pd.testing.assert_frame_equal(cuda[figures], cpu[figures])
    on_card = cuda.implementation.str.contains("CUDA")
    assert (on_card == cuda.model.isin(MODELS)).all()
    assert (cuda.device == np.where(on_card, device.name, "cpu")).all()
    assert cuda.reason[~on_card].str.contains("cpu ran it").all()


def test_auto_takes_a_card_but_never_the_simulator(device):
    assert (get_backend("auto").name == "cpu") == device.simulated
