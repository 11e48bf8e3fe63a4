"""Charts of what the models and the selectors did."""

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
from gpu_ids.report.text.words import recall_name

MOST_MODELS = 6
MOST_LINES = 10
MOST_ROWS = 40
SHADES = LinearSegmentedColormap.from_list("shares", ["#9ccdf0", "#e8a33d", "#a33a00"])
"""From light blue to dark orange, so that lightness alone carries the value too."""
_TINTS = LinearSegmentedColormap.from_list(
    "tints", [to_rgba(colour(0), alpha) for alpha in (0.07, 0.55)]
)
Lines = Mapping[str, dict[str, Any]]


def curves(side: BackendResults, first: str) -> Iterator[Chart]:
    """For each model, its selections. Where there are no subsets, all models share one pair."""
    drawn = {key: entry for key, entry in side.models.items() if "roc" in entry}
    if {selection for _, selection in drawn} == {"all"}:
        yield from curve_pair(
            "", "each model", {model: entry for (model, _), entry in drawn.items()}, side
        )
        return
    for i, model in enumerate(
        sorted(dict.fromkeys(model for model, _ in drawn), key=first.__ne__)[:MOST_MODELS], 1
    ):
        lines = {selection: entry for (name, selection), entry in drawn.items() if name == model}
        name = re.sub(r"[^A-Za-z0-9]+", "-", re.split("[:(]", model)[0]).strip("-")[:40]
        yield from curve_pair(f"-{i}-{name}", model, lines, side)


def curve_pair(suffix: str, whose: str, lines: Lines, side: BackendResults) -> Iterator[Chart]:
    recall = recall_name(side.run.facts.study)

    def draw(kind: str, axes: Axes) -> None:
        points = side.run.details["fpr_points" if kind == "roc" else "recall_points"]
        entries = []
        for i, (name, entry) in enumerate(list(lines.items())[:MOST_LINES]):
            style: dict[str, Any] = {
                "color": INK if name == "all" else colour(i - ("all" in lines))
            }
            style["ls"] = DASHES[i % len(DASHES)]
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
        legend(axes, entries)

    yield Chart(f"roc{suffix}", f"ROC: {whose}", partial(draw, "roc"), (3.9, 2.1))
    yield Chart(
        f"precision-recall{suffix}",
        f"Precision and recall: {whose}",
        partial(draw, "pr"),
        (3.9, 2.1),
    )


def confusions(answer: Answer) -> Iterator[Chart]:
    side = answer.side
    for name, row in (("full", answer.full), ("reduced", answer.subset)):
        if row is None:
            continue
        fits = side.results[
            (side.results.model == row.model) & (side.results.selection == row.selection)
        ]
        passes = min(side.run.facts.study.repeats or 1, row.folds_ok)
        counts = fits[["tn", "fp", "fn", "tp"]].sum().to_numpy(float).reshape(2, 2) / passes
        classes = ["benign", "attack"]
        if stored := side.models.get((row.model, row.selection)):
            counts, classes = np.array(stored["confusion"]), side.run.details["classes"]
        largest = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:16])
        shares = (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9))[
            np.ix_(largest, largest)
        ]
        names, shown = [classes[c] for c in largest], counts[np.ix_(largest, largest)]
        texts = [
            [f"{n:,.0f}" if n >= 0.5 or len(names) < 4 else "" for n in row_counts]
            for row_counts in shown
        ]

        def draw(axes: Axes, cells: tuple[Any, ...] = (shares, names, names, texts)) -> None:
            heat(axes, *cells)
            axes.set(xlabel="Called", ylabel="True class")

        side_inches = max(1.5, 0.3 * len(names))
        caption = f"{row.model} on {row.selection}" + (
            f" (the 16 largest of {len(classes)} classes)" if len(classes) > 16 else ""
        )
        yield Chart(f"confusion-{name}", caption, draw, (1.3 * side_inches, side_inches * 0.85))


def class_recall(answer: Answer) -> Iterator[Chart]:
    row = answer.full if answer.subset is None else answer.subset
    classes, name = answer.side.classes(row.model, row.selection), recall_name(answer.study)
    classes = classes.sort_values(["lost", "rows"], ascending=False)[:MOST_ROWS].sort_values(
        "rows", ascending=False
    )

    def draw(axes: Axes) -> None:
        places = np.arange(len(classes))
        styles: dict[str, dict[str, Any]] = {"all": {"marker": "o", "color": INK, "mfc": CARD}}
        styles.setdefault(row.selection, {"marker": "s", "color": colour(0)})
        axes.hlines(places, classes.shown_full, classes.shown, color=MUTED, lw=1.2)
        for style, recall in zip(
            styles.values(), (classes.shown_full, classes.shown), strict=False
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


def kept_shares(side: BackendResults) -> pd.DataFrame:
    """Feature by selection: the share of the fits that kept it. Chance's picks add no rows."""
    chosen = {entry["selection"]: entry for entry in side.selections if entry["selection"] != "all"}
    shares = pd.DataFrame(
        {
            name: pd.Series(entry["kept"], dtype=float) / entry["fits"]
            for name, entry in chosen.items()
        }
    )
    meant = shares.fillna(0).loc[:, [not name.startswith("random") for name in shares]]
    order = meant.sum(axis=1).sort_values(ascending=False, kind="stable")
    return shares.fillna(0).loc[order.index[order > 0]]


def choices(side: BackendResults) -> Iterator[Chart]:
    shares = kept_shares(side).iloc[:MOST_ROWS, :16]
    if shares.size:
        texts = shares.map(lambda share: f"{share:.0%}" if share else "").to_numpy()
        draw = partial(
            heat,
            values=shares.where(shares > 0).to_numpy(),
            rows=shares.index,
            columns=shares.columns,
            texts=texts,
        )
        size = max(1.2, 0.42 * shares.shape[1]), 0.18 * len(shares)
        yield Chart(
            "features-chosen", "The share of the fits in which a feature was kept", draw, size
        )


def som_maps(side: BackendResults) -> Iterator[Chart]:
    """The first SOM's, on all features and on its first subset."""
    maps = [(key, entry["map"]) for key, entry in side.models.items() if "map" in entry][:2]
    for i, ((model, selection), found) in enumerate(maps, 1):
        rows, attacks = np.array(found["rows"]), np.array(found["attacks"])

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
            shade_key(axes, "Attacks among the unit's rows", {0: "0%", 0.5: "50%", 1: "100%"})

        caption = f"The map of {model} on {selection}"
        yield Chart(f"som-map-{i}", caption, draw, (2.6, 2.6))


def heat(
    axes: Axes, values: np.ndarray, rows: Sequence[Any], columns: Sequence[Any], texts: Any
) -> None:
    """Values from 0 to 1; NaN is left blank."""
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
    slant: dict[str, Any] = (
        {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        if max(map(len, map(str, columns))) > 7
        else {}
    )
    axes.set_xticks(
        np.arange(len(columns)) + 0.5, [short(name, 30) for name in columns], size=8, **slant
    )
    axes.set_yticks(np.arange(len(rows)) + 0.5, [short(name, 30) for name in rows], size=8)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.grid(False)
    axes.invert_yaxis()


def shade_key(axes: Axes, label: str, ticks: dict[float, str]) -> None:
    shades = ScalarMappable(Normalize(0, 1), SHADES.resampled(20))
    key = axes.figure.colorbar(shades, cax=axes.inset_axes((1.04, 0, 0.045, 1)), label=label)
    key.set_ticks(list(ticks), labels=list(ticks.values()))
    key.outline.set_visible(False)
    key.ax.grid(False)


def shap_summaries(side: BackendResults) -> Iterator[Chart]:
    for found in [entry for entry in side.selections if "shap" in entry][:1]:

        def draw(axes: Axes, features: Lines = found["shap"]) -> None:
            rng = np.random.default_rng(0)
            for place, entry in enumerate(features.values()):
                scatter = place + rng.uniform(-0.28, 0.28, len(entry["push"]))
                axes.scatter(entry["push"], scatter, 7, SHADES(entry["rank"]), linewidths=0)
            axes.axvline(0, color=MUTED, lw=0.8)
            axes.set_yticks(range(len(features)), [short(name, 28) for name in features], size=8)
            axes.set(ylim=(len(features) - 0.4, -0.6), xlabel="SHAP value: ← benign, attack →")
            shade_key(axes, "The feature's value", {0: "low", 1: "high"})

        yield Chart(
            "shap",
            f"SHAP values by {found['selection']}; a dot is a flow",
            draw,
            (2.9, max(1.2, 0.26 * len(found["shap"]))),
        )


def importances(side: BackendResults) -> Iterator[Chart]:
    kinds = ("forest", "lightgbm", "shap")
    ranked = (entry for entry in side.selections if entry.get("scores"))
    by_kind = {
        kind: entry
        for entry in ranked
        for kind in kinds
        if side.run.facts.selections[entry["selection"]].steps[-1] == kind
    }
    for kind, found in by_kind.items():
        scores = pd.Series(found["scores"]).nlargest(15)

        def draw(axes: Axes, scores: pd.Series = scores) -> None:
            axes.barh(range(len(scores)), scores, 0.7, color=colour(0))
            axes.set_yticks(range(len(scores)), [short(name, 28) for name in scores.index], size=8)
            axes.set(ylim=(len(scores) - 0.4, -0.6), xlabel="Mean score over the fits")
            axes.locator_params("x", nbins=4)
            axes.grid(False, axis="y")

        yield Chart(
            f"importance-{kind}",
            f"Importances by {found['selection']}",
            draw,
            (2.9, max(0.6, 0.17 * len(scores))),
        )


def correlation_matrix(table: pd.DataFrame) -> Chart:
    names, values = table.iloc[:, 0].tolist(), table.iloc[:, 1:].to_numpy(float)
    texts = [[f"{r:z.1f}" for r in row] for row in values]
    draw = partial(heat, values=np.abs(values), rows=names, columns=names, texts=texts)
    return Chart(
        "correlations",
        "Pearson's r, for the features closest to the label",
        draw,
        (0.32 * len(names), 0.25 * len(names)),
    )
