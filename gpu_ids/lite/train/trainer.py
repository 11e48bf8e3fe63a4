"""Fit one configuration to some rows of a table, set its threshold, and sketch those rows."""

import io
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from gpu_ids.errors import InputError
from gpu_ids.evaluation.sketch import CLASS_ROWS, curve_of, rows_by_class, sketch_of
from gpu_ids.evaluation.splits import stratified_sample
from gpu_ids.judge.comparison import KEPT
from gpu_ids.judge.threshold import DEFAULT, HeldOut, Threshold
from gpu_ids.lite.format.contents import Feature, LiteContents
from gpu_ids.lite.format.file import read_model, to_bytes
from gpu_ids.lite.serve.explain import node_scores
from gpu_ids.lite.train.configuration import ExportTarget
from gpu_ids.models.novelty import HELD_OUT
from gpu_ids.pipeline.table import Table
from gpu_ids.study.deployment import (
    BATCH_ROWS,
    PARTS,
    Deployment,
    FittedDetector,
    sets_its_own_threshold,
)
from gpu_ids.study.folds import make_fold
from gpu_ids.study.units import CleanUnit, SelectUnit, Subset
from gpu_ids.study_options import BASELINE, BENIGN_FPR, Study


class TrainedLite(NamedTuple):
    lite: LiteContents
    """As it will be once it is loaded."""
    kept: list[int]
    """Its columns in the table."""


@dataclass(frozen=True, eq=False)
class Trainer:
    """``study.max_fpr`` is the budget to set the threshold for, if there is one."""

    study: Study
    backend: str
    table: Table
    chosen: ExportTarget
    about: dict[str, Any]

    def finished(self, among: np.ndarray, names: Collection[str]) -> TrainedLite:
        """The model of that mask's rows. ``names`` are its features, where those are settled."""
        study, row = self.study, self.chosen.row
        sets_its_own = sets_its_own_threshold(study, self.chosen.model)
        if sets_its_own or study.max_fpr:
            self._check_budget(among, HELD_OUT[1] if sets_its_own else 1)
        must_move = row.selection != BASELINE and row.threshold != KEPT
        sets_here = not sets_its_own and bool(study.max_fpr or must_move)
        deployment = self._deployment(among, names)
        shipped = deployment.fit(among)
        lite = self._as_lite(shipped)
        unseen = deployment.unseen(among, shipped, most_parts=PARTS if sets_here else 1)
        if sets_here:
            lite = self._with_threshold(lite, deployment.threshold(among, unseen), unseen)
        return TrainedLite(
            self._sketched(TrainedLite(lite, shipped.kept), among, unseen), shipped.kept
        )

    def _deployment(self, among: np.ndarray, names: Collection[str]) -> Deployment:
        """The model on the named features; with no names, on those selected from these rows."""
        study, table, selection = self.study, self.table, self.chosen.selection
        subset = Subset([j for j, name in enumerate(table.names) if name in names])
        if not subset.kept or any(step.name == "pca" for step in selection.steps):
            # Seeded and balanced as the run's first fit, so a test file gives the very same list.
            fold = make_fold(table, study, 0, "", among, ~among)
            cleaning = CleanUnit(study, self.backend, fold).run(table).cleaning
            subset = SelectUnit(study, self.backend, fold, selection, cleaning, []).run(table)
        if not subset.kept:
            raise InputError(f"{selection.label} keeps no feature of these rows. Export another.")
        transformer = selection.last() if subset.transforms else None
        return Deployment(study, self.backend, table, self.chosen.model, subset.kept, transformer)

    def _with_threshold(
        self, lite: LiteContents, threshold: Threshold, unseen: HeldOut
    ) -> LiteContents:
        budget = self.study.max_fpr
        if budget and not threshold.figures.get("recall"):
            tied = np.mean(unseen.scores[unseen.labels == 0] >= (threshold.value or 0))
            raise InputError(
                f"{self.chosen.model.label} cannot meet --max-fpr {budget:g} and still flag an "
                f"attack: {tied:.2%} of the benign flows score as high as any. Allow more, or "
                "export another model."
            )
        if threshold.figures:
            lite = replace(lite, about=lite.about | {"held_out": threshold.figures})
        return lite if threshold.value is None else replace(lite, threshold=threshold.value)

    def _as_lite(self, fitted: FittedDetector) -> LiteContents:
        """The detector as it will be once it is saved and loaded."""
        study, table, (detector, kept, _) = self.study, self.table, fitted
        features, about = [], self.about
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
        lite = LiteContents(model, features, study.scaling, classes, threshold, about, projection)
        return read_model(io.BytesIO(to_bytes(lite)), "the new model")

    def values(self, fit: TrainedLite, rows: np.ndarray) -> np.ndarray:
        """Those rows, as the model would read them from a file."""
        values = self.table.take(rows, fit.kept)
        for i, (j, feature) in enumerate(zip(fit.kept, fit.lite.features, strict=True)):
            if feature.levels is not None:
                values[:, i] = feature.codes(["", *self.table.levels[j]])[values[:, i].astype(int)]
        return values

    def shares(self, fit: TrainedLite, rows: np.ndarray) -> np.ndarray:
        parts = np.array_split(rows, 1 + len(rows) // BATCH_ROWS)
        return np.concatenate([fit.lite.shares(self.values(fit, part)) for part in parts])

    def _check_budget(self, among: np.ndarray, held_out: float) -> None:
        """``held_out`` is the share of the benign flows that can set the threshold."""
        max_fpr, benign = self.study.max_fpr or BENIGN_FPR, among & (self.table.labels == 0)
        if (distinct := self.table.distinct(benign)) * held_out * max_fpr < 1:
            raise InputError(
                f"--max-fpr {max_fpr:g} cannot be seen in {distinct:,} distinct benign flows. "
                f"Give more, or ask for at least {min(1.01 / distinct / held_out, 0.99):.3g}."
            )

    def _sketched(self, fit: TrainedLite, among: np.ndarray, held: HeldOut) -> LiteContents:
        """With what drift is judged by, and what explanations need."""
        lite, rows = fit.lite, np.flatnonzero(among)
        unseen = np.full(len(among), np.nan)
        unseen[held.rows] = held.scores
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
