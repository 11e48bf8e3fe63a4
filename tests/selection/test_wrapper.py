"""Naive Bayes, mutual information and the wrapper."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_classification
from sklearn.feature_selection import SequentialFeatureSelector, mutual_info_classif
from sklearn.metrics import mutual_info_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.naive_bayes import CategoricalNB, GaussianNB

import gpu_ids
from gpu_ids.evaluation.splits import assign_parts
from gpu_ids.selection import search
from tests.helpers import planted

BACKENDS = ["sklearn", "cpu"]


def uneven(n, classes, seed):
    """Columns of very different widths, a constant one, and a nominal one last."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % classes
    numbers = rng.normal(y[:, None] * rng.random(4), 1, (n, 4)) * [1, 1e6, 1e-3, 30]
    codes = np.where(rng.random(n) < 0.5, y, rng.integers(9, size=n))
    return np.column_stack([numbers, np.full(n, 0.1), codes]), y


@pytest.mark.parametrize("backend", BACKENDS)
def test_naive_bayes_is_scikit_learns(backend):
    X, y = uneven(900, 3, 0)
    model = gpu_ids.make_model("naive-bayes", backend=backend)
    expected = GaussianNB().fit(X, y).predict_proba(X)
    np.testing.assert_allclose(model.fit(X, y).predict_proba(X), expected, atol=1e-9)

    numbers = GaussianNB().fit(X[:, :5], y).predict_proba(X[:, :5])
    both = numbers * CategoricalNB(fit_prior=False).fit(X[:, 5:], y).predict_proba(X[:, 5:])
    model.set_params(categorical_features=[5]).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), both / both.sum(1)[:, None], atol=1e-9)
    X[:, 5] = -77  # never seen, so it counts for no class
    np.testing.assert_allclose(model.predict_proba(X), numbers, atol=1e-9)


@given(
    n=st.integers(30, 2500),
    classes=st.integers(2, 5),
    subset=st.lists(st.integers(0, 5), max_size=3, unique=True),
)
def test_the_fast_path_scores_as_refitting_does(n, classes, subset):
    X, y = uneven(n, classes, n)
    nominal, folds = np.arange(6) == 5, np.random.default_rng(n).integers(3, size=n)
    candidates = [j for j in range(6) if j not in subset]
    scorer = gpu_ids.make_model("naive-bayes", backend="cpu").subset_scorer(
        X, y, classes, nominal, folds
    )
    for candidate, merit in zip(candidates, scorer(subset, candidates), strict=True):
        columns = [*subset, candidate]
        model = gpu_ids.make_model(
            "naive-bayes", backend="sklearn", categorical_features=nominal[columns]
        )
        assert merit == np.mean(
            cross_val_predict(model, X[:, columns], y, cv=PredefinedSplit(folds)) == y
        )


@pytest.mark.parametrize("backend", BACKENDS)
def test_forward_search_is_scikit_learns_on_the_same_folds(backend):
    X, y = make_classification(1000, 12, n_informative=6, random_state=0)
    ours = gpu_ids.make_selector("wrapper:model=naive-bayes,search=forward,k=4", backend=backend)
    folds = assign_parts(np.arange(1000), y, [0.2] * 5, ours._seed())
    theirs = SequentialFeatureSelector(
        GaussianNB(), n_features_to_select=4, cv=PredefinedSplit(folds)
    )
    np.testing.assert_array_equal(ours.fit(X, y).get_support(), theirs.fit(X, y).get_support())


def test_best_first_backs_out_of_a_dead_end_that_forward_search_enters():
    merits = {(0,): 0.7, (1,): 0.6, (2,): 0.55, (1, 2): 0.9}

    def score(subset, candidates):
        return [merits.get(tuple(sorted([*subset, j])), 0.5) for j in candidates]

    assert search.forward(score, 8, 2) == ((0, 0.7), (1, 0.5))
    assert search.best_first(score, 8, 8) == ((1, 0.6), (2, 0.9))
    assert search.best_first(score, 8, 1) == ((0, 0.7),)


@pytest.mark.parametrize("model", ["knn:k=3", "random-forest:trees=9"])
def test_a_wrapper_around_any_model_finds_a_pair_that_no_filter_sees(model):
    X = np.random.default_rng(0).normal(size=(900, 4))
    selector = gpu_ids.make_selector(f"wrapper:model={model},sample=500")
    assert selector.fit(X, X[:, 1] * X[:, 3] > 0).get_support()[[1, 3]].all()
    assert selector.merit_ > 0.9


def test_in_a_study_the_wrapped_model_sees_scaled_columns():
    flows = planted(noise=0, gap=2).drop(columns="proto").eval("rate = rate * 1e-7")
    flows["wide"] = np.random.default_rng(1).random(600)
    run = gpu_ids.bench(flows, select="wrapper:model=knn,k=2", models="majority", folds=2)
    assert set(run.results.features[1::2]) == {"bytes;rate"}


@pytest.mark.parametrize("backend", BACKENDS)
def test_mutual_information_is_exact_where_values_are_few(backend):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=2000)
    X = rng.poisson(1 + y[:, None] * [0, 0.5, 2])
    scores = gpu_ids.make_selector("mutual-info", backend=backend).fit(X, y).scores_
    np.testing.assert_allclose(scores, [mutual_info_score(column, y) for column in X.T])


def test_mutual_information_on_bins_is_near_scikit_learns_estimate():
    X, y = make_classification(8000, 10, n_informative=5, random_state=0)
    ours, reference = (gpu_ids.make_selector("mutual-info", backend=b).fit(X, y) for b in BACKENDS)
    np.testing.assert_array_equal(ours.scores_, reference.scores_)
    np.testing.assert_allclose(ours.scores_, mutual_info_classif(X, y, random_state=0), atol=0.02)
