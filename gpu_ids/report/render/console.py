"""Helpers for printing to the terminal, in at most 100 columns and with no markup in user text."""

import shutil
from collections.abc import Iterable

from rich.console import Console
from rich.table import Table
from rich.text import Text

from gpu_ids.errors import printable

WIDTH = 100


def console(stderr: bool = False) -> Console:
    width = min(WIDTH, shutil.get_terminal_size((WIDTH, 24)).columns)
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def plain(text: object, style: str = "") -> Text:
    """Return styled text in which control characters are replaced."""
    return Text(printable(text), style)


def definitions(lines: Iterable[tuple[str, str]]) -> Table:
    """Lay out terms beside their meanings, in two columns."""
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", overflow="fold", max_width=30)
    table.add_column(overflow="fold")
    for term, meaning in lines:
        table.add_row(plain(term), plain(meaning))
    return table
