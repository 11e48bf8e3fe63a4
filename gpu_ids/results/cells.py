"""The rows of ``results.csv``.

A *configuration* is a backend, a feature selection and a model. A *cell* is one configuration,
fitted and tested on one fold.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpu_ids.evaluation.metrics import METRICS, UNCLASSIFIED
from gpu_ids.judge.roc import Scores

KEY = ["backend", "selection", "model"]
"""The columns that name a configuration."""
FIRST_COLUMNS = """backend selection model fold status reason implementation device n_train n_test
n_features features tp fp tn fn accuracy precision recall f1 fpr mcc roc_auc pr_auc select_s
prepare_s fit_s predict_s attack_recall recall_at_1pct_fpr recall_at_0.1pct_fpr false_alarms_per_10k
precision_at_1pct_attacks test_seen_share select_implementation synthetic""".split()
"""The columns that ``results.csv`` has in every release. Newer columns follow them."""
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
            "tuned",
            "tested_share",
        )
    )
)


KEEPS_EVERY_FEATURE = "the selection keeps every feature, so there is no subset to compare"
MAKES_COLUMNS = "it makes new columns"
"""The words in a cell's ``reason`` which show that its selection is a transformer, such as PCA."""


class Configuration(NamedTuple):
    """A model on a feature selection, run by one backend. The fields are labels."""

    backend: str
    selection: str
    model: str


@dataclass(frozen=True)
class Cell:
    """One configuration's result on one fold. A cell that did not finish has no predictions."""

    row: dict[str, Any]
    """The cell's row of ``results.csv``."""
    predicted: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint8))
    """The predicted class of each test row."""
    scores: Scores = field(default_factory=lambda: Scores(np.empty(0), np.empty(0, np.uint8)))
    seeded: bool = False
    """Whether the seed changes the selection or the model."""
    kept: Sequence[int] = ()
    """The table's columns that the selection kept."""
    offered: int = 0
    """The number of usable features that those were chosen from."""
    drawn: list[float] = field(default_factory=list)
    """The ``skill`` of random subsets of the same size, which were fitted for comparison only."""
    notes: Sequence[str] = ()
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def configuration(self) -> Configuration:
        return Configuration(*(self.row[key] for key in KEY))


def skill(figures: dict[str, Any]) -> float:
    """Recall minus the false-positive rate (Youden's J). A rate that is undefined counts as 0."""
    return float(np.nansum([figures["attack_recall"], -figures["fpr"]]))


def results_frame(cells: Sequence[Cell], synthetic: bool) -> pd.DataFrame:
    """The cells as a table. An empty string becomes NaN, as it will when the file is read back."""
    rows = [{key: np.nan if v == "" else v for key, v in cell.row.items()} for cell in cells]
    return pd.DataFrame(rows, columns=RESULT_COLUMNS).assign(synthetic=synthetic)
