"""A run in the terminal."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from gpu_ids.errors import printable
from gpu_ids.report import words
from gpu_ids.report.answer import answer_of
from gpu_ids.report.backend_results import BackendResults, sides_of
from gpu_ids.report.command import export_command
from gpu_ids.report.console import WIDTH, definitions, plain
from gpu_ids.results.ranking import Ranking
from gpu_ids.results.run import Run

LINES = 42
"""A study's details are shown as far as they fit in these, unless all are asked for."""
Columns = dict[str, Callable[[Any], str | Text]]
_STYLES = {"as-good": "green", "better": "bold green", "worse": "red", "unclear": "yellow"}


def show_run(run: Run, out: Console, verbose: bool = False) -> None:
    """It ends with the recommendation, where the eye lands."""
    sides = [side for side in sides_of([run]) if len(side.summary)]
    head: list[RenderableType] = [definitions(words.describe_run(run.facts))]
    for side in sides:
        head += ["", _heading(side), _table(side.summary, _columns(side))]
        if len(side.against):
            heading = plain(f"Against {run.facts.study.against}", "bold")
            head += ["", heading, _table(side.against, _AGAINST)]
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
    keys += ["Recall, FPR: at the threshold from held-out benign rows"] if study.benign_only else []
    keys += ["Change: points of recall at equal FPR, with 95% bounds"] if side.is_matched else []
    keys += (
        ["!: loses an attack"] if any(map(words.hides_a_loss, side.summary.itertuples())) else []
    )
    keys += ["?: times disturbed by other work"] if (side.summary.disturbed > 0).any() else []
    return plain(f"{name}. ", "bold") + plain("; ".join(keys), "not bold dim")


def _columns(side: BackendResults) -> Columns:
    study = side.run.facts.study
    recall = "Flagged" if study.multiclass else "Recall"
    columns: Columns = {"Features": lambda row: words.feature_count(row.n_features)}
    if study.costs:
        columns["Cost"] = lambda row: words.amount(row.cost)
    if study.max_fpr:
        columns[f"{recall} at\n{words.rate(study.max_fpr)} FPR"] = lambda row: words.percent(
            row.matched_recall
        )
    if study.benign_only or not study.max_fpr:
        columns[recall] = lambda row: words.percent(row.attack_recall)
        columns["FPR"] = lambda row: words.percent(row.fpr)
    if study.multiclass:
        columns["Macro\nrecall"] = lambda row: words.percent(row.recall)
    columns["Change"] = partial(
        _change, "delta_matched_recall" if side.is_matched else "delta_recall"
    )
    columns["Verdict"] = _verdict
    if not (study.multiclass or study.benign_only or study.costs):
        columns["Time"] = lambda row: words.seconds(row.total_s)
    return columns | {"Saved": _saved}


def _table(rows: pd.DataFrame, columns: Columns) -> Table:

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=0)
    for name in ("Model", "Selection"):
        table.add_column(name, overflow="fold")
    for name in columns:
        table.add_column(name, justify="left" if name == "Verdict" else "right", no_wrap=True)
    for model, group in rows.groupby("model", sort=False):
        for i, row in enumerate(group.itertuples()):
            table.add_row(
                plain("" if i else words.short_label(model, rows.model)),
                plain(words.short_label(row.selection, rows.selection)),
                *(cell(row) for cell in columns.values()),
            )
    return table


def _change(name: str, row: Any) -> str:
    value, low, high = (100 * getattr(row, name + end) for end in ("", "_low", "_high"))
    if row.verdict == "baseline" or pd.isna(value):
        return ""
    digits = int(max(-low, high) < 9.95)
    return f"{value:+z.1f} ({low:+z.{digits}f} to {high:+z.{digits}f})"


def _verdict(row: Any) -> Text:
    verdict = row.verdict if row.folds_ok else "no result"
    return Text(f"{verdict} !" if words.hides_a_loss(row) else verdict, _STYLES.get(verdict, "dim"))


def _saved(row: Any) -> str:
    return "" if row.verdict == "baseline" or pd.isna(row.time_saved) else words.saved(row)


_AGAINST: Columns = {
    "Change": partial(_change, "delta_matched_recall"),
    "Change in F1": partial(_change, "delta_f1"),
    "Verdict": _verdict,
    "Saved": _saved,
}
