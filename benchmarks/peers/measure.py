"""Time the contenders, and judge what each returned."""

import time
import tracemalloc
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB

from benchmarks.peers.contenders import CONTENDERS, OURS, Contender
from benchmarks.peers.tasks import Task
from gpu_ids.threads import limit_threads

SEEDS = 5
ENOUGH_S = 2
"""No further seed is tried once a contender has used this long."""


def timed(contender: Contender, task: Task) -> tuple[float, list[np.ndarray]]:
    """The median time over the seeds, and each one's answer. A small rehearsal comes first."""
    step = max(1, len(task.y) // 1500)
    few = {
        name: np.ascontiguousarray(getattr(task, name)[::step]) for name in ("X", "y", "columns")
    }
    times, answers = [], []
    with warnings.catch_warnings(action="ignore"):
        contender(replace(task, **few, new=task.new[:300]), 0)
        time.sleep(0.3)  # for the last library's idle threads to stop spinning
        while len(times) < SEEDS and sum(times) < ENOUGH_S:
            started = time.perf_counter()
            answers.append(contender(task, len(times)))
            times.append(time.perf_counter() - started)
    return float(np.median(times)), answers


def quality(stage: str, task: Task, answer: np.ndarray, reference: np.ndarray) -> dict[str, float]:
    if stage in ("knn", "forest"):
        rare = (
            {"rare recall": answer[task.rare].mean()}
            if stage == "forest" and task.rare.any()
            else {}
        )
        return {"accuracy": np.mean(answer == task.truth), **rare}
    if stage in ("kmeans", "som"):
        gaps = pairwise_distances_argmin_min(task.X.astype(float), answer.astype(float))[1]
        return {"inertia a row": np.mean(gaps**2)} if stage == "kmeans" else {"error": gaps.mean()}
    if stage in ("mutual-info", "shap"):
        ours, theirs = (np.argsort(-scores, kind="stable")[:10] for scores in (answer, reference))
        return {"of the top 10": len(np.intersect1d(ours, theirs))}
    folds = StratifiedKFold(5, shuffle=True, random_state=1)  # folds that neither search saw
    return {
        "accuracy": cross_val_score(GaussianNB(), task.columns[:, answer], task.y, cv=folds).mean()
    }


def race(stage: str, task: Task) -> Iterator[dict[str, Any]]:
    """Each installed contender's time and mean quality."""
    found, unfinished = {}, {}
    for name, contender in CONTENDERS[stage].items():
        try:
            found[name] = timed(contender, task)
        except ModuleNotFoundError as error:
            print(f"{name} is left out: {error}")
        except (TimeoutError, NotImplementedError) as error:
            unfinished[name] = str(error)
    reference = list(found.values())[-1][1][0]
    for name, (seconds, answers) in found.items():
        judged = [quality(stage, task, answer, reference) for answer in answers]
        means = {key: float(np.mean([one[key] for one in judged])) for key in judged[0]}
        yield {"library": name, "seconds": seconds, "runs": len(answers), "quality": means}
    yield from ({"library": name, "unfinished": why} for name, why in unfinished.items())


def our_seconds(stage: str, task: Task, threads: int) -> float:
    with limit_threads(threads):
        return timed(CONTENDERS[stage][OURS], task)[0]


def our_peak_bytes(stage: str, task: Task) -> int:
    """The most that was allocated at once, beyond the input. Our kernels allocate through NumPy."""
    tracemalloc.start()
    try:
        CONTENDERS[stage][OURS](task, 0)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
