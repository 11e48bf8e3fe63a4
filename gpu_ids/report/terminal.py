"""A run in the terminal, within 100 columns."""

import shutil
from collections.abc import Iterable
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gpu_ids.errors import printable
from gpu_ids.report import words
from gpu_ids.report.answer import answer_of
from gpu_ids.report.backend_results import sides_of
from gpu_ids.results.run import Run

WIDTH = 100
_STYLES = {"as-good": "green", "better": "bold green", "worse": "red", "unclear": "yellow"}


def console(stderr: bool = False) -> Console:
    width = min(WIDTH, shutil.get_terminal_size((WIDTH, 24)).columns)
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def plain(text: object, style: str = "") -> Text:
    return Text(printable(text), style)


def definitions(lines: Iterable[tuple[str, str]]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", overflow="fold", max_width=30)
    table.add_column(overflow="fold")
    for term, meaning in lines:
        table.add_row(plain(term), plain(meaning))
    return table


def show_run(run: Run, out: Console) -> None:
    out.print(definitions(words.describe_run(run.facts)))
    sides = [side for side in sides_of([run]) if len(side.summary)]
    for side in sides:
        out.print(Text("\n"), plain(_heading(side.backend, side.results), "bold"), sep="")
        out.print(_table(side.summary))
        out.print()
        out.print(definitions(words.findings(side)))
        _section(out, "! Attacks lost although F1 holds", words.lost_attacks(side))
        _section(out, "Selections", words.selections(side))
    _serious_findings(run, out)
    if answer := next(filter(None, map(answer_of, sides)), None):
        out.print(Text("\n"), plain(answer.headline, "bold"), sep="")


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
        _section(out, f"Claim: {claim.claim}", lines)
    _serious_findings(run, out)
    others = (f"{name}.csv" for name in run.tables)
    out.print(f"\nTables: {', '.join(others)}")


def _serious_findings(run: Run, out: Console) -> None:
    findings = run.facts.audit.findings
    lines = [(found.check, found.message) for found in findings if found.severity == "serious"]
    _section(out, "Serious audit findings, which weaken these verdicts", lines)


def show_audit(audit: dict[str, Any], out: Console) -> None:
    out.print(definitions(words.describe_audit(audit)))
    for severity, style in (("serious", "bold red"), ("warning", "bold yellow"), ("note", "bold")):
        found = [(f["check"], f["message"]) for f in audit["findings"] if f["severity"] == severity]
        _section(out, severity.capitalize(), found, style)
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


def _section(out: Console, heading: str, lines: list[tuple[str, str]], style: str = "bold") -> None:
    if lines:
        out.print(f"\n{heading}", style=style)
        out.print(definitions(lines))


def _heading(backend: str, results: pd.DataFrame) -> str:
    devices = list(results.device.dropna().unique())
    heading = f"Backend {backend}" + (
        "" if set(devices) <= {"cpu"} else f" on {' and '.join(devices)}"
    )
    return heading + (" (the simulator's times are not a GPU's)" if "simulator" in devices else "")


def _table(rows: pd.DataFrame) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in ("Model", "Selection"):
        table.add_column(name, overflow="fold")
    for name in ("Features", "Recall", "FPR", "F1", "Verdict", "Time", "Time saved (95%)"):
        table.add_column(name, justify="left" if name == "Verdict" else "right", no_wrap=True)
    for model, group in rows.groupby("model", sort=False):
        for i, row in enumerate(group.itertuples()):
            verdict = row.verdict if row.folds_ok else "no result"
            table.add_row(
                plain("" if i else words.short_label(model, rows.model)),
                plain(words.short_label(row.selection, rows.selection)),
                words.feature_count(row.n_features),
                *("-" if pd.isna(rate) else f"{rate:.2%}" for rate in (row.recall, row.fpr)),
                "-" if pd.isna(row.f1) else f"{row.f1:.3f}",
                Text(
                    f"{verdict} !" if words.hides_a_loss(row) else verdict,
                    _STYLES.get(verdict, "dim"),
                ),
                words.seconds(row.total_s),
                ""
                if row.verdict == "baseline"
                else _saved(row.time_saved, row.time_saved_low, row.time_saved_high),
            )
    return table


def _saved(value: float, low: float, high: float) -> str:
    if pd.isna(value):
        return "-"
    floor = "<-999" if low < -9.99 else f"{low * 100:z.0f}"
    return f"{value:z.0%}" + ("" if pd.isna(low) else f" ({floor} to {high * 100:z.0f})")
