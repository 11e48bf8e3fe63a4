"""cuML played by scikit-learn, behind the real signatures.

Each call is bound against the installed library, so a wrong name or argument fails. None of this
shows that the real library gives the same answers on a GPU.
"""

from types import SimpleNamespace

import cuml.decomposition
import cuml.ensemble
import cuml.linear_model
import cuml.neighbors
import cuml.svm
import numpy as np
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from tests.emulator.arrays import OnCard, bind, inside


class Classifier:
    def __init__(self, real, played):
        assert real.output_type == "cupy"
        self.real, self.played = real, played

    def fit(self, X, y, *weights):
        bind(self.real.fit, X, y, *weights)
        assert (X.dtype, y.dtype) == (np.float32, np.int32)
        self.played.fit(*inside((X, y, *weights)))
        self.feature_importances_ = getattr(
            self.played, "feature_importances_", None
        )  # on the host
        return self

    def as_sklearn(self):
        bind(self.real.as_sklearn)
        return self.played

    def __getattr__(self, name):
        if name not in ("coef_", "intercept_", "support_", "dual_coef_", "mean_", "components_"):
            raise AttributeError(name)
        assert any(name in vars(kind) for kind in type(self.real).__mro__)
        return OnCard(getattr(self.played, name))

    def predict_proba(self, X):
        bind(self.real.predict_proba, X)
        return OnCard(self.played.predict_proba(inside(X)).astype(np.float32))

    def kneighbors(self, X):
        bind(self.real.kneighbors, X)
        return tuple(map(OnCard, self.played.kneighbors(inside(X))))


class WithoutClasses(Classifier):
    def fit(self, *arrays):
        bind(self.real.fit, *arrays)
        self.played.fit(*inside(arrays))
        return self

    def score_samples(self, X):
        bind(self.real.score_samples, X)
        return OnCard(self.played.score_samples(inside(X)).astype(np.float32))


def forest(**options):
    assert "max_depth" in options and options["random_state"]
    real = REAL_FOREST(**options)
    shared = ("n_estimators", "max_depth", "max_features", "random_state")
    played = RandomForestClassifier(**{name: options[name] for name in shared})
    return Classifier(real, played)


def neighbours(**options):
    played = KNeighborsClassifier(options["n_neighbors"], algorithm=options["algorithm"])
    return Classifier(REAL_NEIGHBOURS(**options), played)


def played_by(real, played, kind=Classifier):
    def make(**options):
        shared = {name: value for name, value in options.items() if name != "output_type"}
        return kind(real(**options), played(**shared))

    return make


REAL_FOREST = cuml.ensemble.RandomForestClassifier
REAL_NEIGHBOURS = cuml.neighbors.KNeighborsClassifier
MODULES = {
    "cuml.ensemble": SimpleNamespace(
        RandomForestClassifier=forest,
        IsolationForest=played_by(cuml.ensemble.IsolationForest, IsolationForest, WithoutClasses),
    ),
    "cuml.decomposition": SimpleNamespace(
        PCA=played_by(cuml.decomposition.PCA, PCA, WithoutClasses)
    ),
    "cuml.linear_model": SimpleNamespace(
        LogisticRegression=played_by(cuml.linear_model.LogisticRegression, LogisticRegression),
        Lasso=played_by(cuml.linear_model.Lasso, Lasso, WithoutClasses),
    ),
    "cuml.svm": SimpleNamespace(SVC=played_by(cuml.svm.SVC, SVC)),
    "cuml.neighbors": SimpleNamespace(KNeighborsClassifier=neighbours),
}
