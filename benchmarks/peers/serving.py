"""Races in which nothing is fitted: reading a file, and scoring with a forest that is ready."""

import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import gpu_ids
from benchmarks.peers.contenders import OURS, by_name, fitted_ydf
from benchmarks.peers.tasks import FILES, Task, flow_task
from gpu_ids.datasets.synthetic import write_flows
from gpu_ids.threads import thread_count

Predict = Callable[[np.ndarray], np.ndarray]
SINGLE_FLOWS = 500


def forests(task: Task) -> dict[str, Predict]:
    """Each library's 100 trees. ONNX Runtime runs scikit-learn's."""
    runtime, convert = import_module("onnxruntime"), import_module("skl2onnx").to_onnx
    theirs = RandomForestClassifier(100, n_jobs=thread_count(), random_state=0).fit(task.X, task.y)
    graph = convert(theirs, task.X[:1], options={"zipmap": False}).SerializeToString()

    def session(threads: int) -> Any:
        settings = runtime.SessionOptions()
        settings.intra_op_num_threads = threads
        return runtime.InferenceSession(graph, settings)

    # On one flow it is quicker with one thread.
    for_one, for_many, ydf = session(1), session(thread_count()), fitted_ydf(task, 0)
    return {
        OURS: gpu_ids.make_model("random-forest", backend="cpu").fit(task.X, task.y).predict,
        "ONNX Runtime": lambda X: (for_many if len(X) > 1 else for_one).run(["label"], {"X": X})[0],
        "YDF": lambda X: ydf.predict(by_name(X), num_threads=thread_count()) > 0.5,
    }


def _seconds(call: Callable[[], object], calls: int = 1) -> float:
    """Of one call: the median of five timings, after one that is thrown away."""
    time.sleep(0.3)  # for the last library's idle threads to stop spinning
    return median(timeit.repeat(call, number=calls, repeat=6)[1:]) / calls


def _one_by_one(predict: Predict, rows: np.ndarray) -> float:
    flows = cycle(np.split(rows[:SINGLE_FLOWS], SINGLE_FLOWS))
    return _seconds(lambda: predict(next(flows)), SINGLE_FLOWS)


def scoring(shared: Path, names: list[str]) -> Iterator[dict[str, Any]]:
    for name in names:
        task = flow_task(name, shared, keep=10)
        for library, predict in forests(task).items():
            where = {"kind": "race", "data": name, "features": "reduced", "library": library}
            yield where | {
                "stage": "batch",
                "shape": task.new.shape,
                "seconds": _seconds(partial(predict, task.new)),
                "quality": {"accuracy": np.mean(predict(task.new) == task.truth)},
            }
            seconds = _one_by_one(predict, task.new)
            yield where | {"stage": "one-flow", "shape": (1, 10), "seconds": seconds, "quality": {}}


def reading(shared: Path) -> Iterator[dict[str, Any]]:
    polars = import_module("polars")
    with tempfile.TemporaryDirectory() as folder:
        files = {name: shared / "data" / FILES[name][0] for name in ("NSL-KDD", "NetFlow")}
        files["synthetic"] = Path(folder, "flows.csv")
        write_flows(files["synthetic"], 1_000_000)
        for name, file in files.items():
            has_header = name != "NSL-KDD"
            readers = {
                OURS: gpu_ids.load,
                "Polars": partial(
                    polars.read_csv, has_header=has_header, infer_schema_length=10_000
                ),
                "pandas": partial(pd.read_csv, header=0 if has_header else None),
            }
            where = {"kind": "race", "stage": "reading", "data": name, "features": "full"}
            where |= {"shape": readers["pandas"](file).shape, "quality": {}}
            for library, read in readers.items():
                yield where | {"library": library, "seconds": _seconds(partial(read, file))}
