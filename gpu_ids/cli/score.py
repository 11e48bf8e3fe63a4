"""``gpu-ids score``: label flows from files or standard input with an exported model."""

import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gpu_ids.cli.arguments import only_given, option, with_reading_flags
from gpu_ids.cli.signals import exit_status, stopping
from gpu_ids.errors import InputError, plural, printable
from gpu_ids.reading_options import ReadingOptions
from gpu_ids.start_up import importing

if TYPE_CHECKING:
    from gpu_ids.lite.serve.scoring import Scorer


@with_reading_flags(("label", "benign", "attack", "columns", "label_rules"), before="explain")
def score(
    model: Annotated[Path, typer.Argument(metavar="FILE", help="A model from 'gpu-ids export'.")],
    data: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="DATA", help="Flow files, captures, folders or globs; - for standard input."
        ),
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
        from gpu_ids.data.io.output import check_new
        from gpu_ids.data.io.piped import STANDARD_INPUT

    if not data and sys.stdin.isatty():
        raise InputError("no flows were given. Name files, or pipe them in.")
    if out:
        check_new(out)
    choices = ReadingOptions.from_keywords(only_given(**options))
    lite = load_model(model)
    scorer = lite.scorer(
        data or STANDARD_INPUT, choices.label, choices.columns, explain, choices.label_rules
    )
    is_live = not data or data == [STANDARD_INPUT]
    scorer.watch.in_windows = is_live
    capture = scorer.streams[0].capture
    try:
        with stopping(capture.source if capture else None) as signals:
            _write_scores(scorer, out, is_live)
    except KeyboardInterrupt:
        # A signal is the normal end of a live stream, which therefore still gets its summary.
        if not is_live:
            raise typer.Exit(exit_status(signals)) from None
    _print_summary(scorer, choices, out)
    raise typer.Exit(exit_status(signals))


def _write_scores(scorer: "Scorer", out: Path | None, is_live: bool) -> None:
    """Score every batch, and write each on a second thread while the next is read."""
    from gpu_ids.data.io.output import write_rows
    from gpu_ids.report.render.console import console

    stderr = console(stderr=True)
    with _open_output(out, is_live) as file, ThreadPoolExecutor(1) as writer:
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


@contextmanager
def _open_output(path: Path | None, is_live: bool) -> Iterator[Any]:
    """Yield the binary file to write to, which is standard output if there is no path."""
    from gpu_ids.data.io.output import new_file

    if path:
        with new_file(path, in_place=is_live) as file:
            yield file
        return
    try:
        yield sys.stdout.buffer
    except BrokenPipeError:
        # The reader, such as head, has seen enough. Python would fail again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit from None
    except OSError as error:
        raise InputError(f"standard output: {error.strerror or error}. Give --out.") from error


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
    lines += [("Packets", line) for line in scorer.packet_counts()]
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
