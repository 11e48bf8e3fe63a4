"""What ``bench`` and ``reproduce`` share: run with a progress bar, print, and set the status."""

import time
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NoReturn

import typer

from gpu_ids.errors import plural, printable
from gpu_ids.execution.phases import count_from
from gpu_ids.execution.process import start_ahead
from gpu_ids.start_up import importing

ISOLATE = True
"""Cells run in a second process, so that a crash costs only one."""


def given(arguments: dict[str, Any]) -> dict[str, Any]:
    """A command's, with its ``**options`` among them, less those that were left out."""
    flat = arguments | arguments["options"] | {"options": None}
    return {name: value for name, value in flat.items() if value not in (None, [])}


def run_and_show(command: str, options: dict[str, Any], verbose: bool = False) -> NoReturn:
    count_from(time.perf_counter() - min(time.process_time(), 0.5))  # Python and Typer have started
    if ISOLATE and "scheduler" not in options:
        start_ahead()
    with importing():
        import pandas as pd

        from gpu_ids.api import studies
        from gpu_ids.cli.progress import progress_bar
        from gpu_ids.report.render.console import console
        from gpu_ids.report.render.terminal import show_recipe, show_run
        from gpu_ids.store.folder import new_folder
        from gpu_ids.study.runner import Interrupted

    has_folder = "out" in options or options.get("resume")
    try:
        with (
            nullcontext(options.pop("out", None))
            if has_folder
            else new_folder(Path("runs")) as folder,
            progress_bar() as advance,
        ):
            run = getattr(studies, command)(
                **options, out=folder, isolate=ISOLATE, progress=advance
            )
    except Interrupted as stop:
        run = stop.run

    errors = console(stderr=True)
    runs = [each for each in (run.as_published, run) if each]
    for note in dict.fromkeys(note for each in runs for note in each.facts.notes):
        errors.print(f"Note: {printable(note)}.", soft_wrap=True)
    stopped = pd.concat([each.results for each in runs]).query("status != 'ok'")
    for (status, reason), cells in stopped.groupby(["status", "reason"]):
        first = cells.iloc[0]
        message = (
            f"{plural(len(cells), 'cell')} {status} ({first.model} on {first.selection}): {reason}"
        )
        errors.print(printable(message), soft_wrap=True)
    if run.tables:
        show_recipe(run, console())
    else:
        show_run(run, console(), verbose)
    if run.facts.state == "interrupted":
        errors.print(
            f"Interrupted; {plural(len(run.results), 'finished cell')} kept; --resume goes on."
        )
        raise typer.Exit(130)
    raise typer.Exit(int((stopped.status != "skipped").any()))
