"""A study's options, alone and where they meet."""

import inspect
import shlex
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pandas as pd
import pytest

import gpu_ids
from gpu_ids import InputError
from gpu_ids.report.text.command import command
from gpu_ids.study import latency, units
from gpu_ids.study_options import OPTIONS, flag
from tests.helpers import detection, planted

pytestmark = pytest.mark.usefixtures("no_charts")
SPLITS = {
    "folds": {"folds": 3},
    "holdout": {"holdout": 0.3},
    "test": {},
    **{name: {"split": name} for name in ("time", "file", "attack")},
}
STUDY = {"select": "list:bytes,noise0", "models": "naive-bayes"}
INTERVALS = [f"delta_{rate}_{end}" for rate in ("recall", "fpr") for end in ("low", "high")]


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    folder = tmp_path_factory.mktemp("days")
    for day in range(4):
        flows = planted(300, noise=2, seed=day, gap=2)
        flows.assign(timestamp=1.5e9 + 300 * day + flows.index).to_csv(
            folder / f"{day}.csv", index=False
        )
    return sorted(folder.iterdir())


@pytest.mark.parametrize(
    ("split", "balance", "multiclass"), list(product(SPLITS, (False, True), (False, True)))
)
def test_split_repeats_balance_multiclass_and_backend(days, split, balance, multiclass, time_once):
    options = STUDY | SPLITS[split] | {"balance": balance, "multiclass": multiclass, "seed": 5}
    options |= {"backends": ["cpu", "sklearn"], "test": days[3] if split == "test" else None}
    once, thrice = (gpu_ids.bench(days[:3], repeats=n, **options) for n in (1, 3))
    results, counts = thrice.results, ["tp", "fp", "tn", "fn"]
    assert set(results.status) == {"ok"} and len(results) == 3 * len(once.results)
    assert (results[counts].sum(axis=1) == results.n_test).all()
    ours, theirs = (rows[counts].to_numpy() for _, rows in results.groupby("backend"))
    np.testing.assert_array_equal(ours, theirs)
    pd.testing.assert_frame_equal(detection(thrice)[: len(once.results)], detection(once))

    row = results.iloc[0]
    is_whole = row.n_train + row.n_test == 900 + 300 * (split == "test")
    assert is_whole != balance and (not balance or row.n_train % 2 == 0 or multiclass)
    if split in ("file", "test", "time", "holdout") and not balance:  # the very same fits again
        pd.testing.assert_frame_equal(thrice.summary[INTERVALS], once.summary[INTERVALS])
        assert thrice.summary.verdict.equals(once.summary.verdict)
    if split == "attack":  # two families are little evidence, however often they are left out
        assert (thrice.summary.delta_recall_high - thrice.summary.delta_recall_low).min() > 0.02
    if split == "test":
        lite = gpu_ids.export_model(thrice, select="all", model="naive-bayes")
        assert [lite.evaluate(days[3])[name] for name in counts] == row[counts].tolist()


def test_repeats_of_a_file_split_do_not_make_a_selector_look_steadier(days, time_once):
    options = {
        "select": "list:noise0,noise1+correlation:k=1",
        "models": "naive-bayes",
        "split": "file",
    }
    once, often = (gpu_ids.bench(days, repeats=n, **options).summary for n in (1, 4))
    assert often.stability[1] == pytest.approx(once.stability[1]) and once.stability[1] < 1


@pytest.mark.parametrize(
    "name", [*OPTIONS, "resume", "isolate", "out", "label", "backends", "test"]
)
def test_a_wrong_type_is_refused(name):
    kind = OPTIONS[name].metadata["kind"].convert if name in OPTIONS else None
    for wrong in {bool: ["no", "smote", 1], int: ["3", 2.5, True], float: ["0.1", True]}.get(
        kind, [3]
    ):
        with pytest.raises(InputError):
            gpu_ids.bench(planted(), **STUDY, **{name: wrong})


def test_a_suggestion_is_made_only_when_it_is_close():
    with pytest.raises(InputError, match="Choose from"):
        gpu_ids.bench(select="relief")
    with pytest.raises(InputError, match="Did you mean 'folds'"):
        gpu_ids.bench(fold=3)


def test_each_option_is_a_keyword_a_flag_and_documented(cli):
    shown = cli("bench", "--help")[1].split()
    for name, declared in OPTIONS.items():
        assert inspect.signature(gpu_ids.bench).parameters[name].default == declared.default
        assert flag(name) in shown and f"\n{name} : " in gpu_ids.bench.__doc__


@pytest.mark.parametrize("by_load", [True, False])
def test_a_sample_drawn_before_the_study_is_repeated_and_exported(cli, by_load):
    data = gpu_ids.load("flows.csv", sample=300, seed=3)
    data = data if by_load else gpu_ids.load("flows.csv").sample(300, 3)
    run = gpu_ids.bench(data, out="a", **STUDY)
    assert cli(*shlex.split(command(run.facts))[1:], "--out", "b")[0] == 0
    pd.testing.assert_frame_equal(
        detection(gpu_ids.load_run("b")), detection(run), check_dtype=False
    )
    for given in (None, data, gpu_ids.load("flows.csv")):
        lite = gpu_ids.export_model("a", select="all", model="naive-bayes", data=given)
        assert lite.about["rows"] == 300


@pytest.mark.parametrize("edit", ["values", "labels"])
def test_flows_that_were_edited_are_exported_only_as_edited(cli, edit):
    data = gpu_ids.load("flows.csv")
    if edit == "values":
        data.X["bytes"] = -data.X["bytes"]
    else:
        data.y[:50] = 1 - data.y[:50]
    run, chosen = gpu_ids.bench(data, **STUDY), {"select": "all", "model": "naive-bayes"}
    with pytest.raises(InputError, match="edited in Python"):
        gpu_ids.export_model(run, **chosen)
    lite = gpu_ids.export_model(run, data=data, **chosen)
    assert (lite.predict(data) == data.y).mean() > 0.85


@pytest.mark.parametrize("select", ["wrapper:k=1,folds=3", "auto:model=knn"])
def test_a_warm_up_on_constant_rows_costs_no_cell(select, time_once, monkeypatch):
    monkeypatch.setattr("gpu_ids.execution.stopwatch._warm", set())
    flows = planted(gap=6)
    flows.iloc[:200, :5] = 0
    run = gpu_ids.bench(flows, select=select, models="knn", folds=2)
    assert set(run.results.status) == {"ok"}


def test_the_latency_probe_is_small_on_wide_flows_and_its_failure_keeps_the_cell(monkeypatch):
    options = {"select": [], "models": "majority", "holdout": 0.5, "repeats": 1}
    monkeypatch.setattr(latency, "SECONDS", 0)
    wide = gpu_ids.load(planted(100, noise=1500))
    tracemalloc.start()
    run = gpu_ids.bench(wide, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6 and run.details["models"][0]["batches"][-1]["rows"] <= 256

    monkeypatch.setattr(units, "latency_and_size", lambda *given: np.empty(1 << 50))
    run = gpu_ids.bench(planted(), **options)
    assert run.results.status[0] == "ok" and "were not measured" in run.results.reason[0]


@pytest.mark.parametrize(("cores", "threads"), [(4, None), (8, 2)])
def test_an_executor_gets_as_many_units_as_the_cores_can_run(
    time_once, monkeypatch, cores, threads
):
    options = {"select": "info-gain:k=50", "models": ["knn", "kmeans"], "folds": 4, "repeats": 1}
    alone = gpu_ids.bench(planted(), **options)
    four_at_once = threading.Barrier(4, timeout=60)
    clean = units.CleanUnit.run

    def clean_together(unit, table):
        if unit.is_timed:
            four_at_once.wait()
        return clean(unit, table)

    monkeypatch.setattr(units.CleanUnit, "run", clean_together)
    monkeypatch.setattr("gpu_ids.execution.workers.thread_count", lambda: cores)
    with ThreadPoolExecutor(8) as pool:
        run = gpu_ids.bench(planted(), executor=pool, threads=threads, **options)
    assert run.facts.threads == (threads or 1)
    pd.testing.assert_frame_equal(detection(run), detection(alone))


@pytest.mark.parametrize("benign", ["benign", "Normal"])
@pytest.mark.parametrize("spec", ["knn:k=2", "majority", "naive-bayes", "decision-tree"])
def test_a_tie_goes_to_the_benign_class_whatever_the_order_of_the_names(spec, benign):
    model = gpu_ids.make_model(spec).fit([[1.0], [1.0], [2.0], [2.0]], ["Attack", benign] * 2)
    assert model.predict([[1.0]]).tolist() == [benign]
    assert model.classes_.tolist() == ["Attack", benign]
