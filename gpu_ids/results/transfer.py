"""The table of training sets against test sets, which shows whether a subset holds elsewhere."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from gpu_ids.errors import InputError, plural
from gpu_ids.judge.choice import is_weak
from gpu_ids.judge.verdict import CLOSE, GOOD
from gpu_ids.results.run import RunRecord
from gpu_ids.study_options import BASELINE

_FIGURES = {"recall": "attack_recall", "fpr": "fpr", "f1": "f1"}
"""Each figure of the table, with the column of a summary that it is taken from."""


@dataclass(frozen=True, eq=False, repr=False)
class Transfer:
    """What ``transfer`` returns: one model on one selection, trained and tested across data sets.

    Attributes
    ----------
    table : DataFrame
        ``transfer.csv``: a row for each ``train`` and ``test``. It has the subset's ``recall``,
        ``fpr`` and ``f1``, the same with ``_full`` for all features, and the subset's ``verdict``.
    model, selection : str
        What was fitted.
    notes : list of str
        What the studies remarked on, such as columns that only one of a pair has.
    conclusion : str
        What the table shows, in words.

    Examples
    --------
    >>> import gpu_ids, pandas as pd
    >>> labels = ["benign"] * 50 + ["dos"] * 50
    >>> sets = {
    ...     name: pd.DataFrame({"bytes": range(n, n + 100), "flags": [0, 1] * 50, "label": labels})
    ...     for name, n in (("A", 0), ("B", 7))
    ... }
    >>> gpu_ids.transfer(sets, select="list:bytes", model="knn").table.test.tolist()
    ['A', 'B', 'A', 'B']
    """

    table: pd.DataFrame
    model: str
    selection: str
    notes: list[str]

    @property
    def conclusion(self) -> str:
        """What the table shows, in words. A verdict counts only where all features detect well."""
        table = self.table
        usable = table[~table.full_is_weak]
        parts = {
            "The subset is as good as all features": usable[usable.verdict.isin(GOOD)],
            "The subset is poorer, but within the margins,": usable[usable.verdict == CLOSE],
            "The subset is worse": usable[usable.verdict == "worse"],
            "The flows cannot tell": usable[~usable.verdict.isin([*GOOD, CLOSE, "worse"])],
            "Even all features make a weak detector (“all weak”)": table[table.full_is_weak],
        }
        return " ".join(
            f"{finding} in {len(rows)} of {plural(len(table), 'pair')}."
            for finding, rows in parts.items()
            if len(rows)
        )

    def __repr__(self) -> str:
        return f"{self.table.to_string(index=False, float_format='%.4g')}\n{self.conclusion}"


def transfer_row(train: str, test: str, run: RunRecord) -> dict[str, Any]:
    """Return the table's row from a study of one model, on all features and on one selection."""
    if len(stopped := run.results[run.results.status != "ok"]):
        raise InputError(f"{train} → {test} has no result: {stopped.reason.iloc[0]}.")
    is_full = run.summary.selection == BASELINE
    full = run.summary[is_full].iloc[0]
    subset = run.summary[~is_full].iloc[0]
    return {
        "train": train,
        "test": test,
        "n_features": subset.n_features,
        **{name: subset[column] for name, column in _FIGURES.items()},
        "n_features_full": full.n_features,
        **{f"{name}_full": full[column] for name, column in _FIGURES.items()},
        "verdict": subset.verdict,
        "reason": subset.reason,
        "lost_attacks": subset.lost_attacks,
        "full_is_weak": is_weak(full.attack_recall, full.fpr, run.facts.study),
        "test_seen_share": full.test_seen_share,
    }
