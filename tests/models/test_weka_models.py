"""The models that follow WEKA, against its outputs and against plain NumPy."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import gpu_ids
from gpu_ids.models.cluster_vote import one_to_one
from gpu_ids.recipes import steps
from tests.helpers import Spy, planted

FLAGS = ["land", "logged_in", "is_host_login", "is_guest_login"]


@pytest.fixture(scope="module")
def weka(shared):
    return pd.read_csv(shared / "weka/nslkdd-predictions.csv.gz")


@pytest.fixture(scope="module")
def friday(shared):
    data = gpu_ids.load(shared / "data/cicids2017/friday-ddos-5000.csv", keep="Fwd Header Length.1")
    rows = pd.read_csv(shared / "weka/friday-rows.csv").row.to_numpy() - 1
    subsets = pd.read_csv(shared / "weka/friday-subsets.csv", index_col="selection")
    return steps.normalised(steps.clamped(data)).rows(rows), subsets


@pytest.mark.parametrize("nominal", [[], FLAGS], ids=["as text", "as ARFF"])
@pytest.mark.parametrize(
    ("spec", "theirs"), [("c45", "J48"), ("adaboost", "AdaBoostM1"), ("logitboost", "LogitBoost")]
)
def test_nsl_kdd_gets_wekas_labels(nsl_kdd, weka, spec, theirs, nominal):
    train, test = nsl_kdd
    model = gpu_ids.make_model(spec, categorical_features=nominal).fit(train.X, train.y)
    assert np.mean(model.predict(test.X) == (weka[theirs] > 0.5)) >= 0.999
    if spec != "c45":
        np.testing.assert_allclose(model.predict_proba(test.X)[:, 1], weka[theirs], atol=1e-8)
    elif nominal:
        tree = model.tree_
        assert (len(tree.column), (tree.column < 0).sum()) == (719, 605)
        assert (train.X.columns[tree.column[0]], tree.threshold[0]) == ("src_bytes", 28)


def test_one_neighbour_on_min_max_values_gets_wekas_labels(nsl_kdd, weka, time_once):
    spy, options = Spy(), {"select": [], "scaling": "minmax", "repeats": 1, "backends": "cpu"}
    gpu_ids.bench(nsl_kdd[0], test=nsl_kdd[1], models="knn:k=1", executor=spy, **options)
    assert np.mean(spy.units[-1].run(spy.table).predicted == (weka.IBk > 0.5)) >= 0.999


def test_the_random_tree_is_as_lucky_as_wekas(nsl_kdd):
    train, test = nsl_kdd
    trees = (gpu_ids.make_model("random-tree", seed=seed) for seed in range(10))
    ours = [tree.fit(train.X, train.y).score(test.X, test.y) for tree in trees]
    assert abs(np.mean(ours) - np.mean([0.8136, 0.7599, 0.8051, 0.7933, 0.7790])) < 0.03


@pytest.mark.parametrize(("ours", "theirs"), [("info-gain", "infogain"), ("chi2", "chi")])
def test_friday_filters_and_wrappers_match_weka(friday, ours, theirs):
    data, subsets = friday
    X = gpu_ids.make_selector(f"{ours}:min=0.5").set_output(transform="pandas")
    X = X.fit_transform(data.X, data.y)
    assert set(X) == set(subsets.attributes[theirs].split(";"))
    for model, name in (("naive-bayes", "NaiveBayes"), ("c45", "J48")):
        merit = gpu_ids.make_selector(f"wrapper:model={model}").fit(X, data.y).merit_
        assert merit >= subsets.merit[f"{theirs}+{name}"] - 0.01


@given(seed=st.integers(0, 10_000), classes=st.integers(2, 4), rows=st.integers(1, 300))
def test_a_random_tree_learns_distinct_rows_by_heart(seed, classes, rows):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.permutation(rows), rng.integers(-3, 40, rows)])
    y = rng.integers(classes, size=rows)
    tree = gpu_ids.make_model("random-tree", seed=seed, categorical_features=[1])
    assert tree.fit(X, y).score(X, y) == 1


def test_c45_splits_a_nominal_many_ways_and_prunes_noise():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=3000), rng.integers(6, size=3000)])
    y = (X[:, 1] % 2 == 1) ^ (rng.random(3000) < 0.1)
    model = gpu_ids.make_model("c45", categorical_features=[1]).fit(X, y)
    assert model.tree_.column.tolist() == [1] + [-1] * 6
    assert model.predict_proba([[0, 99]])[0, 1] == pytest.approx(y.mean())  # an unseen value


def test_c45_prefers_the_gain_ratio_to_the_gain():
    y = np.arange(400) % 2
    # The first column is pure, and so gains the most; but it takes a hundred branches.
    X = np.column_stack([np.arange(400) % 100, y ^ (np.arange(400) < 20), np.arange(400) // 200])
    model = gpu_ids.make_model("c45", categorical_features=[0, 1, 2])
    assert model.fit(X, y).tree_.column[0] == 1


def test_the_quick_c45_scores_as_refitting_does():
    data = gpu_ids.load(planted(900, gap=1))
    X = data.X.assign(proto=data.X.proto.cat.codes).to_numpy(np.float32)
    nominal, folds = np.arange(8) == 7, np.arange(900) % 3
    scorer = gpu_ids.make_model("c45").subset_scorer(X, data.y, 2, nominal, folds)
    for j, merit in zip((0, 6, 7), scorer([5], [0, 6, 7]), strict=True):
        columns = sorted([5, j])
        model = gpu_ids.make_model("c45", categorical_features=nominal[columns])
        refitted = cross_val_predict(model, X[:, columns], data.y, cv=PredefinedSplit(folds))
        assert merit == np.mean(refitted == data.y)


def test_clusters_and_classes_are_paired_one_to_one():
    counts = np.array([[50, 0], [40, 30], [45, 1], [0, 9]])
    assert one_to_one(counts).tolist() == [[1, 0], [0, 1], [0, 0], [0, 0]]
    assert one_to_one(np.array([[5, 0], [4, 0]])).tolist() == [[1, 0], [0, 0]]


def test_an_alarm_needs_both_voters_or_one_and_an_abstention():
    data = gpu_ids.load(planted(2000, gap=1.2, noise=1))
    X = data.X[["noise0", "rate"]].to_numpy(np.float32)
    som, kmeans, both, swapped = (
        gpu_ids.make_model(f"cluster-vote:first={a},second={b}").fit(X, data.y).predict_prepared(X)
        for a, b in (("som", "som"), ("kmeans", "kmeans"), ("som", "kmeans"), ("kmeans", "som"))
    )
    abstains = ~som.any(axis=1)
    assert 0.2 < abstains.mean() < 0.8 and kmeans.any(axis=1).all()
    expected = (kmeans[:, 1] == 1) & (abstains | (som[:, 1] == 1))
    assert (both.argmax(axis=1) == expected).all() and (both == swapped).all()


def test_the_stack_learns_from_rows_that_its_members_have_not_seen():
    # Were it shown their answers on their own training rows, it would trust 1-NN's memory.
    train, test = (gpu_ids.load(planted(1500, gap=0.7, noise=12, seed=seed)) for seed in (0, 1))
    stack = gpu_ids.make_model("stacking:folds=5").fit(train.X, train.y)
    best = max(
        gpu_ids.make_model(name).fit(train.X, train.y).score(test.X, test.y)
        for name in ("adaboost", "logitboost", "c45")
    )
    assert stack.score(test.X, test.y) > best - 0.02
    assert stack.score(train.X, train.y) < 0.95
