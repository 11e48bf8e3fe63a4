"""Validate a model that was read from a file.

The compiled kernels do not check bounds, so no stored index may point outside its array.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpu_ids.data.names import column_key
from gpu_ids.evaluation.sketch import Sketch
from gpu_ids.kernels.cpu.branches import Branches
from gpu_ids.kernels.cpu.tree import Tree
from gpu_ids.lite.format.contents import LiteContents
from gpu_ids.study_options import SCALINGS
from gpu_ids.typed import convert

_ABOUT_TYPES: dict[str, Any] = {
    "model": str,
    "label": str,
    "synthetic": bool,
    "benign": list[str],
    "attacks": list[str],
    "extractors": list[str],
}
"""The keys of ``about`` that scoring reads, with their types."""


def check_lite(lite: LiteContents, check_model: Callable[[Any, int], None]) -> LiteContents:
    """Return the contents if they are safe to score with, and raise an exception if not.

    ``check_model`` validates the fitted model, given the number of columns that it receives.
    """
    require(lite.scaling in SCALINGS and len(lite.classes) >= 2, "settings")
    require(lite.threshold is None or 0 <= lite.threshold <= 1, "threshold")
    convert(list[str], lite.classes, "classes")
    for key, kind in _ABOUT_TYPES.items():
        convert(kind, lite.about[key], key)
    convert(list[str], lite.about.get("not_labels", []), "not_labels")
    names = [column_key(feature.name) for feature in lite.features]
    require(all(names) and len(set(names)) == len(names), "features")
    require(all(feature.levels != [] for feature in lite.features), "features")
    ranges = np.array(
        [(feature.low, feature.high, feature.median) for feature in lite.features], float
    )
    require(np.isfinite(ranges).all(), "ranges")
    width = int(lite.detector.encoding.places[-1])
    check_model(lite.model, len(lite.projection.components) if lite.projection else width)
    shares = lite.shares(np.zeros((1, len(lite.features))))
    require(np.isfinite(shares).all() and shares.shape[1] == len(lite.classes), "answers")
    require(isinstance(lite.node_scores, list | tuple), "explanations")
    require(all(scores.dtype.kind == "f" for scores in lite.node_scores), "explanations")
    if lite.sketch:
        _check_sketch(lite.sketch, len(lite.features))
        for feature in lite.features:
            require(feature.benign is not None and np.isfinite(feature.benign), "norms")
            require(feature.levels is None or feature.benign in range(len(feature.levels)), "norms")
    return lite


def _check_sketch(sketch: Sketch, features: int) -> None:
    classes = len(sketch.mix)
    require(len(sketch.curves) == features + 1 and sketch.rows.shape == (classes,), "sketches")
    require(np.isfinite(sketch.mix).all() and np.isfinite(sketch.rows).all(), "sketches")
    for curve in sketch.curves:
        edges = len(curve.edges)
        require(edges > 0 and curve.shares.shape == (edges + 1, classes), "sketches")
        require(curve.slack is None or curve.slack.shape == (classes,), "sketches")
        require(all(np.isfinite(part).all() for part in curve if part is not None), "sketches")


def require(condition: object, what: str) -> None:
    """Raise ``ValueError`` about the model's part ``what``, unless the condition holds."""
    if not condition:
        raise ValueError(f"its {what} do not fit together")


def check_trees(model: Any, width: int) -> None:
    """Validate a model's mask of classes, and its forest if it has one."""
    classes = int(model.present_.sum())
    require(model.present_.dtype == bool and classes, "classes")
    for tree in getattr(model, "forest_", ()):
        _check_tree(tree, width, classes)


def _check_nodes(width: int, column: np.ndarray, first: np.ndarray, children: np.ndarray) -> None:
    """Require children to come after their parent, so that every path ends in a leaf."""
    node = np.arange(len(column))
    is_split = column >= 0
    has_layout = all(
        part.dtype == np.int32 and part.shape == node.shape for part in (column, first)
    )
    points_forward = (first > node) & (children > 0) & (first.astype(int) + children <= len(node))
    require(
        has_layout and len(node) and column.max() < width and points_forward[is_split].all(),
        "trees",
    )


def _check_tree(tree: Tree, width: int, classes: int) -> None:
    _check_nodes(width, tree.column, tree.target, np.array(2))
    leaves = tree.target[tree.column < 0]
    is_known = (leaves >= 0) & (leaves < classes + len(tree.shares))
    has_shapes = tree.threshold.shape == tree.column.shape and tree.shares.shape[1:] == (classes,)
    require(has_shapes and is_known.all(), "trees")


def check_branches(tree: Branches, width: int) -> None:
    """Validate a tree whose nominal splits may have more than two children."""
    require(tree.threshold.shape == tree.children.shape == tree.column.shape, "trees")
    require(tree.children.dtype == np.int32, "trees")
    child_counts = np.where(np.isnan(tree.threshold), tree.children, 2)
    _check_nodes(width, tree.column, tree.first, child_counts)
