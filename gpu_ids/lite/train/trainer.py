"""Fit a lite model: select features, fit, set the threshold and sketch the training flows."""

import io
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from gpu_ids.errors import InputError
from gpu_ids.evaluation.sketch import CLASS_ROWS, Curve, curve_of, rows_by_class, sketch_of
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
    """A fitted lite model, with the columns of the training table that it reads."""

    lite: LiteContents
    """The model, exactly as it will be once it is saved and loaded."""
    kept: list[int]
    """The index in the table of each of its features."""


@dataclass(frozen=True, eq=False)
class Trainer:
    """Fits one configuration to rows of a table.

    ``study.max_fpr``, if set, decides the threshold.
    """

    study: Study
    backend: str
    table: Table
    chosen: ExportTarget
    about: dict[str, Any]

    def train(self, training: np.ndarray, names: Collection[str]) -> TrainedLite:
        """Fit a model to the rows in the mask ``training``.

        ``names`` are its features. If there are none, they are selected from those rows.
        """
        study = self.study
        row = self.chosen.row
        sets_its_own = sets_its_own_threshold(study, self.chosen.model)
        if sets_its_own or study.max_fpr:
            self._check_budget(training, HELD_OUT[1] if sets_its_own else 1)
        must_move = row.selection != BASELINE and row.threshold != KEPT
        needs_threshold = not sets_its_own and bool(study.max_fpr or must_move)
        deployment = self._deployment(training, names)
        shipped = deployment.fit(training)
        lite = self._as_lite(shipped)
        unseen = deployment.unseen(training, shipped, most_parts=PARTS if needs_threshold else 1)
        if needs_threshold:
            lite = self._with_threshold(lite, deployment.threshold(training, unseen), unseen)
        return TrainedLite(
            self._with_sketch(TrainedLite(lite, shipped.kept), training, unseen), shipped.kept
        )

    def _deployment(self, training: np.ndarray, names: Collection[str]) -> Deployment:
        """Prepare to fit on the named features, or on those selected from these rows."""
        study = self.study
        table = self.table
        selection = self.chosen.selection
        subset = Subset([j for j, name in enumerate(table.names) if name in names])
        if not subset.kept or any(step.name == "pca" for step in selection.steps):
            # Seeded and balanced as the run's first fit, so a test file gives the very same list.
            fold = make_fold(table, study, 0, "", training, ~training)
            cleaning = CleanUnit(study, self.backend, fold).run(table).cleaning
            subset = SelectUnit(study, self.backend, fold, selection, cleaning, []).run(table)
        if not subset.kept:
            raise InputError(f"{selection.label} keeps no feature of these rows. Export another.")
        transformer = selection.last() if subset.transforms else None
        return Deployment(study, self.backend, table, self.chosen.model, subset.kept, transformer)

    def _with_threshold(
        self, lite: LiteContents, threshold: Threshold, unseen: HeldOut
    ) -> LiteContents:
        """Give the model its threshold, and refuse one at which it flags no attack."""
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
        """Convert a detector, and pass it through the file format so that the two cannot differ."""
        study = self.study
        table = self.table
        detector, kept, _ = fitted
        about = self.about
        features = []
        for j, column in zip(kept, detector.columns, strict=True):
            values = ["", *table.levels.get(j, ())]
            levels = None if column.levels is None else [values[code] for code in column.levels]
            features.append(Feature(table.names[j], *column.profile[:3], levels))
        model = detector.model
        classes = table.target_names(study.multiclass)
        if held := getattr(model, "held_out_", None):
            budget = {"recall": None, "max_fpr": study.max_fpr or BENIGN_FPR}
            about = about | {"held_out": held | budget}
        threshold = None if study.multiclass else DEFAULT
        projection = detector.transformer.projection_ if detector.transformer else None
        lite = LiteContents(model, features, study.scaling, classes, threshold, about, projection)
        return read_model(io.BytesIO(to_bytes(lite)), "the new model")

    def values(self, fit: TrainedLite, rows: np.ndarray) -> np.ndarray:
        """Return rows of the table, coded as the model would read them from a file."""
        values = self.table.take(rows, fit.kept)
        for i, (j, feature) in enumerate(zip(fit.kept, fit.lite.features, strict=True)):
            if feature.levels is not None:
                values[:, i] = feature.codes(["", *self.table.levels[j]])[values[:, i].astype(int)]
        return values

    def shares(self, fit: TrainedLite, rows: np.ndarray) -> np.ndarray:
        """Return the model's class probabilities for rows of the table."""
        parts = np.array_split(rows, 1 + len(rows) // BATCH_ROWS)
        return np.concatenate([fit.lite.shares(self.values(fit, part)) for part in parts])

    def _check_budget(self, training: np.ndarray, held_out: float) -> None:
        """Refuse a false-positive budget that is too small for the benign flows to show.

        ``held_out`` is the share of them on which the threshold is set.
        """
        max_fpr = self.study.max_fpr or BENIGN_FPR
        benign = training & (self.table.labels == 0)
        if (distinct := self.table.distinct(benign)) * held_out * max_fpr < 1:
            raise InputError(
                f"--max-fpr {max_fpr:g} cannot be seen in {distinct:,} distinct benign flows. "
                f"Give more, or ask for at least {min(1.01 / distinct / held_out, 0.99):.3g}."
            )

    def _with_sketch(self, fit: TrainedLite, training: np.ndarray, held: HeldOut) -> LiteContents:
        """Add the training distributions and typical values that drift and explanations need."""
        lite = fit.lite
        rows = np.flatnonzero(training)
        by_class, mix = rows_by_class(self.table.labels[rows])
        drawn = rows[np.concatenate(by_class)]
        # For each class, the positions of its rows among those drawn.
        places = np.split(np.arange(len(drawn)), np.cumsum(list(map(len, by_class)))[:-1])
        values = self.values(fit, drawn)
        sketch = sketch_of(values.T, places, mix)
        held_out_scores = np.full(len(training), np.nan)
        held_out_scores[held.rows] = held.scores
        scores = _score_distribution(lite, values, held_out_scores[drawn], places)
        features = [
            replace(feature, benign=_typical_benign_value(feature, column[places[0]]))
            for feature, column in zip(lite.features, values.T, strict=True)
        ]
        sample = rows[stratified_sample(self.table.labels[rows], 5 * CLASS_ROWS, 0)]
        return replace(
            lite,
            features=features,
            sketch=sketch._replace(curves=[*sketch.curves, scores]),
            node_scores=node_scores(lite, self.values(fit, sample)),
        )


def _score_distribution(
    lite: LiteContents, values: np.ndarray, held_out_scores: np.ndarray, places: list[np.ndarray]
) -> Curve:
    """Return each class's distribution of scores, with the slack that the drift test allows it.

    A model is overconfident on its own training rows, so held-out scores are used where a class has
    any. ``held_out_scores`` is NaN for the other rows, and ``places`` lists each class's rows.
    """
    threshold = DEFAULT if lite.threshold is None else lite.threshold
    edges = np.array([threshold / 2, threshold, (1 + threshold) / 2])
    training_scores = 1 - lite.shares(values)[:, 0]
    in_sample = [training_scores[rows] for rows in places]
    held_out = [held_out_scores[rows][~np.isnan(held_out_scores[rows])] for rows in places]
    best = [new if len(new) else old for new, old in zip(held_out, in_sample, strict=True)]
    curve = curve_of(best, edges)
    # The held-out scores come from other fits and from fewer rows, so allow for both.
    between_fits = np.abs(curve.shares - curve_of(in_sample, edges).shares).max(axis=0)
    sampling_error = 1.5 / np.sqrt([max(len(scores), 1) for scores in held_out])
    return curve._replace(slack=between_fits + sampling_error)


def _typical_benign_value(feature: Feature, benign: np.ndarray) -> float:
    if feature.levels is not None:
        return float(np.bincount(benign.astype(np.int64)).argmax())
    present = benign[~np.isnan(benign)]
    return float(np.quantile(present, 0.5, method="nearest")) if len(present) else feature.median
