"""``gpu-ids fetch``."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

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

    from gpu_ids.datasets.downloads import download, public_set
    from gpu_ids.report.render.console import console, definitions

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

        def line_for(file: str) -> Callable[[int, int], None]:
            task = bar.add_task(file)
            return lambda done, total: bar.update(task, completed=done, total=total or None)

        paths = list(download(name, out, mirror, line_for))
    print(*paths, sep="\n")
