"""What ``bench`` and ``reproduce`` share: run with a progress bar, print, and set the status."""

from pathlib import Path
from typing import Any, NoReturn

import typer

from gpu_ids.errors import counted, printable

ISOLATE = True
"""Cells run in a second process, so that a crash costs only one."""


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, [])}


def run_and_show(command: str, options: dict[str, Any]) -> NoReturn:
    import pandas as pd

    from gpu_ids import api
    from gpu_ids.cli.progress import progress_bar
    from gpu_ids.harness.folder import new_folder
    from gpu_ids.harness.runner import Interrupted
    from gpu_ids.report.terminal import console, show_recipe, show_run

    if not options.get("resume"):
        options.setdefault("out", new_folder(Path("runs")))
    try:
        with progress_bar() as advance:
            run = getattr(api, command)(**options, isolate=ISOLATE, progress=advance)
    except Interrupted as stop:
        run = stop.run

    out, errors = console(), console(stderr=True)
    (show_recipe if run.tables else show_run)(run, out)
    out.print(f"\nSaved in {printable(run.folder)}", soft_wrap=True)
    if run.info["state"] == "finished":
        out.print(f"Report: {printable(run.folder / 'report.html')}", soft_wrap=True)
    runs = [own for own in (run.as_published, run) if own]
    for note in dict.fromkeys(note for own in runs for note in own.info["notes"]):
        errors.print(f"Note: {printable(note)}.", soft_wrap=True)
    stopped = pd.concat([own.results for own in runs]).query("status != 'ok'")
    for (status, reason), cells in stopped.groupby(["status", "reason"]):
        first = cells.iloc[0]
        message = (
            f"{counted(len(cells), 'cell')} {status} ({first.model} on {first.selection}): {reason}"
        )
        errors.print(printable(message), soft_wrap=True)
    if run.info["state"] == "interrupted":
        errors.print(
            f"Interrupted; {counted(len(run.results), 'finished cell')} kept; --resume goes on."
        )
        raise typer.Exit(130)
    raise typer.Exit(int((stopped.status != "skipped").any()))
