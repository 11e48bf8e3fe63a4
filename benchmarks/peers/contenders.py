"""Each stage by each library: a function of the task and a seed, which fits and predicts.

Each returns what its quality is judged by: test labels, centres, scores or a mask.
"""

import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SequentialFeatureSelector, mutual_info_classif
from sklearn.naive_bayes import GaussianNB

import gpu_ids
from benchmarks.peers.tasks import Task
from gpu_ids.selection.shap import FOREST_ROWS
from gpu_ids.threads import thread_count

OURS = "gpu-ids"
Contender = Callable[[Task, int], np.ndarray]
PATIENCE_S = 10
"""For a k-d tree, which on many dense columns would search for minutes."""


def our_model(spec: str, task: Task, seed: int) -> np.ndarray:
    model = gpu_ids.make_model(spec, backend="cpu", seed=seed).fit(task.X, task.y)
    predicted = model.predict(task.new)
    return getattr(model, "cluster_centers_", predicted)


def knn(package: str, task: Task, seed: int) -> np.ndarray:
    kind = import_module(f"{package}.neighbors").KNeighborsClassifier
    model = kind(5, algorithm="brute", n_jobs=thread_count())
    return model.fit(task.X, task.y).predict(task.new)


def _tree_vote(task: Task, neighbours: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    deadline, found = time.perf_counter() + PATIENCE_S, []
    step = 2048 if task.X.shape[1] > 20 else len(task.new)
    for first in range(0, len(task.new), step):
        if time.perf_counter() > deadline:
            raise TimeoutError(f"over {PATIENCE_S} s")
        found.append(neighbours(task.new[first : first + step]))
    return (task.y[np.concatenate(found)].sum(axis=1) > 2).astype(np.int64)


def pykdtree_knn(task: Task, seed: int) -> np.ndarray:
    if task.X.shape[1] > 127:
        raise NotImplementedError("too wide for it")
    tree = import_module("pykdtree.kdtree").KDTree(task.X)
    return _tree_vote(task, lambda rows: tree.query(rows, 5)[1])


def scipy_knn(task: Task, seed: int) -> np.ndarray:
    tree = KDTree(task.X, balanced_tree=False)
    return _tree_vote(task, lambda rows: tree.query(rows, 5, workers=thread_count())[1])


def by_name(rows: np.ndarray) -> dict[str, np.ndarray]:
    return {f"x{j}": column for j, column in enumerate(rows.T)}


def fitted_ydf(task: Task, seed: int) -> Any:
    """With the others' settings: no limit on depth, leaves of one row, and nothing on the side."""
    ydf = import_module("ydf")
    ydf.verbose(0)
    learner = ydf.RandomForestLearner(
        label="y",
        num_trees=100,
        max_depth=-1,
        min_examples=1,
        compute_oob_performances=False,
        winner_take_all=False,
        num_threads=thread_count(),
        random_seed=seed,
    )
    return learner.train({**by_name(task.X), "y": task.y})


def ydf_forest(task: Task, seed: int) -> np.ndarray:
    return fitted_ydf(task, seed).predict(by_name(task.new), num_threads=thread_count()) > 0.5


def forest(package: str, task: Task, seed: int) -> np.ndarray:
    kind = import_module(f"{package}.ensemble").RandomForestClassifier
    return kind(100, n_jobs=thread_count(), random_state=seed).fit(task.X, task.y).predict(task.new)


def kmeans(package: str, task: Task, seed: int) -> np.ndarray:
    kind = import_module(f"{package}.cluster").KMeans
    threads = {"n_jobs": thread_count()} if package == "sklearnex" else {}
    model = kind(32, n_init=1, max_iter=20, tol=0, random_state=seed, **threads).fit(task.X)
    model.predict(task.new)
    return model.cluster_centers_


def _faiss() -> Any:
    faiss = import_module("faiss")
    faiss.omp_set_num_threads(thread_count())
    return faiss


def faiss_knn(task: Task, seed: int) -> np.ndarray:
    index = _faiss().IndexFlatL2(task.X.shape[1])
    index.add(task.X)
    return (task.y[index.search(task.new, 5)[1]].sum(axis=1) > 2).astype(np.int64)


def faiss_kmeans(task: Task, seed: int) -> np.ndarray:
    # Left alone, FAISS would iterate on 256 rows for each centre. Its start is random rows.
    model = _faiss().Kmeans(
        task.X.shape[1], 32, niter=20, seed=seed, max_points_per_centroid=len(task.X)
    )
    model.train(task.X)
    model.assign(task.new)
    return model.centroids


def xpysom(task: Task, seed: int) -> np.ndarray:
    som = import_module("xpysom").XPySom(10, 10, task.X.shape[1], random_seed=seed, xp=np)
    som.random_weights_init(task.X)
    som.train(task.X, 10)
    for rows in (task.X, task.new):  # a detector must label its units, then score new flows
        for first in range(0, len(rows), 4096):
            som.winner(rows[first : first + 4096])
    return som.get_weights().reshape(100, -1)


def our_information(task: Task, seed: int) -> np.ndarray:
    selector = gpu_ids.make_selector(
        "mutual-info", backend="cpu", categorical_features=task.nominal
    )
    return selector.fit(task.columns, task.y).scores_


def their_information(task: Task, seed: int) -> np.ndarray:
    options = {"discrete_features": task.nominal, "n_jobs": thread_count(), "random_state": seed}
    return mutual_info_classif(task.columns, task.y, **options)


def our_shap(task: Task, seed: int) -> np.ndarray:
    return gpu_ids.make_selector("shap", backend="cpu", seed=seed).fit(task.columns, task.y).scores_


def their_shap(task: Task, seed: int) -> np.ndarray:
    explainer = import_module("shap").TreeExplainer
    rows = np.random.default_rng(seed).permutation(len(task.y))[:FOREST_ROWS]
    trees = RandomForestClassifier(100, n_jobs=thread_count(), random_state=seed)
    trees.fit(task.columns[rows], task.y[rows])
    values = explainer(trees).shap_values(task.columns[rows[:200]], check_additivity=False)
    return np.abs(values).mean(axis=(0, 2))


def our_wrapper(task: Task, seed: int) -> np.ndarray:
    spec = "wrapper:model=naive-bayes,search=forward,k=8"
    return gpu_ids.make_selector(spec, backend="cpu", seed=seed).fit(task.columns, task.y).support_


def their_wrapper(task: Task, seed: int) -> np.ndarray:
    search = SequentialFeatureSelector(GaussianNB(), n_features_to_select=8, n_jobs=thread_count())
    return search.fit(task.columns, task.y).support_


CONTENDERS: dict[str, dict[str, Contender]] = {
    "knn": {
        OURS: partial(our_model, "knn:k=5"),
        "scikit-learn": partial(knn, "sklearn"),
        "intelex": partial(knn, "sklearnex"),
        "FAISS": faiss_knn,
        "pykdtree": pykdtree_knn,
        "SciPy": scipy_knn,
    },
    "forest": {
        OURS: partial(our_model, "random-forest:trees=100"),
        "scikit-learn": partial(forest, "sklearn"),
        "intelex": partial(forest, "sklearnex"),
        "YDF": ydf_forest,
    },
    "kmeans": {
        OURS: partial(our_model, "kmeans:clusters=32,iterations=20,tol=0"),
        "scikit-learn": partial(kmeans, "sklearn"),
        "intelex": partial(kmeans, "sklearnex"),
        "FAISS": faiss_kmeans,
    },
    "som": {OURS: partial(our_model, "som:grid=10x10,epochs=10"), "XPySom": xpysom},
    "mutual-info": {OURS: our_information, "scikit-learn": their_information},
    "shap": {OURS: our_shap, "shap": their_shap},
    "wrapper": {OURS: our_wrapper, "scikit-learn": their_wrapper},
}
SELECTING = ("mutual-info", "shap", "wrapper")
