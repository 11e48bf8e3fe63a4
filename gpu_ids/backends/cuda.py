"""The stages of the ``cuda`` backend. Its kernels are imported only once a GPU is in use."""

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
    """A mixin for models whose arrays live on the GPU."""

    takes_float64 = False

    @classmethod
    def device(cls) -> Device:
        return card()


class _CudaClustering(OnCard):
    """A mixin that makes a clustering model assign rows to centres on the GPU."""

    def _points(self, X: Array) -> AssignableRows:
        from gpu_ids.kernels.cuda import nearest

        return nearest.CudaPoints(X, self.device())


class CudaKMeans(_CudaClustering, KernelKMeans):
    """k-means whose assignment step and centre updates run on the GPU."""

    label = "Numba CUDA k-means"


class CudaSOM(_CudaClustering, KernelSOM):
    """The self-organising map, trained on the GPU."""

    label = "Numba CUDA batch SOM"


class CudaClusterVote(OnCard, ClusterVote):
    """The vote of two clusterings, each trained on the GPU."""

    label = "Numba CUDA k-means and batch SOM"
    kmeans = CudaKMeans
    som = CudaSOM


class CudaXGBoost(XGBoost):
    """XGBoost on GPU arrays, so that it also finds its quantiles and predicts on the GPU."""

    @classmethod
    def device(cls) -> Device:
        return HOST if xgboost_obstacle() else card()

    def _fit(self, X: Array, y: np.ndarray, classes: int) -> None:
        if obstacle := xgboost_obstacle():
            warnings.warn(f"it ran on the CPU: {obstacle}", AdjustedWarning, stacklevel=2)
        super()._fit(X, y, classes)


class CudaForest(OnCard, HistogramForest):
    """The histogram forest, grown on the GPU. Its ``batches_`` of trees stay there."""

    label = "Numba CUDA histogram forest"
    predict = Model.predict  # the parent's shortcut for small batches runs on the CPU

    @property
    def forest_(self) -> list[Tree]:
        from gpu_ids.kernels.cuda.forest import trees_on_host

        return trees_on_host(self.batches_, card())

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
    """Exact k nearest neighbours, searched and counted on the GPU."""

    label = "Numba CUDA tiled KNN"

    def _index(self, X: Array, y: np.ndarray) -> None:
        from gpu_ids.kernels.cuda.knn import CudaNeighbourIndex

        self.index_ = CudaNeighbourIndex(X, self.k_, card())
        self.rows_ = X
        self.labels_ = y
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
