"""``gpu-ids bench``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gpu_ids.cli.arguments import Benign, Drop, Keep, Label, option
from gpu_ids.cli.config import with_config
from gpu_ids.errors import counted, printable

Many = list[str] | None


def bench(
    data: Annotated[
        Many,
        typer.Argument(metavar="DATA", help="Files, folders or globs. With none, synthetic flows."),
    ] = None,
    select: Annotated[
        Many, option("--select", "SPEC", "A selection, such as forest:k=10. Repeatable.")
    ] = None,
    models: Annotated[
        Many, option("--model", "SPEC", "A model, such as knn:k=3. Repeatable.")
    ] = None,
    backends: Annotated[
        Many,
        option("--backend", "NAME", "auto (default), rapids, cuda, cpu or sklearn. Repeatable."),
    ] = None,
    folds: Annotated[int | None, option("--folds", "N", "Cross-validate (default: 5).")] = None,
    holdout: Annotated[
        float | None, option("--holdout", "F", "Test on this share instead.")
    ] = None,
    test: Annotated[Many, option("--test", "FILE", "Test on this file instead.")] = None,
    split: Annotated[
        str | None, option("--split", "time|file|attack", "Or test on what training has never met.")
    ] = None,
    draws: Annotated[
        int | None, option("--draws", "N", "Also fit N random subsets of each selection's size.")
    ] = None,
    repeats: Annotated[
        int | None, option("--repeats", "N", "Fits of a single split (5), or rounds of folds (1).")
    ] = None,
    multiclass: Annotated[
        bool | None, typer.Option("--multiclass", help="Learn each attack class.")
    ] = None,
    scaling: Annotated[
        str | None,
        option("--scaling", "NAME", "For distance models: log (default), minmax or none."),
    ] = None,
    margin: Annotated[
        float | None, option("--margin", "F", "Recall that may be lost (0.01).")
    ] = None,
    fpr_margin: Annotated[
        float | None, option("--fpr-margin", "F", "False-positive rate that may be added (0.005).")
    ] = None,
    seed: Annotated[int | None, option("--seed", "N", "Seeds splits and models (0).")] = None,
    threads: Annotated[
        int | None, option("--threads", "N", "For every backend (all cores).")
    ] = None,
    label: Label = None,
    benign: Benign = None,
    keep: Keep = None,
    drop: Drop = None,
    config: Annotated[Path | None, option("--config", "FILE", "Read options from TOML.")] = None,
    out: Annotated[Path | None, option("--out", "DIR", "The run folder (runs/DATE-TIME).")] = None,
) -> None:
    """Compare feature subsets with all features: detection, time and a verdict.

    The default study is forest:k=10, info-gain:k=10 and random:k=10 against all features, under
    random-forest, knn, kmeans and som. 'gpu-ids list' shows the other selectors and models.
    """
    given = {name: value for name, value in locals().items() if value not in (None, [])}
    given.pop("config", None)
    raise typer.Exit(_run(with_config(config, given) if config else given))


def _run(options: dict[str, Any]) -> int:
    from gpu_ids import api
    from gpu_ids.cli.progress import progress_bar
    from gpu_ids.harness.folder import new_folder
    from gpu_ids.harness.runner import Interrupted
    from gpu_ids.report.terminal import console, show_run

    options.setdefault("out", new_folder(Path("runs")))
    try:
        with progress_bar() as advance:
            run = api.bench(**options, progress=advance)
    except Interrupted as stop:
        run = stop.run

    out, errors = console(), console(stderr=True)
    show_run(run, out)
    out.print(f"\nSaved in {printable(run.folder)}", soft_wrap=True)
    for note in run.info["notes"]:
        errors.print(f"Note: {printable(note)}.", soft_wrap=True)
    stopped = run.results[run.results.status != "ok"]
    for (status, reason), cells in stopped.groupby(["status", "reason"]):
        first = cells.iloc[0]
        message = (
            f"{counted(len(cells), 'cell')} {status} ({first.model} on {first.selection}): {reason}"
        )
        errors.print(printable(message), soft_wrap=True)
    if run.info["state"] == "interrupted":
        errors.print(f"Interrupted; {counted(len(run.results), 'finished cell')} kept.")
        return 130
    return int((stopped.status == "failed").any())
