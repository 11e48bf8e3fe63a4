"""Models and selectors that lean on a library, against that library; and the Bayesian pair."""

import numpy as np
import pytest
from scipy.special import expit, log_expit
from scipy.stats import norm
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import gpu_ids
from gpu_ids.candidates import lineup
from gpu_ids.kernels.cpu.branches import from_cart
from gpu_ids.models.trees import HistogramTree
from gpu_ids.selection.shap import _explained
from gpu_ids.selection.vote import VOTERS
from tests.helpers import planted, with_a_rare_attack


def classes(count, rows=600):
    X, y = make_classification(rows, 8, n_informative=5, n_classes=count, random_state=0)
    return X.astype(np.float32).astype(float), y


@pytest.mark.parametrize("count", [2, 4])
def test_logistic_cart_and_xgboost_are_the_libraries(count):
    from xgboost import XGBClassifier

    X, y = classes(count)
    cart = DecisionTreeClassifier(random_state=gpu_ids.make_model("decision-tree")._seed())
    for name, theirs in {
        "logistic": LogisticRegression(),
        "decision-tree": cart,
        "xgboost": XGBClassifier(n_jobs=1),
    }.items():
        backend = "sklearn" if name == "decision-tree" else "cpu"
        ours = (
            gpu_ids.make_model(name, backend=backend).fit(X[:400], y[:400]).predict_proba(X[400:])
        )
        np.testing.assert_allclose(
            ours, theirs.fit(X[:400], y[:400]).predict_proba(X[400:]), atol=1e-5
        )


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("count", [2, 4])
def test_the_svm_is_scikit_learns_also_with_copies_of_rows(count, kernel):
    X, y = classes(count)
    train = np.append(np.arange(400), np.arange(300) % 20)
    ours = gpu_ids.make_model(f"svm:kernel={kernel}").fit(X[train], y[train])
    theirs = SVC(kernel=kernel, break_ties=True).fit(X[train], y[train])
    assert np.mean(ours.predict(X[400:]) == theirs.predict(X[400:])) >= 0.995
    if count == 2:
        expected = expit(theirs.decision_function(X[400:]))
        np.testing.assert_allclose(ours.predict_proba(X[400:])[:, 1], expected, atol=0.01)


def test_an_svm_on_too_many_rows_records_its_sample(time_once):
    run = gpu_ids.bench(planted(2000), select=[], models="svm:sample=300", folds=2)
    assert run.results.reason.str.contains("a stratified sample of 300 of the").all()
    assert run.summary.accuracy[0] > 0.95


def test_the_posterior_is_that_of_a_dense_grid():
    rng = np.random.default_rng(0)
    t = rng.integers(0, 100, 300).astype(float)
    attack = rng.random(300) < expit(-0.15 * (t - 35))
    model = gpu_ids.make_model("bayes-logistic").fit(t[:, None], attack)

    k, t0 = np.meshgrid(np.linspace(0.05, 0.4, 300), np.linspace(25, 45, 300), indexing="ij")
    logs = sum(
        log_expit((-1 if own else 1) * k * (x - t0)) for x, own in zip(t, attack, strict=True)
    )
    mass = np.exp(logs - k + norm.logpdf(t0, 40, 100))
    mass /= mass.sum()
    for name, values, own in (("k", k[:, 0], mass.sum(1)), ("t0", t0[0], mass.sum(0))):
        expected = [values @ own, *np.interp([0.025, 0.975], own.cumsum() - own / 2, values)]
        np.testing.assert_allclose(model.details()["posterior"][name], expected, rtol=0.015)
    expected = [(mass * expit(-k * (x - t0))).sum() for x in (10, 35, 50)]
    np.testing.assert_allclose(model.predict_proba([[10], [35], [50]])[:, 1], expected, atol=0.003)


def test_the_papers_two_gaussians_learn_nothing():
    spec = "bayes-gaussian:attack_mean=20,attack_sd=20,benign_mean=52,benign_sd=2"
    t = np.array([0.0, 44, 48, 52, 58, 90])
    shares = gpu_ids.make_model(spec).fit([[1], [2], [3]], [0, 1, 1]).predict_proba(t[:, None])
    attack, benign = norm.pdf(t, 20, 20), norm.pdf(t, 52, 2)
    np.testing.assert_allclose(shares[:, 1], attack / (attack + benign))


@pytest.mark.parametrize("backend", ["sklearn", "cpu"])
@pytest.mark.parametrize("count", [2, 3])
def test_shap_values_add_up_to_the_forests_shares(backend, count):
    selector = gpu_ids.make_selector("shap:k=3,trees=7,sample=40", backend=backend)
    selector.fit(*classes(count))
    shares = selector.forest_.predict_prepared(selector.explained_)
    assert selector.values_.shape == (40, 8, count)
    np.testing.assert_allclose(selector.values_.sum(axis=1) + selector.base_, shares, atol=1e-6)


@pytest.mark.parametrize("count", [2, 3])
def test_shap_values_are_the_shap_librarys(count):
    import shap

    X, y = classes(count)
    X[:, :3] = X[:, :3].round()  # so that a path splits on one feature again and again
    X = X.astype(np.float32)
    theirs = RandomForestClassifier(5, bootstrap=False, random_state=0).fit(X, y)
    values, base = _explained([from_cart(tree.tree_) for tree in theirs.estimators_], X, X[:50])
    explainer = shap.TreeExplainer(theirs)
    np.testing.assert_allclose(values, explainer.shap_values(X[:50]), atol=1e-6)
    np.testing.assert_allclose(base, explainer.expected_value, atol=1e-6)


@pytest.mark.parametrize("count", [2, 4])
def test_the_histogram_tree_is_cart_where_the_bins_hold_every_value(count):
    X, y = classes(count, 3000)
    X = X.round(1)
    ours = gpu_ids.make_model("decision-tree:depth=4", backend="cpu").fit(X, y)
    theirs = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


def test_a_trees_quick_subset_scores_are_those_of_refitting():
    X, y = classes(3, 900)
    X, folds, model = X.round(1).astype(np.float32), np.arange(900) % 3, HistogramTree(depth=3)
    found = model.subset_scorer(X, y, 3, np.zeros(8, bool), folds)([1], [0, 4, 7])
    refitted = [
        np.mean(y == cross_val_predict(model, X[:, sorted([1, j])], y, cv=PredefinedSplit(folds)))
        for j in (0, 4, 7)
    ]
    np.testing.assert_allclose(found, refitted, atol=0.005)


def test_the_vote_counts_what_each_selector_chooses_alone():
    X, y = classes(3)
    votes = sum(gpu_ids.make_selector(f"{name}:k=4", seed=5).fit(X, y).support_ for name in VOTERS)
    vote = gpu_ids.make_selector("vote:k=4,votes=4", seed=5).fit(X, y)
    assert vote.scores_.tolist() == votes.tolist() and len(set(votes)) > 2
    assert vote.support_.tolist() == (votes >= 4).tolist()


def test_uncorrelated_keeps_the_first_of_each_family():
    a, b, c = np.random.default_rng(0).normal(size=(3, 500))
    X = np.column_stack([a, b, -1e200 * (a + 0.3 * c), a + b, np.ones(500)])
    selector = gpu_ids.make_selector("uncorrelated:max=0.8").fit(X, a > 0)
    assert selector.get_support(indices=True).tolist() == [0, 1, 3, 4]
    assert 1 - selector.scores_[2] == pytest.approx(np.corrcoef(a, a + 0.3 * c)[0, 1])


def test_auto_keeps_the_one_feature_that_a_rare_attack_needs(time_once):
    flows = with_a_rare_attack().assign(**planted(9000, noise=8, seed=1).iloc[:, :8])
    run = gpu_ids.bench(
        flows, select="auto", models="random-forest:trees=20", holdout=0.5, repeats=3
    )
    for features in run.results.features[1::2]:
        kept = set(features.split(";"))
        assert "beacon" in kept and len(kept) <= 3 and kept <= {"beacon", "bytes", "rate", "proto"}
    assert run.summary.verdict[1] == "as-good" and run.summary.lost_attacks.isna().all()


def test_auto_keeps_more_for_a_tighter_margin_and_knows_the_benign_name():
    flows = planted(6000, gap=2, noise=4)
    X, names = flows.iloc[:, :-2], flows.label.replace("benign", "normal")
    loose, tight = (
        gpu_ids.make_selector(f"auto:model=naive-bayes,margin={m},fpr-margin={m}").fit(X, names)
        for m in (0.2, 0.03)
    )
    assert loose.support_.sum() == 1 and set(tight.get_feature_names_out()) == {"bytes", "rate"}


def test_a_missing_library_is_refused_before_any_work(monkeypatch):
    monkeypatch.setattr(lineup, "find_spec", lambda name: name != "xgboost")
    with pytest.raises(gpu_ids.InputError, match="pip install xgboost"):
        gpu_ids.bench("no such file", select="wrapper:model=xgboost")
