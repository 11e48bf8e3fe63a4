"""Standard input as a source. Flows that trickle in are handed on without waiting for more."""

import os
import queue
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from gpu_ids.data.io.sources import Source
from gpu_ids.data.io.text_format import MAX_LINE

PATIENCE = 0.5
"""Seconds to wait for a batch to fill."""
_HAS_LINE = re.compile(rb"\n")
_TELLS_LAYOUT = re.compile(
    rb"(?m)^[^#\n].*\n(?s:.*?)^.+\n|^#types.*\n|^\{.*\"(flow|id.orig_h)\".*\n"
)
"""A header and a flow; or Zeek's header; or a sensor's flow in JSON."""


class Piped(Source):
    """It can be opened twice: once to tell the layout, and once to be read."""

    def __init__(self) -> None:
        super().__init__(Path("standard input"))
        self._chunks: queue.Queue[bytes] = queue.Queue(256)
        self._head: bytes | None = None
        self._ended = False
        threading.Thread(target=self._fetch, args=[sys.stdin.fileno()], daemon=True).start()

    @property
    def can_be_read_ahead(self) -> bool:
        return False

    @contextmanager
    def open(self) -> Iterator[Any]:
        yield SimpleNamespace(read=self._read_head if self._head is None else self._read_on)

    def _fetch(self, descriptor: int) -> None:
        with suppress(OSError):
            for chunk in _without_long_lines(iter(lambda: os.read(descriptor, 1 << 16), b"")):
                self._chunks.put(chunk)
        self._chunks.put(b"")

    def _read_head(self, size: int) -> bytes:
        self._head = head = self._gather(size, _TELLS_LAYOUT)
        return head[:size] if self._ended or len(head) >= size else head[: head.rfind(b"\n") + 1]

    def _read_on(self, size: int) -> bytes:
        head, self._head = self._head, b""
        return head or self._gather(size, _HAS_LINE)

    def _gather(self, size: int, enough: re.Pattern[bytes]) -> bytes:
        found, deadline = bytearray(), None
        while len(found) < size and not self._ended:
            try:
                chunk = self._chunks.get(timeout=deadline and max(deadline - time.monotonic(), 0))
            except queue.Empty:
                break
            found += chunk
            self._ended = not chunk
            if deadline is None and enough.search(found):
                deadline = time.monotonic() + PATIENCE
        return bytes(found)


def _without_long_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Yield whole lines. Past the first, one over the limit becomes a short damaged line."""
    pending, is_first, is_skipping = b"", True, False
    for chunk in chunks:
        line_end = re.search(rb"[\r\n]", chunk)
        first_end = line_end.start() if line_end else len(chunk)
        if is_first and not line_end:
            yield chunk
            continue
        is_first = False
        if is_skipping or len(pending) + first_end > MAX_LINE:
            pending, is_skipping = b"?", not line_end
            rest = chunk[first_end:]
        else:
            rest = chunk
        end = max(rest.rfind(b"\n"), rest.rfind(b"\r")) + 1
        if end:
            yield pending + rest[:end]
            pending = b""
        pending += rest[end:]
    if pending:
        yield pending
