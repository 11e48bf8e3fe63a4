"""The recommendation in plain sentences. The study decided all of it; nothing is decided here."""

import textwrap
from dataclasses import dataclass

import pandas as pd

from gpu_ids.candidates import MODEL
from gpu_ids.data.layouts.needs import GROUPS
from gpu_ids.errors import join_truncated, plural
from gpu_ids.lite.format.file import HOLD_ROWS
from gpu_ids.report.backend_results import BackendResults
from gpu_ids.report.text import names, words
from gpu_ids.results.advice import (
    ALL_ROWS,
    KEEP_ALL,
    NO_DETECTOR,
    UNGROUPED,
    Cheaper,
    Loss,
    Recommendation,
    Saving,
    Savings,
)
from gpu_ids.results.files import split_list
from gpu_ids.study_options import BASELINE, Study

Lines = list[tuple[str, list[str]]]
"""Headings, each with its sentences."""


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
    def chosen(self) -> pd.Series:
        """The row of the summary whose figures are promised."""
        return self.subset if self.advice.lost and self.subset is not None else self.full

    @property
    def headline(self) -> str:
        advice, total = self.advice, round(self.full.n_features)
        if advice.outcome == NO_DETECTOR:
            return "No model here tells attacks from benign flows well enough to use."
        kept = len(advice.features)
        if advice.outcome == KEEP_ALL:
            features = f"all {total} features"
        elif kept >= total:
            features = f"{advice.selection}, which still needs all {total} features"
        else:
            features = f"these {kept} features" if kept > 1 else "this one feature"
            features += f" (of {total})"
        detector = f"{self._model(self.full.model)} on {features}"
        if advice.weak:
            return f"The best detector here is weak: {detector} {_detects(self.chosen, False)}."
        doubt = f", but check {join_truncated(advice.suspects, 2)} first" if advice.suspects else ""
        return f"Use {detector}{self._qualification()}{doubt}."

    @property
    def tiles(self) -> list[tuple[str, str]]:
        advice, benign = self.advice, self.side.tested_benign
        if advice.outcome == NO_DETECTOR:
            return []
        alarms = "false alarms" + (" in 100,000" if benign >= words.FEWEST_FOR_A_RATE else "")
        tiles = [
            (str(len(advice.features)), "features"),
            (words.percent(advice.recall), words.recall_name(self.study).lower()),
            (words.false_alarm_figure(advice.fpr or 0, benign), alarms),
        ]
        if advice.saved:
            tiles.append((f"{advice.saved.training.share:z.0%}", "of training saved"))
        return tiles

    def lines(self, brief: bool = False) -> Lines:
        """``brief`` leaves out what only explains, and shortens the rest."""
        advice, lines = self.advice, dict[str, list[str]]()
        if advice.outcome == NO_DETECTOR:
            lines["The best"] = [self._best_of_none()]
        else:
            if advice.lost:
                lines["Features"] = [self._features(30 if brief else len(advice.features))]
            lines["Detects"] = self._detection()
            lines["Suspect"] = self._suspects()
            lines["Threshold"] = self._threshold()
            lines["Precision"] = self._precision()
            lines["Attacks"] = self._classes()
            if advice.lost and advice.saved:
                lines["Loses"] = [self._loss(advice.lost, brief)]
                lines["Sensor"] = self._sensor(brief)
                lines["Saves"] = [self._savings(advice.saved, brief)]
            else:
                lines["Why not fewer"] = self._why_not_fewer()
            if self.side.run.facts.models[self.full.model].steps[0] in HOLD_ROWS:
                lines["Privacy"] = [
                    "Its file holds training rows, so share it as you would the flows."
                ]
            lines["Cheaper"] = [self._cheaper(advice.cheaper, brief)] if advice.cheaper else []
        if advice.model and not brief:
            lines["Search"] = self._search()
            lines["Why this model"] = self._why_this_model()
        lines["Audit"] = self._audit(brief)
        return [(heading, said) for heading, said in lines.items() if said]

    def _model(self, label: str) -> str:
        return names.in_a_sentence(label, self.side.run.facts.models[label], MODEL)

    def _qualification(self) -> str:
        """What the headline would not be true without."""
        advice, chosen, full = self.advice, self.chosen, self.full
        if advice.outcome == KEEP_ALL:
            if not advice.sizes_tried:
                return ": no smaller subset was tried"
            return ": these flows do not show that fewer are as good"
        if not self.study.margins_given or self.study.max_fpr:
            return ""
        alarms, before = (round(row.working_fpr * row.tested_benign) for row in (chosen, full))
        return f": within the margins, with {alarms:,} false alarms where all have {before:,}"

    def _features(self, most: int) -> str:
        search = self.side.run.facts.search
        is_searched = search is not None and search.selection == self.advice.selection
        is_final = is_searched or self.advice.features_from == ALL_ROWS
        whose = "" if is_final else ", in the most typical fit"
        marked = (
            f"{name} (suspect)" if name in self.advice.suspects else name
            for name in self.advice.features
        )
        return f"{join_truncated(marked, most)} (by {self.advice.selection}{whose})"

    def _detection(self) -> list[str]:
        chosen, full = self.chosen, self.full
        said = [f"It {_detects(chosen)}."]
        if self.advice.lost:
            misses = (1 - full.working_recall) * full.tested_attacks
            said.append(
                f"All features miss {misses:,.0f} and raise "
                f"{plural(round(full.working_fpr * full.tested_benign), 'false alarm')}."
            )
        if self.study.multiclass:
            against = f", against {full.recall:.2%}" if self.advice.lost else ""
            said.append(f"Each class's own recall is {chosen.recall:.2%} on average{against}.")
        return said

    def _suspects(self) -> list[str]:
        suspects, without = self.advice.suspects, self.advice.without_suspects
        if not suspects:
            return []
        said = [f"{name}: {reason}." for name, reason in list(suspects.items())[:3]]
        them = "them" if len(suspects) > 1 else "it"
        if without:
            alarms = plural(round(without.false_alarms), "false alarm")
            said.append(
                f"Without {them}, the rest miss {without.misses:,.0f} attacks and raise {alarms}."
            )
        return [*said, f"If new traffic will differ in {them}, run again with --drop."]

    def _threshold(self) -> list[str]:
        chosen, budget = self.chosen, self.study.max_fpr
        if not budget:
            if not self.advice.lost or self.advice.lost.threshold != "moved":
                return []
            if pd.isna(chosen.deployed_recall):
                return ["Those figures are at 0.5, from which export moves the threshold."]
            return ["Those figures are at a threshold set on training rows, as export sets it."]
        wanted = f"{words.per_100k(budget)} false alarms in 100,000"
        if pd.isna(chosen.deployed_recall):
            return [f"That is read off the test's own curve at {wanted}; export may give less."]
        said = [f"It is set on training rows, as export sets it, for at most {wanted}."]
        if lowest := self.advice.export_max_fpr:
            said.append(
                f"They are too few to show under {words.per_100k(lowest)}, so export is given that."
            )
        if chosen.working_fpr > (lowest or budget):
            said.append("The test flows go over that budget.")
        return said

    def _precision(self) -> list[str]:
        precision, share = self.advice.precision, self.study.attack_share
        if precision is None or not share:
            return []
        real = f"{'about' if self.advice.fpr else 'at least'} {precision:.1%}"
        return [f"If {share * 100:g}% of flows are attacks, {real} of its alarms are real."]

    def _classes(self) -> list[str]:
        advice, said = self.advice, []
        if advice.lost and pd.notna(self.chosen.misses):  # an older run made no such test
            said.append("No class is measured to be caught less well.")
        if advice.lost and advice.too_few:
            said.append(f"The flows of {join_truncated(advice.too_few, 3)} are too few to tell.")
        if missed := advice.mostly_missed:
            shares = (f"{name} ({recall:.0%} caught)" for name, recall in missed.items())
            said.append(f"Even all features mostly miss {join_truncated(shares, 3)}.")
        return said

    def _loss(self, lost: Loss, brief: bool) -> str:
        subset, study = self.chosen, self.study
        change = words.change(-lost.recall, -lost.at_most, -lost.at_least)
        if lost.at_fpr is None:
            rate = words.change(subset.delta_fpr, subset.delta_fpr_low, subset.delta_fpr_high)
            return f"Recall {change}. The false-positive rate {rate}."
        said = f"With equal false alarms, recall {change}."
        if study.max_fpr or brief:
            return said
        worst = -subset.delta_judged_recall_low
        return (
            f"{said} With {words.per_100k(study.fpr_margin)} more in 100,000, it surely loses "
            + (f"at most {words.points(worst)}." if worst > 0 else "nothing.")
        )

    def _sensor(self, brief: bool) -> list[str]:
        advice, said = self.advice, []

        def group(name: str) -> str:
            members, meaning = advice.needs.get(name), GROUPS.get(name, name)
            meaning = "features of no known group" if name == UNGROUPED else meaning
            return f"{meaning} ({join_truncated(members)})" if members and not brief else meaning

        if advice.needs:
            said.append(f"It must collect {_listed(list(map(group, advice.needs)), 'and')}.")
        if advice.needs and advice.frees:
            said.append(f"It can do without {_listed(list(map(group, advice.frees)), 'and')}.")
        if advice.cost is not None and advice.cost_full is not None:
            cost, full = words.amount(advice.cost), words.amount(advice.cost_full)
            said.append(f"The features cost {cost}, where all cost {full}.")
        return [" ".join(said)] if said else []

    def _savings(self, saved: Savings, brief: bool) -> str:
        said = f"Training: {_saving(saved.training)}. Scoring: {_saving(saved.scoring)}"
        if one := saved.one_flow:
            said += f"; one flow, {words.seconds(one.full_s)} → {words.seconds(one.reduced_s)}"
        said += "." if brief else f". Selecting takes {words.seconds(saved.select_s)}, once."
        said += f" {words.disturbed(saved.disturbed)}" if saved.disturbed else ""
        if self.side.simulated:
            said += " These times are a simulator's, not a GPU's."
        return said

    def _cheaper(self, cheaper: Cheaper, brief: bool) -> str:
        cost = "" if cheaper.cost is None else f", at a cost of {words.amount(cheaper.cost)},"
        said = (
            f"With {plural(len(cheaper.features), 'feature')} ({cheaper.selection}){cost} it would "
            f"miss {plural(round(cheaper.misses), 'attack')} and raise "
            f"{plural(round(cheaper.false_alarms), 'false alarm')}."
        )
        if cheaper.class_shortfall:
            said += f" Also, {cheaper.class_shortfall}."
        return said if brief else f"{said} They are {join_truncated(cheaper.features, 40)}."

    def _why_not_fewer(self) -> list[str]:
        study, closest, curve = self.study, self.subset, self.side.search
        hint = [] if study.search or study.only else ["Leave out --select to search other sizes."]
        if len(curve):
            closest = curve.iloc[0]
        if closest is None:
            return hint
        sizes = self.advice.sizes_tried
        said = [f"{closest.selection} {words.objection(closest, self.full)}."]
        if len(sizes) > 1:
            said.insert(0, f"Subsets of {sizes[0]} to {sizes[-1]} features were tried.")
        return [*said, *hint]

    def _best_of_none(self) -> str:
        full = self.full
        said = (
            f"On all features, {self._model(full.model)} {_detects(full)}. Its ROC AUC is "
            f"{full.roc_auc:.3f}, where guessing gives 0.5."
        )
        if model := self.advice.ranks_well:
            said += f" The scores of {model} rank the flows well, so try it with --max-fpr."
        return said

    def _why_this_model(self) -> list[str]:
        done, full = self.side.done, self.full
        others = done[(done.selection == BASELINE) & (done.model != full.model)]
        if others.skill.isna().all():
            return []
        rival = others.loc[[others.skill.idxmax()]].iloc[0]
        said = [
            f"The best other model on all features, {self._model(rival.model)}, {_detects(rival)}."
        ]
        if self.advice.best_model != full.model:
            said.append("This subset is as good as that too, on fewer features.")
        return said

    def _search(self) -> list[str]:
        search = self.side.run.facts.search
        if not (search and search.sizes and search.backend == self.side.backend):
            return []
        said = [f"Under {self._model(search.model)}, "]
        if not search.as_good_from:
            said[0] += f"no size up to {search.sizes[0]} features is shown to be as good."
        else:
            said[0] += f"the smallest size that is as good is {search.as_good_from}."
            smallest = self.side.search.set_index("n_features").loc[search.as_good_from]
            if pd.notna(smallest.lost_attacks):
                said.append(f"It loses {join_truncated(split_list(smallest.lost_attacks), 2)}.")
            elif smallest.selection != search.selection:
                said.append("None of its lists held up when it was checked as it would be used.")
        if search.worse_at:
            said.append(f"With {search.worse_at}, it is surely worse.")
        return [" ".join(said)]

    def _audit(self, brief: bool) -> list[str]:
        said = []
        for found in self.side.run.facts.audit.findings:
            is_carried = found.message in self.advice.findings
            is_shown = found.severity == "warning" and (found.check == "shift" or not brief)
            if not (is_carried or is_shown):
                continue
            text = found.message.split(". ")[0].rstrip(".") + "."
            if is_carried and (not brief or found.check == "shift"):
                text = found.message  # a shift explains a poor result, so it is never cut
            elif brief and found.check != "shift":
                text = textwrap.shorten(text, 160, placeholder=" …")
            said.append(f"Serious ({found.check}): {text}" if found.severity == "serious" else text)
        return said


def answer_of(side: BackendResults) -> Answer | None:
    if not (advice := side.advice):
        return None
    model = advice.model or advice.best_model
    full = side.done[(side.done.model == model) & (side.done.selection == BASELINE)].iloc[0]
    return Answer(side, advice, full, side.best_subset(model))


def _listed(items: list[str], last_word: str) -> str:
    return f"{', '.join(items[:-1])} {last_word} {items[-1]}" if len(items) > 1 else "".join(items)


def _detects(row: pd.Series, with_counts: bool = True) -> str:
    caught = words.caught(row.working_recall, round(row.tested_attacks), with_counts)
    alarms = words.false_alarms(row.working_fpr, round(row.tested_benign), with_counts)
    return f"catches {caught}, with {alarms}"


def _saving(saving: Saving) -> str:
    times = f"{words.seconds(saving.full_s)} → {words.seconds(saving.reduced_s)}"
    if saving.low is not None and saving.high is not None and saving.low <= 0 <= saving.high:
        return f"no sure change ({times})"
    return f"{abs(saving.share):.0%} {'less' if saving.share >= 0 else 'more'} ({times})"
