"""The Python interface."""

from gpu_ids.api.estimators import make_model, make_selector
from gpu_ids.api.flows import audit_flows, load
from gpu_ids.api.lite import export_model, load_model
from gpu_ids.api.runs import load_run, rank, write_report
from gpu_ids.api.studies import bench, reproduce
from gpu_ids.data.dataset import Dataset
from gpu_ids.export.model import LiteModel
from gpu_ids.models.foreign import WithCodes
from gpu_ids.results.ranking import Ranking
from gpu_ids.results.run import Run

__all__ = [
    "Dataset",
    "LiteModel",
    "Ranking",
    "Run",
    "WithCodes",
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
