"""A stored forest, which scores without scikit-learn, and so starts in half the time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpu_ids.device import HOST, Device
from gpu_ids.kernels.cpu.voting import Voter
from gpu_ids.lite.format.checks import check_trees
from gpu_ids.pipeline.cleaning import Column
from gpu_ids.pipeline.encoding import Encoding
from gpu_ids.pipeline.shares import among_all_classes

FORESTS = ("random-forest", "extra-trees")


class StoredForest:
    """It answers as much of a ``Model`` as scoring asks."""

    sensitive_to_init = False

    def __init__(self, spec: str, state: dict[str, Any]) -> None:
        self.spec, self.state = spec, state
        self.present_, self.forest_ = state["present_"], state["forest_"]

    def check(self, width: int) -> None:
        check_trees(self, width)
        self._voter = Voter(self.forest_)

    def device(self) -> Device:
        return HOST

    def encoding(self, columns: Sequence[Column], scaling: str) -> Encoding:
        return Encoding(columns, None, one_hot=False)

    def castable(self, X: np.ndarray) -> np.ndarray:
        return X

    def predict_prepared(self, X: np.ndarray) -> np.ndarray:
        return among_all_classes(self._voter.shares(X), self.present_)
