"""Build the tables of the HTML report from a run's results."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gpu_ids.judge.classes import exact_figures
from gpu_ids.report.backend_results import BackendResults
from gpu_ids.report.charts.times import pareto_front
from gpu_ids.report.text import formats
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


def _labels(rows: pd.DataFrame, on_pareto_front: Collection[Any] = ()) -> list[TableColumn]:
    """Return the columns that name a row's model and selection."""

    def selection(row: Any) -> TableCell:
        aside = "Pareto front" if row.Index in on_pareto_front else ""
        return TableCell(
            formats.short_label(row.selection, rows.selection), style="label", aside=aside
        )

    return [
        TableColumn(
            "Model",
            lambda row: TableCell(formats.short_label(row.model, rows.model), style="label"),
        ),
        TableColumn("Selection", selection),
    ]


def summary(results: BackendResults) -> TextTable:
    """Tabulate every configuration's size, detection, time and verdict."""
    study = results.study
    front = pareto_front(results.completed.total_s, results.completed.skill)
    shown = [*_labels(results.summary, front), *columns.size(results), *columns.detection(results)]
    if study.multiclass:
        shown.append(columns.percent_of("Macro recall", "recall"))
    if not study.max_fpr:
        shown.append(
            TableColumn("Macro F1" if study.multiclass else "F1", lambda row: number(row.f1, ".3f"))
        )
    shown += [columns.change(results), columns.TIME, columns.SAVED, columns.VERDICT]
    return by_columns(f"Every configuration, on {results.name}", shown, results.summary)


def against(results: BackendResults) -> TextTable:
    """Tabulate each selection's changes from the one named by ``--against``."""
    shown = [
        *_labels(results.against),
        columns.change(results),
        columns.change_of("Δ recall", "delta_recall"),
        columns.change_of("Δ FPR", "delta_fpr"),
        columns.CHANGE_IN_F1,
        columns.SAVED,
        columns.VERDICT,
    ]
    return by_columns(f"Against {results.study.against}, on {results.name}", shown, results.against)


def search(results: BackendResults) -> TextTable:
    """Tabulate the sizes that the search tried."""
    shown = [
        *columns.size(results),
        *columns.detection(results),
        columns.change(results),
        columns.VERDICT,
        _WHY,
    ]
    return by_columns("Every size that the search tried", shown, results.search)


_WHY = TableColumn(
    "Why", lambda row: TableCell("" if pd.isna(row.reason) else row.reason, style="prose")
)


def doubts(results: BackendResults) -> TextTable:
    """Tabulate the reason for each verdict that is ``close`` or ``unclear``."""
    rows = results.completed[results.completed.verdict.isin(["close", "unclear"])]
    fits = TableColumn("Fits", lambda row: number(row.fits_compared, ".0f"))
    shown = [*_labels(rows), columns.VERDICT, fits, _WHY]
    return by_columns(f"Why subsets are close or unclear, on {results.name}", shown, rows)


def exact_classes(results: BackendResults, model: str, selection: str) -> TextTable:
    """Tabulate each class's precision, recall and F1. It is empty without ``--multiclass``."""
    stored = results.model_details.get((model, selection))
    rows = []
    if stored and results.study.multiclass:
        confusion = np.array(stored["confusion"])
        figures = exact_figures(confusion)
        tested = confusion.sum(axis=1)
        flagged = confusion[:, 1:].sum(axis=1) / np.where(tested > 0, tested, np.nan)
        rows = [
            (name, number(count, ",.0f"), *(number(share, ".1%") for share in shares))
            for name, count, *shares in zip(
                results.run.details["classes"], tested, *figures.values(), flagged, strict=True
            )
        ]
    titles = ["Class", "Rows", "Precision", "Recall", "F1", "Flagged as any attack"]
    return text_table(f"Metrics for each class: {model} on {selection}", titles, rows)


def side_by_side(all_results: Sequence[BackendResults]) -> TextTable:
    """Tabulate each configuration's recall and time on every backend or run."""
    keys = dict.fromkeys(
        key for s in all_results for key in zip(s.summary.model, s.summary.selection, strict=True)
    )
    found = [
        {(row.model, row.selection): row for row in results.completed.itertuples()}
        for results in all_results
    ]

    def cells(row: Any) -> tuple[TableCell, TableCell]:
        if row is None:
            return number(None, ""), number(None, "")
        alarms = formats.false_alarms(row.working_fpr, round(row.tested_benign), False)
        recall = number(row.working_recall, ".2%", aside=alarms)
        return recall, seconds(row.total_s, row.verdict)

    rows = ((*key, *(cell for group in found for cell in cells(group.get(key)))) for key in keys)
    titles = (
        f"{measure}, {results.name}"
        for results in all_results
        for measure in (formats.recall_name(results.study), "Time")
    )
    return text_table("Side by side", ["Model", "Selection", *titles], rows)


def speed_ups(gains: pd.DataFrame, reference: str) -> TextTable:
    rows = (
        (*row[:3], *(number(gain, ",.1f", "×") for gain in row[3:])) for row in gains.to_numpy()
    )
    titles = ["Backend", "Model", "Selection", "From features", "From the backend", "From both"]
    return text_table(f"Times faster than {reference} on all features", titles, rows)


def stages(results: BackendResults) -> TextTable:
    names = ["select_s", "prepare_s", "fit_s", "predict_s"]
    rows = (
        (*row[:2], *map(seconds, row[2:]))
        for row in results.completed[["model", "selection", *names]].to_numpy()
    )
    return text_table(
        "Seconds in each stage", ["Model", "Selection", "Select", "Prepare", "Fit", "Predict"], rows
    )


def counts(results: BackendResults) -> TextTable:
    """Tabulate confusion counts for one pass over the test rows, and the areas under the curves."""
    repeats = results.study.repeats or 1
    names = ["tp", "fp", "tn", "fn"]
    fits = results.cells[results.cells.status == "ok"].groupby(["model", "selection"], sort=False)
    rows = (
        (
            *key,
            *(number(n, ",.0f") for n in group[names].sum() / min(repeats, len(group))),
            *(number(group[name].mean(), ".4f") for name in ("roc_auc", "pr_auc")),
            number(group["recall_at_1pct_fpr"].mean(), ".2%"),
        )
        for key, group in fits
    )
    titles = ["Model", "Selection", "Attacks caught", "False alarms", "Benign passed"]
    titles += ["Attacks missed", "ROC AUC", "PR AUC", "Recall at 1% FPR"]
    return text_table("Confusion counts and areas, for every configuration", titles, rows)


def class_recall(results: BackendResults) -> list[TextTable]:
    """Return a table for each model, of every class's recall under every selection."""
    tables = []
    study = results.study
    what = (
        f"{formats.recall_name(study)} {formats.judged_at(study) if study.max_fpr else ''}".strip()
    )

    def bounds(row: Any) -> str:
        low, high = 100 * row.judged_recall_low, 100 * row.judged_recall_high
        return formats.bounds(low, high, 1, "") if study.max_fpr else ""

    def cell(row: Any) -> TableCell:
        if row is None:
            return number(None, "")
        if row.lost:
            return number(row.compared_recall, ".1%", style="lost", aside="lost")
        return number(row.compared_recall, ".1%", aside=bounds(row))

    for model, group in results.per_class.groupby("model", sort=False):
        selections = list(group.selection.unique())
        groups: dict[tuple[str, str], dict[str, Any]] = defaultdict(dict)
        by_size = group.rename(columns={"class": "name"}).sort_values(
            "rows", ascending=False, kind="stable"
        )
        for row in by_size.itertuples():
            groups[row.level, row.name][row.selection] = row
        rows = []
        for (level, name), by_selection in groups.items():
            aside = ""
            if level == "family":
                aside = "family"
            elif not any(row.in_training for row in by_selection.values()):
                aside = "not in training"
            tested = number(max(row.rows for row in by_selection.values()), ",")
            rows.append(
                [
                    TableCell(name, aside=aside),
                    tested,
                    *map(cell, map(by_selection.get, selections)),
                ]
            )
        tables.append(text_table(f"{what} by class: {model}", ["Class", "Rows", *selections], rows))
    return tables


def selectors(results: BackendResults) -> TextTable:
    """Tabulate each selection's size, stability and time, and where it beats random subsets."""
    subsets = results.completed[results.completed.selection != "all"].groupby(
        "selection", sort=False
    )
    rows = (
        (
            name,
            TableCell(formats.feature_count(group.n_features.mean()), group.n_features.mean()),
            number(group.stability.mean(), "z.2f"),
            seconds(group.select_s.mean()),
            ", ".join(group.model[group.beats_random == "yes"]) or "-",
        )
        for name, group in subsets
    )
    titles = ["Selection", "Features", "Stability", "Time", "Beats random subsets under"]
    return text_table("The selectors", titles, rows)


def kept(shares: pd.DataFrame) -> TextTable:
    """Tabulate the share of the fits in which each selection kept each feature."""
    rows = ((name, *(number(share, ".0%") for share in group)) for name, group in shares.iterrows())
    return text_table("Every feature that was chosen", ["Feature", *shares], rows)


def serving(results: BackendResults) -> TextTable:
    """Tabulate each configuration's throughput, latency by batch size, and size in memory."""

    def latency(batch: dict[str, Any] | None) -> TableCell:
        if not batch:
            return number(None, "")
        slow = formats.seconds(batch["p99_s"])
        calls = batch["calls"]
        aside = f"p99 {slow}" if calls >= 100 else f"p99 {slow} ({calls} calls)"
        return seconds(batch["median_s"], aside if calls > 1 else "one call")

    measured = (details.get("batches", ()) for details in results.model_details.values())
    sizes = sorted({batch["rows"] for batches in measured for batch in batches})
    rows = []
    for row in results.completed.itertuples():
        stored = results.model_details.get((row.model, row.selection), {})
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
                *(latency(batches.get(size)) for size in sizes),
                TableCell(formats.size(size), size),
            )
        )
    latencies = (f"Batch of {size:,}" for size in sizes)
    return text_table(
        f"Serving, on {results.name}",
        ["Model", "Selection", "Flows a second", *latencies, "Model size"],
        rows,
    )


def stopped(results: BackendResults) -> TextTable:
    """Tabulate the cells that have no result, counted by their reason."""
    cells = results.cells[results.cells.status != "ok"]
    grouped = cells.groupby(["model", "selection", "status", "reason"], sort=False).size()
    rows = (
        (*key[:3], number(count, ","), TableCell(key[3], style="prose"))
        for key, count in grouped.items()
    )
    return text_table(
        "Cells without a result", ["Model", "Selection", "Status", "Cells", "Reason"], rows
    )


def comparison(frame: pd.DataFrame) -> TextTable:
    """Tabulate a recipe's figures beside its paper's, in a row for each item and metric."""
    rows = (
        (item, metric, *(TableCell(formats.figure(metric, value), value) for value in figures))
        for item, metric, *figures in frame.to_numpy()
    )
    titles = ["Item", "Metric", "Published", "As published", "Leak-free"]
    return text_table("The paper's figures, and ours", titles, rows)


def comparison_by_item(frame: pd.DataFrame) -> Iterator[TextTable]:
    """Yield a recipe's comparison with a row for each item and its first three metrics.

    Items that have different metrics go into different tables.
    """
    titles_of = {"published": "published", "as_published": "as published", "leak_free": "leak-free"}
    groups = frame.groupby("item").metric.transform(",".join)
    for _, group in frame.groupby(groups, sort=False):
        figures = group.set_index(["item", "metric"])
        metrics = group.metric.unique()[:3]
        shown = [
            (metric, source)
            for metric in metrics
            for source in titles_of
            if group[source][group.metric == metric].notna().any()
        ]
        rows = (
            [item]
            + [
                TableCell(
                    formats.figure(metric, value := figures.at[(item, metric), source]), value
                )
                for metric, source in shown
            ]
            for item in group.item.unique()
        )
        titles = ["Item", *(f"{metric}, {titles_of[source]}" for metric, source in shown)]
        yield text_table(f"Each item's {', '.join(metrics)}", titles, rows)


def as_it_is(name: str, frame: pd.DataFrame) -> TextTable:
    """Tabulate a DataFrame as it is stored in ``<name>.csv``."""
    numeric = [pd.api.types.is_numeric_dtype(dtype) for dtype in frame.dtypes]
    rows = (
        (
            number(value, ".4g") if is_number else value
            for value, is_number in zip(row, numeric, strict=True)
        )
        for row in frame.to_numpy(object)
    )
    return text_table(f"{name}.csv", list(frame), rows)
