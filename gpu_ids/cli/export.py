"""``gpu-ids export``: save one selection and model of a run as a model that scores new flows."""

from pathlib import Path
from typing import Annotated

import typer

from gpu_ids.cli.arguments import option, rate_option


def export(
    run: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")],
    out: Annotated[
        Path, option("--out", "FILE", "A new model file. A name ending in .onnx gives ONNX.")
    ],
    select: Annotated[
        str | None, option("--select", "SPEC", "A selection of the run (the recommended one).")
    ] = None,
    model: Annotated[
        str | None, option("--model", "SPEC", "A model of the run (the recommended one).")
    ] = None,
    max_fpr: Annotated[
        float | None, rate_option("--max-fpr", "Set the threshold for this false-positive rate.")
    ] = None,
    data: Annotated[
        list[str] | None, option("--data", "FILE", "The run's training files, if they have moved.")
    ] = None,
    test: Annotated[
        list[str] | None,
        option("--test", "FILE", "Check the model on these flows (the run's test set)."),
    ] = None,
    backend: Annotated[str, option("--backend", "NAME", "auto (default), cuda or cpu.")] = "auto",
    include_training_rows: Annotated[
        bool,
        typer.Option(
            "--include-training-rows",
            help="Allow knn, svm or stacking, whose files contain training flows.",
        ),
    ] = False,
    threads: Annotated[
        int | None, option("--threads", "N", "The threads (all cores; idle ones for boosting).")
    ] = None,
) -> None:
    """Refit one selection and model on all the training data, and save it as a lite model."""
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
        threads=threads,
    )
    console().print(definitions(describe_model(lite)))
    console().print(f"\nSaved in {printable(out)}", soft_wrap=True)
