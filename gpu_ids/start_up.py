"""How a process of our own imports its libraries."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing() -> Iterator[None]:
    """Libraries make a million objects that stay. Searching them for garbage takes a fifth of the
    time to start, and would later pause a timed call."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
