"""A user's selector at equal sizes, named sweeps, tuned models, and export of the user's list."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA
from sklearn.feature_selection import RFE, SelectKBest, f_classif
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpu_ids
from gpu_ids.candidates import SELECTOR
from gpu_ids.candidates.lineup import candidates_of
from gpu_ids.models.tuning import GroupedFolds
from gpu_ids.report.text.command import command
from gpu_ids.report.text.methods import paragraph
from tests.helpers import ROOT, planted

pytestmark = pytest.mark.usefixtures("time_once", "no_charts")
QUICK = {"folds": 2, "repeats": 1}


@pytest.mark.parametrize("k", [1, 4, 6])
def test_a_selectors_size_counts_features_and_not_one_hot_columns(k):
    select = {
        "scores": SelectKBest(k=k),
        "refits": RFE(RidgeClassifier(), n_features_to_select=k),
        "pipeline": make_pipeline(StandardScaler(), SelectKBest(k=k)),
    }
    results = gpu_ids.bench(planted(), select=select, models="naive-bayes", **QUICK).results
    assert set(results.n_features[results.selection != "all"]) == {k}


def test_the_features_added_are_the_selectors_next_best():
    flows = planted(2000)
    for j, strength in enumerate((0.3, 0.9, 0.6)):
        flows[f"noise{j}"] += strength * (flows.label != "benign")
    results = gpu_ids.bench(flows, select=SelectKBest(k=5), models="naive-bayes", **QUICK).results
    assert set(results.features[results.selection != "all"]) == {"noise1;noise2;bytes;rate;proto"}


def test_one_name_covers_a_sweep_however_it_is_given():
    expected = ["Ours (k = 2)", "Ours (k = 3)"]
    for given in (
        {"Ours": "chi2:k=2/3"},
        {"Ours": [SelectKBest(k=2), SelectKBest(k=3)]},
        "Ours=chi2:k=2/3",
        ["Ours = chi2:k=2", "Ours=chi2:k=3"],
    ):
        assert list(candidates_of(given, SELECTOR)) == expected
    with pytest.raises(gpu_ids.InputError, match="names of their own"):
        candidates_of({"Ours": ["chi2:k=2", "anova:k=2"]}, SELECTOR)
    unnamed = candidates_of([SelectKBest(f_classif, k=k) for k in (5, 10)], SELECTOR)
    assert {each.description.family for each in unnamed.values()} == {"SelectKBest()"}


@pytest.mark.parametrize("against", ["Ours", "chi2:k=1/2"])
def test_against_a_sweep_pairs_equal_sizes(against):
    select = ["Ours=chi2:k=1/2", "random:k=1/2/3"]
    run = gpu_ids.bench(planted(), select=select, models="naive-bayes", against=against, **QUICK)
    rows = run.summary.set_index("selection")
    for k in (1, 2):
        row, reference = rows.loc[f"random:k={k}"], f"Ours (k = {k})"
        assert row.against == reference
        assert row.against_delta_f1 == pytest.approx(row.f1 - rows.f1[reference])
    assert pd.isna(rows.against_verdict["random:k=3"])
    assert "--select Ours=chi2:k=1 --select Ours=chi2:k=2" in command(run.facts)
    assert "“Ours” at the same size" in paragraph(run)


@pytest.mark.parametrize("seed", range(5))
def test_inner_folds_keep_identical_rows_together(seed):
    rng = np.random.default_rng(seed)
    distinct = rng.integers(40, size=300)
    X, y = rng.normal(size=(40, 3))[distinct], distinct % 2
    splits = list(GroupedFolds(4).split(X, y))
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(300))
    assert len(splits) == 4
    assert all(set(distinct[train]).isdisjoint(distinct[test]) for train, test in splits)


@pytest.mark.parametrize("cv", [None, 3, StratifiedKFold(3, shuffle=True)])
def test_a_search_is_not_fooled_by_copies_and_its_choice_is_recorded(cv, tmp_path):
    flows = pd.concat([planted(400, noise=0, gap=1).drop(columns="proto")] * 4)
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 61]}, cv=cv)
    plain = search.fit(flows[["rate"]], flows.label != "benign")
    assert plain.best_params_ == {"n_neighbors": 1}  # it finds each row's copy
    gpu_ids.bench(flows, select=[], models={"Tuned": search}, out=tmp_path, **QUICK)
    assert gpu_ids.load_run(tmp_path).results.tuned.tolist() == ["n_neighbors=61"] * 2
    methods = (tmp_path / "methods.md").read_text().replace("\\", "")
    assert "(n_neighbors: 1, 61), scored by accuracy" in methods
    assert "chose n_neighbors=61 (2 of 2 fits)" in methods


def test_a_built_in_model_exports_with_the_list_of_a_users_selector(tmp_path):
    flows = planted(3000, gap=8)
    select = {"Ours": SelectKBest(k=2), "PCA": PCA(2)}
    gpu_ids.bench(flows, select=select, models="naive-bayes", out=tmp_path, **QUICK)
    options = {"model": "naive-bayes", "data": flows}
    lite = gpu_ids.export_model(tmp_path, select="Ours", **options)
    assert lite.features == ["bytes", "rate"] and lite.evaluate(planted(gap=8, seed=1))["f1"] > 0.99
    with pytest.raises(gpu_ids.InputError, match="holds no code"):
        gpu_ids.export_model(tmp_path, select="PCA", **options)


def test_the_installed_command_finds_a_module_in_the_current_folder(tmp_path):
    planted().to_csv(tmp_path / "flows.csv", index=False)
    (tmp_path / "mine.py").write_text(
        "from sklearn.feature_selection import SelectKBest\nclass Best(SelectKBest): pass\n"
    )
    # Like the installed script, -P keeps the current folder off the import path.
    arguments = "-P -m gpu_ids bench flows.csv --select mine.Best:k=2 --model naive-bayes --folds 2"
    done = subprocess.run(
        [sys.executable, *arguments.split(), "--out", "run"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert set(pd.read_csv(tmp_path / "run/results.csv").status) == {"ok"}


class NeedsThisProcess(BaseEstimator):
    def fit(self, X, y):
        return self

    def get_support(self):
        return [0]

    def __reduce__(self):
        return __import__, ("a_module_that_is_not_installed",)


def test_an_estimator_that_a_worker_cannot_load_stops_the_study_before_any_fit(tmp_path):
    with pytest.raises(gpu_ids.InputError, match=r"Mine cannot be loaded.*not_installed"):
        gpu_ids.bench(planted(), select={"Mine": NeedsThisProcess()}, isolate=True, out=tmp_path)
    assert not Path(tmp_path, "results.csv").exists()
