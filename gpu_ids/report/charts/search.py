"""The chart of the search: the errors at each number of features that it tried."""

from collections.abc import Iterator
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from gpu_ids.report.backend_results import BackendResults
from gpu_ids.report.charts.canvas import CARD, INK, MUTED, Chart, colour, legend
from gpu_ids.report.text import formats
from gpu_ids.study_options import BASELINE

_VERDICT_MARKERS: dict[str, dict[str, Any]] = {
    "as good": {"marker": "o"},
    "close": {"marker": "o", "mfc": CARD},
    "unclear": {"marker": "s", "mfc": CARD},
    "worse": {"marker": "v"},
}


def search_curve(results: BackendResults) -> Iterator[Chart]:
    """Yield the chart, if the run has a search. Each point's marker shows its verdict."""
    study = results.study
    search = results.facts.search
    done = results.completed
    curve = results.search.dropna(subset=["attack_recall", "fpr"]).sort_values("n_features")
    if not (search and len(curve)):
        return
    full = done[(done.model == search.model) & (done.selection == BASELINE)].iloc[0]
    sizes = curve.n_features
    verdicts = curve.verdict.replace(["as-good", "better"], "as good")
    at_budget = bool(study.max_fpr) and curve.matched_recall.notna().all()
    recall = "matched_recall" if at_budget else "attack_recall"
    # Each kind of error, for the sizes and for all features.
    errors = {
        "missed attacks": [(1 - rows[recall]) * full.tested_attacks for rows in (curve, full)]
    }
    if not at_budget:
        errors["false alarms"] = [rows.fpr * full.tested_benign for rows in (curve, full)]

    def draw(axes: Axes) -> None:
        entries: list[tuple[str, dict[str, Any]]] = []
        for number, (name, (counts, with_all)) in enumerate(errors.items()):
            shade = colour(number)
            axes.plot(sizes, counts, color=shade)
            axes.axhline(with_all, color=shade, ls="--", lw=1)
            entries.append((name, {"color": shade}))
            for verdict, mark in _VERDICT_MARKERS.items():
                shown = verdicts == verdict
                axes.plot(
                    sizes[shown], counts[shown], ls="", color=shade, clip_on=False, zorder=3, **mark
                )
        entries.append(("with all features", {"color": MUTED, "ls": "--", "lw": 1}))
        entries += [
            (verdict, mark | {"color": INK, "ls": ""})
            for verdict, mark in _VERDICT_MARKERS.items()
            if (verdicts == verdict).any()
        ]
        for size in sizes[curve.selection == search.selection]:
            axes.axvline(size, color=INK, lw=0.8)
            entries.append((f"size found: {size}", {"color": INK, "lw": 0.8}))
        axes.set(xscale="log", xlabel="Number of features", ylabel="Errors (flows, log scale)")
        axes.set_yscale("symlog", linthresh=1)
        axes.set_xticks(sizes, list(map(str, sizes)))
        axes.xaxis.set_minor_locator(NullLocator())
        low, high = axes.get_ylim()
        axes.set_ylim(low, 1.2 * high)  # room for the highest marker
        is_narrow = high < 30 * max(low, 1)
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5) if is_narrow else (1, 3)))
        axes.yaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter(
            FuncFormatter(lambda value, _: f"{value:,.0f}" if value >= 1 else "")
        )
        legend(axes, entries)

    where = formats.judged_at(study) if at_budget else "at the model's own threshold"
    yield Chart(
        "search", f"The search under {search.model}: errors on the test rows, {where}", draw
    )
