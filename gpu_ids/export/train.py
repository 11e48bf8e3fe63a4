"""Refit one configuration of a run on all its training rows."""

import io
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gpu_ids.backends import Backend, get_backend
from gpu_ids.candidates import SELECTOR
from gpu_ids.candidates.specs import parse_one
from gpu_ids.data.dataset import Dataset
from gpu_ids.data.dialects import extractor_of
from gpu_ids.errors import InputError
from gpu_ids.evaluation.splits import assign_parts
from gpu_ids.execution.machine import versions
from gpu_ids.export.configuration import Configuration
from gpu_ids.export.file import read_model, to_bytes
from gpu_ids.export.lite import Feature, Lite
from gpu_ids.export.threshold import DEFAULT, HeldOut, can_show_margins, for_budget, within_margins
from gpu_ids.models.novelty import HELD_OUT
from gpu_ids.pipeline.table import Table, build_table
from gpu_ids.results.cells import KEY
from gpu_ids.results.run import Run
from gpu_ids.study.folds import fit_seed, make_fold
from gpu_ids.study.prepare import with_classes
from gpu_ids.study.units import CellUnit, CleanUnit, SelectUnit, Subset
from gpu_ids.study_options import BASELINE, BENIGN_FPR, Study
from gpu_ids.threads import limit_threads, thread_count

PARTS = 5
ENOUGH_BENIGN = 100_000
"""No further part is held out once this many benign rows have been."""
_FIGURES = "attack_recall fpr precision f1 accuracy roc_auc delta_recall delta_fpr time_saved"


def train(
    run: Run, data: Dataset, chosen: Configuration, backend: str, max_fpr: float | None
) -> Lite:
    row, study = chosen.row, replace(run.facts.study, avoided=None)
    table = build_table(replace(data, X=data.X[run.facts.features]), None)
    table = with_classes(table, study, data.name, [])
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
            key: None if pd.isna(row.get(key)) else row[key]
            for key in ("backend", "verdict", "lost_attacks", *_FIGURES.split())
        },
    }
    max_fpr = max_fpr or study.max_fpr
    if sets_its_own := study.benign_only or chosen.model.example().ignores_attacks:
        study = replace(study, max_fpr=max_fpr)
    trainer = _Trainer(study, backend, table, chosen, about)
    threshold = figures = None
    with limit_threads(thread_count()), get_backend(backend).device().explaining_memory():
        if sets_its_own:
            _check_budget(table, max_fpr or BENIGN_FPR, HELD_OUT[1])
        elif max_fpr:
            _check_budget(table, max_fpr, 1)
            threshold, figures = for_budget(trainer.held_out(max_fpr), max_fpr, chosen.model.label)
        # What a study found on a test file must not set the threshold.
        elif row.selection != BASELINE and (row.threshold != "kept" or study.has_test):
            everything = replace(chosen, selection=parse_one(BASELINE, SELECTOR, may_import=False))
            both = trainer.held_out(), replace(trainer, chosen=everything).held_out()
            if can_show_margins(both[0], study):
                threshold, figures = within_margins(*both, study)
        lite = trainer.fit(np.ones(len(data.y), bool), chosen.features)[0]
    return replace(
        lite,
        threshold=lite.threshold if threshold is None else threshold,
        about=lite.about | ({"held_out": figures} if figures else {}),
    )


def _check_budget(table: Table, max_fpr: float, held_out: float) -> None:
    """``held_out`` is the share of the benign flows that can set the threshold."""
    if (distinct := table.distinct(table.labels == 0)) * held_out * max_fpr < 1:
        raise InputError(
            f"--max-fpr {max_fpr:g} cannot be seen in {distinct:,} distinct benign flows. "
            f"Give more, or ask for at least {min(1.01 / distinct / held_out, 0.99):.3g}."
        )


def _other_implementations(
    run: Run, chosen: Configuration, backend: Backend
) -> list[dict[str, str]]:
    """For the model and the selection, where the refit is not by what the run measured."""
    cells = pd.concat([run.results, run.untimed]) if len(run.untimed) else run.results
    cell = cells[(cells[KEY] == chosen.row[KEY]).all(axis=1)].iloc[0]
    selecting = " + ".join(stage.label for stage in chosen.selection.stages(backend))
    parts = (
        ("model", cell.implementation, chosen.model.stages(backend)[0].label),
        ("selection", cell.select_implementation, selecting),
    )
    return [
        {"part": part, "measured": measured, "exported": exported}
        for part, measured, exported in parts
        if measured != exported and not (part == "selection" and chosen.features)
    ]


@dataclass(frozen=True, eq=False)
class _Trainer:
    study: Study
    backend: str
    table: Table
    chosen: Configuration
    about: dict[str, Any]

    def fit(self, is_train: np.ndarray, names: Collection[str] = ()) -> tuple[Lite, list[int]]:
        """The model as it will be once it is loaded, and its columns in the table. ``names`` are
        the features to use, where the study has settled them."""
        study, table, selection, model = (
            self.study,
            self.table,
            self.chosen.selection,
            self.chosen.model,
        )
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
        cell = CellUnit(study, self.backend, fold, model, kept, columns, transformer)
        detector = cell.fitted(table)
        features = []
        for j, column in zip(kept, detector.columns, strict=True):
            values = ["", *table.levels.get(j, ())]
            levels = None if column.levels is None else [values[code] for code in column.levels]
            features.append(Feature(table.names[j], *column.profile[:3], levels))
        classes, threshold = (
            table.target_names(study.multiclass),
            None if study.multiclass else DEFAULT,
        )
        about, projection = self.about, detector.transformer and detector.transformer.projection_
        if held := getattr(detector.model, "held_out_", None):
            about = about | {
                "held_out": held | {"recall": None, "max_fpr": study.max_fpr or BENIGN_FPR}
            }
        lite = Lite(detector.model, features, study.scaling, classes, threshold, about, projection)
        return read_model(io.BytesIO(to_bytes(lite)), "the new model"), kept

    def held_out(self, max_fpr: float | None = None) -> HeldOut:
        """The scores that models fitted in the same way give to rows that they have not seen."""
        table, benign = self.table, self.table.labels == 0
        parts = assign_parts(
            table.groups, table.labels, [1 / PARTS] * PARTS, fit_seed(self.study, 0)
        )
        scores, flagged = np.full(len(parts), np.nan), np.zeros(len(parts), bool)
        for part in np.unique(parts) if parts.min() < parts.max() else ():
            lite, kept = self.fit(parts != part)
            tested = np.flatnonzero(parts == part)
            for rows in np.array_split(tested, 1 + len(tested) // 250_000):
                values = table.take(rows, kept)
                for i, (j, feature) in enumerate(zip(kept, lite.features, strict=True)):
                    if feature.levels is not None:
                        values[:, i] = feature.codes(["", *table.levels[j]])[
                            values[:, i].astype(int)
                        ]
                shares = lite.shares(values)
                scores[rows], flagged[rows] = 1 - shares[:, 0], lite.called(shares) > 0
            enough = max(ENOUGH_BENIGN, 100 / (max_fpr or self.study.fpr_margin))
            if table.distinct(~np.isnan(scores) & benign) >= enough:
                break
        held = ~np.isnan(scores)
        sides = (table.distinct(held & side) for side in (~benign, benign))
        return HeldOut(table.labels[held], scores[held], flagged[held], *sides)
