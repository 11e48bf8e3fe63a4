"""Give a public function a keyword, and a docstring entry, for each declared option.

The function itself takes ``**options``. Its signature and docstring are filled in from the
declarations in ``reading_options`` and ``study_options``, so that ``help()`` shows every option.
"""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import Field
from typing import Any, TypeVar

from gpu_ids.errors import InputError, nearest_name
from gpu_ids.reading_options import READING_OPTIONS, is_switch, takes_list

Function = TypeVar("Function", bound=Callable[..., Any])


def with_keywords(
    reading_before: str, study_options: Mapping[str, Field[Any]] | None = None
) -> Callable[[Function], Function]:
    """Return a decorator that lists the options in a function's signature and docstring.

    The reading options go before the parameter named ``reading_before``, and the study's options go
    last. In the docstring they replace ``{reading options}`` and ``{study options}``.
    """
    reading = list(READING_OPTIONS.values())
    study = list(study_options.values()) if study_options else []

    def decorate(function: Any) -> Any:
        signature = inspect.signature(function)
        parameters = [p for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD]
        position = list(signature.parameters).index(reading_before)
        parameters[position:position] = [
            _keyword(option, str | Sequence[str] if takes_list(option) else option.type)
            for option in reading
        ]
        parameters += [_keyword(option, option.type) for option in study]
        function.__signature__ = signature.replace(parameters=parameters)

        reading_entries = [_entry(option, _accepted_values(option)) for option in reading]
        study_entries = [_entry(option, option.metadata["kind"].expects) for option in study]
        docstring = inspect.getdoc(function) or ""
        docstring = docstring.replace("{reading options}", "\n".join(reading_entries))
        function.__doc__ = docstring.replace("{study options}", "\n".join(study_entries))
        return function

    return decorate


def check_keywords(function: Callable[..., Any], names: Iterable[str]) -> None:
    """Refuse a keyword that is not in the function's signature, and suggest the nearest one."""
    known = inspect.signature(function).parameters
    for name in names:
        if name not in known:
            suggestion = nearest_name(name, known)
            raise InputError(f"{function.__name__} has no option '{name}'. {suggestion}")


def _keyword(option: Field[Any], annotation: Any) -> inspect.Parameter:
    return inspect.Parameter(
        option.name, inspect.Parameter.KEYWORD_ONLY, default=option.default, annotation=annotation
    )


def _entry(option: Field[Any], accepted_values: str) -> str:
    return f"{option.name} : {accepted_values}\n    {option.metadata['help']}"


def _accepted_values(option: Field[Any]) -> str:
    """Describe the type of a reading option, for its docstring entry."""
    if is_switch(option):
        return "bool"
    if option.metadata.get("commas"):
        return "list of str, or one str with commas"
    return "str or list of str" if takes_list(option) else "str"
