"""Convert any built-in model to plain data and back, and validate the result.

This imports every model and scikit-learn, so it is itself imported only when it is needed.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gpu_ids.backends import BACKENDS
from gpu_ids.candidates import MODEL
from gpu_ids.candidates.specs import parse_one
from gpu_ids.errors import InputError
from gpu_ids.lite.format.checks import check_branches, check_trees, require
from gpu_ids.models import MODELS, Model
from gpu_ids.models.cluster_vote import ClusterVote
from gpu_ids.models.clustering import Clustering
from gpu_ids.models.knn import BoxTreeKNN
from gpu_ids.models.naive_bayes import KernelNaiveBayes
from gpu_ids.models.stacking import Stacking

_OPTIONAL_STATE = ("class_weights_", "boundary_", "alarm_class_")
"""The state that a model has only if it was weighted, or learned from benign rows alone."""


def state_of(model: Model) -> Mapping[str, Any]:
    """Return a fitted model's spec, and its fitted attributes in host memory."""
    name = next(name for name, kind in MODELS.items() if isinstance(model, kind))
    options = (
        f"{key}={given}" for key in model.options if (given := getattr(model, key)) is not None
    )
    optional = [key for key in _OPTIONAL_STATE if key in vars(model)]
    keys = ["present_", "nominal_", *model.stored, *optional]
    state = {key: model.device().to_host(getattr(model, key)) for key in keys}
    return {"spec": f"{name}:{','.join(options)}".rstrip(":"), "state": state}


def restored_model(spec: str, state: dict[str, Any]) -> Model:
    """Rebuild a fitted model on the CPU from what ``state_of`` returned."""
    try:
        model = parse_one(spec, MODEL, may_import=False).build(BACKENDS["cpu"], 0)
    except InputError as error:
        raise ValueError(error) from None
    for key in ("present_", "nominal_", *model.stored, *state.keys() & _OPTIONAL_STATE):
        setattr(model, key, state[key])
    return model


def check_model(model: Model, width: int) -> None:
    """Validate a restored model that receives ``width`` columns, and make it ready to score."""
    classes = int(model.present_.sum())
    check_trees(model, width)
    if hasattr(model, "tree_"):
        check_branches(model.tree_, width)
    elif isinstance(model, Clustering):
        _check_rows(model.cluster_centers_, width)
        require(model.cluster_shares_.shape == (len(model.cluster_centers_), classes), "clusters")
    elif isinstance(model, BoxTreeKNN):
        _check_rows(model.rows_, width)
        require(model.labels_.shape == (len(model.rows_),), "neighbours")
        require(isinstance(model.k_, int) and 1 <= model.k_ <= len(model.rows_), "neighbours")
    elif isinstance(model, KernelNaiveBayes):
        _check_bayes(model, width, classes)
    elif isinstance(model, ClusterVote):
        for member in model.members_:
            check_model(member, width)
    elif isinstance(model, Stacking):
        for member in model.members_:
            check_model(member, model.view(member, np.zeros((1, width), np.float32)).shape[1])
        check_model(model.top_, sum(len(member.present_) for member in model.members_))
    model.restored()


def _check_rows(rows: np.ndarray, width: int) -> None:
    fits = rows.dtype == np.float32 and rows.shape[1:] == (width,) and len(rows)
    require(fits and np.abs(rows).max() <= 2e16, "rows")


def _check_bayes(model: KernelNaiveBayes, width: int, classes: int) -> None:
    fit = model.fit_
    shapes = [(classes,), (width, classes), (width, classes), (width,), (width,)]
    require([part.shape for part in fit[:5]] == shapes and fit.log_shares.ndim == 3, "statistics")
    tables, table_classes, codes = fit.log_shares.shape
    for j in np.flatnonzero(fit.table >= 0).tolist():
        require(
            fit.table[j] < tables and table_classes == classes and len(model.seen_[j]) < codes,
            "counts",
        )
