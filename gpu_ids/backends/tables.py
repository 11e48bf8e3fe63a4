"""The four backends (sklearn, cpu, cuda and rapids), each with its table of stages."""

from dataclasses import replace

from gpu_ids.backends import cuda, rapids
from gpu_ids.backends.probe import card, cuda_obstacle, rapids_obstacle, simulated
from gpu_ids.backends.stages import Backend, Stage
from gpu_ids.errors import InputError, nearest_name
from gpu_ids.kernels import reference
from gpu_ids.kernels.cpu import intervals
from gpu_ids.kernels.cpu.subsets import ThreadedSubsetForests
from gpu_ids.models import MODELS
from gpu_ids.models.cluster_vote import KernelClusterVote
from gpu_ids.models.forest import HistogramForest
from gpu_ids.models.kmeans import KernelKMeans
from gpu_ids.models.knn import BoxTreeKNN
from gpu_ids.models.logistic import KernelLogistic
from gpu_ids.models.naive_bayes import KernelNaiveBayes
from gpu_ids.models.som import KernelSOM
from gpu_ids.models.stacking import KernelStacking
from gpu_ids.models.trees import HistogramTree
from gpu_ids.options import TEXT
from gpu_ids.pipeline.cleaning import clean
from gpu_ids.study_options import Study

SKLEARN = Backend(
    "sklearn",
    "scikit-learn, or NumPy where it has no such method: the reference",
    {
        "clean": Stage("NumPy", clean),
        "mdl": Stage("NumPy MDL", reference.mdl_intervals),
        "bins": Stage("NumPy bins", reference.even_intervals),
        "lasso-path": Stage("scikit-learn lasso_path", reference.lasso_weights),
        "components": Stage("scikit-learn PCA", reference.components),
        "subset-forests": Stage(
            "scikit-learn RandomForestClassifier", reference.PlainSubsetForests
        ),
        **{name: Stage.of(model) for name, model in MODELS.items()},
    },
)
CPU = Backend(
    "cpu",
    "our threaded Numba kernels",
    {
        "mdl": Stage("Numba MDL", intervals.mdl_intervals),
        "bins": Stage("Numba bins", intervals.even_intervals),
        "random-forest": Stage.of(HistogramForest),
        "subset-forests": Stage("Numba subset forests", ThreadedSubsetForests),
        "knn": Stage.of(BoxTreeKNN),
        "kmeans": Stage.of(KernelKMeans),
        "som": Stage.of(KernelSOM),
        "decision-tree": Stage.of(HistogramTree),
        "logistic": Stage.of(KernelLogistic),
        "naive-bayes": Stage.of(KernelNaiveBayes),
        "cluster-vote": Stage.of(KernelClusterVote),
        "stacking": Stage.of(KernelStacking),
    },
    SKLEARN,
)
CUDA = Backend(
    "cuda",
    "CuPy and our Numba CUDA kernels",
    {
        "clean": Stage("CuPy", cuda.clean_on_card, card),
        "mdl": Stage("Numba CUDA MDL", cuda.mdl_intervals, card),
        "bins": Stage("Numba CUDA bins", cuda.even_intervals, card),
        "random-forest": Stage.of(cuda.CudaForest),
        "subset-forests": Stage("Numba CUDA subset forests", cuda.subset_forests, card),
        "knn": Stage.of(cuda.CudaKNN),
        "kmeans": Stage.of(cuda.CudaKMeans),
        "som": Stage.of(cuda.CudaSOM),
        "cluster-vote": Stage.of(cuda.CudaClusterVote),
        "xgboost": Stage.of(cuda.CudaXGBoost),
    },
    CPU,
    cuda_obstacle,
)
RAPIDS = Backend(
    "rapids",
    "cuML, with our CUDA kernels for the rest",
    {
        "random-forest": replace(Stage.of(rapids.CumlForest), risk=rapids.forest_risk),
        "knn": Stage.of(rapids.CumlKNN),
        "logistic": Stage.of(rapids.CumlLogistic),
        "svm": Stage.of(rapids.CumlSVM),
        "isolation-forest": Stage.of(rapids.CumlIsolationForest),
        "lasso-path": Stage("cuML Lasso", rapids.lasso_weights, card),
        "components": Stage("cuML PCA", rapids.components, card),
    },
    CUDA,
    rapids_obstacle,
)

BACKENDS = {backend.name: backend for backend in (RAPIDS, CUDA, CPU, SKLEARN)}
"""The backends by name, in the order that ``auto`` tries them."""


def get_backend(name: str) -> Backend:
    """The backend of that name, if it can run here; for ``auto``, the first that can."""
    if TEXT.check("--backend", name) == "auto":
        return CPU if simulated() else next(b for b in BACKENDS.values() if not b.obstacle())
    if name not in BACKENDS:
        raise InputError(
            f"no backend is called '{name}'. {nearest_name(name, ['auto', *BACKENDS])}"
        )
    if obstacle := BACKENDS[name].obstacle():
        raise InputError(f"the {name} backend cannot run here: {obstacle} Or use --backend auto.")
    return BACKENDS[name]


def backend_for(study: Study, name: str) -> Backend:
    """The named backend, without the stages that the study avoids. It may be unable to run here."""
    return replace(BACKENDS[name], avoided=(study.avoided or {}).get(name, {}))


def portable_backend(name: str) -> str:
    """The backend to train an exported model on.

    It must be ``cuda`` or ``cpu``, whose models score the same with or without a GPU.
    """
    if name in (SKLEARN.name, RAPIDS.name):
        raise InputError(
            f"a model trained by {name} cannot be exported. Use --backend cuda or cpu."
        )
    backend = get_backend(name)
    return CUDA.name if backend is RAPIDS else backend.name
