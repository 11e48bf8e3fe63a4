"""A forest read from a model file. It needs no scikit-learn, which halves the start-up time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpu_ids.device import HOST, Device
from gpu_ids.kernels.cpu.voting import Voter
from gpu_ids.lite.format.checks import check_trees
from gpu_ids.pipeline.cleaning import Column
from gpu_ids.pipeline.encoding import Encoding
from gpu_ids.pipeline.shares import expand_to_classes

FORESTS = ("random-forest", "extra-trees")


class StoredForest:
    """A stand-in for a fitted forest, with only the methods of ``Model`` that scoring uses."""

    sensitive_to_init = False

    def __init__(self, spec: str, state: dict[str, Any]) -> None:
        self.spec = spec
        self.state = state
        self.present_ = state["present_"]
        self.forest_ = state["forest_"]

    def check(self, width: int) -> None:
        """Validate the trees for ``width`` columns, and make them ready to score."""
        check_trees(self, width)
        self._voter = Voter(self.forest_)

    def device(self) -> Device:
        return HOST

    def encoding(self, columns: Sequence[Column], scaling: str) -> Encoding:
        return Encoding(columns, None, one_hot=False)

    def clip_and_cast(self, X: np.ndarray) -> np.ndarray:
        return X

    def predict_prepared(self, X: np.ndarray) -> np.ndarray:
        return expand_to_classes(self._voter.shares(X), self.present_)
