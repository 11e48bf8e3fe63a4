"""One description of each column of the comparison tables.

The terminal, the page and the LaTeX files all draw on these, so they show the same figures.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from gpu_ids.report.backend_results import BackendResults
from gpu_ids.report.text import words
from gpu_ids.results.files import split_list

MOST_ROWS = 200
NAN = float("nan")


@dataclass(frozen=True)
class TableCell:
    text: str
    key: float | None = None
    """A number's value, to sort by. NaN sorts last."""
    style: str = ""
    aside: str = ""
    """A second, smaller line, where there is room for one."""
    suffix: str = ""
    """What follows the text in place of that, where the cell has one line."""

    @property
    def one_line(self) -> str:
        return self.text + self.suffix


@dataclass(frozen=True)
class TextTable:
    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[TableCell]]

    def is_numeric(self, column: int) -> bool:
        return any(row[column].key is not None for row in self.rows)


class TableColumn(NamedTuple):
    title: str
    cell: Callable[[Any], TableCell]
    """Makes the cell from a row of a data frame."""
    narrow_title: str = ""
    """For the terminal, if ``title`` is too wide."""


def text_table(caption: str, titles: Sequence[str], rows: Iterable[Iterable[Any]]) -> TextTable:
    cells = [[c if isinstance(c, TableCell) else TableCell(str(c)) for c in row] for row in rows]
    if len(cells) > MOST_ROWS:
        caption += f" (the first {MOST_ROWS} of {len(cells):,} rows)"
    return TextTable(caption, titles, cells[:MOST_ROWS])


def by_columns(caption: str, columns: Sequence[TableColumn], frame: pd.DataFrame) -> TextTable:
    rows = ([column.cell(row) for column in columns] for row in frame.itertuples())
    return text_table(caption, [column.title for column in columns], rows)


def number(value: Any, form: str, unit: str = "", **rest: str) -> TableCell:
    if pd.isna(value):
        return TableCell("-", NAN, **rest)
    return TableCell(format(value, form) + unit, float(value), **rest)


def seconds(value: float, aside: str = "") -> TableCell:
    return TableCell(words.seconds(value), value, aside=aside)


def percent_of(title: str, name: str, narrow_title: str = "") -> TableColumn:
    return TableColumn(title, lambda row: number(getattr(row, name), ".2%"), narrow_title)


def size(side: BackendResults) -> list[TableColumn]:
    cost = TableColumn("Cost", lambda row: TableCell(words.amount(row.cost), row.cost))
    return [FEATURES, cost] if side.run.facts.study.costs else [FEATURES]


def detection(side: BackendResults) -> list[TableColumn]:
    """Recall and false alarms: at the model's own threshold, or at the study's budget."""
    study, benign = side.run.facts.study, side.tested_benign
    recall, narrow = words.recall_name(study), "Flagged" if study.multiclass else "Recall"

    def false_alarms(row: Any) -> TableCell:
        return TableCell(words.false_alarm_figure(row.fpr, benign), row.fpr)

    def at_budget(row: Any) -> TableCell:
        aside = words.bounds(100 * row.matched_recall_low, 100 * row.matched_recall_high, 2, "")
        return number(100 * row.matched_recall, ".2f", "%", aside=aside)

    as_called = [
        percent_of(recall, "attack_recall", narrow),
        TableColumn("False alarms in 100,000", false_alarms, "FA/100k"),
    ]
    if not (study.max_fpr and side.summary.matched_recall.notna().any()):
        return as_called
    budget = f"{words.rate(study.max_fpr)} FPR"
    on_the_curve = TableColumn(f"{recall} at {budget}", at_budget, f"{narrow} at\n{budget}")
    if study.benign_only:
        return [on_the_curve, *as_called]
    if side.summary.deployed_recall.isna().all():
        return [on_the_curve]
    return [on_the_curve, percent_of(f"{recall} as exported", "deployed_recall", "As\nexported")]


def change_of(title: str, name: str, narrow_title: str = "") -> TableColumn:
    """A change in points, with its bounds."""

    def cell(row: Any) -> TableCell:
        value, low, high = (100 * getattr(row, name + end) for end in ("", "_low", "_high"))
        if row.verdict == "baseline" or pd.isna(value):
            return TableCell("", NAN)
        ends = words.bounds(low, high, digits=1 if max(-low, high) < 9.95 else 0)
        return TableCell(f"{value:+z.1f}", value, aside=ends, suffix=f" ({ends})" if ends else "")

    return TableColumn(title, cell, narrow_title)


def change(side: BackendResults) -> TableColumn:
    """The change in recall, with neither side given more false alarms than the other."""
    if side.is_matched:
        return change_of("Δ recall at equal FPR", "delta_matched_recall", "Change")
    return change_of("Δ recall", "delta_recall", "Change")


def _verdict(row: Any) -> TableCell:
    has_result = getattr(row, "folds_ok", True) or row.verdict == "skipped"
    lost = 0 if pd.isna(row.lost_attacks) else len(split_list(row.lost_attacks))
    return TableCell(
        row.verdict if has_result else "no result",
        style=f"verdict {row.verdict}",
        aside={0: "", 1: "loses 1 class"}.get(lost, f"loses {lost} classes"),
        suffix=" !" if words.hides_a_loss(row) else "",
    )


def _saved(row: Any) -> TableCell:
    if row.verdict == "baseline" or pd.isna(row.time_saved):
        return TableCell("", NAN)
    aside = words.bounds(max(100 * row.time_saved_low, -999), 100 * row.time_saved_high, 0, "")
    is_disturbed = row.disturbed > 0
    aside += ", disturbed" if is_disturbed else ""
    return number(
        100 * row.time_saved, "z.0f", "%", aside=aside, suffix="?" if is_disturbed else ""
    )


FEATURES = TableColumn(
    "Features", lambda row: TableCell(words.feature_count(row.n_features), row.n_features)
)
VERDICT = TableColumn("Verdict", _verdict)
TIME = TableColumn("Time", lambda row: seconds(row.total_s))
SAVED = TableColumn("Time saved", _saved, "Saved")
CHANGE_IN_F1 = change_of("Δ F1", "delta_f1", "Change in F1")
