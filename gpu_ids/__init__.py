"""If you keep only k features, what do you lose, what do you save, and can you trust that?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gpu_ids.errors import AdjustedWarning, InputError
from gpu_ids.version import __version__

if TYPE_CHECKING:
    from gpu_ids.api import (
        Dataset,
        LiteModel,
        Ranking,
        Run,
        WithCodes,
        audit_flows,
        bench,
        export_model,
        load,
        load_model,
        load_run,
        make_model,
        make_selector,
        rank,
        reproduce,
        write_report,
    )

__all__ = [
    "AdjustedWarning",
    "Dataset",
    "InputError",
    "LiteModel",
    "Ranking",
    "Run",
    "WithCodes",
    "__version__",
    "audit_flows",
    "bench",
    "export_model",
    "load",
    "load_model",
    "load_run",
    "make_model",
    "make_selector",
    "rank",
    "reproduce",
    "write_report",
]


def __getattr__(name: str) -> Any:
    # The API takes a second to import, which `gpu-ids --help` should not pay.
    if name in __all__:
        return getattr(import_module("gpu_ids.api"), name)
    raise AttributeError(f"module 'gpu_ids' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
