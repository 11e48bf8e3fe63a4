"""Decide which charts, tables and explanations each section of the page shows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from gpu_ids.judge.verdict import CLOSE
from gpu_ids.report.backend_results import BackendResults, gains
from gpu_ids.report.charts import models as model_charts
from gpu_ids.report.charts import times as time_charts
from gpu_ids.report.charts.canvas import Chart
from gpu_ids.report.charts.cost import cost_chart
from gpu_ids.report.charts.search import search_curve
from gpu_ids.report.charts.sweeps import sweep_charts
from gpu_ids.report.text.answer import Answer
from gpu_ids.report.view import tables
from gpu_ids.report.view.columns import TextTable
from gpu_ids.results.run import RunRecord
from gpu_ids.study_options import BASELINE

MOST_BACKENDS = 4


@dataclass
class Section:
    """One section of the page. ``name`` is its HTML id, and ``text`` its opening paragraph."""

    name: str
    title: str
    text: str
    charts: list[Chart] = field(default_factory=list)
    tables: list[TextTable] = field(default_factory=list)
    folded: list[TextTable] = field(default_factory=list)
    """Tables that are hidden until their caption is clicked."""
    more_charts: list[Chart] = field(default_factory=list)
    """Charts that are hidden until they are asked for."""


def paper_section(run: RunRecord) -> Section:
    """Return the section that sets a recipe's results beside its paper's."""
    recipe = run.facts.recipe
    assert run.as_published and recipe
    results = BackendResults("as published", run.as_published, run.facts.study.backends[0])
    items = {
        name: results.model_details.get((model, selection), {})
        for name, (selection, model) in recipe.items.items()
    }
    section = Section("paper", "Beside the paper", "As published: " + " ".join(recipe.departures))
    lines = {name: details for name, details in items.items() if "roc" in details}
    if 0 < len(lines) <= model_charts.MOST_LINES:
        section.charts += model_charts.curve_pair(
            "-as-published", "each item, as published", lines, results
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


def tables_key(results: BackendResults) -> str:
    """Return the sentences that explain the summary table's columns."""
    key = f"Changes (Δ) are in percentage points, with {results.run.verdict_basis.bounds}."
    if (results.summary.verdict == CLOSE).any():
        key += " A close subset is shown to be within the margins, but is measurably poorer."
    return key


def study_sections(
    all_results: Sequence[BackendResults], answer: Answer | None, metric: str
) -> Iterator[Section]:
    """Yield a study's sections in order. The page leaves out those that are empty."""
    results = answer.results if answer else all_results[0]
    several = len(all_results) > 1
    measured = [each for each in all_results if each.completed.skill.notna().any()][:MOST_BACKENDS]
    if charts := list(search_curve(results)):
        yield Section(
            "search",
            "The fewest features",
            "Sizes are tested from large to small. Once one is not shown to be within the margins, "
            "no smaller size can be recommended. Dashed lines are the errors with all features.",
            charts,
            folded=[tables.search(results)],
        )
    if results.study.costs:
        text = "Higher and further left is better. A cost is the mean over the fits."
        yield Section("cost", "Detection against cost", text, list(cost_chart(results)))
    yield Section(
        "trade-off",
        "Detection against time",
        "Higher and further left is better. Bars are 95% intervals of a subset's difference from "
        "all features; a vertical bar is the sum of the intervals of recall and FPR. "
        + tables_key(results),
        [
            time_charts.pareto(each, f"pareto-{i + 1}" if several else "pareto")
            for i, each in enumerate(measured)
        ],
        [
            tables.side_by_side(all_results) if several else tables.summary(results),
            *map(tables.against, all_results),
            *map(tables.stopped, all_results),
        ],
        [*(map(tables.summary, all_results) if several else ()), *map(tables.doubts, all_results)],
    )
    if not answer:
        return
    shown_for = f" Shown for {results.name}." if several else ""
    if charts := list(sweep_charts(all_results, metric)):
        hint = (
            "A panel is a model, and a line is a selector. The tables have the intervals. For more "
            "points, try --select forest:k=5/10/20/40."
        )
        yield Section("features", "How many features", hint, charts)
    yield _time_section(all_results, results, shown_for)

    stored = results.run.details_note or "Curves are means over the fits."
    charts = list(model_charts.curves(results, answer.full.model))
    yield Section("curves", "Curves", stored + shown_for, charts[:2], more_charts=charts[2:])
    yield Section(
        "errors",
        "Errors, with all features and with the subset",
        "Counts are for one pass over the test rows; shades are shares of the true class."
        + shown_for,
        [*model_charts.confusions(answer), *model_charts.class_recall(answer)],
        [tables.exact_classes(results, answer.full.model, answer.advice.selection or BASELINE)],
        [tables.counts(results), *tables.class_recall(results)],
    )
    yield Section(
        "selection",
        "Which features",
        f"Stability is 1 if every fit keeps the same features, and about 0 at random.{shown_for}",
        [
            *model_charts.choices(results),
            *model_charts.importances(results),
            *model_charts.shap_summaries(results),
        ],
        [tables.selectors(results)],
        [tables.kept(model_charts.kept_shares(results))],
    )
    yield Section(
        "map",
        "The self-organising map",
        f"From the first fit. Larger squares hold more training rows.{shown_for}",
        list(model_charts.som_maps(results)),
    )
    serving = [tables.serving(each) for each in all_results if not each.simulated]
    yield Section(
        "serving",
        "Throughput, latency and size",
        results.run.details_note
        or "The median time that the first fit takes to encode and score a batch, and the 99th "
        "percentile (p99), which is the slowest call if there were under 100. Flows a second are "
        "measured on the largest batch. The size is that in memory.",
        tables=serving[:1],
        folded=serving[1:],
    )


def _time_section(
    all_results: Sequence[BackendResults], results: BackendResults, shown_for: str
) -> Section:
    text = f"Selection is paid once; the other stages are paid at every fit.{shown_for}"
    section = Section(
        "time",
        "Where the time goes",
        text,
        [time_charts.stages(results)],
        folded=[tables.stages(results)],
    )
    reference, speed_ups = gains(all_results)
    if reference and len(speed_ups):
        section.text += (
            " The gain from fewer features is measured on the reference, and the backend's on the "
            "same subset, so the two multiply."
        )
        section.charts.append(time_charts.speed_ups(speed_ups, reference.name))
        section.folded.append(tables.speed_ups(speed_ups, reference.name))
    elif len(all_results) == 1:
        section.text += " For the speed-up over scikit-learn, add --backend sklearn --backend auto."
    return section
