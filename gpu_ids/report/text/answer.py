"""Put a run's recommendation into sentences. The study made every decision; none is made here."""

import textwrap
from dataclasses import dataclass

import pandas as pd

from gpu_ids.candidates import MODEL
from gpu_ids.data.layouts.needs import GROUPS
from gpu_ids.errors import join_truncated, plural
from gpu_ids.lite.format.file import MODELS_HOLDING_ROWS
from gpu_ids.report.backend_results import BackendResults
from gpu_ids.report.text import findings, formats, names
from gpu_ids.results.advice import (
    ALL_ROWS,
    KEEP_ALL,
    NO_DETECTOR,
    UNGROUPED,
    Cheaper,
    Loss,
    MeterSaving,
    Recommendation,
    Saving,
    Savings,
)
from gpu_ids.results.files import split_list
from gpu_ids.study_options import BASELINE, Study

Lines = list[tuple[str, list[str]]]
"""The lines of an answer: headings, each with its sentences."""


@dataclass(frozen=True)
class Answer:
    """The recommendation for one backend, with the rows of the summary that it rests on."""

    results: BackendResults
    advice: Recommendation
    full: pd.Series
    """The row of the chosen model on all features, or of the best model if none is chosen."""
    subset: pd.Series | None
    """The row of that model's recommended subset or, if none is good, of the closest."""

    @property
    def study(self) -> Study:
        return self.results.study

    @property
    def chosen(self) -> pd.Series:
        """The row of the configuration that is recommended."""
        return self.subset if self.advice.lost and self.subset is not None else self.full

    @property
    def headline(self) -> str:
        """The whole answer in one sentence."""
        advice = self.advice
        total = round(self.full.n_features)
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
        detector = f"{self._model_name(self.full.model)} on {features}"
        if advice.weak:
            return f"The best detector here is weak: {detector} {_detects(self.chosen, False)}."
        doubt = f", but check {join_truncated(advice.suspects, 2)} first" if advice.suspects else ""
        return f"Use {detector}{self._qualification()}{doubt}."

    @property
    def tiles(self) -> list[tuple[str, str]]:
        """The page's large figures, each with its caption."""
        advice = self.advice
        benign = self.results.tested_benign
        if advice.outcome == NO_DETECTOR:
            return []
        alarms = "false alarms" + (" in 100,000" if benign >= formats.FEWEST_FOR_A_RATE else "")
        tiles = [
            (str(len(advice.features)), "features"),
            (formats.percent(advice.recall), formats.recall_name(self.study).lower()),
            (formats.false_alarm_figure(advice.fpr or 0, benign), alarms),
        ]
        if advice.saved:
            tiles.append((f"{advice.saved.training.share:z.0%}", "of training saved"))
        return tiles

    def lines(self, brief: bool = False) -> Lines:
        """Return the lines below the headline. ``brief`` shortens them for the terminal."""
        advice = self.advice
        lines: dict[str, list[str]] = {}
        if advice.outcome == NO_DETECTOR:
            lines["The best"] = [self._no_detector_reason()]
        else:
            if advice.lost:
                lines["Features"] = [self._features(30 if brief else len(advice.features))]
            lines["Detects"] = self._detection()
            lines["Suspect"] = self._suspects()
            lines["Threshold"] = self._threshold()
            lines["Precision"] = self._precision()
            lines["Attacks"] = self._class_recall_lines()
            if advice.lost and advice.saved:
                lines["Loses"] = [self._loss(advice.lost, brief)]
                lines["Sensor"] = self._sensor(brief)
                lines["Meter"] = [_meter_saving(advice.meter)] if advice.meter else []
                lines["Saves"] = [self._savings(advice.saved, brief)]
            else:
                lines["Why not fewer"] = self._why_not_fewer()
            if self.results.facts.models[self.full.model].steps[0] in MODELS_HOLDING_ROWS:
                lines["Privacy"] = [
                    "Its file holds training rows, so share it as you would the flows."
                ]
            if advice.cheaper:
                lines["Cheaper"] = [self._cheaper(advice.cheaper, brief)]
        if advice.model and not brief:
            lines["Search"] = self._search()
            lines["Why this model"] = self._why_this_model()
        lines["Audit"] = self._audit(brief)
        return [(heading, sentences) for heading, sentences in lines.items() if sentences]

    def _model_name(self, label: str) -> str:
        return names.in_a_sentence(label, self.results.facts.models[label], MODEL)

    def _qualification(self) -> str:
        """Return the clause, if any, without which the headline would mislead."""
        advice = self.advice
        chosen, full = self.chosen, self.full
        if advice.outcome == KEEP_ALL:
            if not advice.sizes_tried:
                return ": no smaller subset was tried"
            return ": these flows do not show that fewer are as good"
        if not self.study.margins_given or self.study.max_fpr:
            return ""
        alarms, before = (round(row.working_fpr * row.tested_benign) for row in (chosen, full))
        return f": within the margins, with {alarms:,} false alarms where all have {before:,}"

    def _features(self, most: int) -> str:
        search = self.results.facts.search
        is_searched = search is not None and search.selection == self.advice.selection
        is_final = is_searched or self.advice.features_from == ALL_ROWS
        origin = "" if is_final else ", in the most typical fit"
        marked = (
            f"{name} (suspect)" if name in self.advice.suspects else name
            for name in self.advice.features
        )
        return f"{join_truncated(marked, most)} (by {self.advice.selection}{origin})"

    def _detection(self) -> list[str]:
        chosen, full = self.chosen, self.full
        sentences = [f"It {_detects(chosen)}."]
        if self.advice.lost:
            misses = (1 - full.working_recall) * full.tested_attacks
            sentences.append(
                f"All features miss {misses:,.0f} and raise "
                f"{plural(round(full.working_fpr * full.tested_benign), 'false alarm')}."
            )
        if chosen.tested_share < 1:
            sentences.append(
                f"These counts are scaled up from {chosen.tested_share:.1%} of the flows."
            )
        if self.study.multiclass:
            against = f", against {full.recall:.2%}" if self.advice.lost else ""
            sentences.append(f"Each class's own recall is {chosen.recall:.2%} on average{against}.")
        return sentences

    def _suspects(self) -> list[str]:
        """Name the recommended features that act like an identifier or a clock."""
        suspects = self.advice.suspects
        without = self.advice.without_suspects
        if not suspects:
            return []
        sentences = [f"{name}: {reason}." for name, reason in list(suspects.items())[:3]]
        them = "them" if len(suspects) > 1 else "it"
        if without:
            alarms = plural(round(without.false_alarms), "false alarm")
            sentences.append(
                f"Without {them}, the rest miss {without.misses:,.0f} attacks and raise {alarms}."
            )
        return [*sentences, f"If new traffic will differ in {them}, run again with --drop."]

    def _threshold(self) -> list[str]:
        """Say at which threshold the figures were measured, unless it is the usual one."""
        chosen = self.chosen
        budget = self.study.max_fpr
        if not budget:
            if not self.advice.lost or self.advice.lost.threshold != "moved":
                return []
            if pd.isna(chosen.deployed_recall):
                return ["Those figures are at 0.5, from which export moves the threshold."]
            return ["Those figures are at a threshold set on training rows, as export sets it."]
        wanted = f"{formats.per_100k(budget)} false alarms in 100,000"
        if pd.isna(chosen.deployed_recall):
            return [f"That is read off the test's own curve at {wanted}; export may give less."]
        sentences = [f"It is set on training rows, as export sets it, for at most {wanted}."]
        if lowest := self.advice.export_max_fpr:
            sentences.append(
                f"They are too few to show under {formats.per_100k(lowest)}, "
                "so export is given that."
            )
        if chosen.working_fpr > (lowest or budget):
            sentences.append("The test flows go over that budget.")
        return sentences

    def _precision(self) -> list[str]:
        precision = self.advice.precision
        share = self.study.attack_share
        if precision is None or not share:
            return []
        real = f"{'about' if self.advice.fpr else 'at least'} {precision:.1%}"
        return [f"If {share * 100:g}% of flows are attacks, {real} of its alarms are real."]

    def _class_recall_lines(self) -> list[str]:
        advice = self.advice
        sentences = []
        if advice.lost and self.results.run.verdict_basis.tests_each_class:
            sentences.append("No class is measured to be caught less well.")
        if advice.lost and advice.too_few:
            sentences.append(
                f"The flows of {join_truncated(advice.too_few, 3)} are too few to tell."
            )
        if missed := advice.mostly_missed:
            shares = (f"{name} ({recall:.0%} caught)" for name, recall in missed.items())
            sentences.append(
                f"Even with all features, the model misses most of {join_truncated(shares, 3)}."
            )
        return sentences

    def _loss(self, lost: Loss, brief: bool) -> str:
        """Say how much recall the subset loses, and the most that it can lose within the margin."""
        study = self.study
        basis = self.results.run.verdict_basis
        change = formats.change(-lost.recall, -lost.at_most, -lost.at_least)
        sentence = f"With equal {basis.held_equal}, recall {change}."
        if study.max_fpr or brief:
            return sentence
        worst = -self.chosen[f"{basis.tested_column}_low"]
        extra = formats.per_100k(study.fpr_margin)
        loss = f"at most {formats.points(worst)}" if worst > 0 else "nothing"
        return f"{sentence} With {extra} more in 100,000, it surely loses {loss}."

    def _sensor(self, brief: bool) -> list[str]:
        """Say which groups of features a sensor must still collect, and what they cost."""
        advice = self.advice
        sentences = []

        def group(name: str) -> str:
            members = advice.needs.get(name)
            meaning = "features of no known group" if name == UNGROUPED else GROUPS.get(name, name)
            return f"{meaning} ({join_truncated(members)})" if members and not brief else meaning

        if advice.needs:
            sentences.append(f"It must collect {_joined(list(map(group, advice.needs)), 'and')}.")
        if advice.needs and advice.frees:
            sentences.append(f"It can do without {_joined(list(map(group, advice.frees)), 'and')}.")
        if advice.cost is not None and advice.cost_full is not None:
            cost, full = formats.amount(advice.cost), formats.amount(advice.cost_full)
            sentences.append(f"The features cost {cost}, where all cost {full}.")
        return [" ".join(sentences)] if sentences else []

    def _savings(self, saved: Savings, brief: bool) -> str:
        text = f"Training: {_saving(saved.training)}. Scoring: {_saving(saved.scoring)}"
        if one_flow := saved.one_flow:
            before, after = formats.seconds(one_flow.full_s), formats.seconds(one_flow.reduced_s)
            text += f"; one flow, {before} → {after}"
        text += "."
        if not brief:
            text += f" Selecting takes {formats.seconds(saved.select_s)}, once."
        if saved.disturbed:
            text += f" {formats.disturbed(saved.disturbed)}"
        if self.results.simulated:
            text += " These times are a simulator's, not a GPU's."
        return text

    def _cheaper(self, cheaper: Cheaper, brief: bool) -> str:
        """Describe the smaller subset that is within the margins but measurably poorer."""
        cost = "" if cheaper.cost is None else f", at a cost of {formats.amount(cheaper.cost)},"
        text = (
            f"With {plural(len(cheaper.features), 'feature')} ({cheaper.selection}){cost} it would "
            f"miss {plural(round(cheaper.misses), 'attack')} and raise "
            f"{plural(round(cheaper.false_alarms), 'false alarm')}."
        )
        if cheaper.class_shortfall:
            text += f" Also, {cheaper.class_shortfall}."
        return text if brief else f"{text} They are {join_truncated(cheaper.features, 40)}."

    def _why_not_fewer(self) -> list[str]:
        study = self.study
        hint = [] if study.search or study.only else ["Leave out --select to search other sizes."]
        searched = self.results.search
        closest = searched.iloc[0] if len(searched) else self.subset
        if closest is None:
            return hint
        sizes = self.advice.sizes_tried
        sentences = [f"{closest.selection} {findings.objection(closest, self.full)}."]
        search = self.results.facts.search
        if len(searched) and search and search.as_good_from and not search.selection:
            sentences.append(
                f"With {search.as_good_from}, the size is as good, but none of its lists held up "
                "when it was checked as it would be used."
            )
        if len(sizes) > 1:
            sentences.insert(0, f"Subsets of {sizes[0]} to {sizes[-1]} features were tried.")
        return [*sentences, *hint]

    def _no_detector_reason(self) -> str:
        full = self.full
        text = (
            f"On all features, {self._model_name(full.model)} {_detects(full)}. Its ROC AUC is "
            f"{full.roc_auc:.3f}, where guessing gives 0.5."
        )
        if model := self.advice.ranks_well:
            text += f" The scores of {model} rank the flows well, so try it with --max-fpr."
        return text

    def _why_this_model(self) -> list[str]:
        done = self.results.completed
        full = self.full
        others = done[(done.selection == BASELINE) & (done.model != full.model)]
        if others.skill.isna().all():
            return []
        rival = others.loc[[others.skill.idxmax()]].iloc[0]
        name = self._model_name(rival.model)
        sentences = [f"The best other model on all features, {name}, {_detects(rival)}."]
        if self.advice.best_model != full.model:
            sentences.append("This subset is as good as that too, on fewer features.")
        return sentences

    def _search(self) -> list[str]:
        search = self.results.facts.search
        if not (search and search.sizes and search.backend == self.results.backend):
            return []
        opening = f"Under {self._model_name(search.model)},"
        if not search.as_good_from:
            largest = search.sizes[0]
            sentences = [f"{opening} no size up to {largest} features is shown to be as good."]
        else:
            sentences = [f"{opening} the smallest size that is as good is {search.as_good_from}."]
            smallest = self.results.search.set_index("n_features").loc[search.as_good_from]
            if pd.notna(smallest.lost_attacks):
                sentences.append(
                    f"It loses {join_truncated(split_list(smallest.lost_attacks), 2)}."
                )
            elif smallest.selection != search.selection:
                sentences.append(
                    "None of its lists held up when it was checked as it would be used."
                )
        if search.worse_at:
            sentences.append(f"With {search.worse_at}, it is surely worse.")
        return [" ".join(sentences)]

    def _audit(self, brief: bool) -> list[str]:
        """Return the audit's findings that bear on the answer."""
        sentences = []
        for finding in self.results.facts.audit.findings:
            is_in_advice = finding.message in self.advice.findings
            is_shown = finding.severity == "warning" and (finding.check == "shift" or not brief)
            if not (is_in_advice or is_shown):
                continue
            text = finding.message.split(". ")[0].rstrip(".") + "."
            if is_in_advice and (not brief or finding.check == "shift"):
                text = finding.message  # a shift explains a poor result, so it is never cut
            elif brief and finding.check != "shift":
                text = textwrap.shorten(text, 160, placeholder=" …")
            sentences.append(
                f"Serious ({finding.check}): {text}" if finding.severity == "serious" else text
            )
        return sentences


def answer_of(results: BackendResults) -> Answer | None:
    """Return the answer for one backend, or None if no model has a result on all features."""
    if not (advice := results.advice):
        return None
    model = advice.model or advice.best_model
    full = results.completed[
        (results.completed.model == model) & (results.completed.selection == BASELINE)
    ].iloc[0]
    return Answer(results, advice, full, results.best_subset(model))


def _joined(items: list[str], last_word: str) -> str:
    return f"{', '.join(items[:-1])} {last_word} {items[-1]}" if len(items) > 1 else "".join(items)


def _detects(row: pd.Series, with_counts: bool = True) -> str:
    """Return a clause such as "catches 99.80% of the attacks, with ..."."""
    caught = formats.caught(row.working_recall, round(row.tested_attacks), with_counts)
    alarms = formats.false_alarms(row.working_fpr, round(row.tested_benign), with_counts)
    return f"catches {caught}, with {alarms}"


def _meter_saving(saved: MeterSaving) -> str:
    """Give the flow meter's measured speed and memory, with all features and with the subset."""
    before, after = (rate / 1e6 for rate in (saved.packets_per_s_full, saved.packets_per_s))
    packets = "built-in synthetic packets" if saved.synthetic else "your captures"
    return (
        f"{before:.1f} → {after:.1f} million packets a second on one core, and "
        f"{saved.bytes_per_flow_full} → {saved.bytes_per_flow} bytes for each open flow, measured "
        f"on {packets}."
    )


def _saving(saving: Saving) -> str:
    times = f"{formats.seconds(saving.full_s)} → {formats.seconds(saving.reduced_s)}"
    if saving.low is not None and saving.high is not None and saving.low <= 0 <= saving.high:
        return f"no sure change ({times})"
    return f"{abs(saving.share):.0%} {'less' if saving.share >= 0 else 'more'} ({times})"
