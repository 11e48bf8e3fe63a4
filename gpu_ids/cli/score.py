"""``gpu-ids score``."""

import os
import signal
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from gpu_ids.cli.arguments import Attack, Benign, Columns, Label, option
from gpu_ids.errors import InputError, plural, printable
from gpu_ids.start_up import importing

_FORMULA = r"(^|;)(\s*[=+\-@])"
_CONTROL = r"[\x00-\x1f\x7f-\x{9f}]"


def score(
    model: Annotated[Path, typer.Argument(metavar="FILE", help="What gpu-ids export wrote.")],
    data: Annotated[
        list[str] | None,
        typer.Argument(metavar="DATA", help="Files, folders or globs; - for standard input."),
    ] = None,
    out: Annotated[Path | None, option("--out", "CSV", "A new file (standard output).")] = None,
    label: Label = None,
    benign: Benign = None,
    attack: Attack = None,
    columns: Columns = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Say which features weighed most in each alarm.")
    ] = False,
) -> None:
    """Label new flows with an exported model: a row for each, and metrics if they have labels."""
    with importing():
        from gpu_ids.api.lite import load_model
        from gpu_ids.data.labels.values import UNDECIDED
        from gpu_ids.lite.serve.model import STANDARD_INPUT, check_new
        from gpu_ids.report.render.console import console, definitions
        from gpu_ids.report.text.score_words import describe_figures

    if not data and sys.stdin.isatty():
        raise InputError("no flows were given. Name files, or pipe them in.")
    if out:
        check_new(out)
    scorer = load_model(model).scorer(data or STANDARD_INPUT, label, columns or (), explain)
    is_live, errors = data in (None, [], [STANDARD_INPUT]), console(stderr=True)
    scorer.watch.in_windows, stopped_by = is_live, 0
    try:
        with _interruptible(), _output(out, is_live) as file, ThreadPoolExecutor(1) as writer:
            written = writer.submit(_write, scorer.schema.empty_table(), file, header=True)
            for table in scorer.tables():  # a batch is written while the next is read
                written.result()
                written = writer.submit(_write, table, file, header=False)
                if is_live:
                    for alert in scorer.alerts():
                        errors.print(f"Warning: {printable(alert)}.", soft_wrap=True)
                for news in scorer.watch.alerts():
                    errors.print(f"Drift: {printable(news)}.", soft_wrap=True)
            written.result()
    except KeyboardInterrupt as stop:
        stopped_by = stop.args[0] if stop.args else signal.SIGINT
        if not is_live:
            raise typer.Exit(128 + stopped_by) from None

    # Where the rows take standard output, the rest keeps out of their way.
    said, counts = console(stderr=not out), scorer.counts
    lines = [("Scored", f"{plural(counts['flows'], 'flow')}; {counts['attacks']:,} flagged")]
    if aside := +scorer.aside:
        lines += [
            ("Set aside", "; ".join(f"{plural(n, 'line')} ({why})" for why, n in aside.items()))
        ]
    notes, seen = list(scorer.notes()), scorer.lite.sketch and scorer.watch.whole()
    if seen and not seen.warning:
        lines.append(("Drift", seen.reassurance))
    try:
        lines += (
            describe_figures(*found)
            if (found := scorer.tally.figures(benign or (), attack or ()))
            else []
        )
    except InputError as doubt:
        notes.append(f"no metrics: {str(doubt).rstrip('.')}")
    if undecided := scorer.tally.undecided:
        notes.append(f"the metrics leave out {plural(undecided, 'flow')} {UNDECIDED}")
    said.print(definitions([*lines, ("Saved in", str(out))] if out else lines))
    for note in notes:
        errors.print(f"Note: {printable(note)}.", soft_wrap=True)
    if seen and seen.warning:
        errors.print(f"Drift: {printable(seen.warning)}.", style="bold", soft_wrap=True)
    if stopped_by:
        raise typer.Exit(128 + stopped_by)


@contextmanager
def _interruptible() -> Iterator[None]:
    """Have SIGTERM end the work as Ctrl-C does."""

    def interrupt(number: int, _: Any) -> None:
        raise KeyboardInterrupt(number)

    before = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _write(table: Any, file: Any, header: bool) -> None:
    import pyarrow.csv

    pyarrow.csv.write_csv(_as_text(table), file, pyarrow.csv.WriteOptions(include_header=header))
    file.flush()


def _as_text(table: Any) -> Any:
    """Nothing that a spreadsheet would run, or a terminal obey."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc

    def may_need_guard(cells: Any) -> bool:
        """By its bytes, which is far quicker than a pattern on each cell."""
        _, starts, text = cells.buffers()
        text, starts = np.frombuffer(text or b"", np.uint8), np.frombuffer(starts, np.int32)
        firsts = text[starts[starts < len(text)].clip(0)].tobytes()
        is_odd = (text < ord(" ")) | (text > ord("~")) | (text == ord(";"))
        return bool(is_odd.any()) or any(sign in firsts for sign in b" =+-@")

    def guarded(cells: Any) -> Any:
        if not pa.types.is_string(cells.type):
            return cells
        if not any(map(may_need_guard, getattr(cells, "chunks", [cells]))):
            return cells
        cells = pc.replace_substring_regex(cells, _FORMULA, r"\1'\2")
        return pc.replace_substring_regex(cells, _CONTROL, "\ufffd")

    names = guarded(pa.array(table.column_names)).to_pylist()
    return pa.table(list(map(guarded, table.columns)), names)


@contextmanager
def _output(path: Path | None, is_live: bool) -> Iterator[Any]:
    """A stream's scores are written in place, since they cannot be made again. Those of files
    appear only once they are whole."""
    draft = path.with_name(f".{path.name}.part") if path and not is_live else None
    try:
        if not path:
            yield sys.stdout.buffer
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") if draft else path.open("xb") as file:
            yield file
        if draft:
            draft.replace(path)
    except BrokenPipeError:  # as into head
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit from None
    except OSError as error:
        raise InputError(
            f"{path or 'standard output'}: {error.strerror or error}. Choose another --out."
        ) from error
    finally:
        if draft and draft.exists():
            draft.unlink()
