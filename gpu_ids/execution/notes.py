"""Collect the warnings that a unit of work raises, as notes to store with its result."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from gpu_ids.errors import AdjustedWarning

# Warning filters belong to the process, so units on several threads share one capture.
_lock = threading.Lock()
_capture = ExitStack()
_by_thread: dict[int, list[str]] = {}


@contextmanager
def noting() -> Iterator[list[str]]:
    """Give a list that gathers this thread's warnings from gpu-ids, scikit-learn and cuML.

    Each text is kept once, and no warning is shown meanwhile.
    """
    with _lock:
        if not _by_thread:
            _capture.enter_context(warnings.catch_warnings(action="ignore"))
            warnings.simplefilter("always", AdjustedWarning)
            warnings.filterwarnings("always", category=UserWarning, module="sklearn|cuml")
            warnings.showwarning = _note
        notes = _by_thread[threading.get_ident()] = []
    try:
        yield notes
    finally:
        with _lock:
            del _by_thread[threading.get_ident()]
            if not _by_thread:
                _capture.close()


def _note(message: Warning | str, *where: Any, **more: Any) -> None:
    """Stands in for ``warnings.showwarning``."""
    collecting = dict(_by_thread)
    # A warning from a helper thread can be traced to its unit only while a single unit runs.
    if len(collecting) == 1:
        (notes,) = collecting.values()
    else:
        notes = collecting.get(threading.get_ident(), [])
    # A library's first paragraph says what happened; the rest is advice on its own options.
    first_paragraph = str(message).split("\n\n")[0]
    text = " ".join(first_paragraph.split()).rstrip(".")
    if text not in notes:
        notes.append(text)
