"""Faster imports for the command line and for the worker processes that it starts."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing() -> Iterator[None]:
    """Pause garbage collection during imports, then exempt the imported objects from it.

    The libraries create about a million objects that live forever. Scanning them takes a fifth of
    the start-up time, and would later interrupt timed calls.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
