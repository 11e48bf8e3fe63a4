"""``gpu-ids bench``."""

from pathlib import Path
from typing import Annotated

import typer

from gpu_ids.cli.arguments import (
    Benign,
    Drop,
    Flows,
    Keep,
    Label,
    Out,
    Resume,
    Sample,
    Scheduler,
    Seed,
    Threads,
    TimeLimit,
    option,
)
from gpu_ids.cli.config import with_config
from gpu_ids.cli.running import given, run_and_show

Many = list[str] | None


def bench(
    data: Flows = None,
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
    balance: Annotated[
        bool | None, typer.Option("--balance", help="Subsample the training rows to even classes.")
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
    sample: Sample = None,
    seed: Seed = None,
    threads: Threads = None,
    time_limit: TimeLimit = None,
    scheduler: Scheduler = None,
    label: Label = None,
    benign: Benign = None,
    keep: Keep = None,
    drop: Drop = None,
    config: Annotated[Path | None, option("--config", "FILE", "Read options from TOML.")] = None,
    out: Out = None,
    resume: Resume = None,
) -> None:
    """Compare feature subsets with all features: detection, time and a verdict.

    The default study is forest:k=10, info-gain:k=10 and random:k=10 against all features, under
    random-forest, knn, kmeans and som. 'gpu-ids list' shows the other selectors and models.
    """
    options = given(locals() | {"config": None})
    run_and_show("bench", with_config(config, options) if config else options)
