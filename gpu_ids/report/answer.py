"""The recommendation in plain words. ``results.recommendation`` decided it."""

import textwrap
from dataclasses import dataclass

import pandas as pd

from gpu_ids.data.needs import GROUPS
from gpu_ids.errors import join_truncated
from gpu_ids.report import words
from gpu_ids.report.backend_results import BackendResults
from gpu_ids.results.advice import (
    ALL_ROWS,
    KEEP_ALL,
    NO_DETECTOR,
    UNGROUPED,
    Loss,
    Recommendation,
    Saving,
    Savings,
)
from gpu_ids.study_options import BASELINE, Study

Lines = list[tuple[str, list[str]]]


@dataclass(frozen=True)
class Answer:
    side: BackendResults
    advice: Recommendation
    full: pd.Series
    """The chosen model on all features; or the best, if none is chosen."""
    subset: pd.Series | None
    """Its subset to use or, if none is good, the closest."""

    @property
    def study(self) -> Study:
        return self.side.run.facts.study

    @property
    def headline(self) -> str:
        advice, features = self.advice, round(self.full.n_features)
        if advice.outcome == NO_DETECTOR:
            return "No model here tells attacks from benign flows well enough to use."
        if advice.outcome == KEEP_ALL:
            use = f"Use {advice.model} on all {features} features"
            if not advice.sizes_tried:
                return f"{use}: no smaller subset was tried."
            sizes = _either(advice.sizes_tried)
            return f"{use}: no subset that was tried, with {sizes} of them, can be advised."
        use, kept = f"Use {advice.model} on {advice.selection}", len(advice.features)
        if kept >= features:
            return f"{use}, which still needs all {features} features."
        return f"{use}: {kept} of {features} features {'are' if kept > 1 else 'is'} enough."

    @property
    def tiles(self) -> list[tuple[str, str]]:
        advice = self.advice
        if advice.outcome == NO_DETECTOR:
            return []
        return [
            (str(len(advice.features)), "features"),
            (words.percent(advice.recall), words.recall_name(self.study).lower()),
            (words.percent(advice.fpr), "false positives"),
            *(
                [(f"{advice.saved.training.share:z.0%}", "of training saved")]
                if advice.saved
                else []
            ),
        ]

    def lines(self, brief: bool = False) -> Lines:
        """``brief`` leaves out what only explains, and shortens the rest."""
        advice, lines = self.advice, dict[str, list[str]]()
        if advice.outcome == NO_DETECTOR:
            lines["The best"] = [self._best_of_none()]
        elif advice.lost and advice.saved and self.subset is not None:
            lines["Features"] = [self._features(30 if brief else len(advice.features))]
            lines["Sensor"] = self._sensor(brief)
            lines["Detects"] = [self._detects(self.subset, advice.lost)]
            lines["Loses"] = self._losses(self.subset, advice.lost)
            lines["Attacks"] = self._suffering(self.subset)
            lines["Saves"] = [self._savings(advice.saved, brief)]
        else:
            lines["Detects"] = [f"It {_rates(self.full)}."]
            lines["Attacks"] = self._missed(self.full)
            lines["Why not fewer"] = self._why_not()
        lines["Threshold"] = self._own_threshold()
        lines["Search"] = [] if advice.outcome == NO_DETECTOR else self._search()
        lines["Why this model"] = [] if brief or not advice.model else self._why()
        lines["Audit"] = self._audit(brief)
        return [(term, said) for term, said in lines.items() if said]

    def _sensor(self, brief: bool) -> list[str]:
        advice, said = self.advice, []

        def group(name: str) -> str:
            members, meaning = advice.needs.get(name), GROUPS.get(name, name)
            meaning = "features of no known group" if name == UNGROUPED else meaning
            return f"{meaning} ({join_truncated(members)})" if members and not brief else meaning

        if advice.needs:
            frees = f"frees {', '.join(map(group, advice.frees)) or 'no group'}"
            said.append(f"Needs {', '.join(map(group, advice.needs))}; {frees}.")
        if advice.cost is not None and advice.cost_full is not None:
            said.append(f"Costs {words.amount(advice.cost)}, of {words.amount(advice.cost_full)}.")
        return [" ".join(said)] if said else []

    def _own_threshold(self) -> list[str]:
        """The figures above are read off the test's curve, which a deployed model never sees."""
        if not (self.study.benign_only and self.advice.model):
            return []
        row = self.subset if self.advice.lost and self.subset is not None else self.full
        said = (
            "The rate above needs a threshold set on the test. Set on held-out benign rows, it "
            f"catches {row.attack_recall:.2%} at {row.fpr:.2%} false positives."
        )
        is_over = row.fpr > (self.study.max_fpr or 0)
        return [f"{said} That is over the budget." if is_over else said]

    def _best_of_none(self) -> str:
        full, done = self.full, self.side.done
        said = (
            f"On all features, {full.model} {_rates(full)}. Its ROC AUC is {full.roc_auc:.3f}, "
            "where guessing gives 0.5."
        )
        ranks = done[(done.selection == BASELINE) & (done.roc_auc >= 0.8)].nlargest(1, "roc_auc")
        for row in () if self.study.max_fpr else ranks.itertuples():
            said += f" That of {row.model} is {row.roc_auc:.3f}, so try it with --max-fpr."
        return said

    def _features(self, most: int) -> str:
        is_final = (
            self.advice.features_from == ALL_ROWS
            or (self.side.search.selection == self.advice.selection).any()
        )
        whose = "" if is_final else " (in the most typical fit)"
        return join_truncated(self.advice.features, most) + whose

    def _detects(self, subset: pd.Series, lost: Loss) -> str:
        full = self.full
        said = (
            f"{subset.working_recall:.2%} of attacks at {subset.working_fpr:.2%} false positives; "
            f"all features, {full.working_recall:.2%} at {full.working_fpr:.2%}."
        )
        if lost.threshold == "moved" and not self.study.max_fpr:
            said += " That is outside a margin, so export moves the threshold."
        return said

    def _losses(self, subset: pd.Series, lost: Loss) -> list[str]:
        study, change = self.study, words.change(-lost.recall, -lost.at_most, -lost.at_least)
        if lost.at_fpr is None:
            rate = words.change(subset.delta_fpr, subset.delta_fpr_low, subset.delta_fpr_high)
            return [f"Recall {change}. The false-positive rate {rate}."]
        said = f"At {words.rate(lost.at_fpr)} false positives for both, recall {change}."
        if lost.at_most < study.margin:
            return [said]
        # It is as good only thanks to the margin for false positives.
        worst = subset.delta_judged_recall_low
        said += f" With {words.points(study.fpr_margin)} more of them it loses " + (
            f"at most {words.points(-worst)}." if worst < 0 else "nothing."
        )
        curve = self.side.search.sort_values("n_features", ascending=False)
        safe = curve[(curve.delta_matched_recall_low > -study.margin).cummin()]
        safe = safe[safe.lost_attacks.isna() & (safe.model == subset.model)]
        if len(safe):
            return [f"{said} If you cannot spare those, take {safe.selection.iloc[-1]}."]
        hint = " If you cannot spare those, run it with --max-fpr."
        return [said + hint if lost.recall > 0 else said]

    def _savings(self, saved: Savings, brief: bool) -> str:
        said = f"Training: {_saving(saved.training)}. Scoring: {_saving(saved.scoring)}"
        if one := saved.one_flow:
            said += f"; one flow, {words.seconds(one.full_s)} → {words.seconds(one.reduced_s)}"
        said += "." if brief else f". Selecting takes {words.seconds(saved.select_s)}, once."
        said += f" {words.disturbed(saved.disturbed)}" if saved.disturbed else ""
        return said + (
            " These times are a simulator's, not a GPU's." if self.side.simulated else ""
        )

    def _why(self) -> list[str]:
        done, full = self.side.done, self.full
        others = done[(done.selection == BASELINE) & (done.model != full.model)]
        said = []
        for _, row in others.nlargest(1, "skill").iterrows():
            said.append(f"The best other model on all features, {row.model}, {_rates(row)}.")
            if self.advice.best_model != full.model:
                said.append(
                    "This subset is ahead of that, or within its margins on fewer features."
                )
        return said

    def _why_not(self) -> list[str]:
        study, closest = self.study, self.subset
        hint = [] if study.search or study.only else ["Leave out --select to search other sizes."]
        if closest is None:
            return hint
        if pd.notna(closest.reason):
            verdict = "is worse" if closest.verdict == "worse" else "is in doubt"
            return [f"The closest, {closest.selection}, {verdict}: {closest.reason}.", *hint]
        return [
            f"{closest.selection} is as good overall{words.drawback(closest, self.full)}.",
            *hint,
        ]

    def _search(self) -> list[str]:
        search = self.side.run.facts.search
        if not (search and search.sizes and search.backend == self.side.backend):
            return []
        if search.as_good_from:
            said = f"as good from {search.as_good_from} features up"
            curve = self.side.search.set_index("n_features")
            if pd.notna(lost := curve.lost_attacks[search.as_good_from]):
                said += f", though {search.as_good_from} lose {words.lost_classes(lost, 2)}"
        else:
            said = f"not shown to be as good even with {search.sizes[0]} features"
        worse = f"; surely worse with {search.worse_at}" if search.worse_at else ""
        return [f"By {search.model}: {said}{worse}."]

    def _suffering(self, subset: pd.Series) -> list[str]:
        classes = self.side.classes(subset.model, subset.selection)
        lower = classes[classes.shown_full - classes.shown >= 0.05]
        said = "No class is surely lost."
        said += f" Lower: {words.falls(lower, 2)}." if len(lower) else ""
        return [" ".join([said, *self._missed(subset)])]

    def _missed(self, row: pd.Series) -> list[str]:
        classes = self.side.classes(row.model, row.selection)
        missed = classes[classes.shown_full < 0.5].sort_values("rows", ascending=False)["class"]
        return [f"All features mostly miss {join_truncated(missed, 3)}."] if len(missed) else []

    def _audit(self, brief: bool) -> list[str]:
        said = []
        for found in self.side.run.facts.audit.findings:
            is_carried = found.message in self.advice.findings
            if is_carried or (
                found.severity == "warning" and (found.check == "shift" or not brief)
            ):
                first = found.message.split(". ")[0].rstrip(".") + "."
                text = found.message if is_carried and not brief else first
                text = textwrap.shorten(text, 160, placeholder=" …") if brief else text
                said.append(
                    f"Serious ({found.check}): {text}" if found.severity == "serious" else text
                )
        return said


def answer_of(side: BackendResults) -> Answer | None:
    if not (advice := side.advice):
        return None
    model = advice.model or advice.best_model
    full = side.done[(side.done.model == model) & (side.done.selection == BASELINE)].iloc[0]
    return Answer(side, advice, full, side.best_subset(model))


def _either(sizes: list[int]) -> str:
    *most, last = map(str, sizes)
    return f"{', '.join(most)} or {last}" if most else last


def _rates(row: pd.Series) -> str:
    return f"catches {row.working_recall:.2%} of attacks at {row.working_fpr:.2%} false positives"


def _saving(saving: Saving) -> str:
    times = f"{words.seconds(saving.full_s)} → {words.seconds(saving.reduced_s)}"
    if saving.low is not None and saving.high is not None and saving.low <= 0 <= saving.high:
        return f"no sure change ({times})"
    return f"{abs(saving.share):.0%} {'less' if saving.share >= 0 else 'more'} ({times})"
