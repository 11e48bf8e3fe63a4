"""``gpu-ids score``: label flows from files or standard input with an exported model."""

import signal
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gpu_ids.cli.arguments import only_given, option, with_reading_flags
from gpu_ids.errors import InputError, plural, printable
from gpu_ids.reading_options import ReadingOptions
from gpu_ids.start_up import importing

if TYPE_CHECKING:
    from gpu_ids.lite.serve.scoring import Scorer


@with_reading_flags(("label", "benign", "attack", "columns"), before="explain")
def score(
    model: Annotated[Path, typer.Argument(metavar="FILE", help="A model from 'gpu-ids export'.")],
    data: Annotated[
        list[str] | None,
        typer.Argument(metavar="DATA", help="Files, folders or globs; - for standard input."),
    ] = None,
    out: Annotated[Path | None, option("--out", "CSV", "A new file (standard output).")] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Say which features weighed most in each alarm.")
    ] = False,
    **options: Any,
) -> None:
    """Label new flows with an exported model: a row for each, and metrics if they have labels."""
    with importing():
        from gpu_ids.api.lite import load_model
        from gpu_ids.lite.serve.model import STANDARD_INPUT, check_new

    if not data and sys.stdin.isatty():
        raise InputError("no flows were given. Name files, or pipe them in.")
    if out:
        check_new(out)
    choices = ReadingOptions.from_keywords(only_given(**options))
    lite = load_model(model)
    scorer = lite.scorer(data or STANDARD_INPUT, choices.label, choices.columns, explain)
    is_live = not data or data == [STANDARD_INPUT]
    scorer.watch.in_windows = is_live
    status = 0
    try:
        with _sigterm_as_interrupt():
            _write_scores(scorer, out, is_live)
    except KeyboardInterrupt as interruption:
        signal_number = interruption.args[0] if interruption.args else signal.SIGINT
        status = 128 + signal_number
        # A signal is the normal end of a live stream, which therefore still gets its summary.
        if not is_live:
            raise typer.Exit(status) from None
    _print_summary(scorer, choices, out)
    raise typer.Exit(status)


def _write_scores(scorer: "Scorer", out: Path | None, is_live: bool) -> None:
    """Score every batch, and write each on a second thread while the next is read."""
    from gpu_ids.cli.score_output import open_output, write_rows
    from gpu_ids.report.render.console import console

    stderr = console(stderr=True)
    with open_output(out, is_live) as file, ThreadPoolExecutor(1) as writer:
        writing = writer.submit(write_rows, scorer.schema.empty_table(), file, header=True)
        for table in scorer.tables():
            writing.result()
            writing = writer.submit(write_rows, table, file, header=False)
            if is_live:
                for alert in scorer.alerts():
                    stderr.print(f"Warning: {printable(alert)}.", soft_wrap=True)
            for alert in scorer.watch.alerts():
                stderr.print(f"Drift: {printable(alert)}.", soft_wrap=True)
        writing.result()


def _print_summary(scorer: "Scorer", choices: ReadingOptions, out: Path | None) -> None:
    """Print the counts, the metrics if the flows had labels, the notes and any drift."""
    from gpu_ids.data.labels.values import UNDECIDED
    from gpu_ids.report.render.console import console, definitions
    from gpu_ids.report.text.score_words import describe_figures

    counts = scorer.counts
    lines = [("Scored", f"{plural(counts['flows'], 'flow')}; {counts['attacks']:,} flagged")]
    set_aside = [f"{plural(n, 'line')} ({reason})" for reason, n in scorer.aside.items() if n > 0]
    if set_aside:
        lines.append(("Set aside", "; ".join(set_aside)))
    notes = list(scorer.notes())
    drift = scorer.watch.whole() if scorer.lite.sketch else None
    if drift and not drift.warning:
        lines.append(("Drift", drift.reassurance))
    try:
        if figures := scorer.tally.figures(choices.benign, choices.attack):
            lines.extend(describe_figures(*figures))
    except InputError as error:
        notes.append(f"no metrics: {str(error).rstrip('.')}")
    if undecided := scorer.tally.undecided:
        notes.append(f"the metrics leave out {plural(undecided, 'flow')} {UNDECIDED}")
    if out:
        lines.append(("Saved in", str(out)))

    # Without --out the rows go to standard output, so the summary must not.
    console(stderr=not out).print(definitions(lines))
    stderr = console(stderr=True)
    for note in notes:
        stderr.print(f"Note: {printable(note)}.", soft_wrap=True)
    if drift and drift.warning:
        stderr.print(f"Drift: {printable(drift.warning)}.", style="bold", soft_wrap=True)


@contextmanager
def _sigterm_as_interrupt() -> Iterator[None]:
    """Make SIGTERM raise ``KeyboardInterrupt``, as Ctrl-C does, with the signal's number."""

    def interrupt(number: int, _: Any) -> None:
        raise KeyboardInterrupt(number)

    previous_handler = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
