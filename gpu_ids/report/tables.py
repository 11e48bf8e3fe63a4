"""The report's tables, as text with a key to sort by."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gpu_ids.evaluation.classes import exact_figures
from gpu_ids.report import words
from gpu_ids.report.backend_results import BackendResults
from gpu_ids.report.time_charts import pareto_front
from gpu_ids.results.files import split_list
from gpu_ids.study.latency import BATCHES

MOST_ROWS = 200


@dataclass(frozen=True)
class Cell:
    text: str
    key: float | None = None
    """A number's value. NaN sorts last."""
    style: str = ""
    aside: str = ""
    """A second, smaller line."""


@dataclass(frozen=True)
class Table:
    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def is_numeric(self, column: int) -> bool:
        return any(row[column].key is not None for row in self.rows)


def _table(caption: str, columns: Sequence[str], rows: Iterable[Iterable[Any]]) -> Table:
    cells = [[cell if isinstance(cell, Cell) else Cell(str(cell)) for cell in row] for row in rows]
    if len(cells) > MOST_ROWS:
        caption += f" (the first {MOST_ROWS} of {len(cells):,} rows)"
    return Table(caption, columns, cells[:MOST_ROWS])


def _number(value: Any, form: str, unit: str = "", **rest: str) -> Cell:
    missing = pd.isna(value)
    return Cell(
        "-" if missing else format(value, form) + unit, float("nan" if missing else value), **rest
    )


def _seconds(value: float, aside: str = "") -> Cell:
    return Cell(words.seconds(value), value, aside=aside)


def _interval(row: Any, name: str, form: str) -> Cell:
    value, low, high = (100 * getattr(row, name + end) for end in ("", "_low", "_high"))
    if row.verdict == "baseline" and name != "matched_recall":
        return Cell("", float("nan"))
    aside = "" if pd.isna(low) else f"{max(low, -999):{form}} to {high:{form}}"
    aside += ", disturbed" if name == "time_saved" and row.disturbed > 0 else ""
    return _number(value, form, "" if name.startswith("delta") else "%", aside=aside)


Columns = dict[str, Callable[[Any], Cell]]


def _by_columns(caption: str, columns: Columns, frame: pd.DataFrame) -> Table:
    rows = ([cell(row) for cell in columns.values()] for row in frame.itertuples())
    return _table(caption, list(columns), rows)


def _detection(side: BackendResults) -> Columns:
    study = side.run.facts.study
    as_called: Columns = {
        words.recall_name(study): lambda row: _number(row.attack_recall, ".2%"),
        "FPR": lambda row: _number(row.fpr, ".2%"),
    }
    if not study.max_fpr:
        return as_called
    name = f"{words.recall_name(study)} at {words.rate(study.max_fpr)} FPR"
    at_budget: Columns = {name: lambda row: _interval(row, "matched_recall", ".2f")}
    return as_called | at_budget if study.benign_only else at_budget


def _changes(side: BackendResults) -> Columns:
    study, names = side.run.facts.study, {"Δ recall": "delta_recall", "Δ FPR": "delta_fpr"}
    if side.is_matched:
        names = {"Δ at equal FPR": "delta_matched_recall"}
        if not study.max_fpr:
            names[f"Δ at FPR +{study.fpr_margin * 100:g}"] = "delta_judged_recall"
    return {title: partial(_interval, name=name, form="+z.2f") for title, name in names.items()}


def _verdict(row: Any) -> Cell:
    text = row.verdict if getattr(row, "folds_ok", True) else "no result"
    return Cell(text, style=f"verdict {row.verdict}", aside=_losses(row.lost_attacks))


def _features(row: Any) -> Cell:
    return Cell(words.feature_count(row.n_features), row.n_features)


def _size(side: BackendResults) -> Columns:
    cost: Columns = {"Cost": lambda row: Cell(words.amount(row.cost), row.cost)}
    return {"Features": _features} | (cost if side.run.facts.study.costs else {})


def summary(side: BackendResults) -> Table:
    front, rows = pareto_front(side.done.total_s, side.done.skill), side.summary
    exact: Columns = {"F1": lambda row: _number(row.f1, ".3f")}
    if side.run.facts.study.multiclass:
        exact = {"Macro recall": lambda row: _number(row.recall, ".2%"), "Macro F1": exact["F1"]}
    columns: Columns = {
        "Model": lambda row: Cell(words.short_label(row.model, rows.model), style="label"),
        "Selection": lambda row: Cell(
            words.short_label(row.selection, rows.selection),
            style="label",
            aside="Pareto front" if row.Index in front else "",
        ),
        **_size(side),
        **_detection(side),
        **({} if side.run.facts.study.max_fpr else exact),
        **_changes(side),
        "Time": lambda row: _seconds(row.total_s),
        "Time saved": lambda row: _interval(row, "time_saved", "z.0f"),
        "Verdict": _verdict,
    }
    return _by_columns(f"Every configuration, on {side.name}", columns, rows)


def against(side: BackendResults) -> Table:
    titles = {
        "Δ at equal FPR": "delta_matched_recall",
        "Δ recall": "delta_recall",
        "Δ FPR": "delta_fpr",
        "Δ F1": "delta_f1",
    }
    columns: Columns = {
        "Model": lambda row: Cell(row.model, style="label"),
        "Selection": lambda row: Cell(row.selection, style="label"),
        **{title: partial(_interval, name=name, form="+z.2f") for title, name in titles.items()},
        "Time saved": lambda row: _interval(row, "time_saved", "z.0f"),
        "Verdict": _verdict,
    }
    caption = f"Against {side.run.facts.study.against}, on {side.name}"
    return _by_columns(caption, columns, side.against)


def search(side: BackendResults) -> Table:
    columns = {**_size(side), **_detection(side), **_changes(side), "Verdict": _verdict}
    return _by_columns("Every size that the search tried", columns, side.search)


def doubts(side: BackendResults) -> Table:
    rows = side.done[side.done.verdict == "unclear"]
    columns: Columns = {
        "Model": lambda row: Cell(row.model),
        "Selection": lambda row: Cell(row.selection),
        "Fits": lambda row: _number(row.fits_compared, ".0f"),
        "Why": lambda row: Cell(str(row.reason), style="prose"),
    }
    return _by_columns(f"What stays unclear, on {side.name}", columns, rows)


def exact_classes(side: BackendResults, model: str, selection: str) -> Table:
    """Under ``--multiclass``: how well each class is told from the others."""
    stored, rows = side.models.get((model, selection)), []
    if stored and side.run.facts.study.multiclass:
        confusion = np.array(stored["confusion"])
        figures, tested = exact_figures(confusion), confusion.sum(axis=1)
        flagged = confusion[:, 1:].sum(axis=1) / np.where(tested > 0, tested, np.nan)
        rows = [
            (name, _number(count, ",.0f"), *(_number(share, ".1%") for share in shares))
            for name, count, *shares in zip(
                side.run.details["classes"], tested, *figures.values(), flagged, strict=True
            )
        ]
    columns = ["Class", "Rows", "Precision", "Recall", "F1", "Flagged as any attack"]
    return _table(f"Each class by its own name: {model} on {selection}", columns, rows)


def _losses(names: Any) -> str:
    count = 0 if pd.isna(names) else len(split_list(names))
    return {0: "", 1: "loses 1 class"}.get(count, f"loses {count} classes")


def side_by_side(sides: Sequence[BackendResults]) -> Table:
    keys = dict.fromkeys(
        key for s in sides for key in zip(s.summary.model, s.summary.selection, strict=True)
    )
    found = [{(row.model, row.selection): row for row in side.done.itertuples()} for side in sides]

    def cells(row: Any) -> tuple[Cell, Cell]:
        if row is None:
            return _number(None, ""), _number(None, "")
        recall = _number(row.working_recall, ".2%", aside=f"FPR {words.percent(row.working_fpr)}")
        return recall, _seconds(row.total_s, row.verdict)

    rows = ((*key, *(cell for group in found for cell in cells(group.get(key)))) for key in keys)
    columns = (
        f"{measure}, {side.name}"
        for side in sides
        for measure in (words.recall_name(side.run.facts.study), "Time")
    )
    return _table("Side by side", ["Model", "Selection", *columns], rows)


def speed_ups(gains: pd.DataFrame, reference: str) -> Table:
    rows = (
        (*row[:3], *(_number(gain, ",.1f", "×") for gain in row[3:])) for row in gains.to_numpy()
    )
    columns = ["On", "Model", "Selection", "Fewer features", "× backend", "= both"]
    return _table(f"Times faster than {reference} on all features", columns, rows)


def stages(side: BackendResults) -> Table:
    names = ["select_s", "prepare_s", "fit_s", "predict_s"]
    rows = (
        (*row[:2], *map(_seconds, row[2:]))
        for row in side.done[["model", "selection", *names]].to_numpy()
    )
    return _table(
        "Seconds in each stage", "Model Selection Select Prepare Fit Predict".split(), rows
    )


def counts(side: BackendResults) -> Table:
    repeats, names = side.run.facts.study.repeats or 1, ["tp", "fp", "tn", "fn"]
    fits = side.results[side.results.status == "ok"].groupby(["model", "selection"], sort=False)
    rows = (
        (
            *key,
            *(_number(n, ",.0f") for n in group[names].sum() / min(repeats, len(group))),
            *(_number(group[name].mean(), ".4f") for name in ("roc_auc", "pr_auc")),
            _number(group["recall_at_1pct_fpr"].mean(), ".2%"),
        )
        for key, group in fits
    )
    columns = "Model,Selection,Caught,False alarms,Passed,Missed,ROC AUC,PR AUC,Recall at 1% FPR"
    return _table("Confusion counts and areas, for every configuration", columns.split(","), rows)


def class_recall(side: BackendResults) -> list[Table]:
    tables, study = [], side.run.facts.study
    what = f"{words.recall_name(study)} {words.judged_at(study) if study.max_fpr else ''}".strip()

    def bounds(row: Any) -> str:
        low, high = 100 * row.judged_recall_low, 100 * row.judged_recall_high
        return f"{low:.1f} to {high:.1f}" if study.max_fpr and pd.notna(low) else ""

    def cell(row: Any) -> Cell:
        if row is None:
            return _number(None, "")
        if row.lost:
            return _number(row.shown, ".1%", style="lost", aside="lost")
        return _number(row.shown, ".1%", aside=bounds(row))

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
            tested = _number(max(row.rows for row in kind.values()), ",")
            rows.append([Cell(name, aside=aside), tested, *map(cell, map(kind.get, selections))])
        tables.append(_table(f"{what} by class: {model}", ["Class", "Rows", *selections], rows))
    return tables


def selectors(side: BackendResults) -> Table:
    subsets = side.done[side.done.selection != "all"].groupby("selection", sort=False)
    rows = (
        (
            name,
            Cell(words.feature_count(group.n_features.mean()), group.n_features.mean()),
            _number(group.stability.mean(), "z.2f"),
            _seconds(group.select_s.mean()),
            ", ".join(group.model[group.beats_random == "yes"]) or "-",
        )
        for name, group in subsets
    )
    columns = ["Selection", "Features", "Stability", "Time", "Beats random subsets under"]
    return _table("The selectors", columns, rows)


def kept(shares: pd.DataFrame) -> Table:
    rows = (
        (name, *(_number(share, ".0%") for share in group)) for name, group in shares.iterrows()
    )
    return _table("Every feature that was chosen", ["Feature", *shares], rows)


def serving(side: BackendResults) -> Table:
    def latency(batch: dict[str, Any] | None) -> Cell:
        if not batch:
            return _number(None, "")
        slow, calls = _seconds(batch["p99_s"]).text, batch["calls"]
        aside = f"p99 {slow}" if calls >= 100 else f"p99 {slow} ({calls} calls)"
        return _seconds(batch["median_s"], aside if calls > 1 else "one call")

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
                _number(float(f"{rate:.3g}"), ",.0f", aside="" if largest else "predicting only"),
                *(latency(batches.get(size)) for size in BATCHES),
                Cell(words.size(size), size),
            )
        )
    latencies = (f"Batch of {size:,}" for size in BATCHES)
    return _table(
        f"Serving, on {side.name}",
        ["Model", "Selection", "Flows a second", *latencies, "Model size"],
        rows,
    )


def stopped(side: BackendResults) -> Table:
    cells = side.results[side.results.status != "ok"]
    grouped = cells.groupby(["model", "selection", "status", "reason"], sort=False).size()
    rows = (
        (*key[:3], _number(count, ","), Cell(key[3], style="prose"))
        for key, count in grouped.items()
    )
    return _table(
        "Cells without a result", ["Model", "Selection", "Status", "Cells", "Reason"], rows
    )


def comparison(frame: pd.DataFrame) -> Table:
    rows = (
        (item, metric, *(Cell(words.figure(metric, value), value) for value in figures))
        for item, metric, *figures in frame.to_numpy()
    )
    columns = ["Item", "Metric", "Published", "As published", "Leak-free"]
    return _table("The paper's figures, and ours", columns, rows)


def comparison_by_item(frame: pd.DataFrame) -> Iterator[Table]:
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
                Cell(words.figure(metric, value := figures.at[(item, metric), side]), value)
                for metric, side in shown
            ]
            for item in group.item.unique()
        )
        columns = ["Item", *(f"{metric}, {sides[side]}" for metric, side in shown)]
        yield _table(f"Each item's {', '.join(metrics)}", columns, rows)


def as_it_is(name: str, frame: pd.DataFrame) -> Table:
    numeric = [pd.api.types.is_numeric_dtype(kind) for kind in frame.dtypes]
    rows = (
        (
            _number(value, ".4g") if number else value
            for value, number in zip(row, numeric, strict=True)
        )
        for row in frame.to_numpy(object)
    )
    return _table(f"{name}.csv", list(frame), rows)
