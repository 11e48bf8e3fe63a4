"""Find out what an intrusion detector loses, and what it saves, when it keeps only k features.

``load`` reads labelled network flows, ``bench`` compares feature subsets with all features, and
``export_model`` turns the result into a small model that scores new flows.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gpu_ids.errors import AdjustedWarning, InputError
from gpu_ids.version import __version__

if TYPE_CHECKING:
    from gpu_ids.api.audits import audit_flows
    from gpu_ids.api.estimators import make_model, make_selector
    from gpu_ids.api.exports import export_model
    from gpu_ids.api.extraction import extract
    from gpu_ids.api.flows import load
    from gpu_ids.api.lite import load_model
    from gpu_ids.api.runs import Run, load_run, rank, write_report
    from gpu_ids.api.studies import bench, reproduce
    from gpu_ids.api.transfers import transfer
    from gpu_ids.data.dataset import Dataset
    from gpu_ids.lite.serve.model import LiteModel
    from gpu_ids.models.foreign import WithCodes
    from gpu_ids.results.ranking import Ranking
    from gpu_ids.results.transfer import Transfer

# Each public name is imported on first use. Loading or scoring flows needs no scikit-learn, and
# importing it would take longer than the work itself.
_MODULE_OF = {
    "Dataset": "data.dataset",
    "LiteModel": "lite.serve.model",
    "Ranking": "results.ranking",
    "Run": "api.runs",
    "Transfer": "results.transfer",
    "WithCodes": "models.foreign",
    "audit_flows": "api.audits",
    "bench": "api.studies",
    "export_model": "api.exports",
    "extract": "api.extraction",
    "load": "api.flows",
    "load_model": "api.lite",
    "load_run": "api.runs",
    "make_model": "api.estimators",
    "make_selector": "api.estimators",
    "rank": "api.runs",
    "reproduce": "api.studies",
    "transfer": "api.transfers",
    "write_report": "api.runs",
}
__all__ = [
    "AdjustedWarning", "Dataset", "InputError", "LiteModel", "Ranking", "Run", "Transfer",
    "WithCodes", "__version__", "audit_flows", "bench", "export_model", "extract", "load",
    "load_model", "load_run", "make_model", "make_selector", "rank", "reproduce", "transfer",
    "write_report",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name in _MODULE_OF:
        return getattr(import_module(f"gpu_ids.{_MODULE_OF[name]}"), name)
    raise AttributeError(f"module 'gpu_ids' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
