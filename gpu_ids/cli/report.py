"""``gpu-ids report``."""

from pathlib import Path
from typing import Annotated

import typer

from gpu_ids.cli.arguments import option
from gpu_ids.errors import printable


def report(
    runs: Annotated[list[Path], typer.Argument(metavar="DIR", help="Run folders.")],
    out: Annotated[
        Path | None,
        option("--out", "DIR", "Where to write (the run's folder; for several, comparison)."),
    ] = None,
) -> None:
    """Rebuild report.html from stored results, or compare several runs side by side."""
    from gpu_ids import api

    print(f"Wrote {printable(api.write_report(*runs, out=out))}")
