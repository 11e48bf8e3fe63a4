"""Why a flow was flagged: how much each feature weighed, and the few that weighed most."""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpu_ids.errors import InputError
from gpu_ids.kernels.cpu import forest
from gpu_ids.kernels.cpu.branches import Branches, end_nodes, node_means, path_sums
from gpu_ids.kernels.cpu.knn import NeighbourIndex
from gpu_ids.kernels.cpu.nearest import Points
from gpu_ids.kernels.cpu.voting import Voter
from gpu_ids.lite.format.checks import check_branches
from gpu_ids.lite.format.contents import Feature, LiteContents
from gpu_ids.lite.format.trees import trees_of
from gpu_ids.models.base import recoded
from gpu_ids.models.clustering import Clustering
from gpu_ids.models.knn import BoxTreeKNN
from gpu_ids.models.logistic import Logistic
from gpu_ids.threads import in_parallel, transposed

REASONS = 3
LEAST_SHARE = 0.1
"""Of the first reason's weight, below which another is not given."""


def node_scores(lite: LiteContents, values: np.ndarray) -> list[np.ndarray]:
    """For each tree, how far each node leans to attack: the mean over those of some training rows
    that pass through it. The first of a leaf's values is the benign class's."""
    trees = [] if lite.projection else trees_of(lite.model)
    columns = _as_trees_read(lite, values if trees else values[:1])

    def of_tree(tree: Branches) -> np.ndarray:
        leaning = tree.shares[:, 1:].sum(axis=1) - tree.shares[:, 0]
        return node_means(tree, leaning, end_nodes(tree, columns)).astype(np.float32)

    return in_parallel(of_tree, trees)


class Explainer:
    def __init__(self, lite: LiteContents) -> None:
        if not lite.sketch:
            raise InputError(
                "this model's file is of format version 1, which holds no benign norm to explain "
                "by. Export it again."
            )
        self._lite, self._encoding = lite, lite.detector.encoding
        self._norm = np.array([feature.benign for feature in lite.features], float)

    def because(self, values: np.ndarray, written: Mapping[int, pd.Categorical]) -> pa.Array:
        """A text for each of these flagged flows, from its (features,) numbers and codes.
        ``written`` has each nominal feature's cells."""
        weights, features = self.weights(values), self._lite.features
        weights[values == self._norm] = -np.inf  # it may weigh, but tells a reader nothing
        names = pa.array([f"{feature.name}=" for feature in features])
        norms = pa.array([f" (benign {_norm_of(feature)})" for feature in features])
        words, shown = ["missing"], values.copy()
        for at, cells in written.items():
            shown[:, at] = np.where(cells.codes < 0, 0, cells.codes.astype(int) + len(words))
            words += list(cells.categories)
        is_nominal = np.array([feature.levels is not None for feature in features])
        rows, first, reasons = np.arange(len(values)), weights.max(axis=1, initial=0), []
        for place in range(min(REASONS, len(features))):
            j = weights.argmax(axis=1)
            is_slight = (weights[rows, j] <= LEAST_SHARE * first) & (place > 0)
            weights[rows, j], value = -np.inf, shown[rows, j]
            text = (
                pa.array(_rounded(value), from_pandas=True).cast(pa.string()).fill_null("missing")
            )
            codes = np.where(is_nominal[j], value, 0).astype(np.int64)
            text = pc.if_else(is_nominal[j], pa.array(words).take(codes), text)
            name = names.take(pa.array(j, mask=is_slight))
            reasons.append(pc.binary_join_element_wise(name, text, norms.take(j), ""))
        return pc.binary_join_element_wise(*reasons, "; ", null_handling="skip")

    def weights(self, values: np.ndarray) -> np.ndarray:
        """(m, features): how far each pushed each flow towards attack."""
        if self._lite.projection or not (method := self._method):
            return self._by_putting_back(values)
        step = self._lite.rows_at_once
        parts = [method(values[first : first + step]) for first in range(0, len(values), step)]
        return np.concatenate([np.empty((0, len(self._norm))), *parts])

    @cached_property
    def _method(self) -> Callable[[np.ndarray], np.ndarray] | None:
        model = self._lite.model
        if self._lite.node_scores:
            return self._along_paths()
        if isinstance(model, Logistic) and len(model.coef_) == 2:
            usual = self._lite.detector.encode(self._norm[None])
            return self._by_feature(lambda X: (X - usual) * model.coef_[1])
        if isinstance(model, Clustering):
            shares = model.cluster_shares_[:, 0]
            centres = model.cluster_centers_[shares >= min(0.5, shares.max())]
            return self._by_feature(lambda X: (X - centres[Points(X).labels(centres)]) ** 2)
        if isinstance(model, BoxTreeKNN):
            benign = model.rows_[model.labels_ == 0]
            index = NeighbourIndex(benign, 1)
            return self._by_feature(lambda X: (X - benign[index.query(X)[:, 0]]) ** 2)
        return None

    def _by_feature(
        self, of_columns: Callable[[np.ndarray], np.ndarray]
    ) -> Callable[[np.ndarray], np.ndarray]:
        """A nominal feature's one-hot columns add up."""
        encode, starts = self._lite.detector.encode, self._encoding.places[:-1]
        return lambda values: np.add.reduceat(of_columns(encode(values)), starts, axis=1)

    def _along_paths(self) -> Callable[[np.ndarray], np.ndarray]:
        """Each step down a tree credits its feature with the change in the node's score. A leaf's
        credits are summed once, so a flow costs little more than its way to the leaf."""
        lite, d = self._lite, len(self._norm)
        feature_of = np.repeat(np.arange(d), np.diff(self._encoding.places))
        grown = trees_of(lite.model)
        if [tree.column.shape for tree in grown] != [scores.shape for scores in lite.node_scores]:
            raise InputError("this model's file is damaged. Export it again.")
        for tree in grown:
            check_branches(tree, len(feature_of))
        trees = [
            tree._replace(shares=path_sums(tree, scores, feature_of, d))
            for tree, scores in zip(grown, lite.node_scores, strict=True)
        ]
        if hasattr(lite.model, "tree_"):
            return lambda rows: trees[0].shares[end_nodes(trees[0], _as_trees_read(lite, rows))]
        quick = Voter([forest.from_branches(tree) for tree in trees])
        return lambda rows: quick.shares(_as_trees_read(lite, rows).T)

    def _by_putting_back(self, values: np.ndarray) -> np.ndarray:
        """How far the odds of attack fall when a feature takes its benign value."""

        def odds(rows: np.ndarray) -> np.ndarray:
            shares = self._lite.shares(rows) + 1e-300
            return np.log(shares[:, 1:].sum(axis=1)) - np.log(shares[:, 0])

        whole, weights = odds(values), np.empty(values.shape)
        for j, usual in enumerate(self._norm):
            changed = values.copy(order="F")
            changed[:, j] = usual
            weights[:, j] = whole - odds(changed)
        return weights


def _as_trees_read(lite: LiteContents, values: np.ndarray) -> np.ndarray:
    X = lite.detector.encode(values)
    return transposed(recoded(X, getattr(lite.model, "seen_", {})))


def _rounded(values: np.ndarray) -> np.ndarray:
    """To four digits, though a whole number stays whole."""
    with np.errstate(all="ignore"):
        scale = 10 ** np.clip(3 - np.floor(np.log10(np.abs(values))), 0, 15)
    return np.rint(values * scale) / scale


def _norm_of(feature: Feature) -> str:
    if feature.levels is None:
        return pa.array(_rounded(np.array([feature.benign], float))).cast(pa.string())[0].as_py()
    return feature.levels[int(feature.benign or 0)] or "missing"
