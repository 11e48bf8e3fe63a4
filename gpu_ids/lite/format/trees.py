"""The trees of any model that has some, in one form: for ONNX, and for explanations."""

import json
from typing import Any

import numpy as np

from gpu_ids.kernels.cpu.branches import Branches, from_children
from gpu_ids.kernels.cpu.forest import as_branches
from gpu_ids.models import Model
from gpu_ids.models.lightgbm import LightGBM
from gpu_ids.models.xgboost import XGBoost


def trees_of(model: Model) -> list[Branches]:
    """None, for another kind of model. A boosted tree's leaves add to the margin of one class."""
    if hasattr(model, "forest_"):
        return [as_branches(tree) for tree in model.forest_]
    if hasattr(model, "tree_"):
        return [model.tree_]
    classes = int(model.present_.sum())
    if isinstance(model, XGBoost):
        grown = json.loads(model.trees_)["learner"]["gradient_booster"]["model"]["trees"]
        found = (_of_xgboost(tree) for tree in grown)
    elif isinstance(model, LightGBM):
        found = (
            _of_lightgbm(t["tree_structure"]) for t in model.booster_.dump_model()["tree_info"]
        )
    else:
        return []
    # With two classes, every tree adds to the second; with more, they take turns.
    targets = np.eye(classes)[-1:] if classes <= 2 else np.eye(classes)
    return [t._replace(shares=t.shares * targets[i % len(targets)]) for i, t in enumerate(found)]


def _of_xgboost(tree: dict[str, Any]) -> Branches:
    """It sends left the values below a condition, and a leaf keeps its value in that place."""
    conditions = np.array(tree["split_conditions"], np.float32)
    left, right, column = (
        np.array(tree[key]) for key in ("left_children", "right_children", "split_indices")
    )
    threshold = np.nextafter(conditions, -np.inf).astype(np.float64)
    return from_children(left, right, column, threshold, conditions[:, None].astype(np.float64))


def _of_lightgbm(root: dict[str, Any]) -> Branches:
    nodes, left = [root], []
    for node in nodes:
        left.append(len(nodes) if "left_child" in node else -1)
        nodes += [node[side] for side in ("left_child", "right_child") if side in node]
    column, threshold, value = (
        np.array([node.get(key, 0) for node in nodes], float)
        for key in ("split_feature", "threshold", "leaf_value")
    )
    return from_children(np.array(left), np.array(left) + 1, column, threshold, value[:, None])
