"""``results.csv``: a row for each cell, which is one fit of one model on one selection."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from gpu_ids.evaluation.metrics import METRICS, UNCLASSIFIED

KEY = ["backend", "selection", "model"]
FIRST_COLUMNS = """backend selection model fold status reason implementation device n_train n_test
n_features features tp fp tn fn accuracy precision recall f1 fpr mcc roc_auc pr_auc select_s
prepare_s fit_s predict_s attack_recall recall_at_1pct_fpr recall_at_0.1pct_fpr false_alarms_per_10k
precision_at_1pct_attacks test_seen_share select_implementation synthetic""".split()
"""Those that every run folder has. Any others follow them."""
_WHERE = ("worker", "hardware", "peak_host_mib", "peak_device_mib")
RESULT_COLUMNS = tuple(dict.fromkeys((*FIRST_COLUMNS, *UNCLASSIFIED, *_WHERE, *METRICS)))


@dataclass(frozen=True)
class Cell:
    row: dict[str, Any]
    predicted: np.ndarray | None = None
    seeded: bool = False
    kept: Sequence[int] = ()
    offered: int = 0
    """The features that it was chosen from."""
    drawn: list[float] = field(default_factory=list)
    """The ``skill`` of random subsets of its size, fitted for comparison only."""
    notes: Sequence[str] = ()
    details: dict[str, Any] = field(default_factory=dict)


def skill(figures: dict[str, Any]) -> float:
    """Recall less the false-positive rate; a side that was not tested counts for nothing."""
    return float(np.nansum([figures["attack_recall"], -figures["fpr"]]))


def results_frame(cells: Sequence[Cell], synthetic: bool) -> pd.DataFrame:
    """An empty text is missing, as it will be when the file is read."""
    rows = [{key: np.nan if v == "" else v for key, v in cell.row.items()} for cell in cells]
    return pd.DataFrame(rows, columns=RESULT_COLUMNS).assign(synthetic=synthetic)
