"""``results.csv``: a row for each cell, which is one fit of one model on one selection."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpu_ids.evaluation.metrics import METRICS, UNCLASSIFIED
from gpu_ids.judge.roc import Scores

KEY = ["backend", "selection", "model"]
FIRST_COLUMNS = """backend selection model fold status reason implementation device n_train n_test
n_features features tp fp tn fn accuracy precision recall f1 fpr mcc roc_auc pr_auc select_s
prepare_s fit_s predict_s attack_recall recall_at_1pct_fpr recall_at_0.1pct_fpr false_alarms_per_10k
precision_at_1pct_attacks test_seen_share select_implementation synthetic""".split()
"""Those that every run folder has. Any others follow them."""
_WHERE = ("worker", "hardware", "peak_host_mib", "peak_device_mib")
RESULT_COLUMNS = tuple(
    dict.fromkeys(
        (
            *FIRST_COLUMNS,
            *UNCLASSIFIED,
            *_WHERE,
            *METRICS,
            "train_s",
            "score_s",
            "cost",
            "disturbed",
        )
    )
)


KEEPS_EVERY_FEATURE = "the selection keeps every feature, so there is no subset to compare"


class Configuration(NamedTuple):
    backend: str
    selection: str
    model: str


@dataclass(frozen=True)
class Cell:
    row: dict[str, Any]
    predicted: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint8))
    scores: Scores = field(default_factory=lambda: Scores(np.empty(0), np.empty(0, np.uint8)))
    seeded: bool = False
    kept: Sequence[int] = ()
    offered: int = 0
    """The features that it was chosen from."""
    drawn: list[float] = field(default_factory=list)
    """The ``skill`` of random subsets of its size, fitted for comparison only."""
    notes: Sequence[str] = ()
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def configuration(self) -> Configuration:
        return Configuration(*(self.row[key] for key in KEY))


def skill(figures: dict[str, Any]) -> float:
    """Recall less the false-positive rate; a side that was not tested counts for nothing."""
    return float(np.nansum([figures["attack_recall"], -figures["fpr"]]))


def results_frame(cells: Sequence[Cell], synthetic: bool) -> pd.DataFrame:
    """An empty text is missing, as it will be when the file is read."""
    rows = [{key: np.nan if v == "" else v for key, v in cell.row.items()} for cell in cells]
    return pd.DataFrame(rows, columns=RESULT_COLUMNS).assign(synthetic=synthetic)
