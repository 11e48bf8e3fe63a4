import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import pearsonr
from scipy.stats.contingency import association
from sklearn.cluster import KMeans
from sklearn.feature_selection import f_classif

import gpu_ids
from gpu_ids.models import kmeans

BACKENDS = ["sklearn", "cpu"]


def test_kmeans_from_the_same_start_ends_where_scikit_learn_does(monkeypatch):
    X = np.random.default_rng(0).normal(size=(5000, 7)).astype(np.float32)
    monkeypatch.setattr(kmeans, "kmeans_plus_plus", lambda *_: X[:12])
    ours = gpu_ids.make_model("kmeans:clusters=12,iterations=8,tol=0", backend="cpu").fit(
        X, X[:, 0] > 0
    )
    theirs = KMeans(12, init=X[:12].astype(float), max_iter=8, tol=0).fit(X.astype(float))
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-5)


def test_kmeans_matches_scikit_learns_inertia_where_rare_rows_hold_most_of_it():
    rng = np.random.default_rng(0)
    X = rng.normal(0, 0.0002, (100_000, 12)).astype(np.float32)
    X[rng.choice(100_000, 60, replace=False)] += np.tile(np.eye(12), (5, 1))
    ours = gpu_ids.make_model("kmeans:clusters=13,iterations=2", backend="cpu").fit(X, X[:, 0] > 0)
    theirs = KMeans(13, n_init=1, max_iter=2, random_state=0).fit(X)
    inertia = cdist(X, ours.cluster_centers_, "sqeuclidean").min(axis=1).sum()
    assert inertia < 1.05 * theirs.inertia_


def test_kmeans_finds_rows_too_rare_for_its_seeding_sample():
    X = np.zeros((400_000, 3), np.float32)
    X[[5, 77, 901]] = np.eye(3)
    model = gpu_ids.make_model("kmeans:clusters=4", backend="cpu").fit(X * [1, 2, 3], X.any(axis=1))
    assert model.predict(np.diag([1, 2, 3])).all()


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("spec", ["kmeans:clusters=6", "som:grid=2x3"])
def test_a_flow_scores_the_attack_share_of_its_cluster(spec, backend):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(900, 4)), rng.integers(2, size=900)
    model = gpu_ids.make_model(spec, backend=backend).fit(X, y)
    cluster = cdist(X, model.cluster_centers_).argmin(axis=1)
    np.testing.assert_allclose(
        model.predict_proba(X)[:, 1], pd.Series(y).groupby(cluster).transform("mean")
    )
    np.testing.assert_array_equal(model.cluster_centers_, model.fit(X, 1 - y).cluster_centers_)


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_som_is_kohonens_batch_map(backend):
    X = np.random.default_rng(0).random((2000, 3), np.float32)
    model = gpu_ids.make_model("som:grid=3x6,epochs=4", backend=backend).fit(X, X[:, 0] > 0.5)
    centres = X[np.random.default_rng(model._seed()).choice(2000, 18, replace=False)]
    grid = np.indices((3, 6)).reshape(2, -1).T
    for width in np.geomspace(2, 0.3, 4):
        pull = np.exp(-cdist(grid, grid, "sqeuclidean") / (2 * width**2))[
            cdist(X, centres).argmin(1)
        ]
        centres = pull.T @ X / pull.sum(axis=0)[:, None]
    np.testing.assert_allclose(model.cluster_centers_, centres, atol=3e-3)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_nominal_mismatch_costs_one_whatever_the_codes(backend):
    model = gpu_ids.make_model("knn:k=1", backend=backend, categorical_features=[0])
    for distance, nearest in ((0.99, "same"), (1.01, "other")):
        model.fit([[50, distance], [7, 0]], ["same", "other"])
        assert model.predict([[50, 0]])[0] == nearest


def test_categories_are_matched_by_name_not_by_code():
    train = pd.DataFrame({"service": pd.Categorical(["dns", "http"] * 9)})
    new = pd.DataFrame({"service": pd.Categorical(["http", "dns"], ["aol", "http", "dns"])})
    assert gpu_ids.make_model("knn").fit(train, [0, 1] * 9).predict(new).tolist() == [1, 0]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("spec", ["knn:k=50", "kmeans:clusters=50", "chi2:k=50", "random:k=50"])
def test_an_option_too_large_is_clamped_with_a_warning(spec, backend):
    make = gpu_ids.make_model if spec[0] == "k" else gpu_ids.make_selector
    with pytest.warns(gpu_ids.AdjustedWarning, match=r"=50 is more than the 6 .*; using 6"):
        make(spec, backend=backend).fit(np.eye(6), [0, 1] * 3)


def test_an_option_set_later_is_checked_before_a_kernel_sees_it():
    with pytest.raises(ValueError, match="k must be a whole number"):
        gpu_ids.make_model("knn").set_params(k=0).fit(np.eye(4), [0, 1] * 2)


def test_correlation_is_pearsons_r_eta_and_cramers_v():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=500)
    X = np.column_stack(
        [rng.normal(y), rng.normal(-y / 3) * 1e200, (y + rng.integers(3, size=500)) % 4]
    )
    selector = gpu_ids.make_selector("correlation:k=1", categorical_features=[2])
    plain = X[:, :2] / [1, 1e200]
    r = [abs(pearsonr(column, y > 0).statistic) for column in plain.T]
    np.testing.assert_allclose(selector.fit(X, y > 0).scores_[:2], r)
    f = f_classif(plain, y)[0]
    v = association(pd.crosstab(X[:, 2], y).to_numpy())
    np.testing.assert_allclose(selector.fit(X, y).scores_, [*np.sqrt(2 * f / (2 * f + 497)), v])


def test_a_chain_chooses_among_what_the_step_before_kept():
    X = np.random.default_rng(0).normal(size=(400, 4))
    frame, y = pd.DataFrame(X, columns=["a+b", "Flow Bytes/s", "c", "d"]), X @ [1, 2, 9, 0] > 0
    chain = gpu_ids.make_selector("list:a+b,flow byts/s,d+correlation:k=1").fit(frame, y)
    assert chain.get_feature_names_out().tolist() == ["Flow Bytes/s"]
