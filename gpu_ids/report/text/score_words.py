"""Describe the metrics that ``gpu-ids score`` prints for labelled flows."""

from typing import Any

import pandas as pd

from gpu_ids.errors import join_truncated


def describe_figures(figures: dict[str, Any], by_label: pd.DataFrame) -> list[tuple[str, str]]:
    """Return headings with their text, given what ``Tally.figures`` returned."""
    rates = ("recall", "fpr", "precision", "accuracy", "f1")
    counts = ", ".join(f"{name} {figures[name]:,}" for name in ("tp", "fp", "tn", "fn"))
    area = "-" if pd.isna(figures["roc_auc"]) else f"{figures['roc_auc']:.4f}"
    worst = by_label[~by_label.benign].sort_values("flagged")
    recalls = (f"{row.label} {row.flagged:.1%} of {row.rows:,}" for row in worst.itertuples())
    lines = [
        (
            "Metrics",
            ", ".join(f"{name} {figures[name]:.2%}".replace("nan%", "-") for name in rates)
            + f", roc_auc {area}",
        ),
        ("Counts", counts),
        ("Benign", join_truncated(by_label.label[by_label.benign])),
        ("Recall by class", join_truncated(recalls, 40)),
    ]
    return [(heading, line) for heading, line in lines if line]
