"""A text file as blocks of whole lines."""

import re
from collections.abc import Iterator

import numpy as np

from gpu_ids.data.layout import MAX_COLUMNS, MAX_LINE, too_long
from gpu_ids.data.sources import Source
from gpu_ids.data.unreadable import refuse_unreadable
from gpu_ids.errors import InputError

MOST_LINES = 1 << 19
"""In a block, which bounds the memory that very short lines take."""


def first_lines(source: Source) -> list[str]:
    with source.open() as stream:
        head = stream.read(2 * MAX_LINE)
    refuse_unreadable(str(source), head)
    lines = head.splitlines()
    if max(map(len, lines), default=0) > MAX_LINE:
        raise too_long(str(source))
    whole = lines[:-1] if len(head) == 2 * MAX_LINE else lines
    decoded = [line.decode("utf-8-sig", errors="replace") for line in whole[: 2 * MAX_COLUMNS]]
    if not any(line.strip() for line in decoded):
        raise InputError(f"{source}: the file is empty. Give a table of labelled flows.")
    return decoded


_LINE_END = re.compile(rb"\r\n?|\n")


def blocks(source: Source, skip: int, size: int) -> Iterator[tuple[bytes, int]]:
    """Whole lines and their count, from below the first ``skip``."""
    rest = b""
    with source.open() as stream:
        while True:
            more = stream.read(size)
            # A last \r may be half of \r\n.
            end = more.rfind(b"\n") + 1 or more.rfind(b"\r", 0, -1) + 1
            if more and not end:
                rest += more
                if len(rest) > 2 * MAX_LINE:
                    raise too_long(str(source))
                continue
            block, rest, start = rest + memoryview(more)[:end], more[end:], 0
            while skip and start < len(block):
                line_end = _LINE_END.search(block, start)
                start, skip = line_end.end() if line_end else len(block), skip - 1
            if start < len(block):
                yield from _counted(block[start:])
            if not more:
                return


def _counted(block: bytes) -> Iterator[tuple[bytes, int]]:
    """The block, in pieces if it has very many lines, and how many each has."""
    codes = np.frombuffer(block, np.uint8)
    is_end = codes == ord("\n")
    if b"\r" in block:
        is_end[:-1] |= (codes[:-1] == ord("\r")) & ~is_end[1:]
    is_end[-1] = True
    if (lines := int(np.count_nonzero(is_end))) <= MOST_LINES:
        yield block, lines
        return
    start = 0
    while start < len(block):
        end = min(start + MOST_LINES, len(block)) - 1
        end += int(is_end[end:].argmax()) + 1
        yield block[start:end], int(np.count_nonzero(is_end[start:end]))
        start = end
