"""``gpu-ids bench``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gpu_ids.cli.arguments import (
    Attack,
    Benign,
    Columns,
    Drop,
    Flows,
    Keep,
    Label,
    LabelFromName,
    Nominal,
    Out,
    Resume,
    Scheduler,
    option,
    with_flags,
)
from gpu_ids.cli.config import with_config
from gpu_ids.cli.running import given, run_and_show
from gpu_ids.study_options import OPTIONS

Many = list[str] | None


@with_flags(OPTIONS, before="scheduler")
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
    test: Annotated[Many, option("--test", "FILE", "Test on this file instead.")] = None,
    scheduler: Scheduler = None,
    label: Label = None,
    benign: Benign = None,
    keep: Keep = None,
    drop: Drop = None,
    attack: Attack = None,
    nominal: Nominal = None,
    columns: Columns = None,
    label_from_name: LabelFromName = None,
    config: Annotated[Path | None, option("--config", "FILE", "Read options from TOML.")] = None,
    out: Out = None,
    resume: Resume = None,
    verbose: Annotated[bool, typer.Option("--verbose", help="Print every detail.")] = False,
    **options: Any,
) -> None:
    """Find the fewest features that detect as well as all, and what they save.

    The default study is forest:k=10, info-gain:k=10 and random:k=10 against all features, under
    random-forest, knn, kmeans and som. It then searches for the smallest size under the best
    model, unless --select is given. 'gpu-ids list' shows the other selectors and models.
    A dotted name, such as sklearn.ensemble.ExtraTreesClassifier:n_estimators=50, is imported.
    """
    options = given(locals() | {"config": None, "verbose": None})
    run_and_show("bench", with_config(config, options) if config else options, verbose)
