"""``gpu-ids reproduce``."""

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
from gpu_ids.cli.running import given, run_and_show
from gpu_ids.study_options import RECIPE_OPTIONS

_NAMES = "cluster-vote, lite-forest, stacking, binary-classifiers or ensemble-selection."


@with_flags(RECIPE_OPTIONS, before="scheduler")
def reproduce(
    recipe: Annotated[str, typer.Argument(metavar="RECIPE", help=_NAMES)],
    data: Flows = None,
    test: Annotated[list[str] | None, option("--test", "FILE", "For stacking: KDDTest+.")] = None,
    backend: Annotated[
        str | None, option("--backend", "NAME", "auto (default), rapids, cuda, cpu or sklearn.")
    ] = None,
    scheduler: Scheduler = None,
    label: Label = None,
    benign: Benign = None,
    keep: Keep = None,
    drop: Drop = None,
    attack: Attack = None,
    nominal: Nominal = None,
    columns: Columns = None,
    label_from_name: LabelFromName = None,
    out: Out = None,
    resume: Resume = None,
    **options: Any,
) -> None:
    """Rerun a published study, as published and without leaks, beside its own figures."""
    run_and_show("reproduce", given(locals()))
