"""From cells to ``summary.csv``: means, paired differences against ``all``, and verdicts."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from gpu_ids.candidates import Description
from gpu_ids.evaluation import intervals
from gpu_ids.evaluation.folds import Fold
from gpu_ids.evaluation.metrics import COUNTS, METRICS
from gpu_ids.evaluation.selections import against_random, stability
from gpu_ids.pipeline.table import Table
from gpu_ids.results import comparison, per_class
from gpu_ids.results.cells import KEEPS_EVERY_FEATURE, KEY, Cell, Configuration, skill
from gpu_ids.results.comparison import Comparer, JudgedPair
from gpu_ids.study_options import BASELINE, Study

SKIPPED = "skipped"
"""In place of a verdict, for a selection that keeps every feature."""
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
_TIMES = {"time_saved": "total_s", "train_saved": "train_s", "score_saved": "score_s"}
_ENDS = ("", "_low", "_high")
FIRST_COLUMNS = (
    *KEY,
    *_MEANS,
    *(name + end for name in (*_DELTAS, "time_saved") for end in _ENDS),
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
_LATER_MEANS = ("train_s", "score_s")
_DEPLOYED = ("deployed_recall", "deployed_fpr", "deployed_shortfall")
_AGAINST = (
    *(
        name + end
        for name in (*_DELTAS, "delta_matched_recall", "delta_judged_recall", "time_saved")
        for end in _ENDS
    ),
    "verdict",
    "reason",
    "lost_attacks",
)
COLUMNS = (
    *FIRST_COLUMNS,
    *comparison.COLUMNS,
    *_LATER_MEANS,
    *(name + end for name in ("train_saved", "score_saved") for end in _ENDS),
    "against",
    *(f"against_{name}" for name in _AGAINST),
    "cost",
    "disturbed",
    *comparison.LEVEL_COLUMNS,
    *_DEPLOYED,
    "verdict_against_best",
)
SEARCH_COLUMNS = (
    *KEY,
    "n_features",
    "attack_recall",
    "fpr",
    "verdict",
    "reason",
    "lost_attacks",
    *comparison.COLUMNS,
    "cost",
    *comparison.LEVEL_COLUMNS,
    *_DEPLOYED,
)


class Summariser:
    def __init__(
        self,
        study: Study,
        selections: Mapping[str, Description],
        table: Table,
        folds: list[Fold],
        comparer: Comparer,
    ) -> None:
        self._study, self._table, self._folds, self._comparer = study, table, folds, comparer
        self._chance = [label for label, each in selections.items() if each.is_chance]
        # A file or an attack that is left out again is the same evidence, fitted with another seed.
        self._distinct_folds = len(folds) // ((study.repeats or 1) if study.leaves_out else 1)

    def summarise(
        self,
        cells: list[Cell],
        compared: Callable[[Configuration], JudgedPair | None],
        further_columns: Callable[[Configuration], dict[str, Any]],
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The summary, and the same by class. Only the comparisons draw on any extra rounds."""
        grouped: dict[Configuration, list[Cell]] = defaultdict(list)
        for cell in cells:
            grouped[cell.configuration].append(cell)
        rows, class_rows = [], []
        for key, fits in grouped.items():
            reduced, full, *drawn = (
                _finished(grouped.get(key._replace(selection=label), []))
                for label in (key.selection, BASELINE, *self._chance)
            )
            paired = [self._folds[number] for number in reduced if number in full]
            pairs = [(reduced[fold.number], full[fold.number]) for fold in paired]
            row: dict[str, Any] = key._asdict() | {"folds_ok": len(reduced)}
            row |= _figures(list(reduced.values())).mean().to_dict()
            timed = ((cell, full.get(number, cell)) for number, cell in reduced.items())
            row["disturbed"] = sum(any(c.row.get("disturbed") == 1 for c in pair) for pair in timed)
            if key.selection == BASELINE:
                row |= dict.fromkeys((*_DELTAS, *_TIMES, *_SAVINGS), 0.0) if reduced else {}
            elif paired:
                row |= _compare(pairs, paired, self._distinct_folds, self._study, self._table)
                row["stability"] = _stability(reduced, self._distinct_folds)
                if key.selection not in self._chance:
                    rivals = [cell for each in drawn for cell in each.values()]
                    row |= _against_chance(list(reduced.values()), rivals)
            if paired and (found := compared(key)):
                row |= found.row | further_columns(key)
                class_rows += [key._asdict() | one for one in self._classes(pairs, paired, found)]
            if all(cell.row["reason"] == KEEPS_EVERY_FEATURE for cell in fits):
                row |= {"verdict": SKIPPED, "reason": KEEPS_EVERY_FEATURE}
            elif len(paired) < len(self._folds):
                row["verdict"] = "baseline" if key.selection == BASELINE else "unclear"
                row["reason"] = _unfinished(fits, len(paired), len(self._folds))
            if against := self._study.against:
                reference = _finished(grouped.get(key._replace(selection=against), []))
                row |= {"against": against} | self._against(reduced, reference)
            rows.append(row)
        return pd.DataFrame(rows, columns=COLUMNS), pd.DataFrame(
            class_rows, columns=per_class.COLUMNS
        )

    def _against(self, ours: dict[int, Cell], theirs: dict[int, Cell]) -> dict[str, Any]:
        """One selection beside another, as each is beside all features, on the first round."""
        if not (folds := [self._folds[number] for number in ours if number in theirs]):
            return {}
        pairs = [(ours[fold.number], theirs[fold.number]) for fold in folds]
        if pairs[0][0] is pairs[0][1]:
            return {"against_verdict": "baseline"}
        row = _compare(pairs, folds, self._distinct_folds, self._study, self._table)
        triples = [(fold, *pair) for fold, pair in zip(folds, pairs, strict=True)]
        row |= self._comparer.compare(triples, is_only_look=True).row
        if len(folds) < len(self._folds):
            row |= {"verdict": "unclear", "reason": _unfinished([], len(folds), len(self._folds))}
        return {f"against_{name}": row[name] for name in _AGAINST}

    def _classes(
        self, pairs: list[tuple[Cell, Cell]], folds: list[Fold], found: JudgedPair
    ) -> Iterator[dict[str, Any]]:
        tested = self._comparer.tested(tuple(folds))
        reduced, full = (
            tested.rows.sides.attacks.gather([cell.predicted for cell in side]) > 0
            for side in zip(*pairs, strict=True)
        )
        named = {}
        if self._study.multiclass:
            named = tested.by_class.as_named(np.sum([c.details["confusion"] for c, _ in pairs], 0))
        for key, row in tested.by_class.as_called(reduced, full).items():
            judged = found.classes.get(key, {"lost": False})
            row["in_training"] &= not self._study.benign_only
            yield {"level": key[0], "class": key[1]} | row | judged | named.get(key, {})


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
        [cell.row for cell in cells],
        columns=[*_MEANS, *_LATER_MEANS, "cost", "n_train", "n_test"],
        dtype=float,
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
        predictions = [(a.predicted, b.predicted) for a, b in pairs]
        variances = intervals.row_variances(
            truth, table.groups[tested], predictions, study.multiclass
        )
        variances *= 1 + test_to_train  # Nadeau and Bengio's allowance for the training rows' luck
        found = list(map(intervals.over_seeds_and_rows, changes, variances, distinct))
    for seconds in _TIMES.values():
        times = reduced[seconds].to_numpy(), full[seconds].to_numpy()
        found.append(intervals.time_saved(*times, overlap))

    row: dict[str, Any] = {}
    for name, interval in zip((*_DELTAS, *_TIMES), found, strict=True):
        row |= {name + end: value for end, value in zip(_ENDS, interval, strict=True)}
    saved = full.total_s.mean() - reduced.total_s.mean()
    return row | {
        "payback_refits": math.ceil(reduced.select_s.mean() / saved) if saved > 0 else np.nan,
        "fit_saved": 1 - reduced.fit_s.mean() / full.fit_s.mean(),
        "predict_saved": 1 - reduced.predict_s.mean() / full.predict_s.mean(),
        "time_saved_net": 1 - (reduced.total_s + reduced.select_s).mean() / full.total_s.mean(),
    }
