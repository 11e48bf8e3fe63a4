"""Three kernels beside their baselines, on dense synthetic flows with 78 features."""

from importlib.util import find_spec
from typing import Any

import numpy as np

import gpu_ids
from benchmarks.gpu_check.answers import copy_bandwidth
from benchmarks.gpu_check.measuring import Figures, Settings, timed
from benchmarks.workload import workload
from gpu_ids.backends.probe import card
from gpu_ids.device import HOST
from gpu_ids.pipeline.encoding import Encoding, encode_with_numpy


def scaled(rows: int) -> tuple[np.ndarray, np.ndarray]:
    work = workload(rows)
    raw = work.table.take(np.arange(rows), range(len(work.table.names)))
    X = encode_with_numpy(raw, Encoding(work.cleaning.columns, "log", True))
    return X, work.table.targets(False)[0]


def figure(rows: int, ours: float, baseline: float, agree: bool, **more: Any) -> dict[str, Any]:
    found = {"rows": rows, "seconds": ours, "baseline_seconds": baseline, "ratio": baseline / ours}
    return found | {"passed": bool(agree), **more}


def kmeans(settings: Settings) -> Figures:
    """An iteration with 8 clusters, of ten, against reading the rows once at copy bandwidth."""
    from gpu_ids.kernels.cuda.nearest import CudaPoints

    device, xp, (few, _) = card(), card().xp, scaled(settings.rows(250_000))
    rows = min(settings.rows(10_000_000), device.memory // (5 * 4 * few.shape[1]))
    columns = xp.take(device.to_device(few.T), xp.arange(rows) % len(few), axis=1)
    # Tiny differences make every row distinct, or the copies would be skipped.
    columns[0] += (xp.arange(rows) // len(few) * 1e-5).astype(np.float32)
    points, start = CudaPoints(columns.T, device), device.to_device(few[:8].astype(float))

    def iterate() -> int:
        centres = start
        for _ in range(10):
            sums, counts = points.sums(centres)
            centres, counted = sums / xp.maximum(counts, 1)[:, None], int(counts.sum())
        return counted

    counted, seconds = timed(iterate, device)
    distinct = len(np.unique(few, axis=0)) / len(few)
    reading = distinct * columns.nbytes / copy_bandwidth(columns.nbytes)
    yield figure(rows, seconds / 10, reading, counted == rows)


def forest(settings: Settings) -> Figures:
    """Fitting and scoring from host arrays, against scikit-learn on all cores."""
    rows = settings.rows(500_000)
    X, y = scaled(rows + rows // 5)

    def accuracy(backend: str) -> float:
        model = gpu_ids.make_model("random-forest", backend=backend).fit(X[:rows], y[:rows])
        return model.score(X[rows:], y[rows:])

    own, ours = timed(lambda: accuracy("cuda"), card())
    theirs, baseline = timed(lambda: accuracy("sklearn"), HOST)
    agree = own >= theirs - max(0.01, 20 / rows)
    yield figure(rows, ours, baseline, agree, accuracies=[own, theirs])


def knn(settings: Settings) -> Figures:
    """From host arrays, against chunked ``torch.cdist`` and ``topk``."""
    if not find_spec("torch"):
        yield {"passed": None, "detail": "the baseline needs PyTorch"}
        return
    import torch

    from gpu_ids.kernels.cpu import knn as on_host
    from gpu_ids.kernels.cuda.knn import CudaNeighbourIndex

    device, rows = card(), settings.rows(1_000_000)
    X, queries = np.split(scaled(rows + rows // 10)[0], [rows])

    def with_torch() -> np.ndarray:
        train, new = torch.from_numpy(X).cuda(), torch.from_numpy(queries).cuda()
        chunks = new.split(max(1, min(device.memory // 16, 1 << 30) // rows))
        nearest = [torch.cdist(chunk, train).topk(5, largest=False).indices for chunk in chunks]
        return torch.cat(nearest).cpu().numpy()

    found, ours = timed(
        lambda: CudaNeighbourIndex(device.place(X), 5, device).query(device.place(queries)), device
    )
    _, baseline = timed(with_torch, device)
    exact = np.array_equal(found[:2000], on_host.NeighbourIndex(X, 5).query(queries[:2000]))
    yield figure(rows, ours, baseline, exact, queries=len(queries))
