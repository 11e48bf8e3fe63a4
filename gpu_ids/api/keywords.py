"""A study's options as a function's keywords, and the checks of the keywords beside them."""

import inspect
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import Field
from typing import Any, TypeVar

from gpu_ids.errors import InputError, nearest_name
from gpu_ids.options import SWITCH, TEXT, as_path
from gpu_ids.study.runner import Settings
from gpu_ids.study_options import Study

Function = TypeVar("Function", bound=Callable[..., Any])


def taking(options: Mapping[str, Field[Any]]) -> Callable[[Function], Function]:
    """Spell ``**options`` out in the signature, and ``{options}`` in the docstring."""

    def spell_out(function: Any) -> Any:
        signature, keyword = inspect.signature(function), inspect.Parameter.KEYWORD_ONLY
        *named, _ = signature.parameters.values()
        named += [
            inspect.Parameter(name, keyword, default=each.default, annotation=each.type)
            for name, each in options.items()
        ]
        lines = (
            f"{name} : {each.metadata['kind'].expects}\n    {each.metadata['help']}"
            for name, each in options.items()
        )
        function.__signature__ = signature.replace(parameters=named)
        function.__doc__ = (inspect.getdoc(function) or "").replace("{options}", "\n".join(lines))
        return function

    return spell_out


def as_study(function: Any, backends: Any, options: dict[str, Any]) -> Study:
    known = inspect.signature(function).parameters
    for name in options.keys() - known:
        raise InputError(f"{function.__name__} has no option '{name}'. {nearest_name(name, known)}")
    margins_given = bool(options.keys() & {"margin", "fpr_margin"})
    return Study(backends=backends, margins_given=margins_given, **options)


def as_settings(
    out: Any, resume: Any, progress: Any, scheduler: Any, isolate: Any, executor: Any = None
) -> Settings:
    if not (progress is None or callable(progress)):
        raise InputError(f"progress must be a function, not {progress!r}.")
    if not (executor is None or isinstance(executor, Executor) or hasattr(executor, "submit")):
        raise InputError(f"executor must be a concurrent.futures.Executor, not {executor!r}.")
    return Settings(
        None if out is None else as_path("--out", out),
        SWITCH.check("--resume", resume),
        progress,
        None if scheduler is None else TEXT.check("--scheduler", scheduler),
        SWITCH.check("isolate", isolate),
        executor,
    )
