"""Measure an exported model on test flows, and check that it keeps its false-positive budget."""

from typing import Any

import numpy as np
from scipy.special import bdtrc

from gpu_ids.evaluation.metrics import ratio
from gpu_ids.judge.bounds import RISK
from gpu_ids.lite.train.trainer import TrainedLite, Trainer


def figures_on(trainer: Trainer, fit: TrainedLite, rows: np.ndarray, where: str) -> dict[str, Any]:
    """Return the recall, overall and by class, and the false-positive rate on those rows.

    They are measured at the model's own threshold. ``where`` names the rows for the user.
    """
    table = trainer.table
    labels = table.labels[rows]
    flagged = fit.lite.predicted_classes(trainer.shares(fit, rows)) > 0
    sizes = np.bincount(labels, minlength=len(table.class_names))
    caught = np.bincount(labels, weights=flagged, minlength=len(table.class_names))
    fpr = ratio(caught[0], sizes[0])
    budget = fit.lite.about.get("held_out", {}).get("max_fpr")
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
    # One-sided binomial test: the chance of this many false alarms if the true rate is the budget.
    p_value = bdtrc(round(fpr * distinct) - 1, distinct, budget)
    if fpr <= budget:
        state = "kept"
    elif p_value >= RISK:
        state = "over"
    else:
        state = "broken"
    return figures | {"max_fpr": budget, "budget": state}
