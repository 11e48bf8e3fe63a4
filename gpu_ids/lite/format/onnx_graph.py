"""Building blocks of an ONNX graph: operators by name, and ensembles of trees."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from gpu_ids.kernels.cpu.branches import Branches

ML = "ai.onnx.ml"
OPSETS = {"": 19, ML: 5}
"""The operator sets. Version 5 of ``ai.onnx.ml`` is the first to sum trees in float64."""


class Graph:
    """An ONNX graph under construction, in which each value is known by a name.

    ``taken`` are the names of the inputs, which generated names must avoid.
    """

    def __init__(self, taken: Sequence[str]) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._prefix = "_" * (1 + max(len(name) - len(name.lstrip("_")) for name in taken))

    def add(self, operator: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        """Add an operator and return its output's name. An input that is no name is a constant."""
        names = [given if type(given) is str else self._constant(given) for given in inputs]
        name = name or f"{self._prefix}{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def cast(self, value: str, kind: type) -> str:
        return self.add("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(kind)))

    def column(self, value: str) -> str:
        """Reshape a value from [N] to [N, 1]."""
        return self.add("Unsqueeze", value, np.array([1]))

    def sum_of_trees(self, X: str, trees: Sequence[Branches]) -> str:
        """Add an operator that sums the values of the leaves reached, giving [N, targets].

        An ONNX leaf has a single target, so a tree is repeated as many times as its fullest leaf
        has values that are not zero.
        """
        parts: dict[str, list[np.ndarray]] = {}
        roots = []
        nodes = leaves = 0
        for tree in map(_with_a_split, trees):
            is_leaf = tree.column < 0
            shares = tree.shares[is_leaf]
            targets = np.argsort(shares == 0, axis=1, kind="stable")
            left, right = tree.first[~is_leaf], tree.first[~is_leaf] + 1
            for copy in range(max(1, np.count_nonzero(shares, axis=1).max())):
                index = (
                    np.where(is_leaf, leaves + is_leaf.cumsum(), nodes + (~is_leaf).cumsum()) - 1
                )
                attributes = {
                    "nodes_featureids": tree.column[~is_leaf],
                    "nodes_splits": tree.threshold[~is_leaf],
                    "nodes_truenodeids": index[left],
                    "nodes_trueleafs": is_leaf[left],
                    "nodes_falsenodeids": index[right],
                    "nodes_falseleafs": is_leaf[right],
                    "leaf_targetids": targets[:, copy],
                    "leaf_weights": shares[np.arange(len(shares)), targets[:, copy]],
                }
                for key, values in attributes.items():
                    parts.setdefault(key, []).append(values)
                roots.append(nodes)
                nodes += len(left)
                leaves += len(shares)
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
    """Give a tree that is only a leaf a dummy split, since ONNX requires one."""
    if tree.column[0] >= 0:
        return tree
    column, first = np.array([0, -1, -1]), np.array([1, 0, 0])
    return Branches(column, np.zeros(3), first, 2 * first, tree.shares[[0, 0, 0]])
