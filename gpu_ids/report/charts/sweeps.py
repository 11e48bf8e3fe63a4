"""Charts of detection and of time against the number of features, with a panel for each model."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from gpu_ids.candidates import MODEL
from gpu_ids.report.backend_results import BackendResults
from gpu_ids.report.charts.canvas import (
    DASHES,
    MARKERS,
    MUTED,
    Chart,
    colour,
    duration,
    log_axis,
    percent_axis,
    short,
)
from gpu_ids.report.text import names
from gpu_ids.results.ranked_scores import scored_rows
from gpu_ids.study_options import BASELINE

PANELS_PER_ROW = 3
PANEL_WIDTH, PANEL_HEIGHT = 1.7, 1.45
"""A panel's size in inches. Three in a row, with their labels, fill the width of a paper's page."""
GAP_ACROSS, GAP_DOWN = 0.6, 0.7
TIME = "total_s"
_ALL_FEATURES: dict[str, Any] = {"color": MUTED, "lw": 0.9, "ls": (0, (4, 3))}


def sweep_charts(all_results: Sequence[BackendResults], metric: str) -> Iterator[Chart]:
    """Yield a chart of the metric for each run, from its first backend, and one of time."""
    leading = [each for each in all_results if each.backend == each.study.leading_backends[0]]
    # A search draws its own curve, of which these would show only the end points.
    swept = [each for each in leading if not len(each.search)]
    # A selector keeps its colour in every chart.
    selectors = {
        described.family: names.of_selector(described, label)
        for results in swept
        for label, described in results.facts.selections.items()
        if label != BASELINE
    }
    for number, results in enumerate(swept, 1):
        suffix = f"-{number}" if len(swept) > 1 else ""
        yield from _chart(results, metric, selectors, f"features-detection{suffix}")
        if number == 1:
            yield from _chart(results, TIME, selectors, "features-time")


def _chart(
    results: BackendResults, measure: str, selectors: dict[str, str], name: str
) -> Iterator[Chart]:
    """Yield the chart of one measure on one data set, if any subset has a result."""
    rows = scored_rows(results.run, results.backend, measure).dropna(subset="score")
    subsets = rows[rows.selection != BASELINE]
    models = list(subsets.model.unique())
    if not models:
        return
    across = 2 if len(models) == 4 else min(len(models), PANELS_PER_ROW)
    down = math.ceil(len(models) / across)
    width = across * (PANEL_WIDTH + GAP_ACROSS) - GAP_ACROSS
    height = down * (PANEL_HEIGHT + GAP_DOWN) - GAP_DOWN
    title = "Time to fit and predict" if measure == TIME else names.METRICS[measure]
    title = "Recall at the budget" if measure == "matched_recall" else names.capitalised(title)
    styles = {selector: _style(i) for i, selector in enumerate(selectors)}

    def draw(frame: Axes) -> None:
        frame.set_axis_off()
        for i, model in enumerate(models):
            row, column = divmod(i, across)
            left = column * (PANEL_WIDTH + GAP_ACROSS) / width
            bottom = (down - 1 - row) * (PANEL_HEIGHT + GAP_DOWN) / height
            panel = frame.figure.add_axes(
                (left, bottom, PANEL_WIDTH / width, PANEL_HEIGHT / height)
            )
            _draw_panel(panel, rows[rows.model == model], styles, is_time=measure == TIME)
            model_name = names.readable(model, results.facts.models[model], MODEL)
            panel.set_title(short(model_name), size=9)
            panel.set(xlabel="k", ylabel="" if column else title)
        shown = [selector for selector in selectors if selector in set(subsets.selector)]
        labels = [*(short(selectors[selector], 58) for selector in shown), "All features"]
        handles = [
            *(Line2D([], [], **styles[each]) for each in shown),
            Line2D([], [], **_ALL_FEATURES),
        ]
        letters_across = 15 * (width + GAP_ACROSS)
        frame.legend(
            handles,
            labels,
            loc="upper center",
            bbox_to_anchor=(0.5, -0.42 / height),
            ncols=max(1, int(letters_across // (max(map(len, labels)) + 6))),
            columnspacing=1.2,
        )

    caption = f"{title} against the number of features or components, k, on {results.run.data_name}"
    yield Chart(name, caption, draw, (width, height))


def _style(number: int) -> dict[str, Any]:
    return {
        "color": colour(number),
        "marker": MARKERS[number % len(MARKERS)],
        "ls": DASHES[number % len(DASHES)],
        "ms": 3.5,
        "lw": 1.2,
    }


def _draw_panel(
    panel: Axes, rows: pd.DataFrame, styles: dict[str, dict[str, Any]], is_time: bool
) -> None:
    """Draw one model: a line for each selector, and a level line for all features."""
    is_baseline = rows.selection == BASELINE
    for selector, points in rows[~is_baseline].groupby("selector", sort=False):
        line = points.sort_values("size")
        panel.plot(line["size"], line.score, **styles[str(selector)])
    for score in rows.score[is_baseline]:
        panel.axhline(score, **_ALL_FEATURES)
    sizes = sorted(set(rows["size"][~is_baseline]))
    if len(sizes) <= 4:
        panel.set_xticks(sizes)
    else:
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    panel.margins(0.1)
    panel.tick_params(labelsize=8)
    if is_time:
        panel.set_ylim(rows.score.min() / 1.6, rows.score.max() * 1.6)
        log_axis(panel, "y", duration)
    else:
        # The axis spans at least one point, so that noise does not look like a difference.
        low, high = panel.get_ylim()
        panel.set_ylim(min(low, high - 0.01), high)
        percent_axis(panel.yaxis)
