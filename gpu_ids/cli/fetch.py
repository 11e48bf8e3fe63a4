"""``gpu-ids fetch``: download a public data set, with a progress bar for each file."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from gpu_ids.cli.arguments import option
from gpu_ids.errors import InputError


def fetch(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A data set in 'gpu-ids list'.")],
    out: Annotated[Path | None, option("--out", "DIR", "Save here, not in the cache.")] = None,
    mirror: Annotated[
        str | None, option("--mirror", "URL", "Download the same files from this server.")
    ] = None,
) -> None:
    """Download a public data set, or say where to get it. Prints the files' paths."""
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

    from gpu_ids.datasets.downloads import download, public_set
    from gpu_ids.report.render.console import console, definitions

    data_set = public_set(name)
    stderr = console(stderr=True)
    facts = [
        ("Set", data_set.about),
        ("Page", data_set.page),
        ("Terms", data_set.terms),
        ("Cite", data_set.citation),
    ]
    if not data_set.files:
        if mirror:
            raise InputError(f"{name} has no files that gpu-ids fetches. Leave out --mirror.")
        console().print(definitions([*facts, ("To get it", data_set.by_hand)]))
        return
    stderr.print(definitions(facts))
    columns = "{task.description}", BarColumn(24), DownloadColumn(), TimeRemainingColumn()
    with Progress(*columns, console=stderr, transient=True, redirect_stdout=False) as bar:

        def progress_for(file: str) -> Callable[[int, int], None]:
            task = bar.add_task(file)
            return lambda done, total: bar.update(task, completed=done, total=total or None)

        paths = list(download(name, out, mirror, progress_for))
    print(*paths, sep="\n")
