"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(flag: str, metavar: str, explanation: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=explanation, show_default=False)


Label = Annotated[
    str | None, option("--label", "COLUMN", "The label column, if it cannot be told.")
]
Benign = Annotated[
    list[str] | None, option("--benign", "VALUE", "A label that means benign. Repeatable.")
]
Keep = Annotated[
    list[str] | None, option("--keep", "COLUMN", "Use an identifier as a feature. Repeatable.")
]
Drop = Annotated[list[str] | None, option("--drop", "COLUMN", "Leave a column out. Repeatable.")]
Flows = Annotated[
    list[str] | None,
    typer.Argument(metavar="DATA", help="Files, folders or globs. With none, synthetic flows."),
]
Seed = Annotated[int | None, option("--seed", "N", "Seeds splits and models (0).")]
Threads = Annotated[int | None, option("--threads", "N", "For every backend (all cores).")]
Out = Annotated[Path | None, option("--out", "DIR", "The run folder (runs/DATE-TIME).")]
Sample = Annotated[int | None, option("--sample", "N", "Use N rows, with every class.")]
TimeLimit = Annotated[float | None, option("--time-limit", "S", "End a cell after S seconds.")]
Scheduler = Annotated[
    str | None, option("--scheduler", "ADDRESS", "Run on this Dask cluster; local starts one.")
]
Resume = Annotated[bool | None, typer.Option("--resume", help="Finish the run in --out.")]
