"""The usual baselines, each against its library run by hand on the same rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import RFE, f_classif
from sklearn.inspection import permutation_importance
from sklearn.linear_model import lars_path
from sklearn.metrics import mutual_info_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import gpu_ids
from tests.helpers import planted

pytestmark = pytest.mark.usefixtures("time_once", "no_charts")


@pytest.fixture(scope="module")
def graded():
    """Columns 0 to 5 tell less and less; 6 all but copies 0; the rest are noise."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=3000)
    X = rng.normal(size=(3000, 12))
    X[:, :6] += np.outer(y, [2, 1.6, 1.3, 1, 0.8, 0.6])
    X[:, 6] = X[:, 0] + 0.15 * X[:, 6]
    return X.astype(np.float32), y


def fitted(spec, X, y, backend="cpu"):
    return gpu_ids.make_selector(spec, backend=backend).fit(X, y)


def test_anova_is_f_classif(graded):
    X, y = graded
    np.testing.assert_allclose(fitted("anova", X, y).scores_, f_classif(X.astype(float), y)[0])


def test_the_lasso_keeps_the_first_to_enter_the_path(graded):
    X, y = graded
    order = lars_path(StandardScaler().fit_transform(X.astype(float)), y - y.mean())[1]
    for k in range(1, 7):
        assert set(fitted(f"lasso:k={k}", X * 1000, y).get_support(True)) == set(order[:k])


def test_rfe_is_scikit_learns_around_the_backends_forest(graded):
    X, y = graded
    by_hand = RFE(RandomForestClassifier(10, random_state=1), n_features_to_select=4, step=3)
    expected = by_hand.fit(X, y).support_
    for backend in ("sklearn", "cpu"):
        assert (fitted("rfe:k=4,step=3,trees=10", X, y, backend).support_ == expected).all()


def test_mrmr_is_pengs_criterion_and_passes_over_a_copy(graded):
    X, y = graded
    cuts = fitted("info-gain", X, y).cut_points_
    codes = [np.searchsorted(cut, column) for cut, column in zip(cuts, X.T, strict=True)]
    chosen = []
    for _ in range(4):
        merits = {
            j: mutual_info_score(codes[j], y)
            - np.mean([mutual_info_score(codes[j], codes[i]) for i in chosen] or 0)
            for j in set(range(7)) - set(chosen)
        }
        chosen.append(max(merits, key=merits.get))
    assert np.argsort(-fitted("mrmr:k=4", X, y).scores_)[:4].tolist() == chosen
    assert len({0, 6} & set(chosen)) == 1


def test_permutation_importance_is_scikit_learns_on_rows_held_out(graded):
    X, y = graded
    ours = fitted("permutation:k=3,trees=20", X, y, "sklearn")
    held, forest = ours.held_out_, ours.forest_.forest_
    by_hand = permutation_importance(
        forest, X[held], y[held], scoring="neg_brier_score", random_state=ours._seed()
    )
    np.testing.assert_allclose(ours.scores_, 2 * by_hand.importances_mean, atol=1e-9)
    assert forest.estimators_[0].tree_.weighted_n_node_samples[0] == len(y) - len(held)


@pytest.mark.filterwarnings("ignore")
def test_boruta_confirms_what_borutapy_does(graded):
    from boruta import BorutaPy

    X, y = (part[:1200] for part in graded)
    forest = RandomForestClassifier(max_depth=7)
    theirs = BorutaPy(forest, 30, two_step=False, max_iter=14, random_state=0).fit(X, y).support_
    assert fitted("boruta", X, y).support_.tolist() == theirs.tolist() == [True] * 7 + [False] * 5


def test_pca_gives_the_components_of_the_training_rows(graded):
    X, y = graded
    ours = fitted("pca:k=3", X[:2000], y[:2000])
    expected = PCA(3).fit(X[:2000].astype(float)).transform(X[2000:])
    np.testing.assert_allclose(ours.transform(X[2000:]), expected, atol=1e-5)
    assert len(ours.get_feature_names_out()) == 3


@pytest.mark.parametrize("select", ["pca:k=2", "chi2:k=7+pca:k=2"])
def test_in_a_study_pca_needs_every_column_and_exports(select, tmp_path):
    train, test = (planted(600, gap=1, seed=seed).drop(columns="proto") for seed in (0, 1))
    run = gpu_ids.bench(train, test=test, select=select, models="knn", scaling="minmax", repeats=1)
    scaler = MinMaxScaler().fit(train.iloc[:, :-1])
    X, new = (scaler.transform(flows.iloc[:, :-1]) for flows in (train, test))
    pca = PCA(2).fit(X)
    knn = KNeighborsClassifier().fit(pca.transform(X), train.label != "benign")
    expected, row = knn.predict(pca.transform(new)), run.results.iloc[1]
    assert row.tp + row.fp == expected.sum()
    assert row.n_features == 7 and "still needs every input column" in row.reason
    gpu_ids.export_model(
        run, select=select, model="knn", data=train, out=tmp_path / "m", include_training_rows=True
    )
    assert (gpu_ids.load_model(tmp_path / "m").predict(test) == expected).all()


def test_a_nominal_feature_counts_once():
    data = gpu_ids.load(planted(800).assign(proto=lambda flows: flows.proto + flows.label))
    for name in ("anova", "lasso", "mrmr"):
        kept = fitted(f"{name}:k=3", data.X, data.y).transform(data.X)
        assert isinstance(kept, pd.DataFrame) and kept.shape[1] == 3 and "proto" in kept
