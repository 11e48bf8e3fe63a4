"""Show a study's progress on standard error: a bar on a terminal, and plain lines elsewhere."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from gpu_ids.errors import printable
from gpu_ids.report.render.console import console


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int, str], None]]:
    """Yield a function to call with the number of cells done, the total and a description.

    If standard error is not a terminal, a line is printed for each tenth of the first round and for
    each phase after it.
    """
    stderr = console(stderr=True)
    columns = BarColumn(24), MofNCompleteColumn(), TimeElapsedColumn()
    # Redrawn only between cells: a drawing thread would disturb the timings.
    bar = Progress(
        *columns,
        TextColumn("{task.description}", markup=False),
        console=stderr,
        auto_refresh=False,
        transient=True,
        disable=not stderr.is_terminal,
    )
    printed_steps: set[int | str] = set()

    def advance(done: int, total: int, description: str) -> None:
        bar.update(
            task, completed=done, total=total, description=printable(description), refresh=True
        )
        is_first_round = done < total
        step = 10 * done // total if is_first_round else description.partition(";")[0]
        if not stderr.is_terminal and step not in printed_steps:
            printed_steps.add(step)
            count = f"{done}/{total}" if is_first_round else "then"
            stderr.print(f"[{count}] {printable(description)}", soft_wrap=True)

    task = bar.add_task("reading", total=None)
    with bar if stderr.is_terminal else nullcontext():
        yield advance
