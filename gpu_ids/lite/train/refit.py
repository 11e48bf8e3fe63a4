"""Refit one configuration of a run on all its training rows, and test it on flows it never saw."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpu_ids.backends import Backend, get_backend
from gpu_ids.data.dataset import Dataset
from gpu_ids.data.names import label_rank
from gpu_ids.errors import InputError, join_truncated
from gpu_ids.execution.machine import versions
from gpu_ids.lite.format.contents import LiteContents
from gpu_ids.lite.train.configuration import ExportTarget
from gpu_ids.lite.train.tested import figures_on
from gpu_ids.lite.train.trainer import TrainedLite, Trainer
from gpu_ids.pipeline.table import build_table
from gpu_ids.results.cells import KEY
from gpu_ids.results.run import RunRecord
from gpu_ids.study.hard_splits import by_time
from gpu_ids.study.prepare import table_for_study

_FIGURES = "attack_recall fpr precision f1 accuracy roc_auc delta_recall delta_fpr time_saved"
"""The columns of the study's summary that the model file records."""


def train(
    run: RunRecord,
    data: Dataset,
    test: Dataset | None,
    chosen: ExportTarget,
    backend: str,
    max_fpr: float | None,
) -> LiteContents:
    """Return the lite model of the chosen configuration.

    It is tested on ``test`` if that is given, or else on the later flows of a split by time.
    """
    study = replace(run.facts.study, avoided=None, max_fpr=max_fpr or run.facts.study.max_fpr)
    table = build_table(replace(data, X=data.X[run.facts.features]), None)
    table = table_for_study(table, study, data, [])
    trainer = Trainer(study, backend, table, chosen, _describe_training(run, data, chosen, backend))
    all_rows = np.ones(len(table.labels), bool)
    with get_backend(backend).device().explaining_memory():
        fit = trainer.train(all_rows, chosen.features)
        tested = None
        if test:
            tested = _figures_on_test_file(trainer, fit, data, test)
        elif study.split == "time":
            # The shipped model has seen the later flows, so one made in the same way stands in.
            ((where, past, future),) = by_time(table, data, study, study.seed, [])
            is_searched = chosen.row.selection in set(run.search.selection)
            earlier = trainer.train(past, chosen.features if is_searched else ())
            tested = figures_on(trainer, earlier, np.flatnonzero(future), where)
    checked = {"tested": tested} if tested or run.facts.test else {}
    features = [replace(feature, folds_case=data.folds_case) for feature in fit.lite.features]
    return replace(fit.lite, features=features, about=fit.lite.about | checked)


def _figures_on_test_file(
    trainer: Trainer, fit: TrainedLite, data: Dataset, test: Dataset
) -> dict[str, Any]:
    """Score the test flows. They get a table of their own, so none reaches the model."""
    names = [feature.name for feature in fit.lite.features]
    both = build_table(replace(data, X=data.X[names]), test)
    if lacking := [name for name in names if name not in both.names]:
        raise InputError(f"{test.name}: it lacks {join_truncated(lacking)}. Give another --test.")
    rows = np.arange(both.given_rows, len(both.labels))
    fit = fit._replace(kept=list(range(len(names))))
    return figures_on(replace(trainer, table=both), fit, rows, Path(test.name).name)


def _describe_training(
    run: RunRecord, data: Dataset, chosen: ExportTarget, backend: str
) -> dict[str, Any]:
    """Return ``about``: the data, the software, and what the study measured."""
    row = chosen.row
    return {
        "selection": row.selection,
        "model": row.model,
        "data": [{"name": Path(file.name).name, "sha256": file.sha256} for file in data.origins],
        "rows": len(data.y),
        "synthetic": run.facts.synthetic,
        "label": data.label_column,
        "not_labels": [name for name in run.facts.features if label_rank(name) is not None],
        "layout": data.layout,
        "benign": sorted(map(str, data.labels[data.y == 0].unique())),
        "attacks": sorted(map(str, data.labels[data.y > 0].unique())),
        "extractors": data.extractors,
        "trained_by": backend,
        "refitted": _other_implementations(run, chosen, get_backend(backend)),
        "versions": versions(),
        "study": {
            key: None if pd.isna(row.get(key)) else row[key]
            for key in ("backend", "verdict", "lost_attacks", *_FIGURES.split())
        },
    }


def _other_implementations(
    run: RunRecord, chosen: ExportTarget, backend: Backend
) -> list[dict[str, str]]:
    """List the stages that are refitted by other code than the study measured."""
    cells = pd.concat([run.results, run.untimed]) if len(run.untimed) else run.results
    cell = cells[(cells[KEY] == chosen.row[KEY]).all(axis=1)].iloc[0]
    selecting = " + ".join(stage.label for stage in chosen.selection.stages(backend))
    keeps_list = chosen.features or chosen.selection.steps[-1].name == "list"
    parts = (
        ("model", cell.implementation, chosen.model.stages(backend)[0].label),
        ("selection", cell.select_implementation, selecting),
    )
    return [
        {"part": part, "measured": measured, "exported": exported}
        for part, measured, exported in parts
        if measured != exported and not (part == "selection" and keeps_list)
    ]
