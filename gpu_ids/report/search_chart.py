"""The search's curve: what each number of features does to recall."""

from collections.abc import Iterator
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullLocator

from gpu_ids.report import words
from gpu_ids.report.backend_results import BackendResults
from gpu_ids.report.canvas import CARD, INK, MUTED, Chart, colour, legend

_MARKS: dict[str, dict[str, Any]] = {
    "as good": {"marker": "o", "color": colour(0)},
    "unclear": {"marker": "o", "color": INK, "mfc": CARD},
    "worse": {"marker": "v", "color": colour(4)},
}


def search_curve(side: BackendResults) -> Iterator[Chart]:
    study, search = side.run.facts.study, side.run.facts.search
    curve = side.search.dropna(subset="delta_judged_recall").sort_values("n_features")
    if not (search and len(curve)):
        return
    sizes, kinds = curve.n_features, curve.verdict.replace(["as-good", "better"], "as good")

    def draw(axes: Axes) -> None:
        band = curve.delta_judged_recall_low, curve.delta_judged_recall_high
        axes.fill_between(sizes, *band, color=colour(0), alpha=0.18, lw=0)
        # Losses far beyond the margin would flatten the part that decides.
        floor = -6 * study.margin
        axes.plot(sizes, curve.delta_judged_recall, color=colour(0))
        entries = []
        for kind, style in _MARKS.items():
            if len(points := curve[kinds == kind]):
                heights = points.delta_judged_recall.clip(lower=floor)
                axes.plot(points.n_features, heights, ls="", clip_on=False, zorder=3, **style)
                entries.append((kind, style | {"ls": ""}))
        lines: dict[str, dict[str, Any]] = {"the margin": {"color": colour(4), "ls": "--", "lw": 1}}
        axes.axhline(-study.margin, **lines["the margin"])
        if not study.max_fpr:
            lines["at equal rates"] = {"color": MUTED, "ls": ":"}
            axes.plot(sizes, curve.delta_matched_recall, **lines["at equal rates"])
        for size in curve.n_features[curve.selection == search.selection]:
            lines["found"] = {"color": INK, "lw": 0.8}
            axes.axvline(size, **lines["found"])
        low, high = min(band[0].min(), -2 * study.margin), max(band[1][kinds != "unclear"].max(), 0)
        axes.set(xscale="log", xlabel="Features", ylabel="Change in recall, in points")
        axes.set_ylim(max(low, floor), max(study.margin, 1.1 * high))
        axes.set_xticks(sizes, list(map(str, sizes)))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{round(value * 100, 4):g}"))
        legend(axes, [*entries, *lines.items()])

    caption = f"The search under {search.model}: recall {words.judged_at(study)}, with 95% bounds"
    yield Chart("search", caption, draw)
