"""The search's curve: the errors that each number of features makes."""

from collections.abc import Iterator
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from gpu_ids.report.backend_results import BackendResults
from gpu_ids.report.charts.canvas import CARD, INK, MUTED, Chart, colour, legend
from gpu_ids.report.text import words
from gpu_ids.study_options import BASELINE

_MARKS: dict[str, dict[str, Any]] = {
    "as good": {"marker": "o"},
    "close": {"marker": "o", "mfc": CARD},
    "unclear": {"marker": "s", "mfc": CARD},
    "worse": {"marker": "v"},
}


def search_curve(side: BackendResults) -> Iterator[Chart]:
    study, search, done = side.run.facts.study, side.run.facts.search, side.done
    curve = side.search.dropna(subset=["attack_recall", "fpr"]).sort_values("n_features")
    if not (search and len(curve)):
        return
    full = done[(done.model == search.model) & (done.selection == BASELINE)].iloc[0]
    sizes, verdicts = curve.n_features, curve.verdict.replace(["as-good", "better"], "as good")
    at_budget = bool(study.max_fpr) and curve.matched_recall.notna().all()
    recall = "matched_recall" if at_budget else "attack_recall"
    # Each kind of error, for the sizes and for all features.
    errors = {
        "missed attacks": [(1 - each[recall]) * full.tested_attacks for each in (curve, full)]
    }
    if not at_budget:
        errors["false alarms"] = [each.fpr * full.tested_benign for each in (curve, full)]

    def draw(axes: Axes) -> None:
        entries: list[tuple[str, dict[str, Any]]] = []
        for number, (name, (counts, with_all)) in enumerate(errors.items()):
            shade = colour(number)
            axes.plot(sizes, counts, color=shade)
            axes.axhline(with_all, color=shade, ls="--", lw=1)
            entries.append((name, {"color": shade}))
            for verdict, mark in _MARKS.items():
                shown = verdicts == verdict
                axes.plot(
                    sizes[shown], counts[shown], ls="", color=shade, clip_on=False, zorder=3, **mark
                )
        entries.append(("all features", {"color": MUTED, "ls": "--", "lw": 1}))
        entries += [
            (v, mark | {"color": INK, "ls": ""})
            for v, mark in _MARKS.items()
            if (verdicts == v).any()
        ]
        for size in sizes[curve.selection == search.selection]:
            axes.axvline(size, color=INK, lw=0.8)
            entries.append(("found", {"color": INK, "lw": 0.8}))
        axes.set(xscale="log", xlabel="Features", ylabel="Flows")
        axes.set_yscale("symlog", linthresh=1)
        axes.set_xticks(sizes, list(map(str, sizes)))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.yaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter(
            FuncFormatter(lambda value, _: f"{value:,.0f}" if value >= 1 else "")
        )
        legend(axes, entries)

    where = words.judged_at(study) if at_budget else "at the model's own threshold"
    yield Chart(
        "search", f"The search under {search.model}: errors on the test rows, {where}", draw
    )
