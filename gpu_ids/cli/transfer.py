"""``gpu-ids transfer``: check whether a subset of the features holds on other flows."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gpu_ids.cli.arguments import only_given, option, with_reading_flags, with_study_flags
from gpu_ids.errors import printable
from gpu_ids.study_options import RECIPE_OPTIONS


@with_reading_flags(before="out")
@with_study_flags(RECIPE_OPTIONS, before="out")
def transfer(
    data: Annotated[
        list[str], typer.Argument(metavar="DATA", help="A file, folder or glob for each data set.")
    ],
    run: Annotated[
        Path | None, option("--run", "DIR", "Check the features and model that this run advises.")
    ] = None,
    select: Annotated[str | None, option("--select", "SPEC", "The subset (stepwise:k=10).")] = None,
    model: Annotated[str | None, option("--model", "SPEC", "The model (random-forest).")] = None,
    backend: Annotated[
        str | None, option("--backend", "NAME", "auto (default), rapids, cuda, cpu or sklearn.")
    ] = None,
    out: Annotated[
        Path | None, option("--out", "DIR", "Also write the table as CSV and LaTeX.")
    ] = None,
    **options: Any,
) -> None:
    """Train on each data set and test on each, with all features and with a subset."""
    import gpu_ids
    from gpu_ids.cli.progress import progress_bar
    from gpu_ids.report.render.console import console
    from gpu_ids.report.render.terminal import show_transfer

    keywords = only_given(run=run, select=select, model=model, backend=backend, out=out, **options)
    with progress_bar() as advance:
        result = gpu_ids.transfer(data, progress=advance, **keywords)
    for note in result.notes:
        console(stderr=True).print(f"Note: {printable(note)}.", soft_wrap=True)
    show_transfer(result, console())
    if out:
        print(f"Saved in {printable(out)}")
