"""A progress bar on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from gpu_ids.errors import printable
from gpu_ids.report.terminal import console


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int, str], None]]:
    """Yields the function to call with the work done, the work in all and a description.

    Where standard error is not a terminal, a line is printed for each tenth instead.
    """
    errors = console(stderr=True)
    columns = BarColumn(24), MofNCompleteColumn(), TimeElapsedColumn()
    # Redrawn only between cells: a drawing thread would disturb the timings.
    bar = Progress(
        *columns,
        TextColumn("{task.description}", markup=False),
        console=errors,
        auto_refresh=False,
        transient=True,
        disable=not errors.is_terminal,
    )
    tenths: set[int] = set()

    def advance(done: int, total: int, doing: str) -> None:
        bar.update(task, completed=done, total=total, description=printable(doing), refresh=True)
        if not errors.is_terminal and 10 * done // total not in tenths:
            tenths.add(10 * done // total)
            errors.print(f"[{done}/{total}] {printable(doing)}", soft_wrap=True)

    task = bar.add_task("reading", total=None)
    with bar if errors.is_terminal else nullcontext():
        yield advance
