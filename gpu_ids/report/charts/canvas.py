"""How every chart looks, and how it is stored: as SVG and PDF, and inline for the page."""

import gc
import io
import multiprocessing
import re
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib
import matplotlib.style
from markupsafe import Markup, escape
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import Normal
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from gpu_ids.errors import printable
from gpu_ids.results.files import replace_file
from gpu_ids.threads import thread_count

MOST_PROCESSES = 8
INK, MUTED, LINE, CARD = "#1b1f24", "#59636e", "#d8dee4", "#fffffe"
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#8c7a00")
"""Okabe and Ito's, which colour-blind readers can tell apart. Shapes and dashes repeat them."""
MARKERS = "osD^vP<>Xph*"
DASHES = ("-", "--", "-.", (0, (1, 1)), (0, (5, 1, 1, 1, 1, 1)))
_THEMED = {INK: "ink", MUTED: "muted", LINE: "line", CARD: "card"}
_THEMED |= {colour: f"c{i}" for i, colour in enumerate(COLOURS)}
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.parse_math": False,  # a $ in a user's name is a dollar
    "svg.fonttype": "none",
    "svg.hashsalt": "gpu-ids",
    "figure.facecolor": CARD,
    "axes.facecolor": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": LINE,
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "lines.linewidth": 1.6,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
    **dict.fromkeys(("xtick.color", "ytick.color"), MUTED),
}


@dataclass(frozen=True)
class Chart:
    name: str
    caption: str
    draw: Callable[[Axes], None]
    size: tuple[float, float] = (3.9, 2.5)
    """Of the axes, in inches. Labels and the legend are added around them."""


_shared: list[Chart] = []
"""A chart's ``draw`` cannot be pickled, so the processes that draw inherit it."""


def render_all(charts: Sequence[Chart], folder: Path) -> dict[str, Markup]:
    """By name. Matplotlib draws on one core, so where forking is safe each core has a process."""
    processes = min(thread_count(), len(charts) // 2, MOST_PROCESSES)
    if processes < 2 or not _can_fork():
        return {chart.name: _render(chart, folder) for chart in charts}
    context = multiprocessing.get_context("fork")
    with (
        warnings.catch_warnings(action="ignore", category=DeprecationWarning),  # of idle threads
        ProcessPoolExecutor(processes, context, _inherit, (charts,)) as pool,
    ):
        drawn = pool.map(partial(_render_shared, folder), range(len(charts)))
        return {chart.name: svg for chart, svg in zip(charts, drawn, strict=True)}


def _can_fork() -> bool:
    is_main = threading.current_thread() is threading.main_thread()
    return sys.platform == "linux" and is_main and not multiprocessing.current_process().daemon


def _inherit(charts: Sequence[Chart]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's
    gc.disable()  # it would touch, and so copy, all the parent's objects
    _shared[:] = charts


def _render_shared(folder: Path, number: int) -> Markup:
    return _render(_shared[number], folder)


def _render(chart: Chart, folder: Path) -> Markup:
    """Save the chart in the folder, and return it as SVG that follows the page's theme."""
    with _styled():
        figure = Figure(chart.size)
        canvas = FigureCanvasAgg(figure)
        chart.draw(figure.add_axes((0, 0, 1, 1)))
        bounds = figure.get_tightbbox(canvas.get_renderer()).padded(0.08)
        saved = {}
        for kind, dated in (("svg", "Date"), ("pdf", "CreationDate")):
            if kind == "pdf":
                _outline_text(figure)
            figure.savefig(
                drawn := io.BytesIO(), format=kind, bbox_inches=bounds, metadata={dated: None}
            )
            saved[kind] = drawn.getvalue()
            replace_file(folder / f"{chart.name}.{kind}", saved[kind])
    return _inline(saved["svg"].decode(), chart, bounds.width)


def _outline_text(figure: Figure) -> None:
    """Publishers refuse Type 3 fonts, and embedding TrueType would double the report's time."""
    for text in figure.findobj(Text):
        text.set_path_effects([Normal()])


@contextmanager
def _styled() -> Iterator[None]:
    """Whatever the user's own settings; and a glyph that the font lacks is no cause for alarm."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings(action="ignore"):
        yield


def _inline(svg: str, chart: Chart, inches: float) -> Markup:
    def themed(tag: re.Match[str]) -> str:
        coloured = re.sub(
            "#[0-9a-f]{6}\\b",
            lambda c: f"var(--{_THEMED[c[0]]})" if c[0] in _THEMED else c[0],
            tag[0],
        )
        bare = re.sub(r'^<g id="[^"]*"|font(-family)?: [^;"]*\'[^;"]*;?', _bare, coloured)
        return re.sub(r'( id="|href="#|url\(#)', rf"\1{chart.name}-", bare)

    box = re.findall(r'viewBox="[^"]*"', svg)[0]
    body = re.sub(r"<[^>]+>", themed, svg[svg.index('<g id="figure') :])
    label, widest = escape(printable(chart.caption)), f"max-width:{inches * 7:.1f}rem"
    head = f'<svg {box} role="img" aria-label="{label}" style="{widest}">'
    return Markup(head + re.sub(r"\n\s*", " ", body))


def _bare(found: re.Match[str]) -> str:
    """Groups need no id, and the page names the font once."""
    if found[0].startswith("<g"):
        return "<g"
    return "" if found[1] else found[0]


def short(text: object, most: int = 34) -> str:
    said = printable(text)
    return said if len(said) <= most else f"{said[: most // 2 - 1]}…{said[-(most // 2) :]}"


def colour(i: int) -> str:
    return COLOURS[i % len(COLOURS)]


def legend(axes: Axes, entries: Sequence[tuple[str, dict[str, Any]]]) -> None:
    """Below the axes, where it hides nothing. Each entry is a label and the style of its line."""
    labels = [short(label, 58) for label, _ in entries[:24]]
    handles = [Line2D([], [], **style) for _, style in entries[:24]]
    columns = max(1, min(3, 64 // (max(map(len, labels), default=0) + 7)))
    below = -0.48 / axes.figure.get_figheight()  # type: ignore[union-attr]
    axes.legend(
        handles,
        labels,
        loc="upper center",
        bbox_to_anchor=(0.46, below),
        ncols=columns,
        columnspacing=1.2,
    )


def percent_axis(axis: Any) -> None:
    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{round(value * 100, 6):g}%"))


def log_axis(axes: Axes, which: str, spell: Callable[[float], str]) -> None:
    """Call it once all is drawn, so that the ticks suit the range."""
    getattr(axes, f"set_{which}scale")("log")
    axis = getattr(axes, f"{which}axis")
    low, high = axis.get_view_interval()
    steps = (1,) if high / low > 300 else (1, 3) if high / low > 30 else (1, 2, 5)
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: spell(value)))


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 1 else f"{seconds:,.6g} s"
