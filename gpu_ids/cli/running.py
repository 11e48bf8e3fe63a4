"""Run the study of ``bench`` or ``reproduce``, print its results and choose the exit status."""

import time
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import typer

from gpu_ids.errors import plural, printable
from gpu_ids.execution.phases import count_from
from gpu_ids.execution.process import start_ahead
from gpu_ids.start_up import importing

if TYPE_CHECKING:
    from gpu_ids.results.run import RunRecord

ISOLATE = True
"""Whether cells run in a second process, so that a crash loses one cell and not the study."""


def run_and_show(command: str, options: dict[str, Any], verbose: bool = False) -> NoReturn:
    """Call the function named ``command``, ``bench`` or ``reproduce``, and print its results.

    The exit status is 130 after Ctrl-C, 1 if a cell failed or ran out of time, and otherwise 0.
    """
    # The start-up time should include what Python and Typer have already used.
    count_from(time.perf_counter() - min(time.process_time(), 0.5))
    if ISOLATE and "scheduler" not in options:
        start_ahead()
    with importing():
        from gpu_ids.api import studies
        from gpu_ids.cli.progress import progress_bar
        from gpu_ids.report.render.console import console
        from gpu_ids.report.render.terminal import show_recipe, show_run
        from gpu_ids.store.folder import new_folder
        from gpu_ids.study.runner import Interrupted

    run_study = getattr(studies, command)
    out = options.pop("out", None)
    needs_new_folder = out is None and not options.get("resume")
    run_folder = new_folder(Path("runs")) if needs_new_folder else nullcontext(out)
    try:
        with run_folder as folder, progress_bar() as advance:
            run = run_study(**options, out=folder, isolate=ISOLATE, progress=advance)
    except Interrupted as interruption:
        run = interruption.run

    stderr = console(stderr=True)
    runs = [run.as_published, run] if run.as_published else [run]
    for message in _notes_and_failures(runs):
        stderr.print(printable(message), soft_wrap=True)
    if run.tables:
        show_recipe(run, console())
    else:
        show_run(run, console(), verbose)
    if run.facts.state == "interrupted":
        stderr.print(
            f"Interrupted; {plural(len(run.results), 'finished cell')} kept; --resume goes on."
        )
        raise typer.Exit(130)
    statuses = {status for each in runs for status in each.results.status}
    raise typer.Exit(0 if statuses <= {"ok", "skipped"} else 1)


def _notes_and_failures(runs: "list[RunRecord]") -> list[str]:
    """Return each note once, and then a line for each reason that cells did not finish."""
    import pandas as pd

    notes = dict.fromkeys(note for run in runs for note in run.facts.notes)
    messages = [f"Note: {note}." for note in notes]
    unfinished = pd.concat([run.results for run in runs]).query("status != 'ok'")
    for (status, reason), cells in unfinished.groupby(["status", "reason"]):
        first = cells.iloc[0]
        messages.append(
            f"{plural(len(cells), 'cell')} {status} ({first.model} on {first.selection}): {reason}"
        )
    return messages
