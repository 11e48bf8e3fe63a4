"""Options that several commands share."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import Field
from pathlib import Path
from typing import Annotated, Any

import typer

from gpu_ids.errors import InputError
from gpu_ids.options import RATE
from gpu_ids.study_options import flag


def option(name: str, metavar: str, explanation: str) -> Any:
    return typer.Option(name, metavar=metavar, help=explanation, show_default=False)


def rate_option(name: str, explanation: str) -> Any:
    """An option that takes a fraction or a ratio."""

    def rate(text: str) -> float:
        try:
            return RATE.parse(name, text)
        except InputError as error:
            raise typer.BadParameter(str(error).removeprefix(name).strip()) from None

    return typer.Option(name, metavar="F", help=explanation, show_default=False, parser=rate)


def with_flags(options: Mapping[str, Field[Any]], before: str) -> Callable[[Any], Any]:
    """Turn a command's ``**options`` into a flag for each of those options of a study."""

    def as_parameter(name: str, declared: Field[Any]) -> inspect.Parameter:
        kind, default, explanation = (
            declared.metadata["kind"],
            declared.default,
            declared.metadata["help"],
        )
        if default is not None and default is not False:
            explanation = f"{explanation[:-1]} ({default})."
        metavar = "|".join(kind.choices) or {int: "N", float: "F"}.get(kind.convert, "")
        metavar = {"classes": "family|FILE", "against": "SPEC", "costs": "FILE"}.get(name, metavar)
        if kind is RATE:
            described = rate_option(flag(name), explanation)
        else:
            described = option(flag(name), metavar, explanation)
        annotation = Annotated[kind.convert | None, described]  # type: ignore[name-defined]
        keyword = inspect.Parameter.POSITIONAL_OR_KEYWORD
        return inspect.Parameter(name, keyword, default=None, annotation=annotation)

    def add_flags(command: Any) -> Any:
        *named, _ = inspect.signature(command).parameters.values()
        at = [parameter.name for parameter in named].index(before)
        named[at:at] = [as_parameter(*each) for each in options.items()]
        command.__signature__ = inspect.Signature(named)
        return command

    return add_flags


Label = Annotated[
    str | None, option("--label", "COLUMN", "The label column, if it cannot be told.")
]
Benign = Annotated[
    list[str] | None,
    option("--benign", "VALUE", "A benign label, or a pattern with *. Repeatable."),
]
Attack = Annotated[
    list[str] | None, option("--attack", "VALUE", "An attack's label, or a pattern. Repeatable.")
]
Nominal = Annotated[
    list[str] | None, option("--nominal", "COLUMN", "Its numbers are codes. Repeatable.")
]
Columns = Annotated[
    str | None, option("--columns", "A,B,C", "The columns' names, for files with no header.")
]
LabelFromName = Annotated[
    bool | None, typer.Option("--label-from-name", help="Take the class from each file's name.")
]
Keep = Annotated[
    list[str] | None, option("--keep", "COLUMN", "Use a column that is left out. Repeatable.")
]
Drop = Annotated[list[str] | None, option("--drop", "COLUMN", "Leave a column out. Repeatable.")]
Flows = Annotated[
    list[str] | None,
    typer.Argument(metavar="DATA", help="Files, folders or globs. With none, synthetic flows."),
]
Out = Annotated[Path | None, option("--out", "DIR", "The run folder (runs/DATE-TIME).")]
Scheduler = Annotated[
    str | None, option("--scheduler", "ADDRESS", "Run on this Dask cluster; local starts one.")
]
Resume = Annotated[bool | None, typer.Option("--resume", help="Finish the run in --out.")]
