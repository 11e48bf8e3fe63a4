"""``gpu-ids report``: write the HTML report of one run, or a comparison of several."""

from pathlib import Path
from typing import Annotated

import typer

from gpu_ids.cli.arguments import option
from gpu_ids.errors import printable
from gpu_ids.study_options import RANKED_BY, RANKED_KINDS


def report(
    runs: Annotated[list[Path], typer.Argument(metavar="DIR", help="Run folders.")],
    out: Annotated[
        Path | None,
        option("--out", "DIR", "The folder to write to (the run's own; 'comparison' for several)."),
    ] = None,
    metric: Annotated[
        str | None,
        option("--metric", "NAME", f"Rank and chart by this: {', '.join(RANKED_BY)} (f1)."),
    ] = None,
    rank: Annotated[
        str | None,
        option(
            "--rank",
            "|".join(RANKED_KINDS),
            "Rank selectors at equal sizes, models, or each model on each selection (method).",
        ),
    ] = None,
) -> None:
    """Rebuild report.html, compare several runs, or rank their methods across data sets."""
    import gpu_ids
    from gpu_ids.report.render.console import console
    from gpu_ids.report.render.terminal import show_ranking
    from gpu_ids.results.ranking import ranking_if_any

    loaded = [gpu_ids.load_run(run) for run in runs]
    if ranking := ranking_if_any(loaded, metric, rank):
        show_ranking(ranking, console())
    print(f"Wrote {printable(gpu_ids.write_report(*loaded, out=out, metric=metric, rank=rank))}")
