"""Refit one configuration of a run on all its training rows."""

import io
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binom

from gpu_ids.backends import Backend, get_backend
from gpu_ids.data.dataset import Dataset
from gpu_ids.data.dialects import extractor_of
from gpu_ids.errors import InputError
from gpu_ids.evaluation.splits import assign_parts
from gpu_ids.execution.machine import versions
from gpu_ids.export.configuration import Configuration
from gpu_ids.export.file import read_model, to_bytes
from gpu_ids.export.lite import Feature, Lite
from gpu_ids.pipeline.table import Table, build_table
from gpu_ids.results.cells import KEY
from gpu_ids.results.run import Run
from gpu_ids.study.folds import fit_seed, make_fold
from gpu_ids.study.units import CellUnit, CleanUnit, SelectUnit
from gpu_ids.study_options import Study
from gpu_ids.threads import limit_threads, thread_count

PARTS = 5
ENOUGH_BENIGN = 100_000
"""No further part is held out once this many benign rows have been."""
SURE = 0.95
_FIGURES = "attack_recall fpr precision f1 accuracy roc_auc delta_recall delta_fpr time_saved"


def train(
    run: Run, data: Dataset, chosen: Configuration, backend: str, max_fpr: float | None
) -> Lite:
    row, study = chosen.row, replace(run.facts.study, avoided=None)
    table = build_table(replace(data, X=data.X[run.facts.features]), None)
    extractors = {extractor_of(origin.dialect) for origin in data.origins} - {""}
    about: dict[str, Any] = {
        "selection": row.selection,
        "model": row.model,
        "data": [{"name": file.name, "sha256": file.sha256} for file in data.origins],
        "rows": len(data.y),
        "synthetic": run.facts.synthetic,
        "label": data.label_column,
        "benign": sorted(map(str, data.labels[data.y == 0].unique())),
        "attacks": table.class_names[1:],
        "extractors": sorted(extractors),
        "trained_by": backend,
        "refitted": _other_implementations(run, chosen, get_backend(backend)),
        "versions": versions(),
        "study": {
            key: None if pd.isna(row[key]) else row[key]
            for key in ("backend", "verdict", "lost_attacks", *_FIGURES.split())
        },
    }
    trainer = _Trainer(study, backend, table, chosen, about)
    with limit_threads(thread_count()), get_backend(backend).device().explaining_memory():
        calibrated = trainer.calibrate(max_fpr) if max_fpr else None
        lite = trainer.fit(np.ones(len(data.y), bool))[0]
    if calibrated:
        threshold, figures = calibrated
        return replace(lite, threshold=threshold, about=lite.about | {"held_out": figures})
    return lite


def _other_implementations(
    run: Run, chosen: Configuration, backend: Backend
) -> list[dict[str, str]]:
    """For the model and the selection, where the refit is not by what the run measured."""
    cell = run.results[(run.results[KEY] == chosen.row[KEY]).all(axis=1)].iloc[0]
    selecting = " + ".join(stage.label for stage in chosen.selection.stages(backend))
    parts = (
        ("model", cell.implementation, chosen.model.stages(backend)[0].label),
        ("selection", cell.select_implementation, selecting),
    )
    return [
        {"part": part, "measured": measured, "exported": exported}
        for part, measured, exported in parts
        if measured != exported
    ]


@dataclass(frozen=True, eq=False)
class _Trainer:
    study: Study
    backend: str
    table: Table
    chosen: Configuration
    about: dict[str, Any]

    def fit(self, is_train: np.ndarray) -> tuple[Lite, list[int]]:
        """The model as it will be once it is loaded, and its columns in the table."""
        study, table, selection, model = (
            self.study,
            self.table,
            self.chosen.selection,
            self.chosen.model,
        )
        # Seeded and balanced as the run's first fit, so with a test file it is the very same model.
        fold = make_fold(table, study, 0, "", is_train, ~is_train)
        cleaning = CleanUnit(study, self.backend, fold).run(table).cleaning
        kept = SelectUnit(study, self.backend, fold, selection, cleaning, []).run(table).kept
        if not kept:
            raise InputError(f"{selection.label} keeps no feature of these rows. Export another.")
        columns = [cleaning.columns[j] for j in kept]
        cell = CellUnit(study, self.backend, fold, model, kept, columns)
        fitted = cell.fitted(table, model, fold.train).model

        features = []
        for j, column in zip(kept, columns, strict=True):
            names = ["", *table.levels.get(j, ())]
            levels = None if column.levels is None else [names[code] for code in column.levels]
            features.append(Feature(table.names[j], *column.profile[:3], levels))
        names = table.class_names if study.multiclass else ["benign", "attack"]
        threshold = None if study.multiclass else 0.5
        lite = Lite(fitted, features, study.scaling, names, threshold, self.about)
        return read_model(io.BytesIO(to_bytes(lite)), "the new model"), kept

    def calibrate(self, max_fpr: float) -> tuple[float, dict[str, Any]]:
        """A threshold from the scores that models fitted in the same way give rows held out."""
        table, benign = self.table, self.table.labels == 0
        if (distinct := table.distinct(benign)) * max_fpr < 1:
            raise InputError(
                f"--max-fpr {max_fpr:g} cannot be seen in {distinct:,} distinct benign flows. "
                f"Give more, or ask for at least {min(1.01 / distinct, 0.99):.3g}."
            )
        parts = assign_parts(
            table.groups, table.labels, [1 / PARTS] * PARTS, fit_seed(self.study, 0)
        )
        scores = np.full(len(parts), np.nan)
        for part in np.unique(parts):
            lite, kept = self.fit(parts != part)
            tested = np.flatnonzero(parts == part)
            for rows in np.array_split(tested, 1 + len(tested) // 250_000):
                values = table.take(rows, kept)
                for i, (j, feature) in enumerate(zip(kept, lite.features, strict=True)):
                    if feature.levels is not None:
                        values[:, i] = feature.codes(["", *table.levels[j]])[
                            values[:, i].astype(int)
                        ]
                scores[rows] = 1 - lite.shares(values)[:, 0]
            held = ~np.isnan(scores)
            if (distinct := table.distinct(held & benign)) >= max(ENOUGH_BENIGN, 100 / max_fpr):
                break
        threshold = threshold_for(scores[held & benign], distinct, max_fpr)
        recall, fpr = (np.mean(scores[held & side] > threshold) for side in (~benign, benign))
        if not recall:
            raise InputError(
                f"{self.chosen.model.label} cannot meet --max-fpr {max_fpr:g} and still flag an "
                f"attack: {np.mean(scores[held & benign] >= threshold):.2%} of the benign flows "
                "score as high as any. Allow more, or export another model."
            )
        return threshold, {
            "max_fpr": max_fpr,
            "rows": int(held.sum()),
            "recall": recall,
            "fpr": fpr,
        }


def threshold_for(benign_scores: np.ndarray, distinct: int, max_fpr: float) -> float:
    """The lowest score that so few benign rows pass that their true share is surely in bounds."""
    allowed = max(binom.ppf(1 - SURE, distinct, max_fpr) - 1, 0) / distinct
    return float(np.sort(benign_scores)[::-1][int(allowed * len(benign_scores))])
