"""Single trees: CART, C4.5 and WEKA's random tree."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from gpu_ids.kernels.cpu import entropy_tree, forest, pruning
from gpu_ids.kernels.cpu.binning import bin_columns
from gpu_ids.kernels.cpu.branches import Branches, end_nodes, from_cart
from gpu_ids.kernels.cpu.entropy_tree import Rows
from gpu_ids.kernels.edges import Bins
from gpu_ids.models.base import Model, SubsetScorer, recoded, seen_values
from gpu_ids.options import whole
from gpu_ids.pipeline.estimator import estimator_fields, option
from gpu_ids.threads import in_parallel, transposed


@estimator_fields
class DecisionTree(Model):
    """CART: binary Gini splits, unpruned."""

    depth: int | None = option(None, whole())
    categorical_features: Any = None
    random_state: Any = 0

    label = "scikit-learn DecisionTreeClassifier"
    takes_weights = True
    stored = ("tree_",)

    def _fit(self, X: np.ndarray, y: np.ndarray, classes: int) -> None:
        cart = DecisionTreeClassifier(max_depth=self.depth, random_state=self._seed())
        self.tree_ = from_cart(cart.fit(X, y, self._row_weights(y)).tree_)

    def _predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.tree_.shares[end_nodes(self.tree_, transposed(X))]


class HistogramTree(DecisionTree):
    """CART on our kernels, with each column cut into at most 256 bins."""

    label = "Numba histogram tree"
    takes_weights = False

    def _fit(self, X: np.ndarray, y: np.ndarray, classes: int) -> None:
        bins, labels, group = forest.distinct_bins(bin_columns(X), y)
        tree = forest.grow_tree(bins, labels, np.bincount(group), classes, self.depth, self._seed())
        self.tree_ = forest.as_branches(tree)

    def subset_scorer(
        self, X: np.ndarray, y: np.ndarray, classes: int, nominal: np.ndarray, folds: np.ndarray
    ) -> SubsetScorer:
        """A scorer that bins each column once, and gives each candidate a thread."""
        all_bins = bin_columns(X)
        seed = self._seed()
        fold_count = folds.max() + 1

        def accuracy(subset: list[int]) -> float:
            bins, labels, group = forest.distinct_bins(
                Bins(*(part[subset] for part in all_bins)), y
            )
            copies = np.bincount(folds * len(labels) + group, minlength=fold_count * len(labels))
            copies = copies.reshape(fold_count, -1)
            correct = 0
            columns = np.take_along_axis(bins.high, bins.codes, axis=1)
            for tested in copies:
                grown = forest.grow_tree(
                    bins, labels, copies.sum(0) - tested, classes, self.depth, seed
                )
                tree = forest.as_branches(grown)
                correct += tested @ (tree.shares.argmax(axis=1)[end_nodes(tree, columns)] == labels)
            return correct / len(y)

        return _on_threads(accuracy)


class _EntropyTree(Model):
    """A tree that splits by entropy, with a branch for each value of a nominal feature.

    A value that training never saw stops at the node that tests it, and gets that node's shares.
    """

    bytes_per_value = 16
    stored = ("tree_", "seen_")

    def _fit(self, X: np.ndarray, y: np.ndarray, classes: int) -> None:
        self.seen_ = seen_values(X, self.nominal_)
        self.tree_ = self._grow(_sorted_rows(X, y, self.seen_), classes)

    def _grow(self, rows: Rows, classes: int) -> Branches:
        raise NotImplementedError

    def _predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.tree_.shares[end_nodes(self.tree_, transposed(recoded(X, self.seen_)))]


@estimator_fields
class C45(_EntropyTree):
    """C4.5, as WEKA's J48: gain ratio, a branch for each nominal value, pessimistic pruning."""

    categorical_features: Any = None

    label = "Numba C4.5"

    def _grow(self, rows: Rows, classes: int) -> Branches:
        tree = entropy_tree.grow(rows, classes)
        pruning.prune(tree, rows)
        return pruning.finished(tree)

    def subset_scorer(
        self, X: np.ndarray, y: np.ndarray, classes: int, nominal: np.ndarray, folds: np.ndarray
    ) -> SubsetScorer:
        """A scorer that sorts each column once, and gives each candidate a thread."""
        all_rows = _sorted_rows(X, y, seen_values(X, nominal))
        tests = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
        orders = [
            all_rows.order[folds[all_rows.order] != fold].reshape(len(nominal), -1)
            for fold in range(len(tests))
        ]

        def accuracy(subset: list[int]) -> float:
            columns = all_rows.columns[subset]
            correct = 0
            for test, order in zip(tests, orders, strict=True):
                rows = Rows(columns, all_rows.y, all_rows.levels[subset], order[subset])
                tree = self._grow(rows, classes)
                ends = end_nodes(tree, columns.take(test, axis=1))
                correct += (tree.shares.argmax(axis=1)[ends] == y[test]).sum()
            return correct / len(y)

        return _on_threads(accuracy)


@estimator_fields
class RandomTree(_EntropyTree):
    """WEKA's random tree: unpruned, by information gain among log₂ d + 1 random features."""

    categorical_features: Any = None
    random_state: Any = 0

    label = "Numba random tree"

    def _grow(self, rows: Rows, classes: int) -> Branches:
        tries = len(rows.levels).bit_length()
        return pruning.finished(entropy_tree.grow(rows, classes, tries, self._seed()))


def _on_threads(accuracy: Callable[[list[int]], float]) -> SubsetScorer:
    """Turn a function from a subset to its accuracy into a parallel ``SubsetScorer``."""
    return lambda subset, candidates: in_parallel(
        accuracy, [sorted([*subset, j]) for j in candidates]
    )


def _sorted_rows(X: np.ndarray, y: np.ndarray, seen: dict[int, np.ndarray]) -> Rows:
    """Prepare rows for an entropy tree, by sorting them once by each column."""
    columns = transposed(recoded(X, seen))
    order = np.empty(columns.shape, np.uint32)

    def sort(j: int) -> None:
        """Sort one column, skipping the rows at its minimum, which in flows are usually most."""
        is_above = columns[j] > columns[j].min()
        lowest, above = np.flatnonzero(~is_above), np.flatnonzero(is_above)
        order[j, : len(lowest)] = lowest
        order[j, len(lowest) :] = above[columns[j, above].argsort()]

    in_parallel(sort, range(len(order)))
    levels = np.array([len(seen.get(j, ())) for j in range(len(columns))])
    return Rows(columns, y.astype(np.uint32), levels, order)
