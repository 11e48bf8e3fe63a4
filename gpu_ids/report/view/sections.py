"""What the page shows, section by section."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from gpu_ids.report.backend_results import BackendResults, gains
from gpu_ids.report.charts import models as model_charts
from gpu_ids.report.charts import times as time_charts
from gpu_ids.report.charts.canvas import Chart
from gpu_ids.report.charts.cost import cost_chart
from gpu_ids.report.charts.search import search_curve
from gpu_ids.report.text.answer import Answer
from gpu_ids.report.view import tables
from gpu_ids.report.view.columns import TextTable
from gpu_ids.results.run import Run
from gpu_ids.study_options import BASELINE

MOST_SIDES = 4
_NOT_STORED = "This run's folder has no details.json, so {} were not stored. Run it again for them."


@dataclass
class Section:
    name: str
    title: str
    text: str
    charts: list[Chart] = field(default_factory=list)
    tables: list[TextTable] = field(default_factory=list)
    folded: list[TextTable] = field(default_factory=list)
    """Tables that open on a click."""
    more_charts: list[Chart] = field(default_factory=list)


def paper_section(run: Run) -> Section:
    recipe = run.facts.recipe
    assert run.as_published and recipe
    side = BackendResults("as published", run.as_published, run.facts.study.backends[0])
    items = {
        name: side.models.get((model, selection), {})
        for name, (selection, model) in recipe.items.items()
    }
    section = Section("paper", "Beside the paper", "As published: " + " ".join(recipe.departures))
    if (
        0
        < len(lines := {name: each for name, each in items.items() if "roc" in each})
        <= model_charts.MOST_LINES
    ):
        section.charts += model_charts.curve_pair(
            "-as-published", "each item, as published", lines, side
        )
    if "correlations" in run.tables:
        section.charts.append(model_charts.correlation_matrix(run.tables["correlations"]))
    section.text += " The sections after this one describe the leak-free run."
    section.tables = list(tables.comparison_by_item(run.tables["comparison"]))
    others = {
        name: each for name, each in run.tables.items() if name not in ("comparison", "claims")
    }
    section.folded = [tables.comparison(run.tables["comparison"])]
    section.folded += [tables.as_it_is(name, each) for name, each in others.items()]
    return section


def tables_key(side: BackendResults) -> str:
    if not side.is_matched:
        return "Changes (Δ) are in points, with 95% intervals."
    return (
        "Changes (Δ) are points of recall, with one-sided 95% bounds. A close subset is surely "
        "within the margins, but measurably poorer."
    )


def study_sections(sides: Sequence[BackendResults], answer: Answer | None) -> Iterator[Section]:
    side, several = answer.side if answer else sides[0], bool(sides[1:])
    measured = [each for each in sides if each.done.skill.notna().any()][:MOST_SIDES]
    if charts := list(search_curve(side)):
        yield Section(
            "search",
            "The fewest features",
            "Sizes are tried from large to small, and none counts after the first that is not "
            "surely within the margins. Dashed lines are the errors with all features.",
            charts,
            folded=[tables.search(side)],
        )
    if side.run.facts.study.costs:
        text = "Higher and further left is better. A cost is the mean over the fits."
        yield Section("cost", "Detection against cost", text, list(cost_chart(side)))
    yield Section(
        "trade-off",
        "Detection against time",
        "Higher and further left is better. Bars are 95% intervals of a subset's difference from "
        "all features; the upright one adds those of recall and of false positives. "
        + tables_key(side),
        [
            time_charts.pareto(each, f"pareto-{i + 1}" if several else "pareto")
            for i, each in enumerate(measured)
        ],
        [
            tables.side_by_side(sides) if several else tables.summary(side),
            *map(tables.against, sides),
            *map(tables.stopped, sides),
        ],
        [*(map(tables.summary, sides) if several else ()), *map(tables.doubts, sides)],
    )
    if not answer:
        return
    on = f" Shown for {side.name}." if several else ""
    # A search has drawn the curve, of which these would show only the end points.
    if not len(side.search) and (charts := list(time_charts.sweeps(side))):
        hint = (
            "A line is a model and a selector. For more points, try --select forest:k=5/10/20/40."
        )
        yield Section("features", "How many features", hint + on, charts)
    yield _time(sides, side, on)

    stored = "Curves are means over the fits." if side.models else _NOT_STORED.format("curves")
    charts = list(model_charts.curves(side, answer.full.model))
    yield Section("curves", "Curves", stored + on, charts[:2], more_charts=charts[2:])
    yield Section(
        "errors",
        "Errors, full against reduced",
        f"Counts are for one pass over the test rows; shades are shares of the true class.{on}",
        [*model_charts.confusions(answer), *model_charts.class_recall(answer)],
        [tables.exact_classes(side, answer.full.model, answer.advice.selection or BASELINE)],
        [tables.counts(side), *tables.class_recall(side)],
    )
    yield Section(
        "selection",
        "Which features",
        f"Stability is 1 if every fit keeps the same features, and about 0 at random.{on}",
        [
            *model_charts.choices(side),
            *model_charts.importances(side),
            *model_charts.shap_summaries(side),
        ],
        [tables.selectors(side)],
        [tables.kept(model_charts.kept_shares(side))],
    )
    yield Section(
        "map",
        "The self-organising map",
        f"From the first fit. Larger squares hold more training rows.{on}",
        list(model_charts.som_maps(side)),
    )
    serving = [tables.serving(each) for each in sides if not each.simulated]
    yield Section(
        "serving",
        "Throughput, latency and size",
        "The first fit's median time to encode and score a batch, and its 99th percentile, which "
        "with under 100 calls is the slowest. Flows a second are at the largest batch, and size "
        "is in memory."
        if side.models
        else _NOT_STORED.format("latencies and sizes"),
        tables=serving[:1],
        folded=serving[1:],
    )


def _time(sides: Sequence[BackendResults], side: BackendResults, on: str) -> Section:
    text = f"Selection is paid once; the other stages are paid at every fit.{on}"
    section = Section(
        "time",
        "Where the time goes",
        text,
        [time_charts.stages(side)],
        folded=[tables.stages(side)],
    )
    reference, found = gains(sides)
    if reference and len(found):
        section.text += (
            " The gain from fewer features is measured on the reference, and the backend's on the "
            "same subset, so the two multiply."
        )
        section.charts.append(time_charts.speed_ups(found, reference.name))
        section.folded.append(tables.speed_ups(found, reference.name))
    elif not sides[1:]:
        section.text += " For the speed-up over scikit-learn, add --backend sklearn --backend auto."
    return section
