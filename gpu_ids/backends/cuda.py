"""Stages on our CUDA kernels. The kernels are imported only once a card is in use."""

import numpy as np

from gpu_ids.backends.probe import card
from gpu_ids.device import Array, Device
from gpu_ids.kernels.cpu.intervals import Intervals
from gpu_ids.models.cluster_vote import ClusterVote
from gpu_ids.models.clustering import Points
from gpu_ids.models.forest import HistogramForest
from gpu_ids.models.kmeans import KernelKMeans
from gpu_ids.models.knn import BoxTreeKNN
from gpu_ids.models.som import KernelSOM
from gpu_ids.models.xgboost import XGBoost


class OnCard:
    """For a model whose arrays live on the GPU."""

    takes_float64 = False

    @classmethod
    def device(cls) -> Device:
        return card()


class _CudaPoints(OnCard):
    def _points(self, X: Array) -> Points:
        from gpu_ids.kernels.cuda import nearest

        return nearest.Points(X, self.device())


class CudaKMeans(_CudaPoints, KernelKMeans):
    label = "Numba CUDA k-means"


class CudaSOM(_CudaPoints, KernelSOM):
    label = "Numba CUDA batch SOM"


class CudaClusterVote(OnCard, ClusterVote):
    label = "Numba CUDA k-means and batch SOM"
    kmeans = CudaKMeans
    som = CudaSOM


class CudaXGBoost(XGBoost):
    """XGBoost uploads the rows itself, and falls back to the CPU with no more than a warning."""

    def _wanted_device(self) -> str:
        return "cpu" if card().simulated else "cuda"

    def ran_on(self) -> str:
        return "cpu" if self._used_device() == "cpu" else card().name


class CudaForest(OnCard, HistogramForest):
    label = "Numba CUDA histogram forest"

    def _fit(self, X: Array, y: np.ndarray, classes: int) -> None:
        from gpu_ids.kernels.cuda.forest import grow_forest

        self.forest_ = grow_forest(X, y, classes, self.trees, self.depth, self._seed(), card())

    def _shares(self, X: Array) -> np.ndarray:
        from gpu_ids.kernels.cuda.forest import class_shares

        return class_shares(self.forest_, X, card())


class CudaKNN(OnCard, BoxTreeKNN):
    label = "Numba CUDA tiled KNN"

    def _index(self, X: Array, y: np.ndarray) -> None:
        from gpu_ids.kernels.cuda.knn import NeighbourIndex

        self.index_, self.rows_, self.labels_ = NeighbourIndex(X, self.k_, card()), X, y


def mdl_intervals(columns: list[Array], y: np.ndarray, classes: int) -> Intervals:
    from gpu_ids.kernels.cuda import intervals

    return intervals.mdl_intervals(columns, y, classes, card())


def even_intervals(columns: list[Array], y: np.ndarray, classes: int) -> Intervals:
    from gpu_ids.kernels.cuda import intervals

    return intervals.even_intervals(columns, y, classes, card())
