"""The stages that are benchmarked, each as a call that can be repeated, and flows for them."""

from collections.abc import Callable
from functools import cache

import numpy as np

import gpu_ids
from gpu_ids.backends import Backend
from gpu_ids.datasets.synthetic import INFORMATIVE, REDUNDANT, synthetic_flows
from gpu_ids.device import Device
from gpu_ids.pipeline.cleaning import clean
from gpu_ids.pipeline.detector import encode_on
from gpu_ids.pipeline.encoding import Encoding
from gpu_ids.pipeline.resident import table_on
from gpu_ids.pipeline.table import Table, build_table
from gpu_ids.selection.base import Training

MODELS = {"forest": "random-forest", "knn": "knn", "kmeans": "kmeans", "som": "som"}
SELECTORS = {"mdl": "info-gain", "search": "stepwise"}
STAGES = ("clean", "encode", *SELECTORS, *MODELS)
COPIES = 13
"""Of each distinct row among repetitive flows, on average; as in NF-BoT-IoT-v2."""


def flows(rows: int, repetitive: bool = False) -> gpu_ids.Dataset:
    """Synthetic flows with 78 features: all distinct, or a few of them very common."""
    data = gpu_ids.load(synthetic_flows(rows // COPIES if repetitive else rows), keep="Dst Port")
    if not repetitive:
        return data
    rng, distinct = np.random.default_rng(0), len(data.y)
    repeated = (distinct * rng.random(rows - distinct) ** 4).astype(int)
    return data.rows(rng.permutation(np.append(np.arange(distinct), repeated)))


class Workload:
    """A table's training and test rows. Without a test file, the last fifth is tested."""

    def __init__(self, table: Table) -> None:
        rows, every = len(table.labels), range(len(table.names))
        given = table.given_rows if table.given_rows < rows else rows * 4 // 5
        self.table, (self.train, self.test) = table, np.split(np.arange(rows), [given])
        self.y = table.targets(multiclass=False)[0][self.train]
        self.cleaning = clean(table.take(self.train, every), table.nominal.tolist())
        self.useful = self.cleaning.useful(every)

    def reduced(self) -> list[int]:
        """Ten of the synthetic flows' features."""
        return sorted(self.table.names.index(name) for name in (INFORMATIVE + REDUNDANT)[:10])

    def call(
        self, stage: str, backend: Backend, kept: list[int] | None = None
    ) -> tuple[Callable[[], object], Device]:
        """One stage as a study calls it, with the table in place. A model fits and predicts."""
        device, kept = backend.device(), kept or self.useful
        table, nominal = table_on(device, self.table), self.table.nominal[kept]
        columns = [self.cleaning.columns[j] for j in kept]
        if stage == "clean":
            every, flags = range(len(self.table.names)), self.table.nominal.tolist()
            learn = backend.stage(stage).run
            return lambda: learn(device.place(table.take(self.train, every)), flags), device
        if stage == "encode":
            encoding = Encoding(columns, "log", one_hot=True)
            return lambda: encode_on(device, table.to_encode(self.train, kept), encoding), device
        if stage in SELECTORS:
            selector = backend.selector(SELECTORS[stage], k=1)
            X, names = table.filled(self.train, kept, columns), [self.table.names[j] for j in kept]
            kinds = self.table.labels[self.train]
            training = Training(X, self.y, 2, nominal, names, device, kinds=kinds)
            return lambda: selector.fit_prepared(training).scores_, device
        model = backend.model(MODELS[stage])
        X, new = (
            encode_on(device, table.to_encode(rows, kept), model.encoding(columns, "log"))
            for rows in (self.train, self.test)
        )
        return lambda: model.fit_prepared(X, self.y, 2, nominal).predict_prepared(new), device


@cache
def workload(rows: int, repetitive: bool = False) -> Workload:
    return Workload(build_table(flows(rows, repetitive), None))
