"""An exported model's promise, checked on a run's test file or on its later flows."""

from typing import Any

import numpy as np
from scipy.special import bdtrc

from gpu_ids.evaluation.metrics import ratio
from gpu_ids.judge.bounds import RISK
from gpu_ids.lite.train.trainer import TrainedLite, Trainer


def figures_on(trainer: Trainer, fit: TrainedLite, rows: np.ndarray, where: str) -> dict[str, Any]:
    """At the model's own threshold, in all and by class."""
    table, lite = trainer.table, fit.lite
    labels, flagged = table.labels[rows], lite.called(trainer.shares(fit, rows)) > 0
    sizes, caught = (np.bincount(labels, w, len(table.class_names)) for w in (None, flagged))
    fpr, budget = ratio(caught[0], sizes[0]), lite.about.get("held_out", {}).get("max_fpr")
    figures = {
        "on": where,
        "rows": len(rows),
        "recall": ratio(caught[1:].sum(), sizes[1:].sum()),
        "fpr": fpr,
        "classes": {
            name: {"rows": int(size), "recall": float(hits / size)}
            for name, size, hits in list(zip(table.class_names, sizes, caught, strict=True))[1:]
            if size
        },
    }
    if not budget:
        return figures
    distinct = table.distinct(rows[labels == 0])
    is_luck = bdtrc(round(fpr * distinct) - 1, distinct, budget) >= RISK
    state = "kept" if fpr <= budget else "over" if is_luck else "broken"
    return figures | {"max_fpr": budget, "budget": state}
