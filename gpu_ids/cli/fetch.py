"""``gpu-ids fetch``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gpu_ids.cli.arguments import option
from gpu_ids.errors import InputError


def fetch(
    name: Annotated[str, typer.Argument(metavar="NAME", help="See gpu-ids list.")],
    out: Annotated[Path | None, option("--out", "DIR", "Save here, not in the cache.")] = None,
    mirror: Annotated[
        str | None, option("--mirror", "URL", "Fetch the same files from here.")
    ] = None,
) -> None:
    """Download a public data set, or say where to get it. Prints the files' paths."""
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

    from gpu_ids.data.downloads import download, public_set
    from gpu_ids.report.console import console, definitions

    chosen, errors = public_set(name), console(stderr=True)
    facts = [
        ("Set", chosen.about),
        ("Page", chosen.page),
        ("Terms", chosen.terms),
        ("Cite", chosen.citation),
    ]
    if not chosen.files:
        if mirror:
            raise InputError(f"{name} has no files that gpu-ids fetches. Leave out --mirror.")
        console().print(definitions([*facts, ("To get it", chosen.by_hand)]))
        return
    errors.print(definitions(facts))
    columns = "{task.description}", BarColumn(24), DownloadColumn(), TimeRemainingColumn()
    with Progress(*columns, console=errors, transient=True, redirect_stdout=False) as bar:
        paths = list(download(name, out, mirror, lambda file: _Bar(bar, file)))
    print(*paths, sep="\n")


class _Bar:
    """A line of the progress display, with the methods that pooch calls."""

    total = 0

    def __init__(self, display: Any, file: str) -> None:
        self._display, self._task = display, display.add_task(file, visible=False)

    def update(self, size: int) -> None:
        self._display.update(self._task, advance=size, total=self.total or None, visible=True)

    def reset(self) -> None:
        self._display.reset(self._task)

    def close(self) -> None:
        self._display.remove_task(self._task)
