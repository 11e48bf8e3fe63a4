"""Is a model that was read sound? Kernels check no index, so none may point outside an array."""

import numpy as np

from gpu_ids.export.lite import Lite
from gpu_ids.kernels.cpu.branches import Branches
from gpu_ids.kernels.cpu.tree import Tree
from gpu_ids.models import Model
from gpu_ids.models.cluster_vote import ClusterVote
from gpu_ids.models.clustering import Clustering
from gpu_ids.models.knn import BoxTreeKNN
from gpu_ids.models.naive_bayes import KernelNaiveBayes
from gpu_ids.models.stacking import Stacking
from gpu_ids.study_options import SCALINGS


def check_lite(lite: Lite) -> Lite:
    """Raises if it is not; otherwise it is ready to score."""
    _need(lite.scaling in SCALINGS and len(lite.classes) >= 2, "settings")
    _need(lite.threshold is None or 0 <= lite.threshold <= 1, "threshold")
    _need(all(isinstance(lite.about[key], list) for key in ("benign", "extractors")), "notes")
    ranges = np.array(
        [(feature.low, feature.high, feature.median) for feature in lite.features], float
    )
    _need(np.isfinite(ranges).all(), "ranges")
    width = int(lite.detector.encoding.places()[-1])
    _check(lite.model, len(lite.projection.components) if lite.projection else width)
    _need(np.isfinite(lite.shares(np.zeros((1, len(lite.features))))).all(), "answers")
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
        _need(fits and is_whole and all(np.isfinite(part).all() for part in parts), "sketches")
        for feature in lite.features:
            _need(feature.levels is None or feature.benign in range(len(feature.levels)), "norms")
    return lite


def _need(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(f"its {what} do not fit together")


def _check(model: Model, width: int) -> None:
    classes = int(model.present_.sum())
    _need(model.present_.dtype == bool and classes, "classes")
    if hasattr(model, "forest_"):
        for tree in model.forest_:
            _check_tree(tree, width, classes)
    elif hasattr(model, "tree_"):
        check_branches(model.tree_, width)
    elif isinstance(model, Clustering):
        _check_rows(model.cluster_centers_, width)
    elif isinstance(model, BoxTreeKNN):
        _check_rows(model.rows_, width)
        _need(isinstance(model.k_, int) and 1 <= model.k_ <= len(model.rows_), "neighbours")
    elif isinstance(model, KernelNaiveBayes):
        _check_bayes(model, width, classes)
    elif isinstance(model, ClusterVote):
        for member in model.members_:
            _check(member, width)
    elif isinstance(model, Stacking):
        for member in model.members_:
            _check(member, model.view(member, np.zeros((1, width), np.float32)).shape[1])
        _check(model.top_, sum(len(member.present_) for member in model.members_))
    model.restored()


def _check_rows(rows: np.ndarray, width: int) -> None:
    fits = rows.dtype == np.float32 and rows.shape[1:] == (width,) and len(rows)
    _need(fits and np.abs(rows).max() <= 2e16, "rows")


def _check_nodes(width: int, column: np.ndarray, first: np.ndarray, children: np.ndarray) -> None:
    """Children come after their parents, so every way down ends."""
    node, inner = np.arange(len(column)), column >= 0
    whole = all(part.dtype == np.int32 and part.shape == node.shape for part in (column, first))
    leads_on = (first > node) & (children > 0) & (first.astype(int) + children <= len(node))
    _need(whole and len(node) and column.max() < width and leads_on[inner].all(), "trees")


def _check_tree(tree: Tree, width: int, classes: int) -> None:
    _check_nodes(width, tree.column, tree.target, np.array(2))
    leaves = tree.target[tree.column < 0]
    known = (leaves >= 0) & (leaves < classes + len(tree.shares))
    shapes = tree.threshold.shape == tree.column.shape and tree.shares.shape[1:] == (classes,)
    _need(shapes and known.all(), "trees")


def check_branches(tree: Branches, width: int) -> None:
    _need(tree.threshold.shape == tree.children.shape == tree.column.shape, "trees")
    _need(tree.children.dtype == np.int32, "trees")
    ways = np.where(np.isnan(tree.threshold), tree.children, 2)
    _check_nodes(width, tree.column, tree.first, ways)


def _check_bayes(model: KernelNaiveBayes, width: int, classes: int) -> None:
    fit = model.fit_
    shapes = [(classes,), (width, classes), (width, classes), (width,), (width,)]
    _need([part.shape for part in fit[:5]] == shapes and fit.log_shares.ndim == 3, "statistics")
    tables, kinds, codes = fit.log_shares.shape
    for j in np.flatnonzero(fit.table >= 0).tolist():
        _need(fit.table[j] < tables and kinds == classes and len(model.seen_[j]) < codes, "counts")
