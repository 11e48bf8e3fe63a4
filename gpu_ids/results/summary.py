"""From cells to ``summary.csv``: means, paired differences against ``all``, and verdicts."""

import math
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from gpu_ids.candidates import Description
from gpu_ids.evaluation import intervals
from gpu_ids.evaluation.folds import Fold
from gpu_ids.evaluation.metrics import COUNTS, METRICS
from gpu_ids.evaluation.selections import against_random, stability
from gpu_ids.evaluation.verdict import judge
from gpu_ids.pipeline.table import Table
from gpu_ids.results import per_class
from gpu_ids.results.cells import KEY, Cell, skill
from gpu_ids.results.files import join_list
from gpu_ids.study_options import BASELINE, Study

_MEANS = (
    "n_features",
    *COUNTS,
    *METRICS,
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
    *KEY,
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


def summarise(
    cells: list[Cell],
    study: Study,
    selections: Mapping[str, Description],
    table: Table,
    folds: list[Fold],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The summary, and the same by class."""
    by_class = cache(lambda paired: per_class.ByClass(table, list(paired)))
    grouped: dict[tuple[str, ...], list[Cell]] = defaultdict(list)
    for cell in cells:
        grouped[tuple(cell.row[key] for key in KEY)].append(cell)
    rows, class_rows = [], []
    # A file or an attack that is left out again is the same evidence, fitted with another seed.
    repeated = study.repeats or 1 if study.split and not study.single_split else 1
    distinct_folds = len(folds) // repeated
    for (backend, selection, model), fits in grouped.items():
        reduced, full = _finished(fits), _finished(grouped[backend, BASELINE, model])
        row: dict[str, Any] = dict(zip(KEY, (backend, selection, model), strict=True))
        row |= _figures(list(reduced.values())).mean().to_dict() | {"folds_ok": len(reduced)}
        paired = [fold for fold in folds if fold.number in reduced and fold.number in full]
        if selection == BASELINE:
            row |= dict.fromkeys((*_DELTAS, "time_saved", *_SAVINGS), 0.0) if reduced else {}
            row["verdict"] = "baseline"
        elif paired:
            pairs = [(reduced[fold.number], full[fold.number]) for fold in paired]
            row |= _compare(pairs, paired, distinct_folds, study, table)
            chance = [label for label, each in selections.items() if each.is_chance]
            rivals = [
                c for s in chance for c in _finished(grouped.get((backend, s, model), [])).values()
            ]
            row["stability"] = _stability(reduced, distinct_folds)
            row |= {} if selection in chance else _against_chance(list(reduced.values()), rivals)
        if paired:
            sides = (
                [np.asarray(side[fold.number].predicted) for fold in paired]
                for side in (reduced, full)
            )
            classes = list(by_class(tuple(paired)).compare(*sides))
            class_rows += [{key: row[key] for key in KEY} | one for one in classes]
            lost = sorted(
                (c for c in classes if c["lost"] and c["level"] == "class"),
                key=lambda c: c["delta_recall"],
            )
            row["lost_attacks"] = join_list(c["class"] for c in lost) or np.nan
        if len(paired) < len(folds):
            row["verdict"] = "baseline" if selection == BASELINE else "unclear"
            row["reason"] = _unfinished(fits, len(paired), len(folds))
        rows.append(row | {"reason": row.get("reason") or np.nan})
    return pd.DataFrame(rows, columns=COLUMNS), pd.DataFrame(class_rows, columns=per_class.COLUMNS)


def _stability(fits: dict[int, Cell], distinct_folds: int) -> float:
    """Among fits on different rows."""
    rounds = defaultdict(list)
    for number, cell in fits.items():
        rounds[number // distinct_folds].append(cell.kept)
    offered = max(cell.offered for cell in fits.values())
    return float(pd.Series([stability(kept, offered) for kept in rounds.values()]).mean())


def _against_chance(fits: list[Cell], rivals: list[Cell]) -> dict[str, Any]:
    drawn = []
    for cell in fits:
        # Two spellings of one random spec draw the same subset, which must count once.
        alike = {
            tuple(r.kept): r
            for r in rivals
            if (r.row["fold"], len(r.kept)) == (cell.row["fold"], len(cell.kept))
        }
        drawn.append(cell.drawn + [skill(rival.row) for rival in alike.values()])
    if not any(drawn):
        return {}
    found = against_random([skill(cell.row) for cell in fits], drawn)
    return dict(zip(("random_wins", "random_draws", "beats_random"), found, strict=True))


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
    pairs: list[tuple[Cell, Cell]],
    folds: list[Fold],
    distinct_folds: int,
    study: Study,
    table: Table,
) -> dict[str, Any]:
    same_rows = np.array([fold.number % distinct_folds for fold in folds])
    reduced, full = (
        _figures([pair[side] for pair in pairs]).groupby(same_rows).mean() for side in (0, 1)
    )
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
        repeats_help=study.single_split or not study.split,
    )
    saved = full.total_s.mean() - reduced.total_s.mean()
    return row | {
        "payback_refits": math.ceil(reduced.select_s.mean() / saved) if saved > 0 else np.nan,
        "fit_saved": 1 - reduced.fit_s.mean() / full.fit_s.mean(),
        "predict_saved": 1 - reduced.predict_s.mean() / full.predict_s.mean(),
        "time_saved_net": 1 - (reduced.total_s + reduced.select_s).mean() / full.total_s.mean(),
    }
