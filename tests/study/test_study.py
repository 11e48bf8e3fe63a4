"""Whole studies keep the rules for trustworthy numbers: no leak, shared folds, fixed seeds."""

import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MinMaxScaler

import gpu_ids
from gpu_ids.models import MODELS
from gpu_ids.models.knn import BoxTreeKNN
from gpu_ids.selection import SELECTORS, Correlation
from gpu_ids.study import units
from gpu_ids.study.runner import Interrupted
from tests.helpers import Spy, detection, planted

pytestmark = pytest.mark.usefixtures("time_once", "no_charts")
SMALL = {"select": "info-gain:k=3", "models": "knn", "backends": "cpu"}


def verdicts(run):
    return dict(zip(run.summary.selection, run.summary.verdict, strict=True))


@pytest.mark.parametrize("split", [{}, {"holdout": 0.5}], ids=["folds", "holdout"])
def test_planted_features_are_as_good_and_noise_is_worse(split):
    select = ["list:bytes,rate,proto", "list:noise0,noise1"]
    run = gpu_ids.bench(
        planted(8000, gap=6), select=select, models="random-forest:trees=20", **split
    )
    assert list(verdicts(run).values()) == ["baseline", "as-good", "worse"]


def test_with_shuffled_labels_nothing_beats_chance():
    flows = planted(500, noise=150)
    flows["label"] = np.random.default_rng(1).permutation(flows.label)
    flows = pd.concat([flows] * 3)  # copies and many columns: what a leak would feed on
    special = {"auto": "auto:model=naive-bayes", "uncorrelated": "uncorrelated:max=0.05"}
    special |= {"vote": "vote:k=4,votes=1", "shap": "shap:k=4,trees=10,sample=50"}
    special |= {"rfe": "rfe:k=4,step=50,trees=10", "boruta": "boruta:k=4,rounds=3,trees=10"}
    special |= {"permutation": "permutation:k=4,trees=10,repeats=1"}
    select = [special.get(name, f"{name}:k=4") for name in SELECTORS.keys() - {"all", "list"}]
    short = {"stacking": ":folds=2", "mlp": ":epochs=20", "extra-trees": ":trees=10"}
    models = [name + short.get(name, "") for name in MODELS]
    options = {"backends": "cpu", "folds": 3, "repeats": 1}
    runs = (
        gpu_ids.bench(flows, select=select, models=["knn", "naive-bayes"], **options),
        gpu_ids.bench(flows, select="chi2:k=4", models=models, **options),
    )
    for run in runs:
        assert (run.results.status == "ok").all()
        assert run.summary.roc_auc.max() < 0.59  # 3.4 standard errors for 500 distinct rows
        assert abs(run.summary.roc_auc.mean() - 0.5) < 0.03


def test_balancing_thins_the_training_rows_and_never_the_test():
    flows = planted(1000, attacks=0.2)
    results = gpu_ids.bench(flows, balance=True, select=[], models="majority", folds=2).results
    attacks = results.tp + results.fn
    assert results.n_test.sum() == 1000
    assert results.n_train.tolist() == (2 * attacks[::-1]).tolist()


def test_a_tiny_class_does_not_shrink_the_others_to_nothing():
    flows = planted(1000)
    flows.loc[:1, "label"] = "worm"
    run = gpu_ids.bench(flows, balance=True, multiclass=True, select=[], models="knn", folds=2)
    assert run.results.n_train.min() > 300 and run.summary.fpr[0] < 0.1


def test_nothing_is_learned_from_test_rows():
    train, test = planted(500), planted(200, seed=1)
    wild = planted(50, seed=2).assign(bytes=1e12, rate=np.nan, noise0=-1e9, proto="a-new-one")
    options = {"select": ["chi2:k=3", "forest:k=2"], "models": ["knn", "kmeans", "random-forest"]}
    runs = [
        gpu_ids.bench(train, test=new, repeats=1, **options).results
        for new in (test, pd.concat([test, wild.assign(label="benign")]))
    ]
    pd.testing.assert_frame_equal(*(run[["features", "tp", "fn"]] for run in runs))


def test_a_cell_is_the_documented_pipeline():
    train, test = planted(700, gap=1), planted(400, gap=1, seed=1)
    logs = [np.sign(f.iloc[:, :7]) * np.log1p(f.iloc[:, :7].abs()) for f in (train, test)]
    scaler = MinMaxScaler().fit(logs[0])
    X, new = (
        np.hstack([scaler.transform(log), pd.get_dummies(f.proto) / 2**0.5])
        for log, f in zip(logs, (train, test), strict=True)
    )
    expected = KNeighborsClassifier().fit(X, train.label).predict(new)
    run = gpu_ids.bench(train, test=test, select=[], models="knn", multiclass=True, repeats=1)
    row = run.results.iloc[0]
    assert row.accuracy == np.mean(expected == test.label)
    assert row.tp == np.sum((expected != "benign") & (test.label != "benign"))
    assert row.n_features == 8


def test_cells_share_folds_that_keep_copies_together_and_score_every_row():
    spy, flows = Spy(), planted(300).sample(900, replace=True, random_state=0)
    run = gpu_ids.bench(
        flows.assign(flow_id=range(900)),
        executor=spy,
        repeats=1,
        **SMALL | {"backends": ["cpu", "sklearn"]},
    )
    masks = {unit.fold.number: unit.fold.is_test for unit in spy.units}
    assert all((unit.fold.is_test == masks[unit.fold.number]).all() for unit in spy.units)
    assert (sum(masks.values()) == 1).all()
    assert not any(set(flows.index[mask]) & set(flows.index[~mask]) for mask in masks.values())
    assert (run.results[["tp", "fp", "tn", "fn"]].sum(axis=1) == run.results.n_test).all()
    assert run.info["data"]["distinct_rows"] == flows.index.nunique()


def test_full_and_reduced_cells_run_back_to_back_and_select_once():
    run = gpu_ids.bench(planted(), select="chi2:k=2/3", models=["knn", "majority"], folds=2)
    first = run.results[:6]
    assert first.selection.tolist() == ["all", "chi2:k=2", "chi2:k=3"] * 2
    assert first.select_s[:3].tolist() == first.select_s[3:].tolist()


def test_the_summary_follows_from_the_results():
    run = gpu_ids.bench(planted(gap=1), **SMALL)
    full, reduced = (
        rows.select_dtypes("number").mean() for _, rows in run.results.groupby("selection")
    )
    whole, part = (row[["prepare_s", "fit_s", "predict_s"]].sum() for row in (full, reduced))
    row = run.summary.iloc[1]
    assert row.delta_recall == pytest.approx(reduced.recall - full.recall)
    assert row.delta_f1_low < row.delta_f1 == pytest.approx(reduced.f1 - full.f1)
    assert row.time_saved_low < row.time_saved == pytest.approx(1 - part / whole)
    assert row.time_saved_net == pytest.approx(1 - (part + reduced.select_s) / whole)
    assert row.fit_saved == pytest.approx(1 - reduced.fit_s / full.fit_s)


@pytest.mark.parametrize("benign", [3, 40, 1500])
@pytest.mark.parametrize("split", [{}, {"holdout": 0.5}], ids=["folds", "holdout"])
def test_flagging_everything_is_never_as_good(benign, split):
    flows = pd.concat([planted(6000, attacks=1), planted(benign, attacks=0, seed=1)]).assign(flag=0)
    flows.iloc[:2000:2, -1] = 1
    models = ["majority", "random-forest:trees=5"]
    run = gpu_ids.bench(
        flows, select="list:noise0", models=[models[0], f"{models[1]},depth=1"], **split
    )
    subsets = run.summary[run.summary.selection != "all"]
    assert (subsets.fpr > 0.98).all()
    assert set(subsets.verdict) <= {"unclear", "worse"}
    assert (subsets.delta_fpr_high > subsets.delta_fpr_low).all()


def test_the_seed_decides_the_figures_and_the_threads_do_not():
    options = {"models": ["kmeans", "random-forest:trees=9"], "select": "random:k=4", "folds": 2}
    a, b, c = (
        detection(gpu_ids.bench(planted(gap=1), seed=seed, threads=threads, **options))
        for seed, threads in ((1, 1), (1, 3), (2, 1))
    )
    pd.testing.assert_frame_equal(a, b)
    assert not a.equals(c)


def test_units_run_in_another_process():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        there = gpu_ids.bench(planted(), folds=2, executor=pool, **SMALL)
    here = gpu_ids.bench(planted(), folds=2, **SMALL)
    pd.testing.assert_frame_equal(detection(there), detection(here))


def test_a_failing_model_or_selector_costs_only_its_own_cells(monkeypatch):
    def fail(*_):
        raise MemoryError("no room")

    monkeypatch.setattr(BoxTreeKNN, "_index", fail)
    monkeypatch.setattr(Correlation, "_scores", fail)
    select = ["correlation", "chi2:min=1e9", "chi2:k=2"]
    run = gpu_ids.bench(
        planted(), select=select, models=["knn", "majority"], backends="cpu", folds=2
    )
    assert run.results.status[:8].tolist() == [
        *("failed", "failed", "skipped", "failed"),
        *("ok", "failed", "skipped", "ok"),
    ]
    assert run.results.reason[0] == "MemoryError: no room"
    assert set(run.summary.verdict) == {"baseline", "unclear"}


def test_ctrl_c_keeps_the_finished_cells(monkeypatch, tmp_path):
    run_cell = units.CellUnit.run

    def interrupt_the_fourth(unit, table):
        if len(pd.read_csv(tmp_path / "results.csv")) == 3:
            raise KeyboardInterrupt
        return run_cell(unit, table)

    monkeypatch.setattr(units.CellUnit, "run", interrupt_the_fourth)
    with pytest.raises(Interrupted):
        gpu_ids.bench(planted(), out=tmp_path, **SMALL)
    assert len(pd.read_csv(tmp_path / "results.csv")) == 3
    assert pd.read_csv(tmp_path / "summary.csv").verdict.tolist() == ["baseline", "unclear"]
    assert json.loads((tmp_path / "run.json").read_text())["state"] == "interrupted"


def test_the_files_are_the_frames_and_are_never_overwritten(tmp_path):
    run = gpu_ids.bench(planted(), **SMALL)
    run.save(tmp_path)
    for name in ("results", "summary", "per_class"):
        stored = pd.read_csv(tmp_path / f"{name}.csv")
        pd.testing.assert_frame_equal(stored, getattr(run, name), check_dtype=False)
    before = {file: file.read_bytes() for file in tmp_path.rglob("*.*")}
    for again in (run.save, lambda out: gpu_ids.bench(planted(seed=1), out=out)):
        with pytest.raises(gpu_ids.InputError, match="earlier run"):
            again(tmp_path)
    assert {file: file.read_bytes() for file in tmp_path.rglob("*.*")} == before


def test_a_column_named_like_a_formula_stays_text(tmp_path):
    flows = planted(noise=0).rename(columns={"bytes": "=cmd|x", "rate": "@sum"})
    gpu_ids.bench(flows, out=tmp_path, **SMALL)
    assert pd.read_csv(tmp_path / "results.csv").features[0] == "'=cmd|x;'@sum;proto"


def test_cleaning_is_counted():
    train, test = planted().assign(copy=lambda f: f.rate, zero=0), planted(100, seed=1)
    test = test.assign(copy=1.0, zero=5, proto=["gre"] * 4 + ["tcp"] * 96)
    train.loc[:2, "bytes"], test.loc[0, "bytes"] = np.inf, np.nan
    run = gpu_ids.bench(train, test=pd.concat([test, train[:7]]), repeats=1, **SMALL)
    done = run.info["cleaning"][0]
    assert (done["constant"], done["duplicated"]) == (["zero"], {"copy": "rate"})
    assert (done["filled"], done["unseen"]) == ({"bytes": 7}, {"proto": 4})
    assert run.info["test_rows_in_training"] == 7
    assert run.summary.n_features[0] == 8


def test_a_listed_copy_is_used_under_its_own_name():
    flows = planted().assign(copy=lambda f: f.rate, zero=0)
    run = gpu_ids.bench(flows, select="list:COPY,zero", models="majority", folds=2)
    assert run.results.features[1] == "copy"
    assert "zero" in run.results.reason[1]


def test_a_dataset_that_the_user_has_changed_is_studied_as_it_is():
    data = gpu_ids.load(planted())
    run = gpu_ids.bench(replace(data, X=data.X[["rate", "proto"]], y=1 - data.y), **SMALL)
    assert run.results.features[0] == "rate;proto"
    assert run.results[["tp", "fn"]][::2].to_numpy().sum() == (data.y == 0).sum()


def test_nsl_kdd_gives_the_honest_accuracy_on_both_backends(nsl_kdd):
    def accuracy(model, repeats):
        options = {"select": [], "backends": ["sklearn", "cpu"], "repeats": repeats}
        return gpu_ids.bench(nsl_kdd[0], test=nsl_kdd[1], models=model, **options).summary.accuracy

    forest, knn = accuracy("random-forest", 5), accuracy("knn", 1)
    assert forest[1] >= forest[0] - 0.015
    assert abs(knn[1] - knn[0]) <= 0.002
    assert all(0.75 < value < 0.81 for value in (*forest, *knn))


def test_netflow_has_few_distinct_rows(shared):
    flows = shared / "data/netflow/nf-bot-iot-v2.csv.gz"
    run = gpu_ids.bench(flows, select="random:k=3", models="majority")
    assert (run.info["data"]["rows"], run.info["data"]["distinct_rows"]) == (278_781, 18_847)
    assert run.summary.verdict.tolist() == ["baseline", "unclear"]
