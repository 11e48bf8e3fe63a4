"""Charts of time: against detection, by stage and by backend."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gpu_ids.report.backend_results import BackendResults
from gpu_ids.report.charts.canvas import (
    CARD,
    INK,
    MARKERS,
    MUTED,
    Chart,
    colour,
    duration,
    legend,
    log_axis,
    percent_axis,
    short,
)
from gpu_ids.report.text import formats

SKILL = "Recall − false-positive rate"
"""The axis label of the column ``skill``, which is Youden's J statistic."""
TIME = "Time to prepare, fit and predict"
MOST_BARS = 40
_STAGES = {"prepare_s": "prepare", "fit_s": "fit", "predict_s": "predict", "select_s": "select"}


def pareto_front(seconds: pd.Series, skill: pd.Series) -> pd.Index:
    """Return the rows that no other beats in both time and skill, the fastest first."""
    ordered = pd.DataFrame({"seconds": seconds, "skill": skill}).dropna()
    ordered = ordered.sort_values(["seconds", "skill"], ascending=[True, False]).skill
    return ordered.index[ordered > ordered.cummax().shift(fill_value=-np.inf)]


def _interval_ends(rows: Any, measure: str, results: BackendResults) -> list[Any]:
    """Return the 95% interval of the difference from all features, placed around the value.

    ``measure`` is ``total_s`` or ``skill``, and ``rows`` is one row of the summary.
    """
    if measure == "total_s":
        ends = (1 - rows.time_saved_high, 1 - rows.time_saved_low)
        return [rows.total_s * np.nan_to_num(end / (1 - rows.time_saved), nan=1) for end in ends]
    down = rows.delta_recall - rows.delta_recall_low + rows.delta_fpr_high - rows.delta_fpr
    up = rows.delta_recall_high - rows.delta_recall + rows.delta_fpr - rows.delta_fpr_low
    if results.study.max_fpr:
        down = rows.delta_matched_recall - rows.delta_matched_recall_low
        up = rows.delta_matched_recall_high - rows.delta_matched_recall
    return [rows.skill - np.nan_to_num(down), rows.skill + np.nan_to_num(up)]


def pareto(results: BackendResults, name: str) -> Chart:
    """Chart every configuration's detection against its time, with the Pareto front."""
    done = results.completed.dropna(subset="skill")
    models, selections = list(done.model.unique()), list(done.selection.unique())

    def draw(axes: Axes) -> None:
        front = done.loc[pareto_front(done.total_s, done.skill)]
        axes.plot(front.total_s, front.skill, drawstyle="steps-post", color=MUTED, lw=1, ls="--")
        for row in done.itertuples():
            shade = colour(models.index(row.model))
            marker = MARKERS[selections.index(row.selection) % len(MARKERS)]
            fill = CARD if row.selection == "all" else shade
            axes.plot(
                row.total_s, row.skill, marker=marker, color=shade, mfc=fill, mew=1.4, zorder=3
            )
        axes.set(xlabel=TIME, ylabel=SKILL)
        axes.margins(0.12, 0.45)
        log_axis(axes, "x", duration)
        percent_axis(axes.yaxis)
        # The points set the limits, so that one wide interval cannot squeeze them together.
        low, high = _y_limits(axes)
        axes.set(xlim=axes.get_xlim(), ylim=(max(low, done.skill.min() - 0.06), high))
        for row in done[done.selection != "all"].itertuples():
            style: dict[str, Any] = {
                "color": colour(models.index(row.model)),
                "lw": 0.9,
                "alpha": 0.5,
            }
            axes.plot([row.total_s] * 2, _interval_ends(row, "skill", results), **style)
            axes.plot(_interval_ends(row, "total_s", results), [row.skill] * 2, **style)
        shapes = [
            (
                text,
                {
                    "marker": MARKERS[i % len(MARKERS)],
                    "ls": "",
                    "color": INK,
                    "mfc": INK if i else CARD,
                },
            )
            for i, text in enumerate(selections)
        ]
        colours = [(model, {"color": colour(i), "lw": 5}) for i, model in enumerate(models)]
        legend(axes, [*colours, *shapes, ("Pareto front", {"color": MUTED, "lw": 1, "ls": "--"})])

    return Chart(name, f"Detection against time, on {results.name}", draw, (4.3, 3.0))


def stages(results: BackendResults) -> Chart:
    """Chart how each configuration's time divides among selecting, preparing, fitting and
    predicting.
    """
    done = results.completed[:MOST_BARS]
    places, ticks = _grouped_rows(done.model, done.selection)

    def draw(axes: Axes) -> None:
        seconds = done[list(_STAGES)].fillna(0)
        shares = seconds.div(seconds.sum(axis=1), axis=0)
        start = np.zeros(len(done))
        for i, stage in enumerate(_STAGES):
            hatch: dict[str, Any] = {"fc": colour(i), "ec": CARD}
            if stage == "select_s":  # hatched, since it is paid only once
                hatch = {"hatch": "///", "fc": CARD, "ec": MUTED}
            axes.barh(places, shares[stage], 0.78, start, lw=0.5, label=_STAGES[stage], **hatch)
            start += shares[stage].to_numpy()
        for place, total in zip(places, seconds.sum(axis=1), strict=True):
            axes.text(1.02, place, formats.seconds(total), va="center", size=8)
        axes.set(xlim=(0, 1))
        percent_axis(axes.xaxis)
        _label_rows(axes, ticks)
        axes.legend(
            loc="lower center", bbox_to_anchor=(0.4, 1), ncols=4, columnspacing=1, handlelength=1.2
        )

    return Chart(
        "stages",
        "Each stage's share of the time, selection included",
        draw,
        (2.9, 0.18 * len(ticks)),
    )


def speed_ups(gains: pd.DataFrame, reference: str) -> Chart:
    """Chart how many times faster each configuration is than the reference (see ``gains``)."""
    gains = gains[:MOST_BARS]
    groups = gains.model
    if gains.source.nunique() > 1:
        groups = groups + " on " + gains.source
    places, ticks = _grouped_rows(groups, gains.selection)

    def draw(axes: Axes) -> None:
        axes.barh(places, gains.backend - 1, 0.7, 1, color=colour(0), label="from the backend")
        axes.barh(
            places,
            gains.both - gains.backend,
            0.42,
            gains.backend,
            color=colour(1),
            label="from fewer features",
        )
        for place, row in zip(places, gains.itertuples(), strict=True):
            axes.annotate(
                f"{row.both:,.1f}×",
                (max(row.both, row.backend, 1), place),
                (4, 0),
                textcoords="offset points",
                va="center",
                size=8,
            )
        axes.axvline(1, color=MUTED, lw=0.8)
        axes.set_xlabel(f"Times faster than {short(reference)} on all features")
        log_axis(axes, "x", lambda value: f"{value:,g}×")
        _label_rows(axes, ticks)
        axes.legend(loc="lower center", bbox_to_anchor=(0.4, 1), ncols=2, handlelength=1.2)

    return Chart(
        "speed-up",
        "Speed-up from the backend and from fewer features",
        draw,
        (2.9, 0.18 * len(ticks)),
    )


def _y_limits(axes: Axes) -> tuple[float, float]:
    """Return limits for a percent axis that span at least two points, and end just above 100%."""
    low, high = axes.get_ylim()
    spare = max(0, 0.02 - (high - low))
    return low - spare / 2, min(high + spare / 2, 1 + (high - low + spare) / 30)


def _grouped_rows(groups: pd.Series, names: pd.Series) -> tuple[list[int], list[tuple[str, bool]]]:
    """Return each bar's row, and each row's text and whether it is a group's heading."""
    places = []
    ticks: list[tuple[str, bool]] = []
    last = None
    for group, name in zip(groups, names, strict=True):
        if group != last:
            ticks.append((group, True))
        ticks.append((name, False))
        places.append(len(ticks) - 1)
        last = group
    return places, ticks


def _label_rows(axes: Axes, ticks: list[tuple[str, bool]]) -> None:
    axes.set(yticks=[], ylim=(len(ticks) - 0.4, -0.6))
    where = axes.get_yaxis_transform()
    for place, (text, heading) in enumerate(ticks):
        weight = "bold" if heading else "normal"
        axes.text(
            -0.02,
            place,
            short(text, 38),
            ha="right",
            va="center",
            size=8,
            weight=weight,
            transform=where,
        )
