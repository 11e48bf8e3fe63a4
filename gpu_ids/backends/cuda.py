"""Stages on our CUDA kernels. The kernels are imported only once a card is in use."""

import warnings
from collections.abc import Sequence

import numpy as np

from gpu_ids.backends.probe import card, xgboost_obstacle
from gpu_ids.device import HOST, Array, Device
from gpu_ids.errors import AdjustedWarning
from gpu_ids.kernels.cpu.forest import importances
from gpu_ids.kernels.cpu.intervals import Intervals
from gpu_ids.kernels.cpu.tree import Tree
from gpu_ids.kernels.subsets import BinnedSample, SubsetForests
from gpu_ids.models.base import Model
from gpu_ids.models.cluster_vote import ClusterVote
from gpu_ids.models.clustering import AssignableRows
from gpu_ids.models.forest import HistogramForest
from gpu_ids.models.kmeans import KernelKMeans
from gpu_ids.models.knn import BoxTreeKNN
from gpu_ids.models.som import KernelSOM
from gpu_ids.models.xgboost import XGBoost
from gpu_ids.pipeline.cleaning import Cleaning, clean


class OnCard:
    """For a model whose arrays live on the GPU."""

    takes_float64 = False

    @classmethod
    def device(cls) -> Device:
        return card()


class _CudaClustering(OnCard):
    def _points(self, X: Array) -> AssignableRows:
        from gpu_ids.kernels.cuda import nearest

        return nearest.CudaPoints(X, self.device())


class CudaKMeans(_CudaClustering, KernelKMeans):
    label = "Numba CUDA k-means"


class CudaSOM(_CudaClustering, KernelSOM):
    label = "Numba CUDA batch SOM"


class CudaClusterVote(OnCard, ClusterVote):
    label = "Numba CUDA k-means and batch SOM"
    kmeans = CudaKMeans
    som = CudaSOM


class CudaXGBoost(XGBoost):
    """Given arrays on the card, XGBoost also finds its quantiles and predicts there."""

    @classmethod
    def device(cls) -> Device:
        return HOST if xgboost_obstacle() else card()

    def _fit(self, X: Array, y: np.ndarray, classes: int) -> None:
        if obstacle := xgboost_obstacle():
            warnings.warn(f"it ran on the CPU: {obstacle}", AdjustedWarning, stacklevel=2)
        super()._fit(X, y, classes)


class CudaForest(OnCard, HistogramForest):
    """Its ``batches_`` of trees stay on the card."""

    label = "Numba CUDA histogram forest"
    predict = Model.predict

    @property
    def forest_(self) -> list[Tree]:
        from gpu_ids.kernels.cuda.forest import on_the_host

        return on_the_host(self.batches_, card())

    @property
    def feature_importances_(self) -> np.ndarray:
        return importances(np.concatenate([card().to_host(batch.gains) for batch in self.batches_]))

    def _fit(self, X: Array, y: np.ndarray, classes: int) -> None:
        from gpu_ids.kernels.cuda.forest import grow_forest

        self.batches_ = grow_forest(
            X, y, classes, self.trees, self.depth, self._seed(), card(), self._leaf_prior
        )

    def _predict_proba(self, X: Array) -> np.ndarray:
        from gpu_ids.kernels.cuda.forest import class_shares

        return class_shares(self.batches_, X, card())


class CudaKNN(OnCard, BoxTreeKNN):
    label = "Numba CUDA tiled KNN"

    def _index(self, X: Array, y: np.ndarray) -> None:
        from gpu_ids.kernels.cuda.knn import CudaNeighbourIndex

        self.index_, self.rows_, self.labels_ = CudaNeighbourIndex(X, self.k_, card()), X, y
        self.labels_on_card_ = card().to_device(y.astype(np.min_scalar_type(len(self.present_))))

    def _votes(self, X: Array) -> np.ndarray:
        return self.index_.votes(X, self.labels_on_card_, int(self.present_.sum()))


def clean_on_card(X: Array, nominal: Sequence[bool]) -> Cleaning:
    return clean(X, nominal, card())


def subset_forests(
    sample: BinnedSample, trees: int, seed: int, depth: int | None = None
) -> SubsetForests:
    from gpu_ids.kernels.cuda.subsets import CardSubsetForests

    return CardSubsetForests(sample, trees, seed, depth, card())


def mdl_intervals(X: Array, nominal: np.ndarray, y: np.ndarray, classes: int) -> Intervals:
    from gpu_ids.kernels.cuda import intervals

    return intervals.mdl_intervals(X, nominal, y, classes, card())


def even_intervals(X: Array, nominal: np.ndarray, y: np.ndarray, classes: int) -> Intervals:
    from gpu_ids.kernels.cuda import intervals

    return intervals.even_intervals(X, nominal, y, classes, card())
