"""The stages that are benchmarked, each as a call on synthetic flows that can be repeated."""

from collections.abc import Callable
from functools import cache

import numpy as np

import gpu_ids
from gpu_ids.backends import BACKENDS, Backend, parse_models, parse_selections
from gpu_ids.data.synthetic import INFORMATIVE, REDUNDANT, synthetic_flows
from gpu_ids.device import HOST, Device
from gpu_ids.models import MODELS
from gpu_ids.prepare.cleaning import clean
from gpu_ids.prepare.encoding import Encoding
from gpu_ids.prepare.table import build_table
from gpu_ids.selection.base import Training

STAGES = ("clean", "encode", "info-gain", "forest", "random-forest", "knn", "kmeans", "som")


class Workload:
    """Synthetic flows, four fifths of them for training."""

    def __init__(self, rows: int) -> None:
        self.table = table = build_table(gpu_ids.load(synthetic_flows(rows)), None)
        self.train, self.test = np.split(np.arange(rows), [rows * 4 // 5])
        self.y = table.targets(multiclass=False)[0][self.train]
        self.filled = table.take(self.train, range(len(table.names)))
        profile = BACKENDS["sklearn"].stage("clean").run
        self.cleaning = clean(self.filled, table.nominal.tolist(), profile, HOST)
        self.columns = {
            "full": self.cleaning.useful(range(len(table.names))),
            "reduced": sorted(table.names.index(name) for name in (INFORMATIVE + REDUNDANT)[:10]),
        }

    def call(
        self, stage: str, backend: Backend, features: str
    ) -> tuple[Callable[[], object], Device]:
        """One stage on ``full`` or ``reduced`` features; a model's call fits and predicts."""
        kept = self.columns[features]
        nominal, raw = self.table.nominal[kept], self.table.take(self.train, kept)
        columns = [self.cleaning.columns[j] for j in kept]
        if stage in MODELS:
            model = backend.model(parse_models([stage])[0], seed=0)
            encoding, device = model.encoding(columns, "log"), model.device()
            X, new = (
                backend.encoder(model).run(rows, encoding, device)
                for rows in (raw, self.table.take(self.test, kept))
            )
            return lambda: model.fit_prepared(X, self.y, 2, nominal).predict_prepared(new), device
        own = backend.stage("encode" if stage == "encode" else "clean")
        device = own.device()
        if stage == "encode":
            return lambda: own.run(raw, Encoding(columns, "log", one_hot=True), device), device
        if stage == "clean":
            flags = nominal.tolist()
            return lambda: clean(device.to_device(raw.copy("F")), flags, own.run, device), device
        selector = backend.selector(parse_selections([f"{stage}:k=5"])[0], seed=0)
        names = [self.table.names[j] for j in kept]
        training = Training(
            device.to_device(self.filled.T[kept].T), self.y, 2, nominal, names, device
        )
        return lambda: selector.fit_prepared(training), device


workload = cache(Workload)
