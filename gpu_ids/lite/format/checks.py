"""Is a model that was read sound? Kernels check no index, so none may point outside an array."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpu_ids.data.names import column_key
from gpu_ids.kernels.cpu.branches import Branches
from gpu_ids.kernels.cpu.tree import Tree
from gpu_ids.lite.format.contents import LiteContents
from gpu_ids.study_options import SCALINGS
from gpu_ids.typed import convert

_ABOUT: dict[str, Any] = {
    "model": str,
    "label": str,
    "synthetic": bool,
    "benign": list[str],
    "attacks": list[str],
    "extractors": list[str],
}
"""The notes that scoring reads, with their types."""


def check_lite(lite: LiteContents, check_model: Callable[[Any, int], None]) -> LiteContents:
    """Raises if it is not; otherwise it is ready to score."""
    need(lite.scaling in SCALINGS and len(lite.classes) >= 2, "settings")
    need(lite.threshold is None or 0 <= lite.threshold <= 1, "threshold")
    convert(list[str], lite.classes, "classes")
    for key, kind in _ABOUT.items():
        convert(kind, lite.about[key], key)
    convert(list[str], lite.about.get("not_labels", []), "not_labels")
    names = [column_key(feature.name) for feature in lite.features]
    need(all(names) and len(set(names)) == len(names), "features")
    need(all(feature.levels != [] for feature in lite.features), "features")
    ranges = np.array(
        [(feature.low, feature.high, feature.median) for feature in lite.features], float
    )
    need(np.isfinite(ranges).all(), "ranges")
    width = int(lite.detector.encoding.places[-1])
    check_model(lite.model, len(lite.projection.components) if lite.projection else width)
    shares = lite.shares(np.zeros((1, len(lite.features))))
    need(np.isfinite(shares).all() and shares.shape[1] == len(lite.classes), "answers")
    need(isinstance(lite.node_scores, list | tuple), "explanations")
    need(all(scores.dtype.kind == "f" for scores in lite.node_scores), "explanations")
    if sketch := lite.sketch:
        classes, curves = len(sketch.mix), sketch.curves
        fits = all(c.shares.shape == (len(c.edges) + 1, classes) and len(c.edges) for c in curves)
        fits = fits and all(c.slack is None or c.slack.shape == (classes,) for c in curves)
        parts = [
            sketch.mix,
            sketch.rows,
            *(part for curve in curves for part in curve if part is not None),
        ]
        is_whole = len(curves) == len(lite.features) + 1 and sketch.rows.shape == (classes,)
        need(fits and is_whole and all(np.isfinite(part).all() for part in parts), "sketches")
        for feature in lite.features:
            need(feature.benign is not None and np.isfinite(feature.benign), "norms")
            need(feature.levels is None or feature.benign in range(len(feature.levels)), "norms")
    return lite


def need(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(f"its {what} do not fit together")


def check_trees(model: Any, width: int) -> None:
    """Its classes, and its forest if it has one."""
    classes = int(model.present_.sum())
    need(model.present_.dtype == bool and classes, "classes")
    for tree in getattr(model, "forest_", ()):
        _check_tree(tree, width, classes)


def _check_nodes(width: int, column: np.ndarray, first: np.ndarray, children: np.ndarray) -> None:
    """Children come after their parents, so every way down ends."""
    node, inner = np.arange(len(column)), column >= 0
    whole = all(part.dtype == np.int32 and part.shape == node.shape for part in (column, first))
    leads_on = (first > node) & (children > 0) & (first.astype(int) + children <= len(node))
    need(whole and len(node) and column.max() < width and leads_on[inner].all(), "trees")


def _check_tree(tree: Tree, width: int, classes: int) -> None:
    _check_nodes(width, tree.column, tree.target, np.array(2))
    leaves = tree.target[tree.column < 0]
    known = (leaves >= 0) & (leaves < classes + len(tree.shares))
    shapes = tree.threshold.shape == tree.column.shape and tree.shares.shape[1:] == (classes,)
    need(shapes and known.all(), "trees")


def check_branches(tree: Branches, width: int) -> None:
    need(tree.threshold.shape == tree.children.shape == tree.column.shape, "trees")
    need(tree.children.dtype == np.int32, "trees")
    ways = np.where(np.isnan(tree.threshold), tree.children, 2)
    _check_nodes(width, tree.column, tree.first, ways)
