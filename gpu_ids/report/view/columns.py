"""One description of each column of the comparison tables.

The terminal, the page and the LaTeX files all draw on these, so they show the same figures.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from gpu_ids.report.backend_results import BackendResults
from gpu_ids.report.text import findings, formats
from gpu_ids.results.files import split_list

MOST_ROWS = 200
NAN = float("nan")


@dataclass(frozen=True)
class TableCell:
    """One cell of a table, in a form that any output can render."""

    text: str
    key: float | None = None
    """The value to sort by, if the cell is a number. NaN sorts last."""
    style: str = ""
    aside: str = ""
    """A second, smaller line, for outputs that have room for one."""
    suffix: str = ""
    """A short form of ``aside``, which follows the text where a cell has only one line."""

    @property
    def one_line(self) -> str:
        return self.text + self.suffix


@dataclass(frozen=True)
class TextTable:
    """A table whose cells are already formatted."""

    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[TableCell]]

    def is_numeric(self, column: int) -> bool:
        return any(row[column].key is not None for row in self.rows)


class TableColumn(NamedTuple):
    """A column's title, and how to make its cells."""

    title: str
    cell: Callable[[Any], TableCell]
    """A function from a row of a DataFrame to its cell."""
    narrow_title: str = ""
    """A shorter title for the terminal, if ``title`` is too wide."""


def text_table(caption: str, titles: Sequence[str], rows: Iterable[Iterable[Any]]) -> TextTable:
    """Build a table of at most ``MOST_ROWS`` rows. A value that is no cell becomes plain text."""
    cells = [[c if isinstance(c, TableCell) else TableCell(str(c)) for c in row] for row in rows]
    if len(cells) > MOST_ROWS:
        caption += f" (the first {MOST_ROWS} of {len(cells):,} rows)"
    return TextTable(caption, titles, cells[:MOST_ROWS])


def by_columns(caption: str, columns: Sequence[TableColumn], frame: pd.DataFrame) -> TextTable:
    """Build a table by applying each column to each row of the frame."""
    rows = ([column.cell(row) for column in columns] for row in frame.itertuples())
    return text_table(caption, [column.title for column in columns], rows)


def number(value: Any, form: str, unit: str = "", **rest: str) -> TableCell:
    """Return the cell of a number in the format ``form``, or a dash if it is missing."""
    if pd.isna(value):
        return TableCell("-", NAN, **rest)
    return TableCell(format(value, form) + unit, float(value), **rest)


def seconds(value: float, aside: str = "") -> TableCell:
    return TableCell(formats.seconds(value), value, aside=aside)


def percent_of(title: str, name: str, narrow_title: str = "") -> TableColumn:
    return TableColumn(title, lambda row: number(getattr(row, name), ".2%"), narrow_title)


def size(results: BackendResults) -> list[TableColumn]:
    """Return the columns of a subset's size: its features, and its cost if the study has costs."""
    cost = TableColumn("Cost", lambda row: TableCell(formats.amount(row.cost), row.cost))
    return [FEATURES, cost] if results.study.costs else [FEATURES]


def detection(results: BackendResults) -> list[TableColumn]:
    """Return the columns of recall and false alarms, at the model's threshold or the budget."""
    study = results.study
    benign = results.tested_benign
    recall = formats.recall_name(study)
    narrow_recall = "Flagged" if study.multiclass else "Recall"

    def false_alarms(row: Any) -> TableCell:
        return TableCell(formats.false_alarm_figure(row.fpr, benign), row.fpr)

    def at_budget(row: Any) -> TableCell:
        aside = formats.bounds(100 * row.matched_recall_low, 100 * row.matched_recall_high, 2, "")
        return number(100 * row.matched_recall, ".2f", "%", aside=aside)

    at_own_threshold = [
        percent_of(recall, "attack_recall", narrow_recall),
        TableColumn("False alarms in 100,000", false_alarms, "FA/100k"),
    ]
    if not (study.max_fpr and results.summary.matched_recall.notna().any()):
        return at_own_threshold
    budget = f"{formats.rate(study.max_fpr)} FPR"
    on_the_curve = TableColumn(f"{recall} at {budget}", at_budget, f"{narrow_recall} at\n{budget}")
    if study.benign_only:
        return [on_the_curve, *at_own_threshold]
    if results.summary.deployed_recall.isna().all():
        return [on_the_curve]
    return [on_the_curve, percent_of(f"{recall} as exported", "deployed_recall", "As\nexported")]


def change_of(title: str, name: str, narrow_title: str = "") -> TableColumn:
    """Return a column that shows the change in ``name`` in percentage points, with its bounds."""

    def cell(row: Any) -> TableCell:
        value, low, high = (100 * getattr(row, name + end) for end in ("", "_low", "_high"))
        if row.verdict == "baseline" or pd.isna(value):
            return TableCell("", NAN)
        interval = formats.bounds(low, high, digits=1 if max(-low, high) < 9.95 else 0)
        return TableCell(
            f"{value:+z.1f}", value, aside=interval, suffix=f" ({interval})" if interval else ""
        )

    return TableColumn(title, cell, narrow_title)


def change(results: BackendResults) -> TableColumn:
    """Return the column of the change in recall from all features, as the run compared them."""
    basis = results.run.verdict_basis
    return change_of(basis.change_title, basis.change_column, "Change")


def _verdict(row: Any) -> TableCell:
    has_result = getattr(row, "folds_ok", True) or row.verdict == "skipped"
    lost = 0 if pd.isna(row.lost_attacks) else len(split_list(row.lost_attacks))
    return TableCell(
        row.verdict if has_result else "no result",
        style=f"verdict {row.verdict}",
        aside={0: "", 1: "loses 1 class"}.get(lost, f"loses {lost} classes"),
        suffix=" !" if findings.hides_a_loss(row) else "",
    )


def _saved(row: Any) -> TableCell:
    if row.verdict == "baseline" or pd.isna(row.time_saved):
        return TableCell("", NAN)
    aside = formats.bounds(max(100 * row.time_saved_low, -999), 100 * row.time_saved_high, 0, "")
    is_disturbed = row.disturbed > 0
    if is_disturbed:
        aside += ", disturbed"
    return number(
        100 * row.time_saved, "z.0f", "%", aside=aside, suffix="?" if is_disturbed else ""
    )


FEATURES = TableColumn(
    "Features", lambda row: TableCell(formats.feature_count(row.n_features), row.n_features)
)
VERDICT = TableColumn("Verdict", _verdict)
TIME = TableColumn("Time", lambda row: seconds(row.total_s))
SAVED = TableColumn("Time saved", _saved, "Saved")
CHANGE_IN_F1 = change_of("Δ F1", "delta_f1", "Change in F1")
TRANSFER = [
    percent_of("Recall, all", "recall_full", "Recall,\nall"),
    percent_of("Recall, subset", "recall", "Recall,\nsubset"),
    percent_of("FPR, all", "fpr_full", "FPR,\nall"),
    percent_of("FPR, subset", "fpr", "FPR,\nsubset"),
    TableColumn("Verdict", lambda row: TableCell("all weak" if row.full_is_weak else row.verdict)),
]
"""The columns of ``gpu-ids transfer``."""
