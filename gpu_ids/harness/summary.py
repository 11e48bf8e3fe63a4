"""From cells to ``summary.csv``: means, paired differences against ``all``, and verdicts."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from gpu_ids.evaluation import intervals
from gpu_ids.evaluation.metrics import COUNTS, OPERATING, RATES
from gpu_ids.evaluation.selections import against_random, stability
from gpu_ids.evaluation.verdict import judge
from gpu_ids.harness import per_class
from gpu_ids.harness.folds import Fold
from gpu_ids.harness.study import BASELINE, Study
from gpu_ids.prepare.table import Table

_KEY = ("backend", "selection", "model")
_MEANS = (
    "n_features",
    *COUNTS,
    *RATES,
    *OPERATING,
    "test_seen_share",
    "select_s",
    "prepare_s",
    "fit_s",
    "predict_s",
    "total_s",
)
_DELTAS = {"delta_recall": "attack_recall", "delta_fpr": "fpr", "delta_f1": "f1"}
_SAVINGS = ("fit_saved", "predict_saved", "time_saved_net")
COLUMNS = (
    *_KEY,
    *_MEANS,
    *(name + end for name in (*_DELTAS, "time_saved") for end in ("", "_low", "_high")),
    *_SAVINGS,
    "verdict",
    "reason",
    "lost_attacks",
    "payback_refits",
    "stability",
    "beats_random",
    "random_wins",
    "random_draws",
    "folds_ok",
)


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


def summarise(
    cells: list[Cell], study: Study, table: Table, folds: list[Fold]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The summary, and the same by class."""
    by_class = cache(lambda paired: per_class.ByClass(table, list(paired)))
    grouped: dict[tuple[str, ...], list[Cell]] = defaultdict(list)
    for cell in cells:
        grouped[tuple(cell.row[key] for key in _KEY)].append(cell)
    rows, class_rows = [], []
    for (backend, selection, model), own in grouped.items():
        reduced, full = _finished(own), _finished(grouped[backend, BASELINE, model])
        row: dict[str, Any] = dict(zip(_KEY, (backend, selection, model), strict=True))
        row |= _figures(list(reduced.values())).mean().to_dict() | {"folds_ok": len(reduced)}
        paired = [fold for fold in folds if fold.number in reduced and fold.number in full]
        if selection == BASELINE:
            row |= dict.fromkeys((*_DELTAS, "time_saved", *_SAVINGS), 0.0) if reduced else {}
            row["verdict"] = "baseline"
        elif paired:
            pairs = [(reduced[fold.number], full[fold.number]) for fold in paired]
            row |= _compare(pairs, paired, study, table)
            rivals = [
                c
                for c in cells
                if _is_random(c) and (c.row["backend"], c.row["model"]) == (backend, model)
            ]
            row |= _judge_selector(list(reduced.values()), rivals)
        if paired:
            sides = (
                [np.asarray(side[fold.number].predicted) for fold in paired]
                for side in (reduced, full)
            )
            classes = list(by_class(tuple(paired)).compare(*sides))
            class_rows += [{key: row[key] for key in _KEY} | one for one in classes]
            lost = sorted(
                (c for c in classes if c["lost"] and c["level"] == "class"),
                key=lambda c: c["delta_recall"],
            )
            row["lost_attacks"] = ";".join(c["class"] for c in lost) or np.nan
        if len(paired) < len(folds):
            row["verdict"] = "baseline" if selection == BASELINE else "unclear"
            row["reason"] = _unfinished(own, len(paired), len(folds))
        rows.append(row | {"reason": row.get("reason") or np.nan})
    return pd.DataFrame(rows, columns=COLUMNS), pd.DataFrame(class_rows, columns=per_class.COLUMNS)


def _is_random(cell: Cell) -> bool:
    return cell.row["status"] == "ok" and bool(
        re.fullmatch(r"random(:[^+]*)?", cell.row["selection"])
    )


def _judge_selector(own: list[Cell], rivals: list[Cell]) -> dict[str, Any]:
    row: dict[str, Any] = {
        "stability": stability([cell.kept for cell in own], max(cell.offered for cell in own))
    }
    drawn = []
    for cell in own:
        # Two spellings of one random spec draw the same subset, which must count once.
        alike = {
            tuple(r.kept): r
            for r in rivals
            if (r.row["fold"], len(r.kept)) == (cell.row["fold"], len(cell.kept))
        }
        drawn.append(cell.drawn + [skill(rival.row) for rival in alike.values()])
    if any(drawn) and not _is_random(own[0]):
        found = against_random([skill(cell.row) for cell in own], drawn)
        row |= dict(zip(("random_wins", "random_draws", "beats_random"), found, strict=True))
    return row


def _finished(cells: list[Cell]) -> dict[int, Cell]:
    return {cell.row["fold"]: cell for cell in cells if cell.row["status"] == "ok"}


def _figures(cells: list[Cell]) -> pd.DataFrame:
    frame = pd.DataFrame(
        [cell.row for cell in cells], columns=[*_MEANS, "n_train", "n_test"], dtype=float
    )
    return frame.assign(total_s=frame.prepare_s + frame.fit_s + frame.predict_s)


def _unfinished(cells: list[Cell], paired: int, planned: int) -> str:
    stopped = next((cell.row for cell in cells if cell.row["status"] != "ok"), None)
    cause = f"{stopped['status']}: {stopped['reason']}" if stopped else "run the study to its end"
    return f"only {paired} of {planned} fits can be compared; {cause}"


def _compare(
    pairs: list[tuple[Cell, Cell]], folds: list[Fold], study: Study, table: Table
) -> dict[str, Any]:
    reduced, full = (_figures([pair[side] for pair in pairs]) for side in (0, 1))
    tested = np.any([fold.is_test for fold in folds], axis=0)
    attacks = table.distinct(tested & (table.labels > 0))
    benign = table.distinct(tested & (table.labels == 0))
    changes = [(reduced[rate] - full[rate]).to_numpy() for rate in _DELTAS.values()]
    distinct = (attacks, benign, attacks)
    test_to_train = full.n_test.sum() / full.n_train.sum()
    overlap = 0.0 if study.single_split else test_to_train
    if not study.single_split:
        found = [
            intervals.over_folds(c, overlap, n) for c, n in zip(changes, distinct, strict=True)
        ]
    else:
        truth = table.targets(study.multiclass)[0][tested]
        predictions = [(np.asarray(a.predicted), np.asarray(b.predicted)) for a, b in pairs]
        variances = intervals.row_variances(
            truth, table.groups[tested], predictions, study.multiclass
        )
        variances *= 1 + test_to_train  # Nadeau and Bengio's allowance for the training rows' luck
        found = list(map(intervals.over_seeds_and_rows, changes, variances, distinct))
    found.append(intervals.time_saved(reduced.total_s.to_numpy(), full.total_s.to_numpy(), overlap))

    row: dict[str, Any] = {}
    for name, interval in zip((*_DELTAS, "time_saved"), found, strict=True):
        row |= dict(zip((name, f"{name}_low", f"{name}_high"), interval, strict=True))
    row["verdict"], row["reason"] = judge(
        found[0],
        found[1],
        margin=study.margin,
        fpr_margin=study.fpr_margin,
        attacks=attacks,
        benign=benign,
        skill=reduced.attack_recall.mean() - reduced.fpr.mean(),
        one_seed=len(pairs) == 1 and any(cell.seeded for cell in pairs[0]),
    )
    saved = full.total_s.mean() - reduced.total_s.mean()
    return row | {
        "payback_refits": math.ceil(reduced.select_s.mean() / saved) if saved > 0 else np.nan,
        "fit_saved": 1 - reduced.fit_s.mean() / full.fit_s.mean(),
        "predict_saved": 1 - reduced.predict_s.mean() / full.predict_s.mean(),
        "time_saved_net": 1 - (reduced.total_s + reduced.select_s).mean() / full.total_s.mean(),
    }
