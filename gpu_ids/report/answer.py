"""Which subset and model to use, in plain words."""

import textwrap
from dataclasses import dataclass

import pandas as pd

from gpu_ids.errors import counted, some
from gpu_ids.report import words
from gpu_ids.report.sides import Side


@dataclass(frozen=True)
class Answer:
    side: Side
    full: pd.Series
    """The chosen model on all features."""
    subset: pd.Series | None
    """Its subset to use or, if none is good, the closest."""
    use_subset: bool

    @property
    def chosen(self) -> pd.Series:
        return self.subset if self.use_subset and self.subset is not None else self.full

    @property
    def headline(self) -> str:
        row, features = self.chosen, f"{self.full.n_features:.0f}"
        if not row.skill > 0.02:
            return "No model here tells attacks from benign flows."
        if self.use_subset:
            kept = f"{'about ' * bool(row.n_features % 1)}{row.n_features:.0f}"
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
                verdict = "is worse" if subset.verdict == "worse" else "is in doubt"
                closest = f"The closest, {subset.selection}, {verdict}: {subset.reason}."
                lines["Why not fewer"] = [f"No subset is shown to be as good. {closest}"]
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
                said.append("That is within the margins, and this is the fastest choice that is.")
        return said

    def _simulated(self) -> str:
        return " These times are a simulator's, not a GPU's." * self.side.simulated

    def _suffering(self, subset: pd.Series) -> list[str]:
        every = self.side.per_class
        own = every[(every.model == subset.model) & (every.selection == subset.selection)]
        own = own[own.level == "class"].sort_values(
            ["lost", "delta_recall"], ascending=[False, True]
        )

        def named(rows: pd.DataFrame) -> str:
            figures = rows[["class", "recall_full", "recall", "rows"]].to_numpy()
            return some((f"{name} ({a:.0%} → {b:.0%} of {n:,})" for name, a, b, n in figures), 3)

        lost = own[own.lost.astype(bool)]
        lower = own[~own.lost.astype(bool) & (own.delta_recall <= -0.05)]
        missed = own[own.recall_full < 0.5].sort_values("rows", ascending=False)["class"]
        said = [f"Lost: {named(lost)}." if len(lost) else "No attack class is surely lost."]
        said += [f"Lower, but not surely lost: {named(lower)}."] if len(lower) else []
        said += [f"Mostly missed even with all features: {some(missed, 4)}."] if len(missed) else []
        return said

    def _audit(self) -> list[str]:
        said = []
        for found in self.side.run.info["audit"]["findings"]:
            first = textwrap.shorten(
                found["message"].split(". ")[0].rstrip(".") + ".", 125, placeholder=" …"
            )
            if found["severity"] != "note":
                said.append(f"{'Serious: ' * (found['severity'] == 'serious')}{first}")
        return said or ["The audit found nothing that does."]


def decide(side: Side) -> Answer | None:
    """Of the models that detect within the margins of the best, the fastest subset that is as good
    as all features and loses no attack. Random subsets are no advice, since each fit has its own.
    """
    done, study = side.done.dropna(subset="skill"), side.run.info["study"]
    full = done[done.verdict == "baseline"].set_index("model", drop=False)
    if full.empty:
        return None
    best = full.sort_values(["skill", "total_s"], ascending=[False, True]).iloc[0]
    close = (full.attack_recall >= best.attack_recall - study["margin"]) & (
        full.fpr <= best.fpr + study["fpr_margin"]
    )
    subsets = done[(done.verdict != "baseline") & ~done.selection.str.contains(r"(?:^|\+)random\b")]
    subsets = subsets.dropna(subset="delta_recall")
    good = subsets[
        subsets.model.isin(full.index[close])
        & subsets.verdict.isin(["as-good", "better"])
        & subsets.lost_attacks.isna()
    ]
    # A subset may also lift a weaker model above the best.
    lifted = subsets[(subsets.verdict == "better") & (subsets.skill > best.skill)]
    good = pd.concat([good, lifted[lifted.lost_attacks.isna()]])
    if len(good):
        subset = good.sort_values("total_s").iloc[0]
        return Answer(side, full.loc[subset.model], subset, True)
    own = subsets[subsets.model == best.model].sort_values("skill", ascending=False)
    if own.empty:
        return Answer(side, best, None, False)
    closest = (
        own.sort_values("verdict", key=lambda names: names == "worse", kind="stable").iloc[0].copy()
    )
    if pd.isna(closest.reason):
        closest["reason"] = (
            f"it is as good overall, but loses {some(closest.lost_attacks.split(';'), 3)}"
        )
    return Answer(side, best, closest, False)


def _rates(row: pd.Series) -> str:
    return f"catches {row.attack_recall:.2%} of attacks and flags {row.fpr:.2%} of benign flows"


def _changes(row: pd.Series) -> str:
    def change(name: str) -> str:
        value, low, high = (row[name + end] * 100 for end in ("", "_low", "_high"))
        return f"{value:+z.2f} points (95%: {low:+z.2f} to {high:+z.2f})"

    return (
        f"Recall changes by {change('delta_recall')}, and false positives by {change('delta_fpr')}."
    )


def _savings(row: pd.Series, full: pd.Series) -> str:
    times = (
        f"{words.seconds(full.total_s)} → {words.seconds(row.total_s)} to prepare, fit and predict"
    )
    said = f"It {words.saving(row)}: {times}. Selecting takes {words.seconds(row.select_s)}"
    if pd.notna(row.payback_refits):
        said += f", which is paid back after {counted(max(1, int(row.payback_refits)), 'fit')}"
    return f"{said}."
