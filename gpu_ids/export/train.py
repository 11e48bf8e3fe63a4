"""Refit one configuration of a run on all its training rows."""

import io
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binom

from gpu_ids.backends import Backend, Spec, get_backend, parse_models, parse_selections
from gpu_ids.data.dataset import Dataset
from gpu_ids.data.dialects import extractor_of
from gpu_ids.errors import InputError, nearest_name
from gpu_ids.evaluation.splits import assign_parts, balanced
from gpu_ids.export.file import read_model, to_bytes
from gpu_ids.export.lite import Feature, Lite
from gpu_ids.harness import record
from gpu_ids.harness.folder import Results
from gpu_ids.harness.folds import Fold
from gpu_ids.harness.study import Study
from gpu_ids.harness.units import CleanUnit, SelectUnit
from gpu_ids.prepare.resident import table_on
from gpu_ids.prepare.table import Table, build_table
from gpu_ids.threads import limit_threads, thread_count

PARTS = 5
ENOUGH_BENIGN = 100_000
"""No further part is held out once this many benign rows have been."""
SURE = 0.95
_FIGURES = "attack_recall fpr precision f1 accuracy roc_auc delta_recall delta_fpr time_saved"


def configuration(run: Results, select: str, model: str) -> pd.Series:
    """The row of the run's summary, whatever the spacing or the order of the options."""

    def same(typed: str, ran: pd.Series, parse: Any, kind: str) -> pd.Series:
        def meaning(text: str) -> list[Any]:
            return [[(step.name, step.options) for step in spec.steps] for spec in parse([text])]

        if not (found := ran.map(lambda text: meaning(text) == meaning(typed))).any():
            remedy = nearest_name(typed, ran.unique())
            raise InputError(f"{run.folder or 'the run'}: it has no {kind} '{typed}'. {remedy}")
        return found

    rows = run.summary[same(model, run.summary.model, parse_models, "model")]
    rows = rows[same(select, rows.selection, parse_selections, "selection")]
    row = rows.sort_values("backend", key=lambda names: names == "sklearn", kind="stable").iloc[0]
    if not row.folds_ok:
        raise InputError(f"{model} on {select} has no result ({row.reason}). Export another.")
    return row


def train(run: Results, data: Dataset, row: pd.Series, backend: str, max_fpr: float | None) -> Lite:
    known = {field.name for field in fields(Study)}
    options = {key: value for key, value in run.info["study"].items() if key in known}
    study = replace(Study(**options), as_published=False, threads=thread_count())
    table = build_table(replace(data, X=data.X[run.info["features"]]), None)
    specs = parse_selections([row.selection])[0], parse_models([row.model])[0]
    extractors = {extractor_of(origin.dialect) for origin in data.origins} - {""}
    about: dict[str, Any] = {
        "selection": row.selection,
        "model": row.model,
        "data": [{"name": own.name, "sha256": own.sha256} for own in data.origins],
        "rows": len(data.y),
        "synthetic": run.info["synthetic"],
        "label": data.label_column,
        "benign": sorted(map(str, data.labels[data.y == 0].unique())),
        "attacks": table.class_names[1:],
        "extractors": sorted(extractors),
        "trained_by": backend,
        "refitted": _other_implementations(run, row, get_backend(backend), *specs),
        "versions": record.versions(),
        "study": {
            key: None if pd.isna(row[key]) else row[key]
            for key in ("backend", "verdict", "lost_attacks", *_FIGURES.split())
        },
    }
    # The seed is the run's first, so with a test file this is the very model that it measured.
    trainer = _Trainer(study, backend, table, *specs, run.info["folds"][0]["seed"], about)
    with limit_threads(thread_count()):
        calibrated = trainer.calibrate(max_fpr) if max_fpr else None
        lite = trainer.fit(np.ones(len(data.y), bool))[0]
    if calibrated:
        threshold, figures = calibrated
        return replace(lite, threshold=threshold, about=lite.about | {"held_out": figures})
    return lite


def _other_implementations(
    run: Results, row: pd.Series, backend: Backend, selection: Spec, model: Spec
) -> list[dict[str, str]]:
    """For the model and the selection, where the refit is not by what the run measured."""
    keys = ["backend", "selection", "model"]
    cell = run.results[(run.results[keys] == row[keys]).all(axis=1)].iloc[0]
    selecting = " + ".join(stage.label for stage in backend.selection_stages(selection))
    parts = (
        ("model", cell.implementation, backend.stage(model.steps[0].name).label),
        ("selection", cell.select_implementation, selecting),
    )
    return [
        {"part": part, "measured": measured, "exported": exported}
        for part, measured, exported in parts
        if measured != exported
    ]


class _Trainer:
    def __init__(
        self,
        study: Study,
        backend: str,
        table: Table,
        selection: Spec,
        model: Spec,
        seed: int,
        about: dict[str, Any],
    ) -> None:
        self._study, self._backend, self._table = study, backend, table
        self._selection, self._model, self._seed, self._about = selection, model, seed, about

    def fit(self, is_train: np.ndarray) -> tuple[Lite, list[int]]:
        """The model as it will be once it is loaded, and its columns in the table."""
        study, table, backend = self._study, self._table, get_backend(self._backend)
        y, classes = table.targets(study.multiclass)
        is_train = balanced(y, is_train, self._seed) if study.balance else is_train
        fold = Fold(0, self._seed, "", is_train, ~is_train)
        cleaning = CleanUnit(study, self._backend, fold).run(table).cleaning
        kept = SelectUnit(study, self._backend, fold, self._selection, cleaning, []).run(table).kept
        if not kept:
            raise InputError(
                f"{self._selection.text} keeps no feature of these rows. Export another."
            )
        model, columns = backend.model(self._model, self._seed), [cleaning.columns[j] for j in kept]
        encode, encoding = backend.encoder(model).run, model.encoding(columns, study.scaling)
        X = encode(table_on(model.device(), table).to_encode(fold.train, kept), encoding)
        model.fit_prepared(X, y[is_train], classes, table.nominal[kept])

        features = []
        for j, column in zip(kept, columns, strict=True):
            names = ["", *table.levels.get(j, ())]
            levels = None if column.levels is None else [names[code] for code in column.levels]
            features.append(Feature(table.names[j], *column.profile[:3], levels))
        names = table.class_names if study.multiclass else ["benign", "attack"]
        threshold = None if study.multiclass else 0.5
        lite = Lite(model, features, study.scaling, names, threshold, self._about)
        return read_model(io.BytesIO(to_bytes(lite)), "the new model"), kept

    def calibrate(self, max_fpr: float) -> tuple[float, dict[str, Any]]:
        """A threshold from the scores that models fitted in the same way give rows held out."""
        table, benign = self._table, self._table.labels == 0
        if (distinct := table.distinct(benign)) * max_fpr < 1:
            raise InputError(
                f"--max-fpr {max_fpr:g} cannot be seen in {distinct:,} distinct benign flows. "
                f"Give more, or ask for at least {min(1.01 / distinct, 0.99):.3g}."
            )
        parts = assign_parts(table.groups, table.labels, [1 / PARTS] * PARTS, self._seed)
        scores = np.full(len(parts), np.nan)
        for part in np.unique(parts):
            lite, kept = self.fit(parts != part)
            for rows in np.array_split(
                own := np.flatnonzero(parts == part), 1 + len(own) // 250_000
            ):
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
                f"{self._model.text} cannot meet --max-fpr {max_fpr:g} and still flag an attack: "
                f"{np.mean(scores[held & benign] >= threshold):.2%} of the benign flows score as "
                "high as any. Allow more, or export another model."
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
