"""Summarise cells as ``summary.csv``: means, paired differences from the baseline, and verdicts."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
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
from gpu_ids.results.comparison import Comparer, JudgedPair, Pair
from gpu_ids.study_options import BASELINE, Study

SKIPPED = "skipped"
"""The word that replaces the verdict of a selection that keeps every feature."""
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
"""Each column of differences, with the column of the results that it is taken from."""
_SAVINGS = ("fit_saved", "predict_saved", "time_saved_net")
_TIMES = {"time_saved": "total_s", "train_saved": "train_s", "score_saved": "score_s"}
"""Each column of savings that has an interval, with the time that it is taken from."""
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
"""The columns that ``summary.csv`` has in every release."""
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
"""The columns that are repeated, with a prefix, for the comparison that ``--against`` asks for."""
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
    "tested_share",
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
"""The columns of ``search.csv``."""


class Summariser:
    """Builds the summary and the per-class table from the cells of a study's first round."""

    def __init__(
        self,
        study: Study,
        selections: Mapping[str, Description],
        table: Table,
        folds: Mapping[str, list[Fold]],
        comparer: Comparer,
    ) -> None:
        """``folds`` has the first round's folds for each model."""
        self._study = study
        self._selections = selections
        self._table = table
        self._folds = folds
        self._fits = len(next(iter(folds.values())))
        self._comparer = comparer
        self._random_selections = [label for label, each in selections.items() if each.is_chance]
        # A file or an attack that is left out again is the same evidence, fitted with another seed.
        self._distinct_folds = self._fits // ((study.repeats or 1) if study.leaves_out else 1)

    def summarise(
        self,
        cells: list[Cell],
        comparison_of: Callable[[Configuration], JudgedPair | None],
        further_columns: Callable[[Configuration], dict[str, Any]],
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The tables ``summary.csv`` and ``per_class.csv``.

        ``comparison_of`` gives a configuration's verdict, which alone may draw on extra rounds.
        """
        grouped: dict[Configuration, list[Cell]] = defaultdict(list)
        for cell in cells:
            grouped[cell.configuration].append(cell)

        def finished(key: Configuration, selection: str) -> dict[int, Cell]:
            """The finished cells of the same backend and model on that selection, by fold."""
            fits = grouped.get(key._replace(selection=selection), [])
            return {cell.row["fold"]: cell for cell in fits if cell.row["status"] == "ok"}

        rows, class_rows = [], []
        for key, fits in grouped.items():
            reduced = finished(key, key.selection)
            full = finished(key, BASELINE)
            pairs = self._pairs(reduced, full)
            row: dict[str, Any] = key._asdict() | _means(reduced, full)
            if key.selection == BASELINE:
                if reduced:
                    row |= dict.fromkeys((*_DELTAS, *_TIMES, *_SAVINGS), 0.0)
            elif pairs:
                row |= self._differences(pairs)
                row["stability"] = _stability(reduced, self._distinct_folds)
                if key.selection not in self._random_selections:
                    rivals = [finished(key, label) for label in self._random_selections]
                    row |= _against_chance(reduced, rivals)
            if pairs and (judged := comparison_of(key)):
                row |= judged.row | further_columns(key)
                class_rows += [key._asdict() | each for each in self._class_rows(pairs, judged)]
            row |= self._verdict_if_incomplete(key, fits, len(pairs))
            if against := self._reference_for(key.selection):
                row["against"] = against
                row |= self._against(self._pairs(reduced, finished(key, against)))
            rows.append(row)
        summary = pd.DataFrame(rows, columns=COLUMNS)
        return summary, pd.DataFrame(class_rows, columns=per_class.COLUMNS)

    def _reference_for(self, selection: str) -> str | None:
        """The selection that ``--against`` pairs with this one: in a sweep, that of its size."""
        against = self._study.against
        if against is None or against in self._selections:
            return against
        own = self._selections.get(selection)
        for label, each in self._selections.items():
            if own and own.size and (each.family, each.size) == (against, own.size):
                return label
        return None

    def _pairs(self, reduced: dict[int, Cell], full: dict[int, Cell]) -> list[Pair]:
        return [
            (self._folds[cell.row["model"]][n], cell, full[n])
            for n, cell in reduced.items()
            if n in full
        ]

    def _verdict_if_incomplete(
        self, key: Configuration, fits: list[Cell], paired: int
    ) -> dict[str, str]:
        """The verdict and reason that override the comparison's when some fits are missing."""
        if all(cell.row["reason"] == KEEPS_EVERY_FEATURE for cell in fits):
            return {"verdict": SKIPPED, "reason": KEEPS_EVERY_FEATURE}
        if paired == self._fits:
            return {}
        return {
            "verdict": "baseline" if key.selection == BASELINE else "unclear",
            "reason": _why_incomplete(fits, paired, self._fits),
        }

    def _against(self, pairs: list[Pair]) -> dict[str, Any]:
        """The ``against_`` columns, in which another selection takes the baseline's place."""
        if not pairs:
            return {}
        _, cell, reference = pairs[0]
        if cell is reference:
            return {"against_verdict": "baseline"}
        row = self._differences(pairs) | self._comparer.compare(pairs, checks=1).row
        if len(pairs) < self._fits:
            row["verdict"] = "unclear"
            row["reason"] = _why_incomplete([], len(pairs), self._fits)
        return {f"against_{name}": row[name] for name in _AGAINST}

    def _class_rows(self, pairs: list[Pair], judged: JudgedPair) -> Iterator[dict[str, Any]]:
        folds, reduced, full = zip(*pairs, strict=True)
        tested = self._comparer.tested(folds)
        attacks = tested.rows.sides.attacks
        caught = attacks.gather([cell.predicted for cell in reduced]) > 0
        caught_by_full = attacks.gather([cell.predicted for cell in full]) > 0
        multiclass = {}
        if self._study.multiclass:
            confusion = np.sum([cell.details["confusion"] for cell in reduced], axis=0)
            multiclass = tested.by_class.multiclass_figures(confusion)
        for key, row in tested.by_class.at_own_thresholds(caught, caught_by_full).items():
            if self._study.benign_only:
                row["in_training"] = False
            row |= judged.classes.get(key, {"lost": False}) | multiclass.get(key, {})
            level, name = key
            yield {"level": level, "class": name} | row

    def _differences(self, pairs: list[Pair]) -> dict[str, Any]:
        """The columns of differences in rates and savings in time, with their intervals."""
        folds, reduced_cells, full_cells = zip(*pairs, strict=True)
        same_rows = np.array([fold.number % self._distinct_folds for fold in folds])
        reduced = _figures(reduced_cells).groupby(same_rows).mean()
        full = _figures(full_cells).groupby(same_rows).mean()
        test_to_train = full.n_test.sum() / full.n_train.sum()

        found = self._rate_intervals(pairs, reduced - full, test_to_train)
        overlap = 0.0 if self._study.single_split else test_to_train
        for name, time in _TIMES.items():
            found[name] = intervals.time_saved(
                reduced[time].to_numpy(), full[time].to_numpy(), overlap
            )
        row: dict[str, Any] = {}
        for name, interval in found.items():
            row |= {name + end: value for end, value in zip(_ENDS, interval, strict=True)}

        saved = full.total_s.mean() - reduced.total_s.mean()
        return row | {
            "payback_refits": math.ceil(reduced.select_s.mean() / saved) if saved > 0 else np.nan,
            "fit_saved": 1 - reduced.fit_s.mean() / full.fit_s.mean(),
            "predict_saved": 1 - reduced.predict_s.mean() / full.predict_s.mean(),
            "time_saved_net": 1 - (reduced.total_s + reduced.select_s).mean() / full.total_s.mean(),
        }

    def _rate_intervals(
        self, pairs: list[Pair], changes: pd.DataFrame, test_to_train: float
    ) -> dict[str, intervals.Interval]:
        """The interval of each of ``_DELTAS``. ``changes`` has a row for each distinct fit."""
        study, table = self._study, self._table
        tested = np.any([fold.is_test for fold, _, _ in pairs], axis=0)
        attacks = table.distinct(tested & (table.labels > 0))
        benign = table.distinct(tested & (table.labels == 0))
        distinct = {"delta_recall": attacks, "delta_fpr": benign, "delta_f1": attacks}
        by_fit = {name: changes[rate].to_numpy() for name, rate in _DELTAS.items()}
        if not study.single_split:
            return {
                name: intervals.over_folds(by_fit[name], test_to_train, distinct[name])
                for name in _DELTAS
            }
        truth = table.targets(study.multiclass)[0][tested]
        predictions = [(reduced.predicted, full.predicted) for _, reduced, full in pairs]
        variances = intervals.row_variances(
            truth, table.groups[tested], predictions, study.multiclass
        )
        variances *= 1 + test_to_train  # Nadeau and Bengio's correction, for the training sample
        return {
            name: intervals.over_seeds_and_rows(by_fit[name], variance, distinct[name])
            for name, variance in zip(_DELTAS, variances, strict=True)
        }


def _means(cells: dict[int, Cell], baseline: dict[int, Cell]) -> dict[str, Any]:
    """A configuration's mean figures, and the counts of its finished and its disturbed fits."""
    disturbed = sum(
        cell.row.get("disturbed") == 1 or baseline.get(fold, cell).row.get("disturbed") == 1
        for fold, cell in cells.items()
    )
    means = _figures(list(cells.values())).mean().to_dict()
    return means | {"folds_ok": len(cells), "disturbed": disturbed}


def _stability(fits: dict[int, Cell], distinct_folds: int) -> float:
    """The selection's stability. Repeats of a left-out file or attack are scored separately."""
    rounds = defaultdict(list)
    for number, cell in fits.items():
        rounds[number // distinct_folds].append(cell.kept)
    offered = max(cell.offered for cell in fits.values())
    return float(pd.Series([stability(kept, offered) for kept in rounds.values()]).mean())


def _against_chance(fits: dict[int, Cell], rivals: list[dict[int, Cell]]) -> dict[str, Any]:
    """The columns that compare a selection with random subsets of its size, fold by fold."""
    drawn = []
    for fold, cell in fits.items():
        in_fold = [rival[fold] for rival in rivals if fold in rival]
        # Two spellings of one random spec draw the same subset, which must count once.
        same_size = {tuple(each.kept): each for each in in_fold if len(each.kept) == len(cell.kept)}
        drawn.append(cell.drawn + [skill(each.row) for each in same_size.values()])
    if not any(drawn):
        return {}
    wins, draws, answer = against_random([skill(cell.row) for cell in fits.values()], drawn)
    return {"random_wins": wins, "random_draws": draws, "beats_random": answer}


def _figures(cells: Sequence[Cell]) -> pd.DataFrame:
    frame = pd.DataFrame(
        [cell.row for cell in cells],
        columns=[*_MEANS, *_LATER_MEANS, "cost", "tested_share", "n_train", "n_test"],
        dtype=float,
    )
    return frame.assign(total_s=frame.prepare_s + frame.fit_s + frame.predict_s)


def _why_incomplete(cells: list[Cell], paired: int, planned: int) -> str:
    stopped = next((cell.row for cell in cells if cell.row["status"] != "ok"), None)
    cause = f"{stopped['status']}: {stopped['reason']}" if stopped else "run the study to its end"
    return f"only {paired} of {planned} fits can be compared; {cause}"
