"""Build the flags that several commands share, from the declarations of their options."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import Field
from pathlib import Path
from typing import Annotated, Any

import typer

from gpu_ids.errors import InputError
from gpu_ids.options import RATE
from gpu_ids.reading_options import READING_OPTIONS, is_switch, takes_list
from gpu_ids.study_options import flag

_METAVAR_BY_TYPE = {int: "N", float: "F"}
_METAVAR_BY_NAME = {"classes": "family|FILE", "against": "SPEC", "costs": "FILE", "name": "NAME"}


def option(name: str, metavar: str, explanation: str) -> Any:
    """Return a Typer option. Its help text, and not Typer, states any default."""
    return typer.Option(name, metavar=metavar, help=explanation, show_default=False)


def rate_option(name: str, explanation: str) -> Any:
    """Return a Typer option that takes a fraction such as 0.001, or a ratio such as 50/1000000."""

    def rate(text: str) -> float:
        try:
            return RATE.parse(name, text)
        except InputError as error:
            raise typer.BadParameter(str(error).removeprefix(name).strip()) from None

    return typer.Option(name, metavar="F", help=explanation, show_default=False, parser=rate)


def with_study_flags(options: Mapping[str, Field[Any]], before: str) -> Callable[[Any], Any]:
    """Return a decorator that gives a command a flag for each of these study options."""
    return _with_parameters([_study_flag(declared) for declared in options.values()], before)


def with_reading_flags(
    names: Iterable[str] = READING_OPTIONS, before: str | None = None
) -> Callable[[Any], Any]:
    """Return a decorator that gives a command a flag for each of these reading options."""
    return _with_parameters([_reading_flag(READING_OPTIONS[name]) for name in names], before)


def only_given(**values: Any) -> dict[str, Any]:
    """Drop the flags that the user left out, so that their defaults apply further down."""
    return {name: value for name, value in values.items() if value not in (None, [])}


def _with_parameters(added: list[inspect.Parameter], before: str | None) -> Callable[[Any], Any]:
    """Return a decorator that adds parameters to the signature from which Typer builds a command.

    They go before the parameter named ``before``, or last. The command gets them in ``**options``.
    """

    def decorate(command: Any) -> Any:
        existing = inspect.signature(command).parameters
        parameters = [p for p in existing.values() if p.kind != p.VAR_KEYWORD]
        position = list(existing).index(before) if before else len(parameters)
        parameters[position:position] = added
        command.__signature__ = inspect.Signature(parameters)
        return command

    return decorate


def _study_flag(declared: Field[Any]) -> inspect.Parameter:
    kind = declared.metadata["kind"]
    explanation = declared.metadata["help"]
    if declared.default is not None and declared.default is not False:
        explanation = f"{explanation.removesuffix('.')} ({declared.default})."
    if kind is RATE:
        typer_option = rate_option(flag(declared.name), explanation)
    else:
        metavar = "|".join(kind.choices) or _METAVAR_BY_TYPE.get(kind.convert, "")
        metavar = _METAVAR_BY_NAME.get(declared.name, metavar)
        typer_option = option(flag(declared.name), metavar, explanation)
    return _parameter(declared.name, kind.convert, typer_option)


def _reading_flag(declared: Field[Any]) -> inspect.Parameter:
    explanation = declared.metadata["help"]
    value_type: Any = bool if is_switch(declared) else str
    if takes_list(declared) and not declared.metadata.get("commas"):
        value_type = list[str]
        explanation += " Repeatable."
    typer_option = option(flag(declared.name), declared.metadata["metavar"], explanation)
    return _parameter(declared.name, value_type, typer_option)


def _parameter(name: str, value_type: Any, typer_option: Any) -> inspect.Parameter:
    return inspect.Parameter(
        name,
        inspect.Parameter.POSITIONAL_OR_KEYWORD,
        default=None,
        annotation=Annotated[value_type | None, typer_option],
    )


DataArgument = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="DATA", help="Flow files, captures, folders or globs. With none, synthetic flows."
    ),
]
OutFlag = Annotated[Path | None, option("--out", "DIR", "The run folder (runs/DATE-TIME).")]
SchedulerFlag = Annotated[
    str | None, option("--scheduler", "ADDRESS", "Run on this Dask cluster; 'local' starts one.")
]
ResumeFlag = Annotated[bool | None, typer.Option("--resume", help="Finish the run in --out.")]
