"""The speed targets on a card, each beside its baseline, on synthetic flows with 78 features.

``passed`` says that both sides ran and agreed. ``met`` says whether the target was reached.
"""

import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

import gpu_ids
from gpu_ids.backends.probe import card
from gpu_ids.data.synthetic import synthetic_flows
from gpu_ids.device import HOST
from gpu_ids.harness.stopwatch import Stopwatch
from gpu_ids.models.som import LAST_WIDTH
from gpu_ids.options import grid_shape
from gpu_ids.prepare.cleaning import clean, profile_by_sorting
from gpu_ids.prepare.encoding import Encoding, encode_with_arrays
from gpu_ids.prepare.table import build_table

Figures = Iterator[dict[str, Any]]
SPECS = {"som": "som:grid=10x10,epochs=10", "forest": "random-forest:trees=100"}


def dataset(rows: int) -> gpu_ids.Dataset:
    return gpu_ids.load(synthetic_flows(rows), keep="Dst Port")


def scaled(rows: int, fresh: int = 1_200_000) -> tuple[np.ndarray, np.ndarray]:
    """Past ``fresh`` rows the same ones repeat, which no kernel on the card can exploit."""
    table = build_table(dataset(min(rows, fresh)), None)
    raw = table.take(np.arange(table.given_rows), range(len(table.names)))
    learned = clean(raw, table.nominal.tolist(), profile_by_sorting, HOST)
    X = encode_with_arrays(raw, Encoding(learned.columns, "log", True), HOST)
    return np.resize(X, (rows, X.shape[1])), np.resize(table.targets(False)[0], rows)


def seconds(call: Callable[[], Any]) -> tuple[Any, float]:
    call()
    return Stopwatch().time(call, card())


def figure(
    rows: int, ours: float, baseline: float, goal: float, agree: bool, **more: Any
) -> dict[str, Any]:
    ratio = baseline / ours
    found = {"rows": rows, "ours": ours, "baseline": baseline, "ratio": ratio, "goal": goal}
    return found | {"met": ratio >= goal, "passed": bool(agree), **more}


def kmeans(backend: str, rows: int) -> Figures:
    """One iteration, against the time to read the rows once at the card's copy bandwidth."""
    from gpu_ids.kernels.cuda.nearest import Points

    device, (X, _) = card(), scaled(rows, 250_000)
    columns = device.xp.ascontiguousarray(device.to_device(X).T)
    points, target = Points(columns.T, device), device.xp.empty_like(columns)
    _, copying = seconds(lambda: device.xp.copyto(target, columns))  # reads and writes
    (_, counts), ours = seconds(lambda: points.sums(X[:8]))
    bandwidth = {"copy_gb_s": 2 * X.nbytes / copying / 1e9}
    yield figure(rows, ours, copying / 2, 0.6, counts.sum() == rows, **bandwidth)


def som(backend: str, rows: int) -> Figures:
    device, (X, y) = card(), scaled(rows, 250_000)
    model, xp = gpu_ids.make_model(SPECS["som"], backend=backend), device.xp
    shape = grid_shape(model.grid)
    grid = np.indices(shape).reshape(2, -1).T
    steps, nominal = cdist(grid, grid, "sqeuclidean"), np.zeros(X.shape[1], bool)

    def plain() -> np.ndarray:
        data = device.to_device(X)
        centres = device.take(data, np.random.default_rng(0).choice(rows, len(grid), replace=False))
        for width in np.geomspace(max(shape) / 3, LAST_WIDTH, model.epochs):
            pull = device.to_device(np.exp(-steps / (2 * width**2)).astype(np.float32))
            sums, weights = xp.zeros_like(centres), xp.zeros(len(grid), np.float32)
            for first in range(0, rows, 1 << 20):
                part = data[first : first + (1 << 20)]
                near = pull[((centres**2).sum(axis=1) - 2 * part @ centres.T).argmin(axis=1)]
                sums, weights = sums + near.T @ part, weights + near.sum(axis=0)
            centres = sums / xp.maximum(weights, 1e-30)[:, None]
        return device.to_host(centres)

    _, ours = seconds(lambda: model.fit_prepared(device.place(X), y, 2, nominal))
    centres, baseline = seconds(plain)
    errors = [
        cdist(X[:5000], found).min(axis=1).mean() for found in (model.cluster_centers_, centres)
    ]
    yield figure(rows, ours, baseline, 3, errors[0] <= 1.1 * errors[1], errors=errors)


def forest(backend: str, rows: int) -> Figures:
    X, y = scaled(rows + rows // 5)

    def accuracy(name: str) -> float:
        model = gpu_ids.make_model(SPECS["forest"], backend=name).fit(X[:rows], y[:rows])
        return model.score(X[rows:], y[rows:])

    own, ours = seconds(lambda: accuracy(backend))
    theirs, baseline = Stopwatch().time(lambda: accuracy("sklearn"), HOST)
    agree = own >= theirs - max(0.01, 20 / rows)
    yield figure(rows, ours, baseline, 20, agree, accuracies=[own, theirs])


def knn(backend: str, rows: int) -> Figures:
    if not find_spec("torch"):
        yield {"passed": None, "detail": "the baseline needs PyTorch"}
        return
    import torch

    from gpu_ids.kernels.cpu import knn as on_host
    from gpu_ids.kernels.cuda.knn import NeighbourIndex

    device, where = card(), "cpu" if card().simulated else "cuda"
    X, queries = np.split(scaled(rows + rows // 10)[0], [rows])

    def with_torch() -> np.ndarray:
        train, new = torch.from_numpy(X).to(where), torch.from_numpy(queries).to(where)
        chunks = new.split(max(1, min(device.memory // 16, 1 << 30) // rows))
        nearest = [torch.cdist(chunk, train).topk(5, largest=False).indices for chunk in chunks]
        return torch.cat(nearest).cpu().numpy()

    found, ours = seconds(
        lambda: NeighbourIndex(device.place(X), 5, device).query(device.place(queries))
    )
    _, baseline = seconds(with_torch)
    exact = np.array_equal(found[:2000], on_host.NeighbourIndex(X, 5).query(queries[:2000]))
    yield figure(rows, ours, baseline, 2, exact, queries=len(queries))


def study(backend: str, rows: int) -> Figures:
    data, times, finished = dataset(rows), [], True
    for name in (backend, "sklearn"):
        started = time.perf_counter()
        run = gpu_ids.bench(data, backends=name)
        times.append(time.perf_counter() - started - run.info["compile_s"])
        finished &= bool((run.results.status == "ok").all())
    yield figure(rows, times[0], times[1], 20, finished)
