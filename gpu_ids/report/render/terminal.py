"""Print a run, a recipe, a ranking or an audit in the terminal."""

from typing import Any

import pandas as pd
from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from gpu_ids.errors import printable
from gpu_ids.report.backend_results import BackendResults, split_by_backend
from gpu_ids.report.render.console import WIDTH, definitions, plain
from gpu_ids.report.text import findings, formats
from gpu_ids.report.text.answer import answer_of
from gpu_ids.report.text.command import export_command
from gpu_ids.report.text.overview import (
    describe_audit,
    describe_recipe,
    describe_run,
    ranking_results,
)
from gpu_ids.report.view import columns
from gpu_ids.report.view.columns import TableColumn
from gpu_ids.results.ranking import Ranking
from gpu_ids.results.run import RunRecord
from gpu_ids.results.transfer import Transfer

MOST_LINES = 42
"""Without ``--verbose``, optional sections are printed only while the output fits in this."""
_STYLES = {
    "verdict as-good": "green",
    "verdict better": "bold green",
    "verdict close": "cyan",
    "verdict worse": "red",
    "verdict unclear": "yellow",
    "verdict baseline": "dim",
    "verdict skipped": "dim",
}


def show_run(run: RunRecord, out: Console, verbose: bool = False) -> None:
    """Print a study's tables and details, and last its recommendation, where it is seen first."""
    all_results = [results for results in split_by_backend([run]) if len(results.summary)]
    head: list[RenderableType] = [definitions(describe_run(run.facts))]
    for results in all_results:
        head += ["", _heading(results), _table(results.summary, _columns(results))]
        if len(results.against):
            heading = plain(f"Against {run.facts.study.against}", "bold")
            shown = [columns.change(results), columns.CHANGE_IN_F1, columns.VERDICT, columns.SAVED]
            head += ["", heading, _table(results.against, shown)]
    ending: list[RenderableType] = []
    answer = next(filter(None, map(answer_of, all_results)), None)
    if answer:
        lines = [(term, " ".join(sentences)) for term, sentences in answer.lines(brief=True)]
        ending = ["", plain(answer.headline, "bold"), definitions(lines)]
    details = [
        *(
            section
            for results in all_results
            for section in _details(results, len(all_results) > 1)
        ),
        _serious_findings(run),
    ]

    def height(parts: list[RenderableType]) -> int:
        return len(out.render_lines(Group(*parts)))

    room = MOST_LINES - height(head + ending) - 4  # four lines give the folder and the command
    is_cut = False
    for section in details:
        if verbose or height(section) <= room:
            head += section
            room -= height(section)
        elif section:
            is_cut = True
    out.print(Group(*head))
    _show_folder(run, out, " (has the details, as does --verbose)" if is_cut else "")
    out.print(Group(*ending), end="")
    if answer and (command := export_command(run, answer.advice, WIDTH)):
        out.print(printable(command), soft_wrap=True)


def _details(results: BackendResults, names_backend: bool) -> list[list[RenderableType]]:
    """Return the optional sections, the most important first."""
    on = f", on {results.backend}" if names_backend else ""
    return [
        _section(f"! Attacks lost although F1 holds{on}", findings.lost_attacks(results)),
        _section(f"Model by model{on}", findings.by_model(results)),
        _section(f"Selections{on}", findings.by_selection(results)),
    ]


def _show_folder(run: RunRecord, out: Console, remark: str = "") -> None:
    if run.folder:
        out.print(f"\nSaved in {printable(run.folder)}", soft_wrap=True)
        if run.facts.state == "finished":
            out.print(f"Report{remark}: {printable(run.folder / 'report.html')}", soft_wrap=True)


def show_recipe(run: RunRecord, out: Console) -> None:
    """Print a recipe's comparison with its paper, and the verdict on each claim."""
    out.print(definitions(describe_recipe(run)))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in ("Item", "Metric", "Published", "As published", "Leak-free"):
        table.add_column(name, justify="left" if name in ("Item", "Metric") else "right")
    for item, group in run.tables["comparison"].groupby("item", sort=False):
        for i, (_, metric, *figures) in enumerate(group.itertuples(index=False)):
            shown = (formats.figure(metric, value) for value in figures)
            table.add_row(plain("" if i else item), metric, *shown)
    out.print()
    out.print(table)
    for claim in run.tables["claims"].itertuples():
        lines = [
            ("As published", f"{claim.as_published}: {claim.as_published_evidence}"),
            ("Leak-free", f"{claim.leak_free}: {claim.leak_free_evidence}"),
        ]
        out.print(Group(*_section(f"Claim: {claim.claim}", lines)))
    out.print(Group(*_serious_findings(run)), end="")
    others = (f"{name}.csv" for name in run.tables)
    out.print(f"\nTables: {', '.join(others)}")
    _show_folder(run, out)


def _serious_findings(run: RunRecord) -> list[RenderableType]:
    audited = run.facts.audit.findings
    lines = [(found.check, found.message) for found in audited if found.severity == "serious"]
    return _section("Serious audit findings, which weaken these verdicts", lines)


def show_ranking(ranking: Ranking, out: Console) -> None:
    """Print the methods by mean rank, with each data set's score if every name still fits."""
    rows = ranking.table
    name_widths = [max(map(len, " ".join(rows[key]).split())) for key in ranking.keys]
    score_widths = [max(7, *map(len, name.split())) for name in ranking.data_sets]
    widths = [*name_widths, len("Rank"), max(7, len(ranking.metric)), *score_widths]
    shown = ranking.data_sets if sum(widths) + 3 * len(widths) <= out.width else []
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for key in ranking.keys:
        table.add_column(key.capitalize(), overflow="fold")
    for name in ("Mean rank", f"Mean {ranking.metric}", *shown):
        table.add_column(plain(name), justify="right", overflow="fold")
    for _, row in rows.iterrows():
        scores = (formats.percent(row[name]) for name in ("mean_score", *shown))
        table.add_row(*map(plain, row[ranking.keys]), f"{row.mean_rank:.2f}", *scores)
    out.print(table, "", plain(ranking_results(ranking)), "", sep="\n")


def show_transfer(transfer: Transfer, out: Console) -> None:
    """Print the table of training sets against test sets, and what it shows."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in ("Train", "Test"):
        table.add_column(name, overflow="fold")
    for column in columns.TRANSFER:
        table.add_column(column.narrow_title or column.title, justify="right", no_wrap=True)
    for row in transfer.table.itertuples():
        cells = (column.cell(row).one_line for column in columns.TRANSFER)
        table.add_row(plain(row.train), plain(row.test), *cells)
    heading = plain(f"{transfer.model} on all features, and on {transfer.selection}", "bold")
    out.print(heading, table, "", plain(transfer.conclusion), sep="\n")


def show_audit(audit: dict[str, Any], out: Console) -> None:
    """Print a description of the flows, the findings by severity, and the other checks."""
    out.print(definitions(describe_audit(audit)))
    for severity, style in (("serious", "bold red"), ("warning", "bold yellow"), ("note", "bold")):
        found = [(f["check"], f["message"]) for f in audit["findings"] if f["severity"] == severity]
        out.print(Group(*_section(severity.capitalize(), found, style)), end="")
    states = audit["checks"].items()
    lines = []
    if passed := [check for check, state in states if state == "passed"]:
        lines.append(("Passed", ", ".join(passed)))
    lines += [
        ("Not run", f"{check}: {state.partition(': ')[2]}")
        for check, state in states
        if ":" in state
    ]
    out.print()
    out.print(definitions(lines))


def _section(
    heading: str, lines: list[tuple[str, str]], style: str = "bold"
) -> list[RenderableType]:
    return ["", plain(heading, style), definitions(lines)] if lines else []


def _heading(results: BackendResults) -> Text:
    """Return the line above a table: the backend, and a key to the columns and marks."""
    study = results.study
    devices = list(results.cells.device.dropna().unique())
    name = f"Backend {results.backend}"
    if any(device != "cpu" for device in devices):
        name += f" on {' and '.join(devices)}"
    if results.simulated:
        name += " (the simulator's times are not a GPU's)"
    keys = []
    if study.multiclass:
        keys.append("Flagged: flagged as any attack")
    shows_false_alarms = study.benign_only or not study.max_fpr
    if shows_false_alarms and results.tested_benign >= formats.FEWEST_FOR_A_RATE:
        keys.append("FA/100k: false alarms in 100,000 benign flows")
    if study.benign_only:
        keys.append("Recall: at the threshold from held-out benign rows")
    held_equal = results.run.verdict_basis.held_equal
    keys.append(f"Change: points of recall at equal {held_equal}, with 95% bounds")
    if any(map(findings.hides_a_loss, results.summary.itertuples())):
        keys.append("!: loses an attack")
    if (results.summary.disturbed > 0).any():
        keys.append("?: times disturbed by other work")
    return plain(f"{name}. ", "bold") + plain("; ".join(keys), "not bold dim")


def _columns(results: BackendResults) -> list[TableColumn]:
    """Choose as many of the page's columns as fit in the terminal's width."""
    study = results.study
    shown = [*columns.size(results), *columns.detection(results)]
    if study.multiclass:
        shown.append(columns.percent_of("Macro\nrecall", "recall"))
    shown += [columns.change(results), columns.VERDICT]
    if not (study.multiclass or study.max_fpr or study.costs):
        shown.append(columns.TIME)
    return [*shown, columns.SAVED]


def _table(rows: pd.DataFrame, shown: list[TableColumn]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=0)
    for name in ("Model", "Selection"):
        table.add_column(name, overflow="fold")
    for column in shown:
        justify: Any = "left" if column is columns.VERDICT else "right"
        table.add_column(column.narrow_title or column.title, justify=justify, no_wrap=True)
    for model, group in rows.groupby("model", sort=False):
        for i, row in enumerate(group.itertuples()):
            cells = (column.cell(row) for column in shown)
            table.add_row(
                plain("" if i else formats.short_label(model, rows.model)),
                plain(formats.short_label(row.selection, rows.selection)),
                *(Text(cell.one_line, _STYLES.get(cell.style, "")) for cell in cells),
            )
    return table
