"""The rapids backend with the real wheels installed and no GPU. Run by ``make test-rapids``."""

import shlex
from importlib.util import find_spec
from unittest.mock import create_autospec

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import gpu_ids
from benchmarks import gpu_same
from gpu_ids.backends import BACKENDS, get_backend
from gpu_ids.backends.parity import check_backend
from gpu_ids.report.text.command import command
from gpu_ids.report.text.model_words import describe_model
from tests.conftest import lacking
from tests.emulator import arrays, emulated, replaced_modules
from tests.gpu.test_backends import MODELS
from tests.helpers import planted, python, with_a_rare_attack

pytestmark = pytest.mark.rapids_wheels


@pytest.fixture(autouse=True)
def wheels():
    if not find_spec("cuml"):
        lacking("the RAPIDS wheels")


@pytest.fixture
def stand_ins():
    from tests.gpu import stand_ins

    with replaced_modules(stand_ins.MODULES), emulated():
        yield stand_ins


def test_importing_is_not_taken_for_a_gpu(tmp_path):
    def run(*arguments):
        return python("-m", "gpu_ids", *arguments, cwd=tmp_path, CUDA_VISIBLE_DEVICES="")

    refused = run("bench", "--backend", "rapids")
    assert refused.returncode == 2 and "no GPU answers" in refused.stderr
    doctor = run("doctor")
    assert doctor.returncode == 0 and "auto chooses cpu" in doctor.stdout


def test_the_stand_ins_catch_wrong_calls(stand_ins):
    cupy, array = arrays.Cupy(), arrays.OnCard(np.ones(3))
    for wrong in (
        lambda: cupy.full(3, 1, like=None),
        lambda: cupy.searchsorted(array),
        lambda: stand_ins.forest(max_depth=3, random_state=1, criterion="gini"),
    ):
        with pytest.raises(TypeError):
            wrong()


@pytest.mark.parametrize("what", gpu_same.COMPARISONS)
def test_every_call_to_cupy_fits_its_signature(stand_ins, what):
    card = BACKENDS["cuda"].stage("clean").device()
    assert all(
        gpu_same.is_same(what, "ragged blocks", streamed, card) for streamed in (False, True)
    )


@pytest.mark.parametrize("pooled_by_the_user", [False, True])
def test_cupy_has_a_pool_after_cuml_is_imported(pooled_by_the_user):
    """With the real libraries; only the card, and RMM's resource for it, are made up."""
    script = f"""
import cupy, rmm
from gpu_ids.backends import probe
probe.cuda_obstacle = lambda: None
rmm.mr.CudaMemoryResource = type("Plain", (), {{}})
resource = object() if {pooled_by_the_user} else rmm.mr.CudaMemoryResource()
rmm.mr.get_current_device_resource = lambda: resource
assert probe.rapids_obstacle() is None
print(cupy.cuda.get_allocator() == cupy.get_default_memory_pool().malloc)
"""
    done = python("-c", script)
    assert done.stdout.strip() == str(not pooled_by_the_user), done.stderr


def test_a_files_fingerprint_does_not_depend_on_the_backend(stand_ins, tmp_path):
    """Every backend reads a file with the same parser, so 0.3 is the same number in each."""
    planted(90).assign(share=[0.3, 0.07, 0.1] * 30).to_csv(tmp_path / "flows.csv", index=False)
    runs = (
        gpu_ids.bench(tmp_path / "flows.csv", backends=name, select=(), models="majority")
        for name in ("rapids", "cpu")
    )
    assert len({run.info["fingerprint"] for run in runs}) == 1


@pytest.mark.usefixtures("no_charts")
def test_auto_avoids_cumls_forest_where_it_could_miss_a_rare_attack(stand_ins, tmp_path):
    flows, chosen = with_a_rare_attack(), ["forest:k=3,trees=3", "random-forest:trees=3"]
    options = {"select": chosen[0], "models": [chosen[1], "knn"], "holdout": 0.3, "repeats": 1}
    run = gpu_ids.bench(flows, backends=["auto", "cpu"], out=tmp_path / "run", **options)
    ran = run.results.groupby(["backend", "model"]).last()
    assert ran.implementation["rapids", chosen[1]] == "Numba CUDA histogram forest"
    assert ran.select_implementation["rapids", "knn"] == "Numba CUDA histogram forest"
    assert "cuML" in ran.implementation["rapids", "knn"]
    assert ran.implementation["cpu", chosen[1]] == "Numba histogram forest"
    assert "(beacon)" in ran.reason["rapids", chosen[1]] and "(beacon)" in run.info["notes"][0]
    assert "auto" in shlex.split(command(run.facts))
    with pytest.raises(gpu_ids.InputError, match="same --backend"):
        gpu_ids.bench(flows, backends=["rapids", "cpu"], out=run.folder, resume=True, **options)
    gpu_ids.bench(flows, backends=["auto", "cpu"], out=run.folder, resume=True, **options)
    lite = gpu_ids.export_model(run, select=chosen[0], model=chosen[1], data=flows)
    assert "Refitted" not in dict(describe_model(lite))

    named = gpu_ids.bench(flows, backends="rapids", **options)
    assert named.results.implementation.str.contains("cuML").all()
    assert "(beacon); --backend auto avoids that" in named.info["notes"][0]
    lite = gpu_ids.export_model(named, select="all", model=chosen[1], data=flows)
    assert "study measured cuML RandomForestClassifier" in dict(describe_model(lite))["Refitted"]

    safe = gpu_ids.bench(flows.drop(columns="beacon"), **options)
    assert safe.results.implementation.str.contains("cuML").all() and not safe.info["notes"]
    no_forest = gpu_ids.bench(flows, backends="rapids", **options | {"select": (), "models": "knn"})
    assert not no_forest.info["notes"]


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
    assert arrays.CARD in set(ours.device)
    first, second = (
        {**done, "backend": 0, "implementation": 0, "clean_s": 0} for done in run.info["cleaning"]
    )
    assert first == second and first["constant"] == ["zero", "empty"]


@pytest.mark.parametrize("backend", ["rapids", "cuda"])
def test_rows_stay_on_the_card_between_stages(stand_ins, backend):
    arrays.downloads.clear()
    select = ["forest:k=5,trees=2", "info-gain:k=5"]
    options = {"select": select, "models": MODELS[1:], "holdout": 0.3, "repeats": 1}
    run = gpu_ids.bench(planted(90), backends=backend, **options)
    assert set(run.results.device) == {arrays.CARD}
    assert run.results.implementation.str.contains("cuML").any() == (backend == "rapids")
    n_train, n_test = run.results.loc[0, ["n_train", "n_test"]]
    matrices = {(n, d) for n in (n_train, n_test) for d in range(5, 11)}
    assert arrays.downloads and not matrices & set(arrays.downloads)


def test_the_papers_parts_run_on_the_card_and_say_where_they_ran(stand_ins):
    models = ["logistic", "svm", "cluster-vote:epochs=2", "xgboost:trees=2", "c45"]
    select = ["vote:k=3,votes=1", "shap:k=3,trees=3"]
    options = {"select": select, "models": models, "holdout": 0.3, "repeats": 1, "multiclass": True}
    results = gpu_ids.bench(planted(90, noise=8), backends=["rapids", "cpu"], **options).results
    assert set(results.status) == {"ok"}, results.reason.unique()
    ours, cpu = (
        results.query(f"backend == '{b}' and selection == 'all'") for b in ("rapids", "cpu")
    )
    assert ours.accuracy.tolist() == cpu.accuracy.tolist()
    # XGBoost is the real library, finds no card, and must not be taken to have used one.
    assert ours.device.tolist() == [arrays.CARD] * 3 + ["cpu"] * 2


@pytest.mark.parametrize(
    "way",
    [
        {"benign_only": True, "models": [*MODELS[:3], "isolation-forest:trees=5"]},
        {"balance_by": "weights", "models": [*MODELS[:3], "logistic", "naive-bayes"]},
        {"balance_by": "smote", "models": "knn"},
    ],
    ids=["benign-only", "weights", "smote"],
)
def test_the_baselines_and_the_other_ways_to_train_give_the_cpus_figures(stand_ins, way):
    options = {"select": ["lasso:k=2", "pca:k=2"], "holdout": 0.3, "repeats": 1} | way
    results = gpu_ids.bench(planted(120, noise=2), backends=["rapids", "cpu"], **options).results
    assert set(results.status) == {"ok"}, results.reason.unique()
    ours, cpu = (results[results.backend == name].reset_index() for name in ("rapids", "cpu"))
    pd.testing.assert_frame_equal(*(side[["features", "tp", "fp"]] for side in (ours, cpu)))
    assert {"cuML Lasso", "cuML PCA"} <= set(ours.select_implementation)


def test_cudf_and_cupy_input_goes_through_their_real_interfaces():
    import cudf
    import cupy

    flows = planted(200)

    class Frame:
        """cuDF's own stream method, over rows that need no GPU."""

        __arrow_c_stream__ = cudf.DataFrame.__arrow_c_stream__

        def to_arrow(self):
            return pa.Table.from_pandas(flows)

    pd.testing.assert_frame_equal(gpu_ids.load(Frame()).X, gpu_ids.load(flows).X)

    values = flows[["bytes", "rate"]].to_numpy()
    array = create_autospec(cupy.ndarray, instance=True)
    type(array).__cuda_array_interface__ = cupy.ndarray.__cuda_array_interface__
    array.get.return_value = values
    labels = create_autospec(cudf.Series, instance=True)
    labels.to_pandas.return_value = flows.label
    data = gpu_ids.load(array, label=labels)
    assert np.array_equal(data.X, values) and list(data.labels) == list(flows.label)
