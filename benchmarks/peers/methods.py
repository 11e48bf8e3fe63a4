"""Every model and selector with its defaults, beside the sklearn backend's where that differs."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import gpu_ids
from benchmarks.peers.measure import timed
from benchmarks.peers.tasks import Task, flow_task
from gpu_ids.backends import BACKENDS
from gpu_ids.models import MODELS
from gpu_ids.selection import SELECTORS

SIZES = {"CICIDS2017": 5_000, "NSL-KDD": 58_000}
WRAPPERS = [
    "wrapper:model=decision-tree,search=forward,k=5",
    "wrapper:model=c45,search=forward,k=5",
]
ONE_FEATURE = ("bayes-logistic", "bayes-gaussian")


def fit_and_predict(spec: str, backend: str, task: Task, seed: int) -> np.ndarray:
    kept = slice(1 if spec in ONE_FEATURE else None)
    model = gpu_ids.make_model(spec, backend=backend, seed=seed)
    return model.fit(task.X[:, kept], task.y).predict(task.new[:, kept])


def select(spec: str, backend: str, task: Task, seed: int) -> np.ndarray:
    return gpu_ids.make_selector(spec, backend=backend, seed=seed).fit(task.X, task.y).get_support()


def _backends(kind: str, spec: str) -> list[str]:
    def labels(backend: str) -> list[str]:
        if kind == "model":
            return [BACKENDS[backend].stage(spec).label]
        return [stage.label for stage in BACKENDS[backend].selector_stages(spec.partition(":")[0])]

    is_same = labels("cpu") == labels("sklearn") and "decision-tree" not in spec
    return ["cpu"] if is_same or "c45" in spec else ["cpu", "sklearn"]


def measured(kind: str, spec: str, task: Task) -> Iterator[dict[str, Any]]:
    """A selector's accuracy is that of our forest on the features that it keeps."""
    for backend in _backends(kind, spec):
        work = fit_and_predict if kind == "model" else select
        seconds, (answer, *_) = timed(partial(work, spec, backend), task)
        if kind == "selector":
            kept = replace(task, X=task.X[:, answer], new=task.new[:, answer])
            answer = fit_and_predict("random-forest", "cpu", kept, 0)
        yield {"backend": backend, "seconds": seconds, "accuracy": np.mean(answer == task.truth)}


def records(shared: Path) -> Iterator[dict[str, Any]]:
    selectors = [name for name in SELECTORS if name not in ("all", "list")]
    for name, size in SIZES.items():
        task = flow_task(name, shared, one_hot=False)
        rows = np.random.default_rng(0).permutation(len(task.y))[:size]
        task = replace(task, X=task.X[rows], y=task.y[rows], columns=task.columns[rows])
        where = {"kind": "method", "data": f"{name}, {size:,} × {task.X.shape[1]}"}
        for kind, specs in (("model", MODELS), ("selector", selectors + WRAPPERS)):
            for spec in specs:
                for entry in measured(kind, spec, task):
                    yield {**where, "stage": kind, "spec": spec, **entry}
