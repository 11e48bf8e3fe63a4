"""The report's tables, as text with a key to sort by."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gpu_ids.judge.classes import exact_figures
from gpu_ids.report.backend_results import BackendResults
from gpu_ids.report.charts.times import pareto_front
from gpu_ids.report.text import words
from gpu_ids.report.view import columns
from gpu_ids.report.view.columns import (
    TableCell,
    TableColumn,
    TextTable,
    by_columns,
    number,
    seconds,
    text_table,
)
from gpu_ids.study.latency import BATCHES


def _labels(rows: pd.DataFrame, on_the_front: Collection[Any] = ()) -> list[TableColumn]:
    def selection(row: Any) -> TableCell:
        aside = "Pareto front" if row.Index in on_the_front else ""
        return TableCell(
            words.short_label(row.selection, rows.selection), style="label", aside=aside
        )

    return [
        TableColumn(
            "Model", lambda row: TableCell(words.short_label(row.model, rows.model), style="label")
        ),
        TableColumn("Selection", selection),
    ]


def summary(side: BackendResults) -> TextTable:
    study, front = side.run.facts.study, pareto_front(side.done.total_s, side.done.skill)
    shown = [*_labels(side.summary, front), *columns.size(side), *columns.detection(side)]
    if study.multiclass:
        shown.append(columns.percent_of("Macro recall", "recall"))
    if not study.max_fpr:
        shown.append(
            TableColumn("Macro F1" if study.multiclass else "F1", lambda row: number(row.f1, ".3f"))
        )
    shown += [columns.change(side), columns.TIME, columns.SAVED, columns.VERDICT]
    return by_columns(f"Every configuration, on {side.name}", shown, side.summary)


def against(side: BackendResults) -> TextTable:
    shown = [
        *_labels(side.against),
        columns.change(side),
        columns.change_of("Δ recall", "delta_recall"),
        columns.change_of("Δ FPR", "delta_fpr"),
        columns.CHANGE_IN_F1,
        columns.SAVED,
        columns.VERDICT,
    ]
    return by_columns(
        f"Against {side.run.facts.study.against}, on {side.name}", shown, side.against
    )


def search(side: BackendResults) -> TextTable:
    shown = [
        *columns.size(side),
        *columns.detection(side),
        columns.change(side),
        columns.VERDICT,
        _WHY,
    ]
    return by_columns("Every size that the search tried", shown, side.search)


_WHY = TableColumn(
    "Why", lambda row: TableCell("" if pd.isna(row.reason) else row.reason, style="prose")
)


def doubts(side: BackendResults) -> TextTable:
    rows = side.done[side.done.verdict.isin(["close", "unclear"])]
    fits = TableColumn("Fits", lambda row: number(row.fits_compared, ".0f"))
    shown = [*_labels(rows), columns.VERDICT, fits, _WHY]
    return by_columns(f"What is only close or stays unclear, on {side.name}", shown, rows)


def exact_classes(side: BackendResults, model: str, selection: str) -> TextTable:
    """Under ``--multiclass``: how well each class is told from the others."""
    stored, rows = side.models.get((model, selection)), []
    if stored and side.run.facts.study.multiclass:
        confusion = np.array(stored["confusion"])
        figures, tested = exact_figures(confusion), confusion.sum(axis=1)
        flagged = confusion[:, 1:].sum(axis=1) / np.where(tested > 0, tested, np.nan)
        rows = [
            (name, number(count, ",.0f"), *(number(share, ".1%") for share in shares))
            for name, count, *shares in zip(
                side.run.details["classes"], tested, *figures.values(), flagged, strict=True
            )
        ]
    titles = ["Class", "Rows", "Precision", "Recall", "F1", "Flagged as any attack"]
    return text_table(f"Each class by its own name: {model} on {selection}", titles, rows)


def side_by_side(sides: Sequence[BackendResults]) -> TextTable:
    keys = dict.fromkeys(
        key for s in sides for key in zip(s.summary.model, s.summary.selection, strict=True)
    )
    found = [{(row.model, row.selection): row for row in side.done.itertuples()} for side in sides]

    def cells(row: Any) -> tuple[TableCell, TableCell]:
        if row is None:
            return number(None, ""), number(None, "")
        alarms = words.false_alarms(row.working_fpr, round(row.tested_benign), False)
        recall = number(row.working_recall, ".2%", aside=alarms)
        return recall, seconds(row.total_s, row.verdict)

    rows = ((*key, *(cell for group in found for cell in cells(group.get(key)))) for key in keys)
    titles = (
        f"{measure}, {side.name}"
        for side in sides
        for measure in (words.recall_name(side.run.facts.study), "Time")
    )
    return text_table("Side by side", ["Model", "Selection", *titles], rows)


def speed_ups(gains: pd.DataFrame, reference: str) -> TextTable:
    rows = (
        (*row[:3], *(number(gain, ",.1f", "×") for gain in row[3:])) for row in gains.to_numpy()
    )
    titles = ["On", "Model", "Selection", "Fewer features", "× backend", "= both"]
    return text_table(f"Times faster than {reference} on all features", titles, rows)


def stages(side: BackendResults) -> TextTable:
    names = ["select_s", "prepare_s", "fit_s", "predict_s"]
    rows = (
        (*row[:2], *map(seconds, row[2:]))
        for row in side.done[["model", "selection", *names]].to_numpy()
    )
    return text_table(
        "Seconds in each stage", "Model Selection Select Prepare Fit Predict".split(), rows
    )


def counts(side: BackendResults) -> TextTable:
    repeats, names = side.run.facts.study.repeats or 1, ["tp", "fp", "tn", "fn"]
    fits = side.results[side.results.status == "ok"].groupby(["model", "selection"], sort=False)
    rows = (
        (
            *key,
            *(number(n, ",.0f") for n in group[names].sum() / min(repeats, len(group))),
            *(number(group[name].mean(), ".4f") for name in ("roc_auc", "pr_auc")),
            number(group["recall_at_1pct_fpr"].mean(), ".2%"),
        )
        for key, group in fits
    )
    titles = "Model,Selection,Caught,False alarms,Passed,Missed,ROC AUC,PR AUC,Recall at 1% FPR"
    return text_table(
        "Confusion counts and areas, for every configuration", titles.split(","), rows
    )


def class_recall(side: BackendResults) -> list[TextTable]:
    tables, study = [], side.run.facts.study
    what = f"{words.recall_name(study)} {words.judged_at(study) if study.max_fpr else ''}".strip()

    def bounds(row: Any) -> str:
        low, high = 100 * row.judged_recall_low, 100 * row.judged_recall_high
        return words.bounds(low, high, 1, "") if study.max_fpr else ""

    def cell(row: Any) -> TableCell:
        if row is None:
            return number(None, "")
        if row.lost:
            return number(row.shown, ".1%", style="lost", aside="lost")
        return number(row.shown, ".1%", aside=bounds(row))

    for model, group in side.per_class.groupby("model", sort=False):
        selections, kinds = list(group.selection.unique()), defaultdict[Any, dict[str, Any]](dict)
        by_size = group.rename(columns={"class": "name"}).sort_values(
            "rows", ascending=False, kind="stable"
        )
        for row in by_size.itertuples():
            kinds[row.level, row.name][row.selection] = row
        rows = []
        for (level, name), kind in kinds.items():
            is_new = not any(row.in_training for row in kind.values())
            aside = "family" if level == "family" else "not in training" if is_new else ""
            tested = number(max(row.rows for row in kind.values()), ",")
            rows.append(
                [TableCell(name, aside=aside), tested, *map(cell, map(kind.get, selections))]
            )
        tables.append(text_table(f"{what} by class: {model}", ["Class", "Rows", *selections], rows))
    return tables


def selectors(side: BackendResults) -> TextTable:
    subsets = side.done[side.done.selection != "all"].groupby("selection", sort=False)
    rows = (
        (
            name,
            TableCell(words.feature_count(group.n_features.mean()), group.n_features.mean()),
            number(group.stability.mean(), "z.2f"),
            seconds(group.select_s.mean()),
            ", ".join(group.model[group.beats_random == "yes"]) or "-",
        )
        for name, group in subsets
    )
    titles = ["Selection", "Features", "Stability", "Time", "Beats random subsets under"]
    return text_table("The selectors", titles, rows)


def kept(shares: pd.DataFrame) -> TextTable:
    rows = ((name, *(number(share, ".0%") for share in group)) for name, group in shares.iterrows())
    return text_table("Every feature that was chosen", ["Feature", *shares], rows)


def serving(side: BackendResults) -> TextTable:
    def latency(batch: dict[str, Any] | None) -> TableCell:
        if not batch:
            return number(None, "")
        slow, calls = seconds(batch["p99_s"]).text, batch["calls"]
        aside = f"p99 {slow}" if calls >= 100 else f"p99 {slow} ({calls} calls)"
        return seconds(batch["median_s"], aside if calls > 1 else "one call")

    rows = []
    for row in side.done.itertuples():
        stored = side.models.get((row.model, row.selection), {})
        batches = {batch["rows"]: batch for batch in stored.get("batches", ())}
        largest = batches.get(BATCHES[-1])
        tested = row.tp + row.fp + row.tn + row.fn
        rate = BATCHES[-1] / largest["median_s"] if largest else tested / row.predict_s
        size = stored.get("bytes", float("nan"))
        rows.append(
            (
                row.model,
                row.selection,
                number(float(f"{rate:.3g}"), ",.0f", aside="" if largest else "predicting only"),
                *(latency(batches.get(size)) for size in BATCHES),
                TableCell(words.size(size), size),
            )
        )
    latencies = (f"Batch of {size:,}" for size in BATCHES)
    return text_table(
        f"Serving, on {side.name}",
        ["Model", "Selection", "Flows a second", *latencies, "Model size"],
        rows,
    )


def stopped(side: BackendResults) -> TextTable:
    cells = side.results[side.results.status != "ok"]
    grouped = cells.groupby(["model", "selection", "status", "reason"], sort=False).size()
    rows = (
        (*key[:3], number(count, ","), TableCell(key[3], style="prose"))
        for key, count in grouped.items()
    )
    return text_table(
        "Cells without a result", ["Model", "Selection", "Status", "Cells", "Reason"], rows
    )


def comparison(frame: pd.DataFrame) -> TextTable:
    rows = (
        (item, metric, *(TableCell(words.figure(metric, value), value) for value in figures))
        for item, metric, *figures in frame.to_numpy()
    )
    titles = ["Item", "Metric", "Published", "As published", "Leak-free"]
    return text_table("The paper's figures, and ours", titles, rows)


def comparison_by_item(frame: pd.DataFrame) -> Iterator[TextTable]:
    """A row for each item, with its first three metrics; a table for each kind of item."""
    sides = {"published": "published", "as_published": "as published", "leak_free": "leak-free"}
    kinds = frame.groupby("item").metric.transform(",".join)
    for _, group in frame.groupby(kinds, sort=False):
        figures, metrics = group.set_index(["item", "metric"]), group.metric.unique()[:3]
        shown = [
            (metric, side)
            for metric in metrics
            for side in sides
            if group[side][group.metric == metric].notna().any()
        ]
        rows = (
            [item]
            + [
                TableCell(words.figure(metric, value := figures.at[(item, metric), side]), value)
                for metric, side in shown
            ]
            for item in group.item.unique()
        )
        titles = ["Item", *(f"{metric}, {sides[side]}" for metric, side in shown)]
        yield text_table(f"Each item's {', '.join(metrics)}", titles, rows)


def as_it_is(name: str, frame: pd.DataFrame) -> TextTable:
    numeric = [pd.api.types.is_numeric_dtype(kind) for kind in frame.dtypes]
    rows = (
        (
            number(value, ".4g") if is_number else value
            for value, is_number in zip(row, numeric, strict=True)
        )
        for row in frame.to_numpy(object)
    )
    return text_table(f"{name}.csv", list(frame), rows)
