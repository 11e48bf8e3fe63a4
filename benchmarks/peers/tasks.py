"""The flows that every contender is given, prepared once and outside the timings."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

import gpu_ids
from gpu_ids.datasets.synthetic import synthetic_flows
from gpu_ids.evaluation.splits import assign_parts
from gpu_ids.pipeline.cleaning import clean
from gpu_ids.pipeline.encoding import Encoding, encode_with_numpy
from gpu_ids.pipeline.table import build_table

FILES = {
    "NSL-KDD": ("nsl-kdd/KDDTrain+.txt", "nsl-kdd/KDDTest+.txt"),
    "NetFlow": ("netflow/nf-bot-iot-v2.csv.gz", None),
    "CICIDS2017": ("cicids2017-improved", None),
}
SYNTHETIC_ROWS = 100_000
RARE = 0.01
"""An attack class is rare below this share of the training attacks."""


@dataclass(frozen=True)
class Task:
    X: np.ndarray
    """Scaled and one-hot encoded."""
    y: np.ndarray
    new: np.ndarray
    truth: np.ndarray
    rare: np.ndarray
    """Which test rows are rare attacks."""
    columns: np.ndarray
    """Scaled, with one column for each feature: what selectors get."""
    nominal: np.ndarray


def flow_task(
    name: str,
    shared: Path,
    keep: int | None = None,
    rows: int = SYNTHETIC_ROWS,
    one_hot: bool = True,
) -> Task:
    """All the features, or the ``keep`` with the most information gain. A fifth is for testing.

    Those few have a column each, so that ten features are ten dimensions.
    """
    if name in FILES:
        data, test = (file and gpu_ids.load(shared / "data" / file) for file in FILES[name])
    else:
        data, test = gpu_ids.load(synthetic_flows(rows)), None
    table = build_table(data, test)
    if test:
        held = np.arange(len(table.labels)) >= table.given_rows
    else:
        held = assign_parts(table.groups, table.labels, [0.8, 0.2], seed=0) == 1
    train, tested, kept = np.flatnonzero(~held), np.flatnonzero(held), np.arange(len(table.names))
    y, filled = table.targets(multiclass=False)[0], table.take(train, kept)
    learned = clean(filled, table.nominal.tolist()).columns
    if keep:
        best = gpu_ids.make_selector(
            f"info-gain:k={keep}", backend="cpu", categorical_features=table.nominal
        )
        kept = best.fit(filled, y[train]).get_support(indices=True)

    def encoded(rows: np.ndarray, one_hot: bool) -> np.ndarray:
        encoding = Encoding([learned[j] for j in kept], "log", one_hot)
        return np.ascontiguousarray(encode_with_numpy(table.take(rows, kept), encoding))

    sizes = np.bincount(table.labels[train], minlength=len(table.class_names))
    rare = ((sizes > 0) & (sizes < RARE * sizes[1:].sum()))[table.labels[tested]] & (y[tested] > 0)
    one_hot = one_hot and not keep
    X, new, columns = encoded(train, one_hot), encoded(tested, one_hot), encoded(train, False)
    return Task(X, y[train], new, y[tested], rare, columns.astype(np.float64), table.nominal[kept])


def uniform_task(rows: int = 60_000, features: int = 122) -> Task:
    """Uniform noise, where no index helps."""
    X = np.random.default_rng(0).random((rows, features), np.float32)
    y, cut = (X[:, 0] > 0.5).astype(np.int64), rows * 5 // 6
    none = np.zeros(rows - cut, bool)
    return Task(X[:cut], y[:cut], X[cut:], y[cut:], none, X[:cut], np.zeros(features, bool))
