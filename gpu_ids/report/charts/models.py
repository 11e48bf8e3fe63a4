"""Charts of models and selectors: curves, confusion matrices, class recall and chosen features."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize, to_rgba

from gpu_ids.report.backend_results import BackendResults
from gpu_ids.report.charts.canvas import (
    CARD,
    DASHES,
    INK,
    LINE,
    MUTED,
    Chart,
    colour,
    legend,
    log_axis,
    percent_axis,
    short,
)
from gpu_ids.report.text.answer import Answer
from gpu_ids.report.text.formats import recall_name

MOST_MODELS = 6
MOST_LINES = 10
MOST_ROWS = 40
MOST_CLASSES = 16
SHADES = LinearSegmentedColormap.from_list("shares", ["#9ccdf0", "#e8a33d", "#a33a00"])
"""A colour map from light blue to dark orange, which also reads in greyscale."""
_TINTS = LinearSegmentedColormap.from_list(
    "tints", [to_rgba(colour(0), alpha) for alpha in (0.07, 0.55)]
)
Details = Mapping[str, dict[str, Any]]
"""Entries of ``details.json``, by the name that a chart gives each."""


def curves(results: BackendResults, first: str) -> Iterator[Chart]:
    """Yield the ROC and precision-recall charts of each model, starting with the model ``first``.

    If the run has no subsets, all the models share one pair of charts.
    """
    drawn = {key: entry for key, entry in results.model_details.items() if "roc" in entry}
    if {selection for _, selection in drawn} == {"all"}:
        yield from curve_pair(
            "", "each model", {model: entry for (model, _), entry in drawn.items()}, results
        )
        return
    models = sorted(dict.fromkeys(model for model, _ in drawn), key=lambda name: name != first)
    for i, model in enumerate(models[:MOST_MODELS], 1):
        lines = {selection: entry for (name, selection), entry in drawn.items() if name == model}
        name = re.sub(r"[^A-Za-z0-9]+", "-", re.split("[:(]", model)[0]).strip("-")[:40]
        yield from curve_pair(f"-{i}-{name}", model, lines, results)


def curve_pair(
    suffix: str, subject: str, lines: Details, results: BackendResults
) -> Iterator[Chart]:
    """Yield a ROC chart and a precision-recall chart, each with a curve for each of ``lines``."""
    recall = recall_name(results.study)

    def draw(kind: str, axes: Axes) -> None:
        points = results.run.details["fpr_points" if kind == "roc" else "recall_points"]
        entries = []
        for i, (name, entry) in enumerate(list(lines.items())[:MOST_LINES]):
            # All features are drawn first and in ink, which leaves the first colour for a subset.
            colour_index = i - 1 if "all" in lines else i
            style: dict[str, Any] = {
                "color": INK if name == "all" else colour(colour_index),
                "ls": DASHES[i % len(DASHES)],
            }
            axes.plot(points, entry[kind], **style)
            entries.append((name, style))
        percent_axis(axes.yaxis)
        if kind == "roc":
            axes.set(
                xlabel="False-positive rate", ylabel=recall, xlim=(points[0], 1), ylim=(0, 1.02)
            )
            log_axis(axes, "x", lambda value: f"{value * 100:g}%")
        else:
            axes.set(xlabel=recall, ylabel="Precision", xlim=(0, 1.01))
            percent_axis(axes.xaxis)
            axes.set_ylim(min(axes.get_ylim()[0], 0.9), 1.005)
        if omitted := len(lines) - len(entries):
            entries.append((f"{omitted} more not drawn", {"ls": ""}))
        legend(axes, entries)

    yield Chart(f"roc{suffix}", f"ROC: {subject}", partial(draw, "roc"), (3.9, 2.1))
    yield Chart(
        f"precision-recall{suffix}",
        f"Precision and recall: {subject}",
        partial(draw, "pr"),
        (3.9, 2.1),
    )


def confusions(answer: Answer) -> Iterator[Chart]:
    """Yield the confusion matrix of the chosen model on all features, and on its subset."""
    yield _confusion(answer.results, answer.full, "confusion-full")
    if answer.subset is not None:
        yield _confusion(answer.results, answer.subset, "confusion-reduced")


def _confusion(results: BackendResults, row: pd.Series, name: str) -> Chart:
    counts, classes = results.confusion(row)
    caption = f"{row.model} on {row.selection}"
    if len(classes) > MOST_CLASSES:
        caption += f" (the {MOST_CLASSES} largest of {len(classes)} classes)"
    largest = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:MOST_CLASSES])
    block = np.ix_(largest, largest)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)
    names = [classes[i] for i in largest]
    shows_zeros = len(names) < 4
    texts = [[f"{n:,.0f}" if n >= 0.5 or shows_zeros else "" for n in ns] for ns in counts[block]]

    def draw(axes: Axes) -> None:
        heat_map(axes, shares[block], names, names, texts)
        axes.set(xlabel="Predicted class", ylabel="True class")

    inches = max(1.5, 0.3 * len(names))
    return Chart(name, caption, draw, (1.3 * inches, 0.85 * inches))


def class_recall(answer: Answer) -> Iterator[Chart]:
    """Yield the chart of each attack class's recall, with all features and with the subset."""
    row = answer.full if answer.subset is None else answer.subset
    name = recall_name(answer.study)
    classes = answer.results.attack_classes(row.model, row.selection)
    # If there are too many classes to draw, keep the lost ones and then the largest.
    classes = classes.sort_values(["lost", "rows"], ascending=False)[:MOST_ROWS]
    classes = classes.sort_values("rows", ascending=False)

    def draw(axes: Axes) -> None:
        places = np.arange(len(classes))
        styles: dict[str, dict[str, Any]] = {"all": {"marker": "o", "color": INK, "mfc": CARD}}
        styles.setdefault(row.selection, {"marker": "s", "color": colour(0)})
        axes.hlines(
            places, classes.compared_recall_full, classes.compared_recall, color=MUTED, lw=1.2
        )
        for style, recall in zip(
            styles.values(), (classes.compared_recall_full, classes.compared_recall), strict=False
        ):
            axes.plot(recall, places, ls="", ms=7 if "mfc" in style else 4, **style)
        labels = (
            f"{short(name, 26)} ({rows:,})" for name, rows in classes[["class", "rows"]].to_numpy()
        )
        axes.set_yticks(places, list(labels), size=8)
        axes.set(xlim=(-0.03, 1.03), ylim=(len(classes) - 0.4, -0.6), xlabel=name)
        percent_axis(axes.xaxis)
        legend(axes, [(name, style | {"ls": ""}) for name, style in styles.items()])

    if len(classes):
        caption = f"{name}, for each attack class (test rows), by {row.model}"
        yield Chart("recall-by-class", caption, draw, (3.0, max(0.6, 0.17 * len(classes))))


def kept_shares(results: BackendResults) -> pd.DataFrame:
    """Return the share of the fits that kept each feature (rows) under each selection (columns).

    A feature that only the random baseline kept gets no row.
    """
    chosen = {
        entry["selection"]: entry
        for entry in results.selection_details
        if entry["selection"] != "all"
    }
    shares = pd.DataFrame(
        {
            name: pd.Series(entry["kept"], dtype=float) / entry["fits"]
            for name, entry in chosen.items()
        }
    )
    deliberate = [label for label in shares if not results.facts.selections[label].is_chance]
    shares = shares.fillna(0)
    totals = shares[deliberate].sum(axis=1).sort_values(ascending=False, kind="stable")
    return shares.loc[totals.index[totals > 0]]


def choices(results: BackendResults) -> Iterator[Chart]:
    """Yield the heat map of how often each selection kept each feature."""
    shares = kept_shares(results).iloc[:MOST_ROWS, :16]
    if shares.size:
        texts = shares.map(lambda share: f"{share:.0%}" if share else "").to_numpy()
        draw = partial(
            heat_map,
            values=shares.where(shares > 0).to_numpy(),
            rows=shares.index,
            columns=shares.columns,
            texts=texts,
        )
        size = max(1.2, 0.42 * shares.shape[1]), 0.18 * len(shares)
        yield Chart(
            "features-chosen", "The share of the fits in which a feature was kept", draw, size
        )


def som_maps(results: BackendResults) -> Iterator[Chart]:
    """Yield the first two stored self-organising maps, each unit shaded by its share of attacks."""
    maps = [(key, entry["map"]) for key, entry in results.model_details.items() if "map" in entry][
        :2
    ]
    for i, ((model, selection), details) in enumerate(maps, 1):
        rows, attacks = np.array(details["rows"]), np.array(details["attacks"])

        def draw(axes: Axes, rows: np.ndarray = rows, attacks: np.ndarray = attacks) -> None:
            down, across = np.nonzero(rows)
            widest = (2.5 * 72 / max(rows.shape)) ** 2
            sizes = widest * (0.12 + 0.8 * np.sqrt(rows[down, across] / rows.max()))
            shades = SHADES(attacks[down, across] / rows[down, across])
            axes.scatter(across, down, sizes, shades, marker="s", edgecolors=MUTED, linewidths=0.3)
            axes.set(
                xticks=[],
                yticks=[],
                xlim=(-0.6, rows.shape[1] - 0.4),
                ylim=(rows.shape[0] - 0.4, -0.6),
                aspect="equal",
            )
            axes.spines[:].set(visible=True, color=LINE)
            colour_bar(axes, "Attacks among the unit's rows", {0: "0%", 0.5: "50%", 1: "100%"})

        caption = f"The map of {model} on {selection}"
        yield Chart(f"som-map-{i}", caption, draw, (2.6, 2.6))


def heat_map(
    axes: Axes, values: np.ndarray, rows: Sequence[Any], columns: Sequence[Any], texts: Any
) -> None:
    """Draw values from 0 to 1 as shaded cells, each with its text. NaN is left blank."""
    axes.pcolormesh(np.ma.masked_invalid(values), cmap=_TINTS, vmin=0, vmax=1, ec=CARD, lw=1.2)
    for (down, across), text in np.ndenumerate(np.asarray(texts, object)):
        if text:
            axes.text(
                across + 0.5,
                down + 0.5,
                text,
                ha="center",
                va="center",
                size=7.5 if values.size > 9 else 9,
            )
    slant: dict[str, Any] = {}
    if max(len(str(name)) for name in columns) > 7:
        slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(
        np.arange(len(columns)) + 0.5, [short(name, 30) for name in columns], size=8, **slant
    )
    axes.set_yticks(np.arange(len(rows)) + 0.5, [short(name, 30) for name in rows], size=8)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.grid(False)
    axes.invert_yaxis()


def colour_bar(axes: Axes, label: str, ticks: dict[float, str]) -> None:
    shades = ScalarMappable(Normalize(0, 1), SHADES.resampled(20))
    key = axes.figure.colorbar(shades, cax=axes.inset_axes((1.04, 0, 0.045, 1)), label=label)
    key.set_ticks(list(ticks), labels=list(ticks.values()))
    key.outline.set_visible(False)
    key.ax.grid(False)


def shap_summaries(results: BackendResults) -> Iterator[Chart]:
    """Yield the SHAP summary plot of the first selection that computed SHAP values."""
    details = next((entry for entry in results.selection_details if "shap" in entry), None)
    if details is None:
        return
    features = details["shap"]

    def draw(axes: Axes) -> None:
        rng = np.random.default_rng(0)
        for place, entry in enumerate(features.values()):
            jittered = place + rng.uniform(-0.28, 0.28, len(entry["push"]))
            axes.scatter(entry["push"], jittered, 7, SHADES(entry["rank"]), linewidths=0)
        axes.axvline(0, color=MUTED, lw=0.8)
        axes.set_yticks(range(len(features)), [short(name, 28) for name in features], size=8)
        axes.set(ylim=(len(features) - 0.4, -0.6), xlabel="SHAP value: ← benign, attack →")
        colour_bar(axes, "The feature's value", {0: "low", 1: "high"})

    caption = f"SHAP values by {details['selection']}; a dot is a flow"
    yield Chart("shap", caption, draw, (2.9, max(1.2, 0.26 * len(features))))


def importances(results: BackendResults) -> Iterator[Chart]:
    """Yield a bar chart of the top scores for each kind of tree-based selector that ran."""
    kinds = ("forest", "lightgbm", "shap")
    ranked = (entry for entry in results.selection_details if entry.get("scores"))
    by_kind = {
        kind: entry
        for entry in ranked
        for kind in kinds
        if results.facts.selections[entry["selection"]].steps[-1] == kind
    }
    for kind, details in by_kind.items():
        scores = pd.Series(details["scores"]).nlargest(15)

        def draw(axes: Axes, scores: pd.Series = scores) -> None:
            axes.barh(range(len(scores)), scores, 0.7, color=colour(0))
            axes.set_yticks(range(len(scores)), [short(name, 28) for name in scores.index], size=8)
            axes.set(ylim=(len(scores) - 0.4, -0.6), xlabel="Mean score over the fits")
            axes.locator_params("x", nbins=4)
            axes.grid(False, axis="y")

        yield Chart(
            f"importance-{kind}",
            f"Importances by {details['selection']}",
            draw,
            (2.9, max(0.6, 0.17 * len(scores))),
        )


def correlation_matrix(table: pd.DataFrame) -> Chart:
    """Draw a recipe's table of correlations, whose first column holds the names."""
    names = table.iloc[:, 0].tolist()
    values = table.iloc[:, 1:].to_numpy(float)
    texts = [[f"{r:z.1f}" for r in row] for row in values]
    draw = partial(heat_map, values=np.abs(values), rows=names, columns=names, texts=texts)
    return Chart(
        "correlations",
        "Pearson's r, for the features most correlated with the label",
        draw,
        (0.32 * len(names), 0.25 * len(names)),
    )
