"""Backends decide which implementation runs each stage, such as cleaning or a model.

Code outside this package does not branch on the backend.
"""

from gpu_ids.backends.stages import Backend, Stage
from gpu_ids.backends.tables import BACKENDS, backend_for, get_backend, portable_backend

__all__ = ["BACKENDS", "Backend", "Stage", "backend_for", "get_backend", "portable_backend"]
