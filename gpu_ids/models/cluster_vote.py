"""A vote of two clusterings, like WEKA's Vote over ClassificationViaClustering."""

from typing import Any, ClassVar

import numpy as np
from scipy.optimize import linear_sum_assignment

from gpu_ids.device import Array
from gpu_ids.models.base import Model
from gpu_ids.models.kmeans import KernelKMeans, KMeans
from gpu_ids.models.som import SOM, KernelSOM
from gpu_ids.options import GRID, one_of, whole
from gpu_ids.pipeline.estimator import estimator_fields, option


@estimator_fields
class ClusterVote(Model):
    """Two clusterings vote, each with one cluster for each class.

    A row in any other cluster gets no vote from that member, and with no vote it is unclassified.
    On a tie the first class wins, so an alarm needs both voters, or one and an abstention.
    """

    first: str = option("som", one_of("som", "kmeans"))
    second: str = option("kmeans", one_of("som", "kmeans"))
    clusters: int | None = option(None, whole(10_000))
    grid: str = option("2x2", GRID)
    epochs: int = option(10, whole(100_000))
    categorical_features: Any = None
    random_state: Any = 0

    label = "scikit-learn KMeans and NumPy batch SOM"
    uses_distances = True
    sensitive_to_init = True
    stored = ("members_",)
    kmeans: ClassVar[type[KMeans]] = KMeans
    som: ClassVar[type[SOM]] = SOM

    def _fit(self, X: Array, y: np.ndarray, classes: int) -> None:
        seed = self._seed()
        members = {
            "kmeans": self.kmeans(self.clusters or classes, random_state=seed),
            "som": self.som(self.grid, self.epochs, random_state=seed),
        }
        # Two members of the same kind would have the same seed and agree, so one is enough.
        self.members_ = [members[name] for name in sorted({self.first, self.second})]
        for member in self.members_:
            member.fit_prepared(X, y, classes, self.nominal_)
            member.cluster_shares_ = one_to_one(member.cluster_counts_)

    def _predict_proba(self, X: Array) -> np.ndarray:
        votes = np.sum([member.predict_prepared(X) for member in self.members_], axis=0)
        return votes / np.maximum(votes.sum(axis=1, keepdims=True), 1)


class KernelClusterVote(ClusterVote):
    """The vote of two clusterings, on our CPU kernels."""

    label = "Numba k-means and batch SOM"
    kmeans = KernelKMeans
    som = KernelSOM


def one_to_one(counts: np.ndarray) -> np.ndarray:
    """Match clusters to classes one to one, so that the most training rows are correct.

    Returns a (clusters, classes) matrix with a 1 for each match.
    """
    taken = np.zeros(counts.shape)
    taken[linear_sum_assignment(counts, maximize=True)] = 1
    return taken * (counts > 0)
