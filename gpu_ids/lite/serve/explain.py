"""Explain an alarm by the features that contributed most to its score."""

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
"""The most features that an explanation names."""
LEAST_SHARE = 0.1
"""A further feature is named only if its weight is above this share of the largest."""


def node_scores(lite: LiteContents, values: np.ndarray) -> list[np.ndarray]:
    """Return, for each tree, how strongly each node favours an attack.

    A leaf's score is its attack values minus its benign value. An inner node's is the mean over the
    given training rows that pass through it.
    """
    trees = [] if lite.projection else trees_of(lite.model)
    columns = _tree_columns(lite, values if trees else values[:1])

    def score_nodes(tree: Branches) -> np.ndarray:
        attack_margin = tree.shares[:, 1:].sum(axis=1) - tree.shares[:, 0]
        return node_means(tree, attack_margin, end_nodes(tree, columns)).astype(np.float32)

    return in_parallel(score_nodes, trees)


class Explainer:
    """Attributes a flow's score to its features, by the method that suits the model."""

    def __init__(self, lite: LiteContents) -> None:
        if not lite.sketch:
            raise InputError(
                "this model's file is of format version 1, which holds no benign norm to explain "
                "by. Export it again."
            )
        self._lite = lite
        self._encoding = lite.detector.encoding
        self._benign_values = np.array([feature.benign for feature in lite.features], float)

    def because(self, values: np.ndarray, written: Mapping[int, pd.Categorical]) -> pa.Array:
        """Return a text such as ``flag=S0 (benign SF)`` for each of these flagged flows.

        ``values`` is (rows, features). ``written`` has each nominal feature's cells as they were
        read.
        """
        features = self._lite.features
        weights = self.weights(values)
        # A feature at its benign value may have weight, but naming it tells a reader nothing.
        weights[values == self._benign_values] = -np.inf
        names = pa.array([f"{feature.name}=" for feature in features])
        benign_texts = pa.array(
            [f" (benign {_benign_value_text(feature)})" for feature in features]
        )
        # In ``shown``, a nominal value is an index into ``words``.
        words = ["missing"]
        shown = values.copy()
        for at, cells in written.items():
            shown[:, at] = np.where(cells.codes < 0, 0, cells.codes.astype(int) + len(words))
            words += list(cells.categories)
        is_nominal = np.array([feature.levels is not None for feature in features])
        rows = np.arange(len(values))
        largest = weights.max(axis=1, initial=0)
        reasons = []
        for rank in range(min(REASONS, len(features))):
            j = weights.argmax(axis=1)
            is_slight = (weights[rows, j] <= LEAST_SHARE * largest) & (rank > 0)
            weights[rows, j] = -np.inf
            value = shown[rows, j]
            text = (
                pa.array(_rounded(value), from_pandas=True).cast(pa.string()).fill_null("missing")
            )
            codes = np.where(is_nominal[j], value, 0).astype(np.int64)
            text = pc.if_else(is_nominal[j], pa.array(words).take(codes), text)
            name = names.take(pa.array(j, mask=is_slight))
            reasons.append(pc.binary_join_element_wise(name, text, benign_texts.take(j), ""))
        return pc.binary_join_element_wise(*reasons, "; ", null_handling="skip")

    def weights(self, values: np.ndarray) -> np.ndarray:
        """Return (rows, features): how far each feature pushed each flow towards an attack."""
        if self._lite.projection or not (method := self._method):
            return self._by_substitution(values)
        step = self._lite.rows_at_once
        parts = [method(values[first : first + step]) for first in range(0, len(values), step)]
        return np.concatenate([np.empty((0, len(self._benign_values))), *parts])

    @cached_property
    def _method(self) -> Callable[[np.ndarray], np.ndarray] | None:
        """The model's own way to compute weights, or None if it has none."""
        model = self._lite.model
        if self._lite.node_scores:
            return self._along_paths()
        if isinstance(model, Logistic) and len(model.coef_) == 2:
            usual = self._lite.detector.encode(self._benign_values[None])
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
        self, column_weights: Callable[[np.ndarray], np.ndarray]
    ) -> Callable[[np.ndarray], np.ndarray]:
        """Turn weights of encoded columns into weights of features, by summing them."""
        encode = self._lite.detector.encode
        starts = self._encoding.places[:-1]
        return lambda values: np.add.reduceat(column_weights(encode(values)), starts, axis=1)

    def _along_paths(self) -> Callable[[np.ndarray], np.ndarray]:
        """Credit each split's feature with the change in node score (Saabas's method).

        The credits are summed once for each leaf, so explaining a flow costs little more than
        scoring it.
        """
        lite = self._lite
        n_features = len(self._benign_values)
        feature_of = np.repeat(np.arange(n_features), np.diff(self._encoding.places))
        model_trees = trees_of(lite.model)
        if [tree.column.shape for tree in model_trees] != [
            scores.shape for scores in lite.node_scores
        ]:
            raise InputError("this model's file is damaged. Export it again.")
        for tree in model_trees:
            check_branches(tree, len(feature_of))
        trees = [
            tree._replace(shares=path_sums(tree, scores, feature_of, n_features))
            for tree, scores in zip(model_trees, lite.node_scores, strict=True)
        ]
        if hasattr(lite.model, "tree_"):
            return lambda rows: trees[0].shares[end_nodes(trees[0], _tree_columns(lite, rows))]
        voter = Voter([forest.from_branches(tree) for tree in trees])
        return lambda rows: voter.shares(_tree_columns(lite, rows).T)

    def _by_substitution(self, values: np.ndarray) -> np.ndarray:
        """Weigh a feature by the fall in the log-odds when it takes its benign value."""

        def log_odds(rows: np.ndarray) -> np.ndarray:
            shares = self._lite.shares(rows) + 1e-300
            return np.log(shares[:, 1:].sum(axis=1)) - np.log(shares[:, 0])

        original = log_odds(values)
        weights = np.empty(values.shape)
        for j, usual in enumerate(self._benign_values):
            changed = values.copy(order="F")
            changed[:, j] = usual
            weights[:, j] = original - log_odds(changed)
        return weights


def _tree_columns(lite: LiteContents, values: np.ndarray) -> np.ndarray:
    """Encode rows as the trees read them, and transpose them to (columns, rows)."""
    X = lite.detector.encode(values)
    return transposed(recoded(X, getattr(lite.model, "seen_", {})))


def _rounded(values: np.ndarray) -> np.ndarray:
    """Round to four significant digits, but keep every digit before the decimal point."""
    with np.errstate(all="ignore"):
        scale = 10 ** np.clip(3 - np.floor(np.log10(np.abs(values))), 0, 15)
    return np.rint(values * scale) / scale


def _benign_value_text(feature: Feature) -> str:
    if feature.levels is None:
        return pa.array(_rounded(np.array([feature.benign], float))).cast(pa.string())[0].as_py()
    return feature.levels[int(feature.benign or 0)] or "missing"
