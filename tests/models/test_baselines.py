"""The usual baseline models, each against its library run by hand on the same rows."""

import lightgbm
import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier, IsolationForest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.class_weight import compute_sample_weight

import gpu_ids
from gpu_ids.models import MODELS
from gpu_ids.pipeline.balancing import class_weights, repeated_rows

pytestmark = pytest.mark.filterwarnings("ignore")


def rows(classes, shares=None):
    rng = np.random.default_rng(classes)
    y = rng.choice(classes, 1200, p=shares)
    X = (rng.normal(size=(1200, 5)) + 0.8 * y[:, None]).astype(np.float32)
    return X[:900], y[:900], X[900:]


BY_HAND = {
    "mlp:layers=8x4,epochs=15": lambda s: MLPClassifier((8, 4), max_iter=15, random_state=s),
    "extra-trees:trees=10,depth=3": lambda s: ExtraTreesClassifier(10, max_depth=3, random_state=s),
    "lightgbm:trees=10": lambda s: lightgbm.LGBMClassifier(
        n_estimators=10, reg_lambda=1, verbosity=-1, n_jobs=1
    ),
    "logistic": lambda s: LogisticRegression(max_iter=1000),
    "decision-tree:depth=1": lambda s: DecisionTreeClassifier(max_depth=1, random_state=s),
}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shares", [[0.85, 0.15], [0.6, 0.3, 0.1]])
@pytest.mark.parametrize("spec", BY_HAND)
def test_the_shares_are_the_librarys(spec, shares, weighted):
    X, y, new = rows(len(shares), shares)
    ours = gpu_ids.make_model(spec, backend="sklearn")
    weights = class_weights(y, len(shares)) if weighted else None
    ours.fit_prepared(X, y, len(shares), np.zeros(5, bool), weights)
    theirs = BY_HAND[spec](ours._seed() if ours.seeded else 0)
    theirs.fit(X, y, sample_weight=compute_sample_weight("balanced", y) if weighted else None)
    np.testing.assert_allclose(ours.predict_prepared(new), theirs.predict_proba(new), atol=1e-4)


def test_extra_trees_are_the_librarys_to_their_last_leaf():
    X, y, new = rows(3)
    ours = gpu_ids.make_model("extra-trees:trees=10").fit(X, y)
    theirs = ExtraTreesClassifier(10, random_state=ours._seed()).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(new), theirs.predict_proba(new))


def test_the_isolation_forest_scores_as_the_library_does():
    X, _, new = rows(2)
    ours = gpu_ids.make_model("isolation-forest:trees=20", backend="cpu")
    ours._fit_benign(X)
    theirs = IsolationForest(n_estimators=20, random_state=ours._seed()).fit(X)
    np.testing.assert_allclose(ours._novelty(new), -theirs.score_samples(new), rtol=1e-6)


@pytest.mark.parametrize("backend", ["sklearn", "cpu"])
def test_weighted_neighbours_vote_with_their_classs_weight(backend):
    X, y, new = rows(2, [0.85, 0.15])
    ours = gpu_ids.make_model("knn", backend=backend)
    ours.fit_prepared(X, y, 2, np.zeros(5, bool), class_weights(y, 2))
    votes = KNeighborsClassifier().fit(X, y).predict_proba(new) / np.bincount(y)
    np.testing.assert_allclose(ours.predict_prepared(new), votes / votes.sum(1, keepdims=True))


@pytest.mark.parametrize(
    "name", sorted(MODELS.keys() - {"isolation-forest", "stacking", "cluster-vote"})
)
def test_weights_move_every_model_towards_the_rare_class(name):
    X, y, new = rows(2, [0.9, 0.1])
    depth = ":depth=3" if name in ("random-forest", "decision-tree", "extra-trees") else ""
    shares = [
        gpu_ids.make_model(name + depth, backend="cpu")
        .fit_prepared(X, y, 2, np.zeros(5, bool), weights)
        .predict_prepared(new)[:, 1]
        for weights in (None, class_weights(y, 2))
    ]
    is_blind_to_priors = name in ("random-tree", "bayes-gaussian")
    assert is_blind_to_priors or shares[1].mean() > shares[0].mean()


def test_repeated_rows_even_the_classes_and_drop_none():
    y = np.random.default_rng(0).choice(3, 1000, p=[0.7, 0.23, 0.07])
    found = repeated_rows(y, class_weights(y, 3))
    assert len(set(np.bincount(y[found]))) == 1 and set(found) == set(range(1000))
