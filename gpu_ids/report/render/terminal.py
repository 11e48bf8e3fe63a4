"""A run in the terminal."""

from typing import Any

import pandas as pd
from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from gpu_ids.errors import printable
from gpu_ids.report.backend_results import BackendResults, split_by_backend
from gpu_ids.report.render.console import WIDTH, definitions, plain
from gpu_ids.report.text import words
from gpu_ids.report.text.answer import answer_of
from gpu_ids.report.text.command import export_command
from gpu_ids.report.view import columns
from gpu_ids.report.view.columns import TableColumn
from gpu_ids.results.ranking import Ranking
from gpu_ids.results.run import Run

LINES = 42
"""A study's details are shown as far as they fit in these, unless all are asked for."""
_STYLES = {
    "verdict as-good": "green",
    "verdict better": "bold green",
    "verdict close": "cyan",
    "verdict worse": "red",
    "verdict unclear": "yellow",
    "verdict baseline": "dim",
    "verdict skipped": "dim",
}


def show_run(run: Run, out: Console, verbose: bool = False) -> None:
    """It ends with the recommendation, where the eye lands."""
    sides = [side for side in split_by_backend([run]) if len(side.summary)]
    head: list[RenderableType] = [definitions(words.describe_run(run.facts))]
    for side in sides:
        head += ["", _heading(side), _table(side.summary, _columns(side))]
        if len(side.against):
            heading = plain(f"Against {run.facts.study.against}", "bold")
            shown = [columns.change(side), columns.CHANGE_IN_F1, columns.VERDICT, columns.SAVED]
            head += ["", heading, _table(side.against, shown)]
    ending: list[RenderableType] = []
    answer = next(filter(None, map(answer_of, sides)), None)
    if answer:
        lines = [(term, " ".join(said)) for term, said in answer.lines(brief=True)]
        ending = ["", plain(answer.headline, "bold"), definitions(lines)]
    details = [
        *(section for side in sides for section in _details(side, bool(sides[1:]))),
        _serious_findings(run),
    ]

    def height(parts: list[RenderableType]) -> int:
        return len(out.render_lines(Group(*parts)))

    room, is_cut = LINES - height(head + ending) - 4, False  # for the folder and the command
    for section in details:
        if verbose or height(section) <= room:
            head, room = head + section, room - height(section)
        else:
            is_cut = is_cut or bool(section)
    out.print(Group(*head))
    _show_folder(run, out, " (has the details, as does --verbose)" if is_cut else "")
    out.print(Group(*ending), end="")
    if answer and (command := export_command(run, answer.advice, WIDTH)):
        out.print(printable(command), soft_wrap=True)


def _details(side: BackendResults, is_named: bool) -> list[list[RenderableType]]:
    on = f", on {side.backend}" if is_named else ""
    return [
        _section(f"! Attacks lost although F1 holds{on}", words.lost_attacks(side)),
        _section(f"Model by model{on}", words.findings(side)),
        _section(f"Selections{on}", words.selections(side)),
    ]


def _show_folder(run: Run, out: Console, remark: str = "") -> None:
    if run.folder:
        out.print(f"\nSaved in {printable(run.folder)}", soft_wrap=True)
        if run.facts.state == "finished":
            out.print(f"Report{remark}: {printable(run.folder / 'report.html')}", soft_wrap=True)


def show_recipe(run: Run, out: Console) -> None:
    out.print(definitions(words.describe_recipe(run)))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in ("Item", "Metric", "Published", "As published", "Leak-free"):
        table.add_column(name, justify="left" if name in ("Item", "Metric") else "right")
    for item, group in run.tables["comparison"].groupby("item", sort=False):
        for i, (_, metric, *figures) in enumerate(group.itertuples(index=False)):
            shown = (words.figure(metric, value) for value in figures)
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


def _serious_findings(run: Run) -> list[RenderableType]:
    findings = run.facts.audit.findings
    lines = [(found.check, found.message) for found in findings if found.severity == "serious"]
    return _section("Serious audit findings, which weaken these verdicts", lines)


def show_ranking(ranking: Ranking, out: Console) -> None:
    """With each data set's score, as far as there is room."""
    rows, shown = ranking.table, ranking.data_sets if len(ranking.data_sets) <= 4 else []
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in ("Model", "Selection", "Mean rank", f"Mean {ranking.metric}", *shown):
        side: Any = "left" if name in ("Model", "Selection") else "right"
        table.add_column(plain(name), justify=side, overflow="fold")
    for _, row in rows.iterrows():
        scores = (words.percent(row[name]) for name in ("mean_score", *shown))
        table.add_row(plain(row.model), plain(row.selection), f"{row.mean_rank:.2f}", *scores)
    out.print(table, "", plain(words.ranking_results(ranking)), "", sep="\n")


def show_audit(audit: dict[str, Any], out: Console) -> None:
    out.print(definitions(words.describe_audit(audit)))
    for severity, style in (("serious", "bold red"), ("warning", "bold yellow"), ("note", "bold")):
        found = [(f["check"], f["message"]) for f in audit["findings"] if f["severity"] == severity]
        out.print(Group(*_section(severity.capitalize(), found, style)), end="")
    states = audit["checks"].items()
    lines = (
        [("Passed", passed)]
        if (passed := ", ".join(c for c, state in states if state == "passed"))
        else []
    )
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


def _heading(side: BackendResults) -> Text:
    devices, study = list(side.results.device.dropna().unique()), side.run.facts.study
    name = f"Backend {side.backend}"
    name += "" if set(devices) <= {"cpu"} else f" on {' and '.join(devices)}"
    name += " (the simulator's times are not a GPU's)" if side.simulated else ""
    keys = ["Flagged: flagged as any attack"] if study.multiclass else []
    if (study.benign_only or not study.max_fpr) and side.tested_benign >= words.FEWEST_FOR_A_RATE:
        keys.append("FA/100k: false alarms in 100,000 benign flows")
    keys += ["Recall: at the threshold from held-out benign rows"] if study.benign_only else []
    keys += (
        ["Change: points of recall at equal false alarms, with 95% bounds"]
        if side.is_matched
        else []
    )
    keys += (
        ["!: loses an attack"] if any(map(words.hides_a_loss, side.summary.itertuples())) else []
    )
    keys += ["?: times disturbed by other work"] if (side.summary.disturbed > 0).any() else []
    return plain(f"{name}. ", "bold") + plain("; ".join(keys), "not bold dim")


def _columns(side: BackendResults) -> list[TableColumn]:
    """As many of the page's columns as fit in the terminal's width."""
    study = side.run.facts.study
    shown = [*columns.size(side), *columns.detection(side)]
    if study.multiclass:
        shown.append(columns.percent_of("Macro\nrecall", "recall"))
    shown += [columns.change(side), columns.VERDICT]
    if not (study.multiclass or study.max_fpr or study.costs):
        shown.append(columns.TIME)
    return [*shown, columns.SAVED]


def _table(rows: pd.DataFrame, shown: list[TableColumn]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=0)
    for name in ("Model", "Selection"):
        table.add_column(name, overflow="fold")
    for column in shown:
        side: Any = "left" if column is columns.VERDICT else "right"
        table.add_column(column.narrow_title or column.title, justify=side, no_wrap=True)
    for model, group in rows.groupby("model", sort=False):
        for i, row in enumerate(group.itertuples()):
            cells = (column.cell(row) for column in shown)
            table.add_row(
                plain("" if i else words.short_label(model, rows.model)),
                plain(words.short_label(row.selection, rows.selection)),
                *(Text(cell.one_line, _STYLES.get(cell.style, "")) for cell in cells),
            )
    return table
