"""The style that all charts share, and their rendering to SVG, PDF and the HTML page."""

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
"""The Okabe-Ito palette, for colour-blind readers. Series also differ by marker or dash."""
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
    """A chart that is not yet drawn. ``name`` is the stem of its files."""

    name: str
    caption: str
    draw: Callable[[Axes], None]
    size: tuple[float, float] = (3.9, 2.5)
    """The size of the axes in inches. Labels and the legend are added around them."""


_inherited_charts: list[Chart] = []
"""The charts in a forked worker, which inherits them since ``draw`` cannot be pickled."""


def render_all(charts: Sequence[Chart], folder: Path) -> dict[str, Markup]:
    """Save the charts in the folder, and return each one's inline SVG by name.

    Matplotlib draws on one core, so several processes are used where forking is safe.
    """
    processes = min(thread_count(), len(charts) // 2, MOST_PROCESSES)
    if processes < 2 or not _can_fork():
        return {chart.name: _render(chart, folder) for chart in charts}
    context = multiprocessing.get_context("fork")
    with (
        warnings.catch_warnings(action="ignore", category=DeprecationWarning),  # fork's warning
        ProcessPoolExecutor(processes, context, _start_worker, (charts,)) as pool,
    ):
        drawn = pool.map(partial(_render_inherited, folder), range(len(charts)))
        return {chart.name: svg for chart, svg in zip(charts, drawn, strict=True)}


def _can_fork() -> bool:
    is_main = threading.current_thread() is threading.main_thread()
    return sys.platform == "linux" and is_main and not multiprocessing.current_process().daemon


def _start_worker(charts: Sequence[Chart]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    gc.disable()  # a collection would touch, and so copy, all the parent's objects
    _inherited_charts[:] = charts


def _render_inherited(folder: Path, number: int) -> Markup:
    return _render(_inherited_charts[number], folder)


def _render(chart: Chart, folder: Path) -> Markup:
    """Save the chart in the folder, and return it as SVG that follows the page's theme."""
    with _styled():
        figure = Figure(chart.size)
        canvas = FigureCanvasAgg(figure)
        chart.draw(figure.add_axes((0, 0, 1, 1)))
        bounds = figure.get_tightbbox(canvas.get_renderer()).padded(0.08)
        saved = {}
        for kind, date_key in (("svg", "Date"), ("pdf", "CreationDate")):
            if kind == "pdf":
                _outline_text(figure)
            drawn = io.BytesIO()
            figure.savefig(drawn, format=kind, bbox_inches=bounds, metadata={date_key: None})
            saved[kind] = drawn.getvalue()
            replace_file(folder / f"{chart.name}.{kind}", saved[kind])
    return _inline(saved["svg"].decode(), chart, bounds.width)


def _outline_text(figure: Figure) -> None:
    """Draw text as paths. Publishers refuse Type 3 fonts, and embedding TrueType is slow."""
    for text in figure.findobj(Text):
        text.set_path_effects([Normal()])


@contextmanager
def _styled() -> Iterator[None]:
    """Apply our style in place of the user's, and silence warnings about missing glyphs."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings(action="ignore"):
        yield


def _inline(svg: str, chart: Chart, inches: float) -> Markup:
    """Adapt an SVG file to the page: colours follow the theme, and ids get the chart's name."""

    def themed(tag: re.Match[str]) -> str:
        coloured = re.sub(
            "#[0-9a-f]{6}\\b",
            lambda c: f"var(--{_THEMED[c[0]]})" if c[0] in _THEMED else c[0],
            tag[0],
        )
        bare = re.sub(
            r'^<g id="[^"]*"|font(-family)?: [^;"]*\'[^;"]*;?', _without_id_or_font, coloured
        )
        return re.sub(r'( id="|href="#|url\(#)', rf"\1{chart.name}-", bare)

    box = re.findall(r'viewBox="[^"]*"', svg)[0]
    body = re.sub(r"<[^>]+>", themed, svg[svg.index('<g id="figure') :])
    label = escape(printable(chart.caption))
    widest = f"max-width:{inches * 7:.1f}rem"
    head = f'<svg {box} role="img" aria-label="{label}" style="{widest}">'
    return Markup(head + re.sub(r"\n\s*", " ", body))


def _without_id_or_font(found: re.Match[str]) -> str:
    """Drop a group's id, which is unused, or a font family, which the page sets once."""
    if found[0].startswith("<g"):
        return "<g"
    return "" if found[1] else found[0]


def short(text: object, most: int = 34) -> str:
    """Shorten text to ``most`` characters by cutting out its middle."""
    text_shown = printable(text)
    return (
        text_shown
        if len(text_shown) <= most
        else f"{text_shown[: most // 2 - 1]}…{text_shown[-(most // 2) :]}"
    )


def colour(i: int) -> str:
    return COLOURS[i % len(COLOURS)]


def legend(axes: Axes, entries: Sequence[tuple[str, dict[str, Any]]]) -> None:
    """Add a legend below the axes. Each entry is a label and the style of its line."""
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


def log_axis(axes: Axes, which: str, format_tick: Callable[[float], str]) -> None:
    """Make the ``"x"`` or ``"y"`` axis logarithmic. Call it last, so the ticks suit the range."""
    getattr(axes, f"set_{which}scale")("log")
    axis = getattr(axes, f"{which}axis")
    low, high = axis.get_view_interval()
    steps: tuple[int, ...] = (1, 2, 5)
    if high / low > 300:
        steps = (1,)
    elif high / low > 30:
        steps = (1, 3)
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: format_tick(value)))


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 1 else f"{seconds:,.6g} s"
