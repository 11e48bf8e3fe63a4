"""Models on our CUDA kernels. The kernels are imported only once a card is in use."""

from gpu_ids.backends.probe import card
from gpu_ids.device import Array, Device
from gpu_ids.models.clustering import Points
from gpu_ids.models.kmeans import KernelKMeans
from gpu_ids.models.som import KernelSOM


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
