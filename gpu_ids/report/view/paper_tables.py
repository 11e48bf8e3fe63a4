"""The tables that a paper prints: readable names, means with intervals, and the best in bold."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpu_ids.candidates import MODEL, SELECTOR
from gpu_ids.data.names import without_endings
from gpu_ids.report.backend_results import BackendResults
from gpu_ids.report.text import findings, formats, names
from gpu_ids.report.view import columns
from gpu_ids.report.view.columns import TableCell, TableColumn, TextTable
from gpu_ids.results.facts import Facts
from gpu_ids.results.means import FIGURES, half_widths
from gpu_ids.results.ranking import Ranking
from gpu_ids.results.run import RunRecord
from gpu_ids.results.transfer import Transfer
from gpu_ids.study_options import BASELINE

BEST = "best"
DATA_SETS_PER_TABLE = 6


@dataclass(frozen=True)
class PaperTable(TextTable):
    """A table with what LaTeX needs to lay it out."""

    name: str = ""
    """The stem of the table's file, and its LaTeX label."""
    is_wide: bool = True
    """Whether the table spans the page, and not just one of its two columns."""
    is_grouped: bool = False
    """Whether the first column heads groups of rows."""


def _undisturbed_saving(row: Any) -> TableCell:
    return TableCell("-", columns.NAN) if row.disturbed > 0 else columns.SAVED.cell(row)


_UNDISTURBED_SAVING = columns.SAVED._replace(cell=_undisturbed_saving)


def detection(results: BackendResults, name: str, data: str) -> PaperTable:
    """Build the table of each configuration's metrics, as mean ± half-width of a 95% interval."""
    facts = results.facts
    done = results.completed
    fits = results.cells[results.cells.status == "ok"].groupby(["model", "selection"])
    widths = {}
    for key, rows in fits:
        details = results.model_details.get(key)
        widths[key] = half_widths(facts, rows, np.array(details["confusion"]) if details else None)

    def figure(metric: str) -> Callable[[Any], TableCell]:
        shown = (100 * done[metric]).round(2).groupby(done.model)
        best = shown.min() if metric == "fpr" else shown.max()

        def cell(row: Any) -> TableCell:
            value = 100 * getattr(row, metric)
            half_width = 100 * widths[row.model, row.selection][metric]
            text = "-" if pd.isna(value) else f"{value:.2f}"
            if pd.notna(value) and pd.notna(half_width):
                text += f" ± {max(half_width, 0.01):.2f}"
            return TableCell(text, value, BEST if np.round(value, 2) == best[row.model] else "")

        return cell

    titles = {metric: names.METRICS[metric] for metric in FIGURES if metric != "attack_recall"}
    if facts.study.multiclass:
        means = {metric: f"macro {titles[metric]}" for metric in ("precision", "recall", "f1")}
        titles = {"accuracy": "accuracy", **means, "attack_recall": "flagged", "fpr": "FPR"}
    cells = {names.capitalised(title): figure(metric) for metric, title in titles.items()}
    spread = "the seeds and the test rows" if facts.study.single_split else "the folds"
    macro = (
        " Flagged is the share of attacks flagged as any attack." if facts.study.multiclass else ""
    )
    caption = (
        f"Detection on {data}, in percent: mean ± half the 95% interval over {spread}. The best "
        f"under each model is in bold.{macro}"
    )
    return _by_model(results, name, caption, cells, done, is_wide=True)


def changes(
    results: BackendResults, name: str, data: str, label: str, frame: pd.DataFrame
) -> PaperTable:
    """Build the table of changes from ``label``, a selection or a sweep, as in ``frame``."""
    study = results.study
    basis = results.run.verdict_basis
    shown = [columns.change(results), _UNDISTURBED_SAVING, columns.VERDICT]
    reference = names.of_reference(label, results.facts.selections)
    at = formats.judged_at(study) if study.max_fpr else f"at equal {basis.held_equal}"
    caption = (
        f"Each selection against {reference} on {data}: the change in points of recall {at}, "
        f"with {basis.bounds}, "
        "and the share of the time saved."
    )
    rows = frame[(frame.selection != label) & frame.delta_recall.notna()]
    if any(map(findings.hides_a_loss, rows.itertuples())):
        caption += " A ! marks a selection that loses an attack class."
    if (rows.disturbed > 0).any():
        caption += " Times that other work disturbed are left out."

    def in_one_line(column: TableColumn) -> Callable[[Any], TableCell]:
        return lambda row: TableCell(column.cell(row).one_line, column.cell(row).key)

    cells = {column.narrow_title or column.title: in_one_line(column) for column in shown}
    return _by_model(results, name, caption, cells, rows, is_wide=False)


def ranked(ranking: Ranking, runs: Sequence[RunRecord]) -> Iterator[PaperTable]:
    """Yield each method's mean rank and scores, in several tables if there are many data sets."""
    table, sets = ranking.table, ranking.data_sets

    def cells(column: str, scale: float, lowest_is_best: bool = False) -> list[TableCell]:
        values = (scale * table[column]).round(2)
        best = values.min() if lowest_is_best else values.max()
        return [TableCell(f"{v:.2f}", v, BEST if v == best else "") for v in values]

    methods = ranked_names(ranking, runs)
    given_names = {run.facts.study.name for run in runs}
    for first in range(0, len(sets), DATA_SETS_PER_TABLE):
        shown = sets[first : first + DATA_SETS_PER_TABLE]
        figures = [cells("mean_rank", 1, lowest_is_best=True)]
        figures += [cells(data_set, 100) for data_set in shown]
        rows = [[*map(TableCell, pair), *row] for pair, *row in zip(methods, *figures, strict=True)]
        caption = (
            f"{names.capitalised(names.METRICS[ranking.metric])} in percent on each data set, and "
            f"the mean rank over all {len(sets)}. The best is in bold."
        )
        if ranking.by != "method":
            caption += f" {ranking.blocks}"
        titles = [each if each in given_names else without_endings(each) for each in shown]
        name = f"ranking-{first // DATA_SETS_PER_TABLE + 1}" if first else "ranking"
        yield PaperTable(
            caption,
            [*map(str.capitalize, ranking.keys), "Mean rank", *titles],
            rows,
            name,
        )


def transferred(transfer: Transfer, facts: Facts) -> PaperTable:
    """Build the table of training sets against test sets. ``facts`` are those of any one pair."""
    model = names.readable(transfer.model, facts.models[transfer.model], MODEL)
    subset = names.readable(transfer.selection, facts.selections[transfer.selection], SELECTOR)
    caption = (
        f"{model}, trained on one data set and tested on another, with all features and with a "
        f"subset: {subset}. A data set is tested against itself by cross-validation."
    )
    if transfer.table.full_is_weak.any():
        caption += " No verdict is given where even all features make a weak detector."
    titles = ["Train", "Test", *(column.title for column in columns.TRANSFER)]
    rows = [
        [
            TableCell(row.train),
            TableCell(row.test),
            *(
                TableCell(cell.one_line, cell.key)
                for cell in (c.cell(row) for c in columns.TRANSFER)
            ),
        ]
        for row in transfer.table.itertuples()
    ]
    return PaperTable(caption, titles, rows, "transfer", is_grouped=True)


def ranked_names(ranking: Ranking, runs: Sequence[RunRecord]) -> list[tuple[str, ...]]:
    """Return the readable names in each row of a ranking, one for each of its key columns."""
    table = ranking.table
    if ranking.by == "method":
        return [method_names(runs, row.model, row.selection) for row in table.itertuples()]
    if ranking.by == "model":
        return [method_names(runs, model, BASELINE)[:1] for model in table.model]
    name_of = {
        described.family: names.of_selector(described, label)
        for run in runs
        for label, described in run.facts.selections.items()
    }
    return [(name_of[selector],) for selector in table.selector]


def method_names(runs: Sequence[RunRecord], model: str, selection: str) -> tuple[str, str]:
    """Return the readable names of a model and a selection, from a run that has both."""
    facts = next(
        run.facts for run in runs if model in run.facts.models and selection in run.facts.selections
    )
    return (
        names.readable(model, facts.models[model], MODEL),
        names.readable(selection, facts.selections[selection], SELECTOR),
    )


def _by_model(
    results: BackendResults,
    name: str,
    caption: str,
    cells: dict[str, Callable[[Any], TableCell]],
    frame: pd.DataFrame,
    is_wide: bool,
) -> PaperTable:
    """Build a table whose rows are grouped by model, with a column for each of ``cells``."""
    if is_wide:
        cells = {"Features": columns.FEATURES.cell} | cells
    rows = [
        [
            *map(TableCell, method_names([results.run], row.model, row.selection)),
            *(cell(row) for cell in cells.values()),
        ]
        for _, group in frame.groupby("model", sort=False)
        for row in group.itertuples()
    ]
    return PaperTable(caption, ["Model", "Selection", *cells], rows, name, is_wide, True)
