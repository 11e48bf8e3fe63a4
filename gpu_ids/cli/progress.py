"""A progress bar on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from gpu_ids.errors import printable
from gpu_ids.report.render.console import console


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int, str], None]]:
    """Yields the function to call with the work done, the work in all and a description.

    Where standard error is not a terminal, a line is printed instead: for each tenth of the first
    round, and for each phase after it.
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
    told, first_total = set[int | str](), 0

    def advance(done: int, total: int, doing: str) -> None:
        nonlocal first_total
        bar.update(task, completed=done, total=total, description=printable(doing), refresh=True)
        first_total = first_total if done and first_total else total
        step = 10 * done // total if total == first_total else doing.partition(";")[0]
        if not errors.is_terminal and step not in told:
            told.add(step)
            errors.print(f"[{done}/{total}] {printable(doing)}", soft_wrap=True)

    task = bar.add_task("reading", total=None)
    with bar if errors.is_terminal else nullcontext():
        yield advance
