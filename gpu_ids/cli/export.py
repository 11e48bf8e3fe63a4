"""``gpu-ids export``."""

from pathlib import Path
from typing import Annotated

import typer

from gpu_ids.cli.arguments import option, rate_option


def export(
    run: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")],
    out: Annotated[
        Path, option("--out", "FILE", "A new file for the model; or with .onnx, for ONNX.")
    ],
    select: Annotated[
        str | None, option("--select", "SPEC", "One of the run's selections (the recommended).")
    ] = None,
    model: Annotated[
        str | None, option("--model", "SPEC", "One of the run's models (the recommended).")
    ] = None,
    max_fpr: Annotated[
        float | None, rate_option("--max-fpr", "Set the threshold for this false-positive rate.")
    ] = None,
    data: Annotated[
        list[str] | None, option("--data", "FILE", "The run's training files, if they have moved.")
    ] = None,
    test: Annotated[
        list[str] | None, option("--test", "FILE", "Check it on these flows (the run's test).")
    ] = None,
    backend: Annotated[str, option("--backend", "NAME", "auto (default), cuda or cpu.")] = "auto",
    include_training_rows: Annotated[
        bool,
        typer.Option(
            "--include-training-rows", help="Allow knn, svm or stacking, which contain flows."
        ),
    ] = False,
) -> None:
    """Refit one configuration on all the training data, and save it as a lite model."""
    import gpu_ids
    from gpu_ids.errors import printable
    from gpu_ids.report.render.console import console, definitions
    from gpu_ids.report.text.model_words import describe_model

    lite = gpu_ids.export_model(
        run,
        select=select,
        model=model,
        max_fpr=max_fpr,
        out=out,
        data=data or None,
        test=test or None,
        backend=backend,
        include_training_rows=include_training_rows,
    )
    console().print(definitions(describe_model(lite)))
    console().print(f"\nSaved in {printable(out)}", soft_wrap=True)
