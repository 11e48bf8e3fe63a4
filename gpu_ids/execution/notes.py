"""A unit's warnings, as notes that are told once and stored with its cell."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from gpu_ids.errors import AdjustedWarning

# Warning filters belong to the process, so units on several threads share one capture.
_lock, _capture = threading.Lock(), ExitStack()
_by_thread: dict[int, list[str]] = {}


@contextmanager
def noting() -> Iterator[list[str]]:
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
    listening = dict(_by_thread)
    # A helper thread's warning can be placed only while a single unit runs.
    notes = listening.get(min(listening) if len(listening) == 1 else threading.get_ident(), [])
    # A library's first paragraph says what happened; the rest is advice on its own options.
    if (text := " ".join(str(message).split("\n\n")[0].split()).rstrip(".")) not in notes:
        notes.append(text)
