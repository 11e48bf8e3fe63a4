"""The page's section on a ranking across data sets, with its critical-difference diagram."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from gpu_ids.report.charts.canvas import INK, MUTED, Chart, colour, short
from gpu_ids.report.text.overview import ranking_results
from gpu_ids.report.view import paper_tables, tables
from gpu_ids.report.view.sections import Section
from gpu_ids.results.ranking import Ranking
from gpu_ids.results.run import RunRecord

MOST_DRAWN = 40


def section(ranking: Ranking, runs: Sequence[RunRecord]) -> Section:
    return Section(
        "ranking",
        "One ranking across the data sets",
        ranking_results(ranking),
        [diagram(ranking, runs)],
        list(paper_tables.ranked(ranking, runs)),
        [tables.as_it_is("pairwise", ranking.pairs)],
    )


def cliques(ranking: Ranking) -> list[tuple[int, int]]:
    """Return the first and last place of each longest span of methods in which no two differ."""
    count = len(ranking.table)
    differs = np.zeros((count, count), bool)
    differs[np.triu_indices(count, 1)] = ranking.pairs.differs
    found: list[tuple[int, int]] = []
    for first in range(count):
        last = max(
            j for j in range(first, count) if not differs[first : j + 1, first : j + 1].any()
        )
        if last > max(first, found[-1][1] if found else 0):
            found.append((first, last))
    return found


def diagram(ranking: Ranking, runs: Sequence[RunRecord]) -> Chart:
    """Draw Demšar's critical-difference diagram, with the best method on the left."""
    table = ranking.table[:MOST_DRAWN]
    count = len(ranking.table)
    ranks = table.mean_rank.to_numpy()
    half = math.ceil(len(table) / 2)  # the better half is labelled on the left
    bars = [(a, min(b, len(table) - 1)) for a, b in cliques(ranking) if a < len(table) - 1]
    top = 0.6 + 0.45 * len(bars)  # the first label's distance from the axis
    end = max(count, 1 + ranking.critical_difference)
    names = paper_tables.ranked_names(ranking, runs)[:MOST_DRAWN]
    has_one_model = ranking.by == "method" and table.model.nunique() == 1
    labels = [", ".join(parts[1:] if has_one_model else parts) for parts in names]

    def draw(axes: Axes) -> None:
        for place, (rank, label) in enumerate(zip(ranks, labels, strict=True)):
            is_left = place < half
            depth = top + (place if is_left else len(ranks) - 1 - place)
            edge = 1 - 0.03 * end if is_left else end * 1.03
            axes.plot([rank, rank, edge], [0, depth, depth], color=MUTED, lw=0.8, clip_on=False)
            text = f" {short(label, 52)} ({rank:.2f}) "
            alignment = "right" if is_left else "left"
            axes.text(edge, depth, text, ha=alignment, va="center", size=8)
        for level, (first, last) in enumerate(bars, 1):
            ends = ranks[first] - 0.01 * end, ranks[last] + 0.01 * end
            axes.plot(ends, [0.45 * level] * 2, color=colour(0), lw=3, clip_on=False)
        ruler = 1, 1 + ranking.critical_difference
        axes.plot(ruler, [-2] * 2, color=INK, lw=1, marker="|", clip_on=False)
        axes.text(
            sum(ruler) / 2, -2.3, f"CD = {ranking.critical_difference:.2f}", ha="center", size=8
        )
        if omitted := count - len(table) + len(ranking.left_out):
            note = f"Not shown: {omitted} of {count + len(ranking.left_out)} {ranking.by}s"
            axes.text((1 + end) / 2, top + half + 0.5, note, ha="center", size=8, color=MUTED)
        axes.set(xlim=(1, end), ylim=(top + half - 0.5, 0), yticks=[])
        axes.set_xticks(range(1, count + 1, math.ceil(count / 10)))
        axes.xaxis.tick_top()
        axes.spines[["left", "bottom"]].set_visible(False)
        axes.spines["top"].set_visible(True)
        axes.grid(False)

    caption = (
        "Mean ranks. A bar joins methods that the Holm-corrected tests do not tell apart; CD is "
        "Nemenyi's critical difference"
    )
    if count > MOST_DRAWN:
        caption += f". Only the best {MOST_DRAWN} of {count} are drawn; the table has them all"
    return Chart("critical-difference", caption, draw, (2.6, 0.18 * (top + half)))
