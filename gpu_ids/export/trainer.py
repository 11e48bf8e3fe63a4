"""Fit one configuration to some rows of a table, set its threshold, and sketch those rows."""

import io
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from gpu_ids.candidates import SELECTOR
from gpu_ids.candidates.specs import parse_one
from gpu_ids.errors import InputError
from gpu_ids.evaluation.sketch import CLASS_ROWS, curve_of, rows_by_class, sketch_of
from gpu_ids.evaluation.splits import assign_parts, stratified_sample
from gpu_ids.export.configuration import Configuration
from gpu_ids.export.explain import node_scores
from gpu_ids.export.file import read_model, to_bytes
from gpu_ids.export.lite import Feature, Lite
from gpu_ids.export.threshold import DEFAULT, HeldOut, can_show_margins, for_budget, within_margins
from gpu_ids.models.clustering import Clustering
from gpu_ids.models.novelty import HELD_OUT
from gpu_ids.pipeline.table import Table
from gpu_ids.study.folds import fit_seed, make_fold
from gpu_ids.study.units import CellUnit, CleanUnit, SelectUnit, Subset
from gpu_ids.study_options import BASELINE, BENIGN_FPR, Study

PARTS = 5
ENOUGH_BENIGN = 100_000
"""No further part is held out once this many benign rows have been."""
_BATCH = 250_000


class Fit(NamedTuple):
    lite: Lite
    """As it will be once it is loaded."""
    kept: list[int]
    """Its columns in the table."""
    is_train: np.ndarray
    cluster_counts: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Trainer:
    """``study.max_fpr`` is the budget to set the threshold for, if there is one."""

    study: Study
    backend: str
    table: Table
    chosen: Configuration
    about: dict[str, Any]

    def finished(self, among: np.ndarray, names: Collection[str]) -> Fit:
        """The model of that mask's rows. ``names`` are its features, where those are settled."""
        study, row = self.study, self.chosen.row
        sets_its_own = study.benign_only or self.chosen.model.example().ignores_attacks
        if sets_its_own or study.max_fpr:
            self._check_budget(among, HELD_OUT[1] if sets_its_own else 1)
        # What a study found on a test file must not set the threshold.
        may_move = row.selection != BASELINE and (row.threshold != "kept" or study.has_test)
        sets_here = not sets_its_own and bool(study.max_fpr or may_move)
        fit, threshold, figures = self.fit(among, names), None, None
        scores, flagged = self._unseen_scores(fit, among, sets_here)
        if sets_here and study.max_fpr:
            held = self._held_out(scores, flagged)
            threshold, figures = for_budget(held, study.max_fpr, self.chosen.model.label)
        elif sets_here and can_show_margins(held := self._held_out(scores, flagged), study):
            everything = parse_one(BASELINE, SELECTOR, may_import=False)
            full = replace(self, chosen=replace(self.chosen, selection=everything))
            shipped = full.fit(among) if self.chosen.model.example().start_matters else None
            baseline = self._held_out(*full._unseen_scores(shipped, among, True))
            threshold, figures = within_margins(held, baseline, study)
        lite = replace(
            fit.lite,
            threshold=fit.lite.threshold if threshold is None else threshold,
            about=fit.lite.about | ({"held_out": figures} if figures else {}),
        )
        return fit._replace(lite=self._sketched(fit._replace(lite=lite), among, scores))

    def fit(self, is_train: np.ndarray, names: Collection[str] = ()) -> Fit:
        study, table, selection = self.study, self.table, self.chosen.selection
        # Seeded and balanced as the run's first fit, so with a test file it is the very same model.
        fold = make_fold(table, study, 0, "", is_train, ~is_train)
        cleaning = CleanUnit(study, self.backend, fold).run(table).cleaning
        subset = Subset([j for j, name in enumerate(table.names) if name in names])
        if not subset.kept or any(step.name == "pca" for step in selection.steps):
            subset = SelectUnit(study, self.backend, fold, selection, cleaning, []).run(table)
        if not (kept := subset.kept):
            raise InputError(f"{selection.label} keeps no feature of these rows. Export another.")
        columns = [cleaning.columns[j] for j in kept]
        transformer = selection.last() if subset.transforms else None
        cell = CellUnit(study, self.backend, fold, self.chosen.model, kept, columns, transformer)
        detector, features, about = cell.fitted(table), [], self.about
        for j, column in zip(kept, detector.columns, strict=True):
            values = ["", *table.levels.get(j, ())]
            levels = None if column.levels is None else [values[code] for code in column.levels]
            features.append(Feature(table.names[j], *column.profile[:3], levels))
        model, classes = detector.model, table.target_names(study.multiclass)
        if held := getattr(model, "held_out_", None):
            budget = {"recall": None, "max_fpr": study.max_fpr or BENIGN_FPR}
            about = about | {"held_out": held | budget}
        threshold = None if study.multiclass else DEFAULT
        projection = detector.transformer and detector.transformer.projection_
        lite = Lite(model, features, study.scaling, classes, threshold, about, projection)
        counts = model.cluster_counts_ if isinstance(model, Clustering) else None
        return Fit(
            read_model(io.BytesIO(to_bytes(lite)), "the new model"), kept, fold.is_train, counts
        )

    def values(self, fit: Fit, rows: np.ndarray) -> np.ndarray:
        """Those rows, as the model would read them from a file."""
        values = self.table.take(rows, fit.kept)
        for i, (j, feature) in enumerate(zip(fit.kept, fit.lite.features, strict=True)):
            if feature.levels is not None:
                values[:, i] = feature.codes(["", *self.table.levels[j]])[values[:, i].astype(int)]
        return values

    def shares(self, fit: Fit, rows: np.ndarray) -> np.ndarray:
        parts = np.array_split(rows, 1 + len(rows) // _BATCH)
        return np.concatenate([fit.lite.shares(self.values(fit, part)) for part in parts])

    def _check_budget(self, among: np.ndarray, held_out: float) -> None:
        """``held_out`` is the share of the benign flows that can set the threshold."""
        max_fpr, benign = self.study.max_fpr or BENIGN_FPR, among & (self.table.labels == 0)
        if (distinct := self.table.distinct(benign)) * held_out * max_fpr < 1:
            raise InputError(
                f"--max-fpr {max_fpr:g} cannot be seen in {distinct:,} distinct benign flows. "
                f"Give more, or ask for at least {min(1.01 / distinct / held_out, 0.99):.3g}."
            )

    def _held_out(self, scores: np.ndarray, flagged: np.ndarray) -> HeldOut:
        table, held = self.table, ~np.isnan(scores)
        sides = (table.distinct(held & side) for side in (table.labels > 0, table.labels == 0))
        return HeldOut(table.labels[held], scores[held], flagged[held], *sides)

    def _unseen_scores(
        self, shipped: Fit | None, among: np.ndarray, in_full: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """For some rows, and NaN for the others, what a model that has not seen them says.

        Models fitted in the same way stand in for the shipped one, unless another start would give
        other scores. Only ``in_full`` are the rows enough for a threshold, and selected for anew.
        """
        table, rows = self.table, np.flatnonzero(among)
        scores, flagged = np.full(len(among), np.nan), np.zeros(len(among), bool)

        def keep(fit: Fit, tested: np.ndarray, shares: np.ndarray) -> None:
            scores[tested], flagged[tested] = 1 - shares[:, 0], fit.lite.called(shares) > 0

        if shipped and shipped.lite.model.start_matters:
            keep(shipped, rows, self._left_out_of_their_clusters(shipped, rows))
            return scores, flagged
        seed, enough = fit_seed(self.study, 0), 100 / (self.study.max_fpr or self.study.fpr_margin)
        parts = assign_parts(table.groups[rows], table.labels[rows], [1 / PARTS] * PARTS, seed)
        settled = [f.name for f in shipped.lite.features] if shipped and not in_full else ()
        for part in np.unique(parts) if parts.min() < parts.max() else ():
            is_train, tested = among.copy(), rows[parts == part]
            is_train[tested] = False
            fit = self.fit(is_train, settled)
            keep(fit, tested, self.shares(fit, tested))
            benign = table.distinct(~np.isnan(scores) & (table.labels == 0))
            if not in_full or benign >= max(ENOUGH_BENIGN, enough):
                break
        return scores, flagged

    def _left_out_of_their_clusters(self, fit: Fit, rows: np.ndarray) -> np.ndarray:
        """Clusters are found without labels, so a row is unseen once its copies are not counted."""
        model, table = fit.lite.model, self.table
        if fit.cluster_counts is None or self.study.benign_only:
            return self.shares(fit, rows)
        assert isinstance(model, Clustering)
        parts = np.array_split(rows, 1 + len(rows) // _BATCH)
        clusters = np.concatenate(
            [model.clusters_of(fit.lite.detector.encode(self.values(fit, part))) for part in parts]
        )
        y = (np.cumsum(model.present_) - 1)[table.targets(self.study.multiclass)[0][rows]]
        pairs = np.unique(table.groups[rows] * (y.max() + 1) + y, return_inverse=True)[1]
        counts = fit.cluster_counts[clusters].astype(np.float64)
        counts[np.arange(len(rows)), y] -= np.bincount(pairs, fit.is_train[rows])[pairs]
        counts = counts.clip(0) * (1 if model.class_weights_ is None else model.class_weights_)
        # A row alone in its cluster has no other to speak for it, and counts as called wrongly.
        alone = np.flatnonzero(~counts.any(axis=1))
        counts[alone, np.where(y[alone] > 0, 0, -1)] = 1
        shares = np.zeros((len(rows), len(model.present_)))
        shares[:, model.present_] = counts / counts.sum(axis=1, keepdims=True)
        return shares

    def _sketched(self, fit: Fit, among: np.ndarray, unseen: np.ndarray) -> Lite:
        """With what drift is judged by, and what explanations need."""
        lite, rows = fit.lite, np.flatnonzero(among)
        by_class, mix = rows_by_class(self.table.labels[rows])
        drawn = rows[np.concatenate(by_class)]
        places = np.split(np.arange(len(drawn)), np.cumsum(list(map(len, by_class)))[:-1])
        values = self.values(fit, drawn)
        sketch = sketch_of(values.T, places, mix)
        cut = DEFAULT if lite.threshold is None else lite.threshold
        edges, seen = np.array([cut / 2, cut, (1 + cut) / 2]), 1 - lite.shares(values)[:, 0]
        fresh = [found[~np.isnan(found)] for found in (unseen[drawn[at]] for at in places)]
        as_fitted = curve_of([seen[at] for at in places], edges)
        scores = curve_of(
            [f if len(f) else seen[at] for f, at in zip(fresh, places, strict=True)], edges
        )
        # Other fits gave those scores, and to fewer rows.
        luck = 1.5 / np.sqrt([max(len(found), 1) for found in fresh])
        scores = scores._replace(slack=np.abs(scores.shares - as_fitted.shares).max(axis=0) + luck)
        features = [
            replace(feature, benign=_usual(feature, column[places[0]]))
            for feature, column in zip(lite.features, values.T, strict=True)
        ]
        sample = rows[stratified_sample(self.table.labels[rows], 5 * CLASS_ROWS, 0)]
        return replace(
            lite,
            features=features,
            sketch=sketch._replace(curves=[*sketch.curves, scores]),
            node_scores=node_scores(lite, self.values(fit, sample)),
        )


def _usual(feature: Feature, benign: np.ndarray) -> float:
    if feature.levels is not None:
        return float(np.bincount(benign.astype(np.int64)).argmax())
    present = benign[~np.isnan(benign)]
    return float(np.quantile(present, 0.5, method="nearest")) if len(present) else feature.median
