"""``make_model`` and ``make_selector``: the built-in methods as scikit-learn estimators."""

from typing import Any

from gpu_ids.backends import get_backend
from gpu_ids.candidates import MODEL, SELECTOR, candidates_of
from gpu_ids.candidates.specs import parse_one
from gpu_ids.errors import InputError
from gpu_ids.models import Model
from gpu_ids.options import TEXT
from gpu_ids.selection import Selector
from gpu_ids.study_options import SEED


def make_model(
    spec: str, *, backend: str = "auto", seed: int = 0, categorical_features: Any = None
) -> Model:
    """Return a built-in model as a scikit-learn classifier. It does not scale its input.

    Parameters
    ----------
    spec : str
        The model's name and options, such as ``"knn:k=3"``. ``gpu-ids list`` shows them all.
    backend : str
        ``auto``, ``rapids``, ``cuda``, ``cpu`` or ``sklearn``.
    seed : int
        The model's ``random_state``.
    categorical_features : positions, names or a mask
        The nominal columns. A DataFrame's ``category`` columns are recognised without it.

    Returns
    -------
    classifier
        It has ``fit``, ``predict`` and ``predict_proba``.

    Examples
    --------
    >>> import gpu_ids
    >>> model = gpu_ids.make_model("knn:k=1").fit([[0.0], [9.0]], ["benign", "attack"])
    >>> model.predict([[8.0]]).tolist()
    ['attack']
    """
    model = _build(parse_one(TEXT.check("spec", spec), MODEL), backend, seed)
    return model.set_params(categorical_features=categorical_features)


def make_selector(
    spec: str,
    *,
    estimator: Any = None,
    backend: str = "auto",
    seed: int = 0,
    categorical_features: Any = None,
) -> Selector:
    """Return a built-in feature selector as a scikit-learn selector.

    Parameters
    ----------
    spec : str
        The selector's name and options, such as ``"info-gain:k=10"``. Chain several with ``+``.
    estimator : spec or scikit-learn classifier
        The model that ``wrapper`` or ``auto`` uses to evaluate feature subsets.
    backend, seed, categorical_features
        These mean the same as in ``make_model``.

    Returns
    -------
    selector
        It has ``fit``, ``transform``, ``get_support`` and, once fitted, ``scores_``.

    Examples
    --------
    >>> import gpu_ids
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = [[i % 3, i] for i in range(40)], [i >= 20 for i in range(40)]
    >>> selector = gpu_ids.make_selector("wrapper:k=1", estimator=DecisionTreeClassifier())
    >>> selector.fit(X, y).get_support().tolist()
    [False, True]
    """
    selector = _build(parse_one(TEXT.check("spec", spec), SELECTOR), backend, seed)
    if estimator is not None:
        steps = getattr(selector, "steps", [selector])
        steps_with_model = [step for step in steps if step.default_model]
        if not steps_with_model:
            raise InputError(f"'{spec}' runs no model. Give estimator= to wrapper or auto.")
        (model,) = candidates_of({"estimator": estimator}, MODEL).values()
        for step in steps_with_model:
            step.estimator = _build(model, backend, seed) if model.spec else estimator
    return selector.set_params(categorical_features=categorical_features)


def _build(candidate: Any, backend: str, seed: int) -> Any:
    return candidate.build(get_backend(backend), SEED.check("seed", seed))
