"""``gpu-ids reproduce``: rerun the study of a published paper."""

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
from gpu_ids.cli.running import run_and_show
from gpu_ids.study_options import RECIPE_OPTIONS

_RECIPE_NAMES = "cluster-vote, lite-forest, stacking, binary-classifiers or ensemble-selection."


@with_reading_flags(before="out")
@with_study_flags(RECIPE_OPTIONS, before="scheduler")
def reproduce(
    recipe: Annotated[str, typer.Argument(metavar="RECIPE", help=_RECIPE_NAMES)],
    data: DataArgument = None,
    test: Annotated[
        list[str] | None,
        option("--test", "FILE", "The test file, KDDTest+, for the stacking recipe."),
    ] = None,
    backend: Annotated[
        str | None, option("--backend", "NAME", "auto (default), rapids, cuda, cpu or sklearn.")
    ] = None,
    scheduler: SchedulerFlag = None,
    out: OutFlag = None,
    resume: ResumeFlag = None,
    **options: Any,
) -> None:
    """Rerun a paper's study, as published and without leaks, and compare with its figures."""
    keywords = only_given(
        recipe=recipe,
        data=data,
        test=test,
        backend=backend,
        scheduler=scheduler,
        out=out,
        resume=resume,
        **options,
    )
    run_and_show("reproduce", keywords)
