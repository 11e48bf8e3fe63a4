"""What the card is asked to do: launches, syncs, bytes and float64, as the emulator counts them."""

import json
from itertools import combinations

import numpy as np
import pytest

import gpu_ids
from benchmarks.workload import STAGES, Workload
from gpu_ids.backends import BACKENDS
from gpu_ids.execution.workers import done
from gpu_ids.pipeline.table import build_table
from gpu_ids.report.text.overview import describe_run
from tests.emulator import arrays, counting
from tests.gpu.test_backends import MODELS
from tests.helpers import Spy, planted, python
from tests.kernels.test_subsets import noisy_sample


def counts_of(flows, stage):
    call, _ = Workload(build_table(gpu_ids.load(flows), None)).call(stage, BACKENDS["cuda"])
    with counting() as counts:
        call()
    return counts


def test_the_default_study_and_the_budgets_on_nsl_kdd(compilers, shared, tmp_path):
    options = ["--out", tmp_path, "--rows", 400, "--repeats", 1]
    options += [f"--stage={stage}" for stage in STAGES if stage != "search"]  # that takes minutes
    done = python("-m", "tests.emulator.study", *options)
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads((tmp_path / "gpu-emulate.json").read_text())
    assert report["same_as_cpu"] is True and report["cells"] > 80 and report["search"]["sizes"]
    stages, rows = report["stages"], 125_973
    assert stages["clean"]["syncs"] <= 10
    assert stages["mdl"]["launches"] <= 150 and stages["mdl"]["syncs"] <= 40
    assert stages["forest"]["syncs"] <= 60
    assert stages["encode"]["launches"] == 1
    assert stages["knn"]["float64_operations"] <= 5 * 22_544 * 121 * 2 * 2  # twice the neighbours'
    # Row numbers or labels, and small tables. The flows themselves are 41 values a row.
    assert all(own["uploaded_bytes"] < 5 * rows for own in stages.values())


@pytest.mark.parametrize("stage", ["clean", "mdl"])
def test_launches_and_syncs_do_not_grow_with_the_columns(emulator, stage):
    def wide(noise):
        flows = planted(300, noise=noise)
        return flows.assign(**{f"copy{j}": flows[f"noise{j}"] for j in range(noise // 2)})

    few, many = (counts_of(wide(noise), stage) for noise in (4, 60))
    assert (few["launches"], few["syncs"]) == (many["launches"], many["syncs"])


def test_scoring_more_subsets_takes_no_more_launches_or_syncs(emulator):
    def asked_of_the_card(subsets):
        forests = BACKENDS["cuda"].stage("subset-forests").run(noisy_sample(400), 2, 0, depth=4)
        arrays.downloads.clear()
        with counting() as counts:
            forests.losses(subsets)
        assert max(map(np.prod, arrays.downloads)) <= max(len(subsets), 6)  # losses and counters
        return counts["launches"], counts["syncs"]

    pairs = list(combinations(range(6), 2))
    few, many = asked_of_the_card(pairs[:2]), asked_of_the_card(pairs)
    assert many[1] == few[1] and many[0] <= few[0] + 4  # a level with no mixed leaf spares a copy


def test_an_iteration_waits_for_the_card_at_most_once(emulator):
    X = np.random.default_rng(0).random((3000, 6))

    def syncs(spec):
        model = gpu_ids.make_model(spec, backend="cuda")
        with counting() as counts:
            model.fit(X, X[:, 0] > 0.5)
        return counts["syncs"]

    assert syncs("kmeans:iterations=12,tol=0") - syncs("kmeans:iterations=2,tol=0") == 10
    assert syncs("som:epochs=12") == syncs("som:epochs=2")


@pytest.mark.parametrize("spec", ["random-forest:trees=5", "knn", "kmeans:iterations=9", "som"])
def test_work_follows_the_distinct_rows(checked_emulator, spec):
    rng = np.random.default_rng(0)
    X, y = rng.random((2400, 12)), rng.integers(2, size=2400)

    def accesses(rows):
        with counting() as counts:
            gpu_ids.make_model(spec, backend="cuda").fit(X[rows], y[rows]).predict(X[rows][:600])
        return counts["accesses"]

    assert accesses(np.arange(2400) % 100) < accesses(np.arange(2400)) / 3


def test_the_search_skips_tiles_by_their_boxes(checked_emulator):
    from gpu_ids.kernels.cuda.knn import CudaNeighbourIndex

    X = np.random.default_rng(0).random((40_000, 3), np.float32)
    index = CudaNeighbourIndex(checked_emulator.to_device(X), 5, checked_emulator)
    with counting() as counts:
        index.query(checked_emulator.to_device(X[:8] * np.float32(0.01)))
    assert counts["accesses"] < X.size * 8 / 5  # a full scan reads a query's value for each row's


def test_scoring_uploads_the_rows_and_not_the_forest(emulator):
    rng = np.random.default_rng(0)
    X = rng.random((500, 4), np.float32)
    model = gpu_ids.make_model("random-forest:trees=9", backend="cuda").fit(X, X[:, 0] > X[:, 1])
    with counting() as counts:
        model.predict(X[:1])
    assert (counts["uploaded_bytes"], counts["syncs"]) == (X[:1].nbytes, 1)


def test_the_table_is_uploaded_once_in_narrow_types_and_never_by_a_cell(emulator, monkeypatch):
    monkeypatch.setattr("gpu_ids.study.latency.SLOWEST", 0)  # latency is of rows from the host
    rows, rng = 30_000, np.random.default_rng(0)
    flows = planted(rows, noise=0).assign(
        **{f"flag{j}": rng.integers(200, size=rows) for j in range(30)},
        **{f"count{j}": rng.integers(1 << 30, size=rows) for j in range(5)},
    )
    uploads = []

    class Counting(Spy):
        def submit(self, fn, /, unit, table):
            with counting() as counts:
                outcome = fn(unit, table)
            uploads.append((type(unit).__name__, counts["uploaded_bytes"], outcome.upload_s))
            return done(outcome)

    arrays.downloads.clear()
    options = {"select": ["forest:k=5,trees=2", "info-gain:k=5"], "models": MODELS, "folds": 2}
    run = gpu_ids.bench(flows, backends="cuda", executor=Counting(), repeats=1, **options)
    assert set(run.results.status) == {"ok"}
    table_bytes = rows * (31 + 5 * 4 + 2 * 8)
    (_, first, seconds), *others = uploads
    assert table_bytes < first < table_bytes + 5 * rows
    assert max(size for _, size, _ in others) < table_bytes / 4, uploads
    assert run.info["upload_s"] == seconds > 0 and "Upload" in dict(describe_run(run.facts))
    per_row = [np.prod(shape) / max(shape) for shape in arrays.downloads if max((0, *shape)) > 9000]
    assert max(per_row) == 2  # only answers come back: a cluster, or the two classes' shares


def test_xgboost_is_handed_rows_that_are_on_the_card(emulator):
    options = {"select": (), "models": "xgboost:trees=2", "holdout": 0.3, "repeats": 1}
    with counting() as counts:
        ours, cpu = gpu_ids.bench(planted(), backends=["cuda", "cpu"], **options).results.iloc
    assert counts["xgboost_calls_on_card"] >= 2 and ours.accuracy == cpu.accuracy
    assert ours.device == "cpu"  # the real library found no card, and must not be taken to have
