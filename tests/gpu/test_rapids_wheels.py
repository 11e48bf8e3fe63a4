"""The rapids backend with the real wheels installed and no GPU. Run by ``make test-rapids``."""

import sys
from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

import gpu_ids
from benchmarks import gpu_targets
from gpu_ids.backends import BACKENDS, get_backend, probe
from gpu_ids.harness import serving, stopwatch
from gpu_ids.harness.parity import check_backend
from tests.conftest import lacking
from tests.data.test_reading import FLOWS, VARIANTS, check_is_flows
from tests.gpu.test_backends import MODELS
from tests.gpu.test_compile import kernels
from tests.helpers import planted, python

pytestmark = pytest.mark.rapids_wheels


@pytest.fixture(autouse=True)
def wheels():
    if not find_spec("cuml"):
        lacking("the RAPIDS wheels")


@pytest.fixture
def stand_ins(monkeypatch):
    from tests.gpu import stand_ins

    jitted = [*kernels().values(), *kernels(device=True).values()]
    for module in [
        m for name, m in sys.modules.items() if name.startswith("gpu_ids.kernels.cuda.")
    ]:
        for name, value in list(vars(module).items()):
            if any(value is function for function in jitted):
                simulated = stand_ins.Kernel(value.py_func, value.targetoptions.get("device"))
                monkeypatch.setattr(module, name, simulated)
    monkeypatch.setattr(probe, "CudaDevice", partial(probe.CudaDevice, threads=5, most_blocks=3))
    for name, module in stand_ins.MODULES.items():
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setattr(stopwatch, "SHORT", 0)
    monkeypatch.setattr(stopwatch, "LONG", 0)
    monkeypatch.setattr(serving, "BATCHES", (1,))
    monkeypatch.setattr(serving, "MOST_CALLS", 1)
    answers = probe.card, probe.cuda_obstacle, probe.rapids_obstacle
    for answer in answers:
        answer.cache_clear()
    yield stand_ins
    for answer in answers:
        answer.cache_clear()


def test_importing_is_not_taken_for_a_gpu(tmp_path):
    def run(*arguments):
        return python("-m", "gpu_ids", *arguments, cwd=tmp_path, CUDA_VISIBLE_DEVICES="")

    refused = run("bench", "--backend", "rapids")
    assert refused.returncode == 2 and "no GPU answers" in refused.stderr
    doctor = run("doctor")
    assert doctor.returncode == 0 and "auto chooses cpu" in doctor.stdout


def test_the_stand_ins_catch_wrong_calls(stand_ins):
    cupy, array = stand_ins.MODULES["cupy"], stand_ins.OnCard(np.ones(3))
    for wrong in (
        lambda: array + np.ones(3),
        lambda: np.asarray(array),
        lambda: cupy.sort(array, order="x"),
        lambda: stand_ins.forest(max_depth=3, random_state=1, criterion="gini"),
        lambda: stand_ins.read_csv(None, encoding="utf-8"),
    ):
        with pytest.raises(TypeError):
            wrong()


@pytest.mark.parametrize("variant", VARIANTS)
def test_cudf_reads_each_variant(stand_ins, tmp_path, variant):
    (tmp_path / "flows.csv").write_bytes(VARIANTS[variant].encode())
    data = gpu_ids.load(tmp_path / "flows.csv", backend="rapids")
    check_is_flows(data)
    ragged = variant in ("empty rows", "quoted decimal commas")
    assert data.origins[0].parser == ("pyarrow" if ragged else "cuDF")


def test_the_rapids_backend_reads_parquet(stand_ins, tmp_path):
    FLOWS.to_parquet(tmp_path / "flows.parquet")
    check_is_flows(gpu_ids.load(tmp_path / "flows.parquet", backend="rapids"))


def test_each_stage_agrees_with_the_reference(stand_ins):
    checks = list(check_backend(get_backend("auto"), rows=600))
    assert [check.stage for check in checks if check.passed] == list(BACKENDS["rapids"].stages), (
        checks
    )


@pytest.mark.parametrize("backend", ["rapids", "cuda"])
def test_a_study_end_to_end(stand_ins, tmp_path, backend):
    flows = planted(90, noise=2, gap=1.5).assign(zero=0, copy=lambda f: f.bytes, empty=np.nan)
    flows.loc[::9, "rate"] = np.inf
    flows.to_csv(tmp_path / "flows.csv", index=False)
    select = ["forest:k=2,trees=5", "chi2:k=3+correlation:k=2"]
    options = {"select": select, "models": MODELS, "holdout": 0.3, "repeats": 1, "multiclass": True}
    run = gpu_ids.bench(tmp_path / "flows.csv", backends=[backend, "cpu"], **options)
    assert set(run.results.status) == {"ok"}, run.results.reason.unique()
    ours, cpu = (
        run.results[run.results.backend == name].reset_index() for name in (backend, "cpu")
    )
    exact = ~(ours.implementation + ours.select_implementation).str.contains("cuML RandomForest")
    figures = ["features", "tp", "fp", "tn", "fn"]
    pd.testing.assert_frame_equal(ours.loc[exact, figures], cpu.loc[exact, figures])
    assert stand_ins.CARD in set(ours.device)
    first, second = (
        {**done, "backend": 0, "implementation": 0, "clean_s": 0} for done in run.info["cleaning"]
    )
    assert first == second and first["constant"] == ["zero", "empty"]


@pytest.mark.parametrize("backend", ["rapids", "cuda"])
def test_rows_stay_on_the_card_between_stages(stand_ins, backend):
    stand_ins.downloads.clear()
    select = ["forest:k=5,trees=2", "info-gain:k=5"]
    options = {"select": select, "models": MODELS[1:], "holdout": 0.3, "repeats": 1}
    run = gpu_ids.bench(planted(90), backends=backend, **options)
    assert set(run.results.device) == {stand_ins.CARD}
    assert run.results.implementation.str.contains("cuML").any() == (backend == "rapids")
    n_train, n_test = run.results.loc[0, ["n_train", "n_test"]]
    matrices = {(n, d) for n in (n_train, n_test) for d in range(5, 11)}
    assert stand_ins.downloads and not matrices & set(stand_ins.downloads)


def test_rows_that_do_not_fit_are_streamed_and_a_full_card_fails_one_cell(stand_ins, monkeypatch):
    flows = planted(150, noise=27, gap=1.5)  # 24 kB of training rows, as float64
    models = ["kmeans:clusters=2,iterations=2", "knn:k=1", "random-forest:trees=1"]
    options = {"select": "chi2:k=2", "models": models, "holdout": 0.3, "repeats": 1}
    figures = ["status", "features", "tp", "fp", "tn", "fn"]
    expected = gpu_ids.bench(flows, backends="cpu", **options).results[figures]
    monkeypatch.setattr(stand_ins, "capacity", 20_000)
    monkeypatch.setenv("GPU_IDS_DEVICE_MIB", str(16_000 / 2**20))
    pd.testing.assert_frame_equal(
        gpu_ids.bench(flows, backends="cuda", **options).results[figures], expected
    )

    options["models"] = ["som:grid=20x20,epochs=1", "knn:k=1"]  # its centres alone are too large
    run = gpu_ids.bench(flows, backends="cuda", **options).results
    assert run.status[[0, 2, 3]].tolist() == ["failed", "ok", "ok"]
    assert f"{stand_ins.CARD} ran out of memory. Set GPU_IDS_DEVICE_MIB" in run.reason[0]


@pytest.mark.parametrize("target", ["kmeans", "som", "forest"])
def test_the_gpu_benchmarks_run(stand_ins, monkeypatch, target):
    monkeypatch.setattr(
        gpu_targets, "SPECS", {"som": "som:grid=2x2,epochs=2", "forest": "random-forest:trees=2"}
    )
    (figure,) = getattr(gpu_targets, target)("cuda", 40)
    assert figure["passed"] and figure["ours"] > 0, figure


def test_the_papers_parts_run_on_the_card_and_say_where_they_ran(stand_ins):
    models = ["logistic", "svm", "cluster-vote:epochs=2", "xgboost:trees=2", "c45"]
    select = ["vote:k=3,votes=1", "shap:k=3,trees=3"]
    options = {"select": select, "models": models, "holdout": 0.3, "repeats": 1, "multiclass": True}
    results = gpu_ids.bench(planted(90, noise=2), backends=["rapids", "cpu"], **options).results
    assert set(results.status) == {"ok"}, results.reason.unique()
    ours, cpu = (
        results.query(f"backend == '{b}' and selection == 'all'") for b in ("rapids", "cpu")
    )
    assert ours.accuracy.tolist() == cpu.accuracy.tolist()
    # XGBoost is the real library, finds no card, and must not be taken to have used one.
    assert ours.device.tolist() == [stand_ins.CARD] * 3 + ["cpu"] * 2


@pytest.mark.parametrize("model", [*MODELS, "cluster-vote:epochs=2", "xgboost:trees=2"])
def test_a_model_trained_on_the_card_scores_without_one(stand_ins, tmp_path, model):
    flows, chosen = planted(60, noise=1), {"select": "chi2:k=3", "model": model}
    run = gpu_ids.bench(flows, select="chi2:k=3", models=model, backends="cpu", folds=2)
    gpu_ids.export_model(run, data=flows, out=tmp_path / "model", **chosen)
    loaded = gpu_ids.load_model(tmp_path / "model")
    expected = gpu_ids.export_model(run, data=flows, backend="cpu", **chosen)
    assert loaded.about["trained_by"] == "cuda"
    np.testing.assert_allclose(
        loaded.predict_proba(flows), expected.predict_proba(flows), atol=1e-6
    )
