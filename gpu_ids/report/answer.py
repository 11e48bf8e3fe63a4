"""Which subset and model to use, in plain words."""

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
        row, features = self.chosen, words.feature_count(self.full.n_features)
        if not row.skill > 0.02:
            return "No model here tells attacks from benign flows."
        if self.use_subset:
            kept = words.feature_count(row.n_features)
            return f"Use {row.model} on {row.selection}: {kept} of {features} features are enough."
        return f"Use {row.model}, and keep all {features} features."

    @property
    def lines(self) -> list[tuple[str, str]]:
        full, subset = self.full, self.subset
        lines = [("Detection", f"On all features it {_rates(full)}.")]
        if subset is None:
            return [*lines, ("Subsets", "None was tried with this model."), *self._audit()]
        if self.use_subset:
            lines = [("Detection", f"It {_rates(subset)}. On all features it {_rates(full)}.")]
        else:
            verdict = "is worse" if subset.verdict == "worse" else "is in doubt"
            closest = f"The closest, {subset.selection}, {verdict}: {subset.reason}."
            lines.append(("Why not fewer", f"No subset is shown to be as good. {closest}"))
        it = "it" if self.use_subset else subset.selection
        lines += [
            (f"What {it} loses", _changes(subset)),
            (f"What {it} saves", _savings(subset, full) + self._simulated()),
            ("Which attacks suffer", self._suffering(subset)),
        ]
        return lines + self._audit()

    def _simulated(self) -> str:
        return " These times are a simulator's, not a GPU's." * self.side.simulated

    def _suffering(self, subset: pd.Series) -> str:
        every = self.side.per_class
        own = every[(every.model == subset.model) & (every.selection == subset.selection)]
        own = own[own.level == "class"].sort_values(
            ["lost", "delta_recall"], ascending=[False, True]
        )

        def named(rows: pd.DataFrame) -> str:
            figures = rows[["class", "recall_full", "recall", "rows"]].to_numpy()
            return some((f"{name} ({a:.0%} → {b:.0%} of {n:,})" for name, a, b, n in figures), 4)

        lost = own[own.lost.astype(bool)]
        lower = own[~own.lost.astype(bool) & (own.delta_recall <= -0.05)]
        missed = own[own.recall_full < 0.5].sort_values("rows", ascending=False)["class"]
        return " ".join(
            filter(
                None,
                (
                    f"Lost: {named(lost)}." if len(lost) else "No attack class is surely lost.",
                    f"Lower, though not surely lost: {named(lower)}." * bool(len(lower)),
                    f"Mostly missed even with all features: {some(missed, 5)}." * bool(len(missed)),
                ),
            )
        )

    def _audit(self) -> list[tuple[str, str]]:
        findings = self.side.run.info["audit"]["findings"]
        said = []
        for found in (found for found in findings if found["severity"] != "note"):
            first = found["message"].split(". ")[0].rstrip(".")
            said.append(f"{found['check'].capitalize()} ({found['severity']}): {first}.")
        return [("What weakens this", " ".join(said) or "The audit found nothing that does.")]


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
