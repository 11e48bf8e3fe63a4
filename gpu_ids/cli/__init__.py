"""The ``gpu-ids`` command, with one module for each subcommand.

A subcommand imports the rest of the toolkit only when it runs, so that ``--help`` is quick.
"""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from gpu_ids.cli import (
    audit,
    bench,
    doctor,
    export,
    extract,
    fetch,
    listing,
    report,
    reproduce,
    score,
    synth,
    transfer,
)
from gpu_ids.errors import InputError, printable
from gpu_ids.version import __version__

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command("bench")(bench.bench)
app.command("audit")(audit.audit)
app.command("reproduce")(reproduce.reproduce)
app.command("report")(report.report)
app.command("transfer")(transfer.transfer)
app.command("export")(export.export)
app.command("score")(score.score)
app.command("extract")(extract.extract)
app.command("fetch")(fetch.fetch)
app.command("synth")(synth.synth)
app.command("list")(listing.show_catalogue)
app.command("doctor")(doctor.doctor)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"gpu-ids {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """If you keep only k features, what do you lose in detection, and what do you save in time?"""


def main() -> None:
    """Run the command. Bad input ends it with one message and exit status 2."""
    # Collecting the libraries' objects as garbage at exit would take half a second.
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A column name may have characters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="gpu-ids")
    except InputError as error:
        print("Error:", printable(error), file=sys.stderr)
        sys.exit(2)
