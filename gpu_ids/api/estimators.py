"""Models and selectors for scikit-learn's pipelines."""

from typing import Any

from gpu_ids.backends import Spec, get_backend, parse_models, parse_selections
from gpu_ids.errors import InputError
from gpu_ids.models import Model
from gpu_ids.selection import Selector


def make_model(
    spec: str, *, backend: str = "auto", seed: int = 0, categorical_features: Any = None
) -> Model:
    """A scikit-learn classifier, such as ``make_model("knn:k=3")``. It does no scaling.

    ``categorical_features`` marks the nominal columns by position, name or mask; a DataFrame's
    ``category`` columns need no mark.
    """
    model = get_backend(backend).model(_single(spec, parse_models([spec])), seed)
    return model.set_params(categorical_features=categorical_features)


def make_selector(
    spec: str, *, backend: str = "auto", seed: int = 0, categorical_features: Any = None
) -> Selector:
    """A scikit-learn selector with ``scores_``, such as ``make_selector("info-gain:k=10")``."""
    selector = get_backend(backend).selector(_single(spec, parse_selections([spec])), seed)
    return selector.set_params(categorical_features=categorical_features)


def _single(text: str, specs: list[Spec]) -> Spec:
    if specs[1:]:
        raise InputError(f"'{text}' is a sweep of {len(specs)} specs. Give one value.")
    return specs[0]
