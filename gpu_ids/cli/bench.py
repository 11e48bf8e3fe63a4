"""``gpu-ids bench``: run a study that compares feature subsets with all features."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gpu_ids.cli.arguments import (
    DataArgument,
    OutFlag,
    ResumeFlag,
    SchedulerFlag,
    only_given,
    option,
    with_reading_flags,
    with_study_flags,
)
from gpu_ids.cli.config import with_config
from gpu_ids.cli.running import run_and_show
from gpu_ids.study_options import OPTIONS

RepeatedText = list[str] | None


@with_reading_flags(before="config")
@with_study_flags(OPTIONS, before="scheduler")
def bench(
    data: DataArgument = None,
    select: Annotated[
        RepeatedText, option("--select", "SPEC", "A selection, such as forest:k=10. Repeatable.")
    ] = None,
    models: Annotated[
        RepeatedText, option("--model", "SPEC", "A model, such as knn:k=3. Repeatable.")
    ] = None,
    backends: Annotated[
        RepeatedText,
        option("--backend", "NAME", "auto (default), rapids, cuda, cpu or sklearn. Repeatable."),
    ] = None,
    test: Annotated[
        RepeatedText, option("--test", "FILE", "Test on this file, with no cross-validation.")
    ] = None,
    scheduler: SchedulerFlag = None,
    config: Annotated[Path | None, option("--config", "FILE", "Read options from TOML.")] = None,
    out: OutFlag = None,
    resume: ResumeFlag = None,
    verbose: Annotated[bool, typer.Option("--verbose", help="Print every detail.")] = False,
    **options: Any,
) -> None:
    """Find the fewest features that detect as well as all, and what they save.

    The default study is forest:k=10, info-gain:k=10 and random:k=10 against all features, under
    random-forest, knn, kmeans and som. It then searches for the smallest size under the best
    model, unless --select is given. 'gpu-ids list' shows the other selectors and models.
    A dotted name, such as sklearn.ensemble.ExtraTreesClassifier:n_estimators=50, is imported.
    To name a method in the report, write NAME=SPEC.
    """
    keywords = only_given(
        data=data,
        select=select,
        models=models,
        backends=backends,
        test=test,
        scheduler=scheduler,
        out=out,
        resume=resume,
        **options,
    )
    if config:
        keywords = with_config(config, keywords)
    run_and_show("bench", keywords, verbose)
