"""Which subset and model to use, in plain words. ``results.recommendation`` decided it."""

import textwrap
from dataclasses import dataclass

import pandas as pd

from gpu_ids.errors import join_truncated, plural
from gpu_ids.evaluation.verdict import CHANCE
from gpu_ids.report import words
from gpu_ids.report.backend_results import BackendResults
from gpu_ids.results.recommendation import Recommendation


@dataclass(frozen=True)
class Answer:
    side: BackendResults
    advice: Recommendation
    full: pd.Series
    """The chosen model on all features."""
    subset: pd.Series | None
    """Its subset to use or, if none is good, the closest."""

    @property
    def use_subset(self) -> bool:
        return self.advice.selection != "all"

    @property
    def chosen(self) -> pd.Series:
        return self.subset if self.use_subset and self.subset is not None else self.full

    @property
    def headline(self) -> str:
        row, features = self.chosen, f"{self.full.n_features:.0f}"
        if not row.skill > CHANCE:
            return "No model here tells attacks from benign flows."
        if self.use_subset and row.n_features >= self.full.n_features:
            return f"Use {row.model} on {row.selection}, which still needs all {features} features."
        if self.use_subset:
            kept = f"about {row.n_features:.0f}" if row.n_features % 1 else f"{row.n_features:.0f}"
            return f"Use {row.model} on {row.selection}: {kept} of {features} features are enough."
        return f"Use {row.model}, and keep all {features} features."

    @property
    def lines(self) -> list[tuple[str, list[str]]]:
        full, subset = self.full, self.subset
        lines = {"Why this model": self._why()}
        if subset is None:
            lines["Subsets"] = ["None was tried with it."]
        else:
            if not self.use_subset:
                lines["Why not fewer"] = [_why_not(subset)]
            it = "it" if self.use_subset else "that"
            lines[f"What {it} loses"] = [_changes(subset)]
            lines[f"What {it} saves"] = [_savings(subset, full) + self._simulated()]
            lines["Attacks that suffer"] = self._suffering(subset)
        return [*lines.items(), ("What weakens this", self._audit())]

    def _why(self) -> list[str]:
        done = self.side.done
        others = done[(done.verdict == "baseline") & (done.model != self.full.model)]
        said = [f"On all features it {_rates(self.full)}."]
        for _, row in others.nlargest(1, "skill").iterrows():
            said.append(f"The best other model on all features, {row.model}, {_rates(row)}.")
            if self.chosen.skill > row.skill > self.full.skill:
                said.append("This subset puts it ahead, by recall less false positives.")
            elif row.skill > self.full.skill:
                said.append(
                    "That is within the margins, and no choice that is needs fewer features."
                )
        return said

    def _simulated(self) -> str:
        return " These times are a simulator's, not a GPU's." if self.side.simulated else ""

    def _suffering(self, subset: pd.Series) -> list[str]:
        every = self.side.per_class
        classes = every[(every.model == subset.model) & (every.selection == subset.selection)]
        classes = classes[classes.level == "class"].sort_values(
            ["lost", "delta_recall"], ascending=[False, True]
        )

        def named(rows: pd.DataFrame) -> str:
            figures = rows[["class", "recall_full", "recall", "rows"]].to_numpy()
            return join_truncated(
                (f"{name} ({a:.0%} → {b:.0%} of {n:,})" for name, a, b, n in figures), 3
            )

        lost = classes[classes.lost.astype(bool)]
        lower = classes[~classes.lost.astype(bool) & (classes.delta_recall <= -0.05)]
        missed = classes[classes.recall_full < 0.5].sort_values("rows", ascending=False)["class"]
        said = [f"Lost: {named(lost)}." if len(lost) else "No attack class is surely lost."]
        said += [f"Lower, but not surely lost: {named(lower)}."] if len(lower) else []
        said += (
            [f"Mostly missed even with all features: {join_truncated(missed, 4)}."]
            if len(missed)
            else []
        )
        return said

    def _audit(self) -> list[str]:
        said = []
        for found in self.side.run.facts.audit.findings:
            first = textwrap.shorten(
                found.message.split(". ")[0].rstrip(".") + ".", 125, placeholder=" …"
            )
            if found.severity != "note":
                said.append(f"Serious: {first}" if found.severity == "serious" else first)
        return said or ["The audit found nothing that does."]


def answer_of(side: BackendResults) -> Answer | None:
    if not (advice := side.advice):
        return None
    full = side.done[(side.done.model == advice.model) & (side.done.selection == "all")].iloc[0]
    return Answer(side, advice, full, side.best_subset(advice.model))


def _why_not(closest: pd.Series) -> str:
    verdict, reason = "is worse" if closest.verdict == "worse" else "is in doubt", closest.reason
    if pd.isna(reason) and pd.isna(closest.lost_attacks):
        return f"{closest.selection} is as good, but still needs every column."
    if pd.isna(reason):
        reason = f"it is as good overall, but loses {words.lost_classes(closest.lost_attacks, 3)}"
    return (
        f"No subset is shown to be as good. The closest, {closest.selection}, {verdict}: {reason}."
    )


def _rates(row: pd.Series) -> str:
    return f"catches {row.attack_recall:.2%} of attacks and flags {row.fpr:.2%} of benign flows"


def _changes(row: pd.Series) -> str:
    def change(name: str) -> str:
        value, low, high = (row[name + end] * 100 for end in ("", "_low", "_high"))
        moves = f"{'rises' if value > 0 else 'falls'} by {abs(value):.2f} points"
        return f"{moves if round(value, 2) else 'is unchanged'} (95%: {low:+z.2f} to {high:+z.2f})"

    return f"Recall {change('delta_recall')}. The false-positive rate {change('delta_fpr')}."


def _savings(row: pd.Series, full: pd.Series) -> str:
    times = (
        f"{words.seconds(full.total_s)} → {words.seconds(row.total_s)} to prepare, fit and predict"
    )
    said = f"It {words.saving(row)}: {times}. Selecting takes {words.seconds(row.select_s)}"
    if pd.notna(row.payback_refits):
        said += f", which is paid back after {plural(max(1, int(row.payback_refits)), 'fit')}"
    return f"{said}."
