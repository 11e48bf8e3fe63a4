"""Which implementation runs each stage. Nothing outside this package asks which backend it is."""

from gpu_ids.backends.specs import Spec, parse_models, parse_selections
from gpu_ids.backends.stages import Backend, Stage
from gpu_ids.backends.tables import BACKENDS, get_backend, portable_backend

__all__ = [
    "BACKENDS",
    "Backend",
    "Spec",
    "Stage",
    "get_backend",
    "parse_models",
    "parse_selections",
    "portable_backend",
]
