"""Convert the trees of any tree model to one form, for ONNX and for explanations."""

import json
from typing import Any

import numpy as np

from gpu_ids.kernels.cpu.branches import Branches, from_children
from gpu_ids.kernels.cpu.forest import as_branches
from gpu_ids.models import Model
from gpu_ids.models.lightgbm import LightGBM
from gpu_ids.models.xgboost import XGBoost

_LIGHTGBM_ZERO = float(np.float32(1e-35))


def trees_of(model: Model) -> list[Branches]:
    """Return a model's trees, or an empty list if it has none.

    The leaves of a boosted tree add to the margin (the log-odds) of a single class.
    """
    if hasattr(model, "forest_"):
        return [as_branches(tree) for tree in model.forest_]
    if hasattr(model, "tree_"):
        return [model.tree_]
    classes = int(model.present_.sum())
    if isinstance(model, XGBoost):
        dumped = json.loads(model.trees_)["learner"]["gradient_booster"]["model"]["trees"]
        trees = (_from_xgboost(tree) for tree in dumped)
    elif isinstance(model, LightGBM):
        trees = (
            _from_lightgbm(tree["tree_structure"])
            for tree in model.booster_.dump_model()["tree_info"]
        )
    else:
        return []
    # With two classes, every tree adds to the second; with more, they take turns.
    targets = np.eye(classes)[-1:] if classes <= 2 else np.eye(classes)
    return [
        tree._replace(shares=tree.shares * targets[i % len(targets)])
        for i, tree in enumerate(trees)
    ]


def _from_xgboost(tree: dict[str, Any]) -> Branches:
    """Convert a tree from XGBoost's JSON.

    XGBoost goes left on ``x < condition`` where we use ``<=``, and stores a leaf's value as its
    condition.
    """
    conditions = np.array(tree["split_conditions"], np.float32)
    left, right, column = (
        np.array(tree[key]) for key in ("left_children", "right_children", "split_indices")
    )
    threshold = np.nextafter(conditions, -np.inf).astype(np.float64)
    return from_children(left, right, column, threshold, conditions[:, None].astype(np.float64))


def _from_lightgbm(root: dict[str, Any]) -> Branches:
    """Convert LightGBM's nested nodes, numbering them breadth first."""
    nodes = [root]
    left = []
    for node in nodes:  # the list grows as it is walked
        left.append(len(nodes) if "left_child" in node else -1)
        nodes += [node[child] for child in ("left_child", "right_child") if child in node]
    column, threshold, value = (
        np.array([node.get(key, 0) for node in nodes], float)
        for key in ("split_feature", "threshold", "leaf_value")
    )
    # LightGBM reads a value as small as this as zero, so that very value goes right.
    threshold[threshold == -_LIGHTGBM_ZERO] = np.nextafter(-_LIGHTGBM_ZERO, -np.inf)
    return from_children(np.array(left), np.array(left) + 1, column, threshold, value[:, None])
