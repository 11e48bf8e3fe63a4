"""Which implementation runs each stage. Nothing outside this package asks which backend it is."""

from gpu_ids.backends.stages import Backend, Stage
from gpu_ids.backends.tables import BACKENDS, backend_for, get_backend, portable_backend

__all__ = ["BACKENDS", "Backend", "Stage", "backend_for", "get_backend", "portable_backend"]
