"""Every model and selector, on every backend that runs on the host, without being asked."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import gpu_ids
from gpu_ids.backends import get_backend
from gpu_ids.candidates import MODEL, SELECTOR
from gpu_ids.candidates.specs import parse_one
from gpu_ids.models import MODELS
from gpu_ids.selection import SELECTORS
from gpu_ids.threads import limit_threads
from tests.helpers import planted

BACKENDS = ["sklearn", "cpu"]
WITHOUT_A_RANKING = {"all", "random", "list", "uncorrelated", "auto", "pca"}
QUICK = {
    **{
        name: f"{name}:trees=10"
        for name in (
            "random-forest",
            "forest",
            "xgboost",
            "lightgbm",
            "shap",
            "extra-trees",
            "isolation-forest",
        )
    },
    "rfe": "rfe:k=2,trees=3,step=5",
    "boruta": "boruta:k=2,trees=3,rounds=2",
    "permutation": "permutation:trees=3,repeats=1",
    "mlp": "mlp:layers=8,epochs=30,rate=0.05",
    "list": "list:x0",
    "stacking": "stacking:folds=2",
    "svm": "svm:sample=2000",
    "auto": "auto:model=naive-bayes",
    "vote": "vote:k=2",
}
CHAIN = "chi2:k=4+correlation:k=2"


@pytest.fixture(scope="module")
def flows():
    data = gpu_ids.load(planted(3000, gap=5))
    return data.X.assign(bytes=np.log(data.X.bytes) * 3), data.y


def implementations(names, role):
    """Each name on cpu, and on sklearn too where that runs other code."""

    def labels(name, backend):
        stages = parse_one(QUICK.get(name, name), role).stages(get_backend(backend))
        return [stage.label for stage in stages]

    return [
        (role, name, backend)
        for name in names
        for backend in BACKENDS
        if backend == "cpu" or labels(name, "cpu") != labels(name, "sklearn")
    ]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("role", "name", "backend"),
    implementations(MODELS, MODEL) + implementations([*SELECTORS, CHAIN], SELECTOR),
)
def test_scikit_learns_estimator_checks(role, name, backend):
    make = gpu_ids.make_model if role == MODEL else gpu_ids.make_selector
    check_estimator(make(QUICK.get(name, name), backend=backend))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", sorted(MODELS.keys() - {"majority"}))
def test_a_model_learns_planted_classes_behind_a_selector(flows, name, backend):
    (X, y), least = flows, 0.9 if name == "isolation-forest" else 0.98  # it never sees an attack
    pipeline = make_pipeline(
        gpu_ids.make_selector("info-gain:k=3", backend=backend),
        gpu_ids.make_model(name, backend=backend),
    ).fit(X[:2000], y[:2000])
    assert pickle.loads(pickle.dumps(pipeline)).score(X[2000:], y[2000:]) > least
    assert pipeline[-1].nominal_.tolist() == [False, False, True]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", sorted(SELECTORS.keys() - WITHOUT_A_RANKING))
def test_a_selector_finds_planted_features(name, backend):
    data = gpu_ids.load(planted(1500, noise=12, gap=1.3))
    fewer = ",trees=10,rounds=5" if name == "boruta" else ""
    selector = gpu_ids.make_selector(f"{name}:k=3{fewer}", backend=backend).fit(data.X, data.y)
    assert set(selector.get_feature_names_out()) == {"bytes", "rate", "proto"}
    assert selector.scores_.shape == (15,)


@pytest.mark.parametrize("name", MODELS)
def test_our_kernels_give_the_same_bits_on_any_number_of_threads(name):
    data = gpu_ids.load(planted(24_000, gap=1))
    model, found = gpu_ids.make_model(QUICK.get(name, name), backend="cpu", seed=3), []
    for threads in (1, 2, 5):
        with limit_threads(threads):
            fitted = clone(model).fit(data.X[:20_000], data.y[:20_000])
            centres = getattr(fitted, "cluster_centers_", np.empty(0))
            found.append((fitted.predict_proba(data.X[20_000:]).tobytes(), centres.tobytes()))
    assert found[0] == found[1] == found[2]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", MODELS)
def test_values_beyond_float32_give_finite_shares(name, backend):
    X = np.random.default_rng(0).normal(size=(200, 3))
    X[:5, 0], X[5:8, 1] = 2.75e27, -1e300
    model = gpu_ids.make_model(QUICK.get(name, name), backend=backend).fit(X, X[:, 2] > 0)
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1, rtol=1e-6)
