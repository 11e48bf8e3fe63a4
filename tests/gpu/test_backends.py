"""The GPU backends end to end: on a card or the emulator, and under Numba's simulator."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import gpu_ids
from gpu_ids.backends import BACKENDS, get_backend
from gpu_ids.backends.parity import check_backend
from gpu_ids.backends.rapids import forest_risk
from gpu_ids.pipeline.table import build_table
from tests.emulator import arrays, counting, emulated
from tests.helpers import planted, python

MODELS = ["kmeans:clusters=3,iterations=3", "som:grid=2x2,epochs=2", "knn", "random-forest:trees=2"]
FIGURES = ["model", "features", "tp", "fp", "tn", "fn"]


def test_each_stage_agrees_with_the_reference(emulator):
    checks = list(check_backend(BACKENDS["cuda"], rows=1500))
    passed = [check.stage for check in checks if check.passed]
    assert passed == [*BACKENDS["cuda"].stages, "encode"], checks


@pytest.mark.gpu
@pytest.mark.parametrize("spec", ["kmeans", "som:grid=5x5"])
@pytest.mark.parametrize("distinct", [9, 4500])
def test_one_seed_gives_the_cpus_centres(device, spec, distinct):
    """Tenths tie often, and not in float32. With 9 distinct rows, clusters stay empty."""
    rng = np.random.default_rng(0)
    X = (rng.integers(4, size=(distinct, 5)) / 10)[rng.integers(distinct, size=4500)]
    cpu, cuda = (
        gpu_ids.make_model(spec, backend=backend).fit(X, X[:, 0] > 0) for backend in ("cpu", "cuda")
    )
    np.testing.assert_allclose(cuda.cluster_centers_, cpu.cluster_centers_, atol=1e-12)
    np.testing.assert_array_equal(cuda.cluster_counts_, cpu.cluster_counts_)


@pytest.mark.parametrize("card", ["simulator", arrays.CARD])
def test_the_command_gives_the_cpus_figures_and_records_where_it_ran(request, tmp_path, card):
    flows = planted(90, noise=1, gap=1.5)
    flows.loc[::9, "rate"] = np.inf
    flows.to_csv(tmp_path / "flows.csv", index=False)
    environment = {"NUMBA_ENABLE_CUDASIM": "1"}
    if card != "simulator":
        environment = request.getfixturevalue("emulated_processes")
    options = "--backend=cuda --backend=cpu --select=info-gain:k=2 --folds=2 --out=run".split()
    options += [f"--model={model}" for model in [*MODELS, "naive-bayes"]]
    done = python("-m", "gpu_ids", "bench", "flows.csv", *options, cwd=tmp_path, **environment)
    assert done.returncode == 0, done.stderr
    results = pd.read_csv(tmp_path / "run/results.csv")
    cpu, cuda = (rows.reset_index() for _, rows in results.groupby("backend"))
    pd.testing.assert_frame_equal(cuda[FIGURES], cpu[FIGURES])
    on_card = cuda.implementation.str.contains("CUDA")
    assert (on_card == cuda.model.isin(MODELS)).all()
    assert (cuda.device == np.where(on_card, card, "cpu")).all()
    assert cuda.reason[~on_card].str.contains("cpu ran it").all()


def test_auto_never_takes_the_simulator():
    script = "from gpu_ids.backends import get_backend; print(get_backend('auto').name)"
    assert python("-c", script, NUMBA_ENABLE_CUDASIM="1").stdout == "cpu\n"


def test_auto_takes_a_card_only_if_a_numba_kernel_runs_on_it(compilers):
    def without_nvvm(launch):
        raise OSError("libNVVM cannot be found")

    with emulated():
        assert get_backend("auto").name in ("rapids", "cuda")
    with emulated(launch=without_nvvm):
        assert get_backend("auto").name == "cpu"
        with pytest.raises(gpu_ids.InputError, match=r"libNVVM cannot be found.*pip install"):
            get_backend("cuda")


@pytest.mark.parametrize(("major", "is_refused"), [(6, True), (7, False)])
def test_a_card_without_the_match_instruction_is_refused(emulator, major, is_refused):
    properties = {"name": b"Old card", "major": major, "minor": 0}
    emulator.xp.cuda.runtime.getDeviceProperties = lambda _: properties
    assert (get_backend("auto").name == "cpu") == is_refused
    if is_refused:
        with pytest.raises(gpu_ids.InputError, match=r"Old card has compute capability 6\.0"):
            get_backend("cuda")


def test_an_xgboost_that_is_newer_than_the_driver_runs_on_the_cpu_and_says_why(
    emulator, monkeypatch
):
    monkeypatch.setattr("xgboost.build_info", lambda: {"USE_CUDA": True, "CUDA_VERSION": [13, 0]})
    emulator.xp.cuda.runtime.driverGetVersion = lambda: 12_080
    options = {"select": (), "models": "xgboost:trees=2", "holdout": 0.3, "repeats": 1}
    with counting() as counts:
        cell = gpu_ids.bench(planted(), backends="cuda", **options).results.iloc[0]
    assert (cell.status, cell.device, counts["xgboost_calls_on_card"]) == ("ok", "cpu", 0)
    assert "built for CUDA 13" in cell.reason and "pip install xgboost-cu12" in cell.reason


def test_a_size_that_is_not_offered_is_refused(emulated_processes):
    done = python("-m", "gpu_ids", "bench", GPU_IDS_CUDA_SIZES="threads=7", **emulated_processes)
    assert done.returncode == 2 and "threads=128/256" in done.stderr


def test_a_nan_with_its_sign_bit_set_is_just_missing(emulator, tmp_path):
    flows = planted(400)
    rates = pa.array(np.where(np.arange(400) % 3, flows.rate, -np.nan))  # NaN, and not null
    table = pa.Table.from_pandas(flows.drop(columns="rate")).append_column("rate", rates)
    pyarrow.parquet.write_table(table, tmp_path / "flows.parquet")
    data = gpu_ids.load(tmp_path / "flows.parquet")
    assert np.signbit(data.X.rate[0]) and np.isnan(data.X.rate[0])
    options = {"select": (), "models": "kmeans:clusters=4", "folds": 2}
    cuda, cpu = (gpu_ids.bench(data, backends=name, **options).results for name in ("cuda", "cpu"))
    pd.testing.assert_frame_equal(cuda[FIGURES], cpu[FIGURES])

    X = np.asfortranarray(data.X[["rate"]], float)
    learned = BACKENDS["cuda"].stage("clean").run(emulator.to_device(X), [False])
    expected = np.nanmin(X), np.nanmax(X), np.nanmedian(X), 134
    assert learned.columns[0].profile == pytest.approx(expected)


@pytest.mark.parametrize("model", [*MODELS, "cluster-vote:epochs=2", "xgboost:trees=2"])
def test_a_model_trained_on_the_card_scores_without_one(compilers, tmp_path, model):
    flows, chosen = planted(200, noise=1, gap=1), {"select": "chi2:k=3", "model": model}
    run = gpu_ids.bench(flows, select="chi2:k=3", models=model, backends="cpu", folds=2)
    with emulated():
        gpu_ids.export_model(
            run, data=flows, out=tmp_path / "model", include_training_rows=True, **chosen
        )
    loaded = gpu_ids.load_model(tmp_path / "model")
    expected = gpu_ids.export_model(run, data=flows, backend="cpu", **chosen)
    assert loaded.about["trained_by"] == "cuda"
    np.testing.assert_array_equal(loaded.predict_proba(flows), expected.predict_proba(flows))


def test_every_selector_that_uses_the_card_chooses_as_on_the_cpu(emulator):
    select = ["shap:k=3,trees=3", "vote:k=3,votes=2", "mutual-info:k=4+correlation:k=2"]
    select += ["wrapper:model=knn,k=2", "uncorrelated:max=0.3", "stepwise:k=2", "auto"]
    options = {"select": select, "models": "knn", "holdout": 0.3, "repeats": 1, "multiclass": True}
    flows = planted(200, noise=2)
    cuda, cpu = (gpu_ids.bench(flows, backends=name, **options).results for name in ("cuda", "cpu"))
    assert set(cuda.status) == {"ok"}, cuda.reason.unique()
    pd.testing.assert_frame_equal(cuda[FIGURES], cpu[FIGURES])


def test_features_that_cumls_bins_could_miss_are_those_that_a_sample_misses():
    rng, rows = np.random.default_rng(0), 50_000
    shares = {"rare": 3e-4, "scarce": 3e-3, "uncommon": 8e-3, "common": 0.3, "constant": 0}
    columns = {name: 1.0 * (rng.random(rows) < share) for name, share in shares.items()}
    columns["rarely_lower"] = 1 - columns["uncommon"]  # an edge needs four such rows
    columns["rare_with_gaps"] = np.where(rng.random(rows) < 0.7, np.nan, columns["scarce"])
    flows = planted(rows, noise=0).assign(**columns)

    def chance_of_no_edge(column):
        samples = np.sort(rng.choice(np.nan_to_num(column), (2000, 1024)))
        return np.mean(samples[:, 3] == samples[:, -1]) * (np.nanstd(column) > 0)

    expected = [name for name, column in columns.items() if chance_of_no_edge(column) > 0.01]
    assert expected == ["rare", "scarce", "rarely_lower", "rare_with_gaps"]
    assert f"({', '.join(expected)})" in forest_risk(build_table(gpu_ids.load(flows), None))
    assert not forest_risk(build_table(gpu_ids.load(flows[:1000]), None))
