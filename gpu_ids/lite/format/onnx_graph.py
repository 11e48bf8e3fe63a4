"""Building blocks of an ONNX graph: operators by name, and ensembles of trees."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from gpu_ids.kernels.cpu.branches import Branches

ML = "ai.onnx.ml"
OPSETS = {"": 19, ML: 5}
"""The fifth of ``ai.onnx.ml`` is the first whose trees add up in double precision, as ours do."""


class Graph:
    """Values are known by their names. An array that is given in place of one is a constant."""

    def __init__(self, taken: Sequence[str]) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._prefix = "_" * (1 + max(len(name) - len(name.lstrip("_")) for name in taken))

    def add(self, operator: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        names = [given if type(given) is str else self._constant(given) for given in inputs]
        name = name or f"{self._prefix}{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def cast(self, value: str, kind: type) -> str:
        return self.add("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(kind)))

    def column(self, value: str) -> str:
        """[N] as [N, 1]."""
        return self.add("Unsqueeze", value, np.array([1]))

    def sum_of_trees(self, X: str, trees: Sequence[Branches]) -> str:
        """[N, targets]: the sums of the leaves' shares.

        An ONNX leaf has one target, so a tree comes once for each that its fullest leaf needs.
        """
        parts: dict[str, list[np.ndarray]] = {}
        roots, nodes, leaves = [], 0, 0
        for tree in map(_with_a_split, trees):
            is_leaf = tree.column < 0
            shares = tree.shares[is_leaf]
            targets = np.argsort(shares == 0, axis=1, kind="stable")
            left, right = tree.first[~is_leaf], tree.first[~is_leaf] + 1
            for layer in range(max(1, np.count_nonzero(shares, axis=1).max())):
                place = (
                    np.where(is_leaf, leaves + is_leaf.cumsum(), nodes + (~is_leaf).cumsum()) - 1
                )
                found = {
                    "nodes_featureids": tree.column[~is_leaf],
                    "nodes_splits": tree.threshold[~is_leaf],
                    "nodes_truenodeids": place[left],
                    "nodes_trueleafs": is_leaf[left],
                    "nodes_falsenodeids": place[right],
                    "nodes_falseleafs": is_leaf[right],
                    "leaf_targetids": targets[:, layer],
                    "leaf_weights": shares[np.arange(len(shares)), targets[:, layer]],
                }
                for key, values in found.items():
                    parts.setdefault(key, []).append(values)
                roots.append(nodes)
                nodes, leaves = nodes + len(left), leaves + len(shares)
        joined = {key: np.concatenate(values) for key, values in parts.items()}
        tensors = {
            key: joined.pop(key).astype(np.float64) for key in ("nodes_splits", "leaf_weights")
        }
        tensors["nodes_modes"] = np.zeros(nodes, np.uint8)  # values up to the split are true
        return self.add(
            "TreeEnsemble",
            X,
            domain=ML,
            n_targets=trees[0].shares.shape[1],
            tree_roots=roots,
            **{key: values.astype(np.int64).tolist() for key, values in joined.items()},
            **{key: numpy_helper.from_array(values) for key, values in tensors.items()},
        )

    def _constant(self, value: Any) -> str:
        name = f"{self._prefix}constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def _with_a_split(tree: Branches) -> Branches:
    """ONNX has no tree that is only a leaf."""
    if tree.column[0] >= 0:
        return tree
    column, first = np.array([0, -1, -1]), np.array([1, 0, 0])
    return Branches(column, np.zeros(3), first, 2 * first, tree.shares[[0, 0, 0]])
