"""Read standard input, passing on the flows or packets that have arrived without waiting."""

import math
import os
import queue
import re
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from gpu_ids.data.io.sources import PathLike, Source, find_sources
from gpu_ids.data.io.text_format import MAX_LINE
from gpu_ids.errors import InputError
from gpu_ids.packets.formats import HEAD_BYTES, ReadInto

STANDARD_INPUT = "-"
_CHUNK_BYTES = 1 << 16
MAX_WAIT_SECONDS = 0.5
"""How long to wait for a batch to fill, once it has a line."""
_HAS_LINE = re.compile(rb"\n")
_SHOWS_FORMAT = re.compile(
    rb"(?m)^[^#\n].*\n(?s:.*?)^.+\n|^#types.*\n|^\{.*\"(flow|id.orig_h)\".*\n"
)
"""Matches enough text to detect the format: a header and a flow, Zeek's header, or a JSON flow."""


def sources_or_input(paths: Sequence[PathLike], captures_first: bool) -> list[Source]:
    """Return the sources at these paths, or standard input if the one path is ``-``."""
    if STANDARD_INPUT in paths and len(paths) > 1:
        raise InputError("standard input cannot be mixed with files. Score them one at a time.")
    return [Piped()] if STANDARD_INPUT in paths else find_sources(paths, captures_first)


class Piped(Source):
    """Standard input as a ``Source``.

    It can be opened twice: first to detect the format, and then to be read from the start.
    """

    def __init__(self) -> None:
        super().__init__(Path("standard input"))
        self._chunks: queue.Queue[bytes] = queue.Queue(256)
        self._head: bytes | None = None
        self._ended = False
        self._deadline = math.inf
        descriptor = sys.stdin.fileno()
        self._start = b""
        with suppress(OSError):
            while len(self._start) < HEAD_BYTES and (byte := os.read(descriptor, 1)):
                self._start += byte
        threading.Thread(target=self._fill_queue, args=[descriptor], daemon=True).start()

    @property
    def can_be_read_ahead(self) -> bool:
        return False

    @contextmanager
    def open(self) -> Iterator[Any]:
        yield SimpleNamespace(read=self._read_head if self._head is None else self._read_next)

    def head(self, size: int) -> bytes:
        return self._start[:size]

    @contextmanager
    def open_for_packets(self) -> Iterator[ReadInto]:
        yield self._read_packets

    def end_soon(self) -> None:
        """End a stream of packets once its sender, which was told to stop too, has had a moment."""
        self._deadline = time.monotonic() + MAX_WAIT_SECONDS

    def _fill_queue(self, descriptor: int) -> None:
        rest = iter(lambda: os.read(descriptor, _CHUNK_BYTES), b"")
        chunks = chain(filter(None, [self._start]), rest)
        with suppress(OSError):
            for chunk in chunks if self.is_capture else _without_long_lines(chunks):
                self._chunks.put(chunk)
        self._chunks.put(b"")

    def _read_packets(self, buffer: memoryview) -> int | None:
        """Fill the buffer with what has arrived, waiting briefly only if that is nothing."""
        filled = 0
        self._ended |= time.monotonic() > self._deadline
        while not self._ended and filled + _CHUNK_BYTES <= len(buffer):
            try:
                chunk = self._chunks.get(timeout=0 if filled else MAX_WAIT_SECONDS)
            except queue.Empty:
                return filled or None
            buffer[filled : filled + len(chunk)] = chunk
            filled += len(chunk)
            self._ended = not chunk
        return filled

    def _read_head(self, size: int) -> bytes:
        self._head = head = self._gather(size, _SHOWS_FORMAT)
        if self._ended or len(head) >= size:
            return head[:size]
        return head[: head.rfind(b"\n") + 1]

    def _read_next(self, size: int) -> bytes:
        head = self._head
        self._head = b""
        return head or self._gather(size, _HAS_LINE)

    def _gather(self, size: int, enough: re.Pattern[bytes]) -> bytes:
        """Read about ``size`` bytes. Once they match ``enough``, wait only briefly for more."""
        gathered = bytearray()
        deadline: float | None = None
        while len(gathered) < size and not self._ended:
            timeout = None if deadline is None else max(deadline - time.monotonic(), 0)
            try:
                chunk = self._chunks.get(timeout=timeout)
            except queue.Empty:
                break
            gathered += chunk
            self._ended = not chunk
            if deadline is None and enough.search(gathered):
                deadline = time.monotonic() + MAX_WAIT_SECONDS
        return bytes(gathered)


def _without_long_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Yield whole lines, replacing any over the length limit by "?", which counts as damaged.

    The first line is passed on unchanged, so that a stream with no line ends is refused.
    """
    pending = b""
    is_first = True
    is_skipping = False
    for chunk in chunks:
        line_end = re.search(rb"[\r\n]", chunk)
        first_end = line_end.start() if line_end else len(chunk)
        if is_first and not line_end:
            yield chunk
            continue
        is_first = False
        if is_skipping or len(pending) + first_end > MAX_LINE:
            pending = b"?"
            is_skipping = not line_end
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
