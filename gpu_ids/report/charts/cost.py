"""The chart of detection against the cost of collecting the features (``--costs``)."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from gpu_ids.judge.choice import with_skill
from gpu_ids.report.backend_results import BackendResults
from gpu_ids.report.charts.canvas import (
    CARD,
    INK,
    MARKERS,
    MUTED,
    Chart,
    colour,
    legend,
    percent_axis,
)
from gpu_ids.report.charts.times import SKILL, pareto_front
from gpu_ids.report.text import formats
from gpu_ids.study_options import BASELINE


def cost_chart(results: BackendResults) -> Iterator[Chart]:
    """Yield the chart, if any configuration or searched size has a cost."""
    study = results.study
    described = results.facts.selections
    # ``with_skill`` expects the summary's columns, some of which the search's rows lack.
    sizes = results.search.assign(folds_ok=1, tp=0, fn=0, fp=0, tn=0)
    searched = with_skill(sizes, study).assign(family="the search")
    given = results.completed[~results.completed.selection.isin(searched.selection)]
    given = given.assign(family=[described[label].family for label in given.selection])
    columns = ["model", "family", "cost", "skill"]
    points = pd.concat(
        [rows[columns] for rows in (given, searched) if len(rows)] or [given[columns]]
    )
    points = points.dropna().reset_index(drop=True)
    models, families = list(points.model.unique()), list(points.family.unique())

    def style(family: str, shade: str) -> dict[str, Any]:
        marker = MARKERS[families.index(family) % len(MARKERS)]
        fill = CARD if family == BASELINE else shade
        return {"marker": marker, "ls": "", "color": shade, "mfc": fill}

    def draw(axes: Axes) -> None:
        front = points.loc[pareto_front(points.cost, points.skill)]
        line: dict[str, Any] = {"color": MUTED, "ls": "--"}
        axes.plot(front.cost, front.skill, drawstyle="steps-post", lw=1, **line)
        for (model, family), rows in points.groupby(["model", "family"]):
            axes.plot(rows.cost, rows.skill, **style(family, colour(models.index(model))))
        axes.set(xlabel="Cost of collecting the features", ylabel=SKILL)
        axes.xaxis.set_major_formatter(lambda value, _: formats.amount(value))
        percent_axis(axes.yaxis)
        colours = [(model, {"color": colour(i), "lw": 5}) for i, model in enumerate(models)]
        shapes = [(family, style(family, INK)) for family in families]
        legend(axes, [*colours, *shapes, ("Pareto front", line)])

    if len(points):
        yield Chart("cost", f"Detection against cost, by {study.costs}", draw)
