"""A text file as blocks of whole lines."""

import codecs
import re
from collections.abc import Iterator

import numpy as np

from gpu_ids.data.io.sources import Source
from gpu_ids.data.io.text_format import MAX_COLUMNS, MAX_LINE, too_long
from gpu_ids.data.io.unreadable import refuse_unreadable
from gpu_ids.errors import InputError

MOST_LINES = 1 << 19
"""In a block, roughly, which bounds the memory that very short lines take."""
_PART = 1 << 18  # bytes whose line ends are counted while they are in the cache


def first_lines(source: Source) -> list[str]:
    with source.open() as stream:
        head = stream.read(2 * MAX_LINE)
    refuse_unreadable(str(source), head)
    lines = head.replace(codecs.BOM_UTF8, b"").splitlines()
    if max(map(len, lines), default=0) > MAX_LINE:
        raise too_long(str(source))
    whole = lines[:-1] if len(head) == 2 * MAX_LINE else lines
    decoded = [line.decode(errors="replace") for line in whole[: 2 * MAX_COLUMNS]]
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
    codes, has_returns = np.frombuffer(block, np.uint8), b"\r" in block
    start = lines = 0
    for first in range(0, len(block), _PART):
        part = codes[first : first + _PART + 1]  # with the next byte, which may finish a \r\n
        is_end = part == ord("\n")
        if has_returns:
            is_end[:-1] |= (part[:-1] == ord("\r")) & ~is_end[1:]
        is_last, is_end = first + _PART >= len(block), is_end[:_PART]
        is_end[-1] |= is_last
        lines += (found := int(np.count_nonzero(is_end)))
        if is_last or (lines > MOST_LINES and found):
            end = first + len(is_end) - int(is_end[::-1].argmax())
            yield block[start:end], lines
            start, lines = end, 0
