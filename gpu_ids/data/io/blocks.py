"""Read a text file in blocks of whole lines, whichever line ending it uses."""

import codecs
import re
from collections.abc import Iterator

import numpy as np

from gpu_ids.data.io.sources import Source
from gpu_ids.data.io.text_format import MAX_COLUMNS, MAX_LINE, line_too_long_error
from gpu_ids.data.io.unreadable import refuse_unreadable
from gpu_ids.errors import InputError

MOST_LINES = 1 << 19
"""The rough limit on the lines in a block, which bounds the memory that very short lines take."""
_SCAN_BYTES = 1 << 18  # bytes whose line ends are counted while they are in the cache


def first_lines(source: Source) -> list[str]:
    """Return the first lines of a file, decoded. A file that is empty or not text is refused."""
    with source.open() as stream:
        head = stream.read(2 * MAX_LINE)
    refuse_unreadable(str(source), head)
    lines = head.replace(codecs.BOM_UTF8, b"").splitlines()
    if max(map(len, lines), default=0) > MAX_LINE:
        raise line_too_long_error(str(source))
    complete = lines[:-1] if len(head) == 2 * MAX_LINE else lines
    decoded = [line.decode(errors="replace") for line in complete[: 2 * MAX_COLUMNS]]
    if not any(line.strip() for line in decoded):
        raise InputError(f"{source}: the file is empty. Give a table of labelled flows.")
    return decoded


_LINE_END = re.compile(rb"\r\n?|\n")


def blocks(source: Source, skip: int, size: int) -> Iterator[tuple[bytes, int]]:
    """Yield blocks of about ``size`` bytes with their line counts, after ``skip`` lines."""
    unfinished = b""
    with source.open() as stream:
        while True:
            chunk = stream.read(size)
            # A last \r may be half of \r\n.
            end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
            if chunk and not end:
                unfinished += chunk
                if len(unfinished) > 2 * MAX_LINE:
                    raise line_too_long_error(str(source))
                continue
            block = unfinished + memoryview(chunk)[:end]
            unfinished = chunk[end:]
            start = 0
            while skip and start < len(block):
                line_end = _LINE_END.search(block, start)
                start = line_end.end() if line_end else len(block)
                skip -= 1
            if start < len(block):
                yield from _count_lines(block[start:])
            if not chunk:
                return


def _count_lines(block: bytes) -> Iterator[tuple[bytes, int]]:
    """Yield the block with its line count, in several pieces if it has too many lines."""
    codes = np.frombuffer(block, np.uint8)
    has_returns = b"\r" in block
    start = lines = 0
    for first in range(0, len(block), _SCAN_BYTES):
        part = codes[first : first + _SCAN_BYTES + 1]  # with the next byte, which may finish a \r\n
        is_end = part == ord("\n")
        if has_returns:
            is_end[:-1] |= (part[:-1] == ord("\r")) & ~is_end[1:]
        is_last = first + _SCAN_BYTES >= len(block)
        is_end = is_end[:_SCAN_BYTES]
        is_end[-1] |= is_last  # the last line counts even without a line ending
        found = int(np.count_nonzero(is_end))
        lines += found
        if is_last or (lines > MOST_LINES and found):
            end = first + len(is_end) - int(is_end[::-1].argmax())
            yield block[start:end], lines
            start = end
            lines = 0
