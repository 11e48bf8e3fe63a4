"""The operations that a study's steps are made of: fit subjects, compare them, add rounds."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import numpy as np

from gpu_ids.judge.comparison import KEPT
from gpu_ids.judge.rule import ErrorCounts, Rule
from gpu_ids.judge.threshold import HeldOut, set_threshold
from gpu_ids.results.cells import Cell
from gpu_ids.results.comparison import Comparer, JudgedPair, Pair
from gpu_ids.study.deployment import DeployedRates, held_out, sets_its_own_threshold
from gpu_ids.study.keys import Kind, Subject
from gpu_ids.study.plan import Plan
from gpu_ids.study.schedule import Schedule

BRIEF_ROUNDS = 4
"""The most rounds for a comparison that cannot change the answer."""


@dataclass
class Workbench:
    """A study in progress: its plan, its workers, and what has been judged so far.

    What it runs next depends on the outcomes alone, so a resumed study takes the same path.
    """

    plan: Plan
    schedule: Schedule
    comparer: Comparer = field(init=False)
    fits: dict[Subject, int] = field(default_factory=dict)
    """The number of fits that each subject is judged on, if it may get extra rounds."""
    deployed: dict[Subject, ErrorCounts] = field(default_factory=dict)
    """Each subject's errors at a threshold set on training rows, if it needs one."""
    _checks: dict[Subject, int] = field(default_factory=dict)
    """How many times each subject in ``fits`` may be judged."""

    def __post_init__(self) -> None:
        plan = self.plan
        models = plan.lineup.models.items()
        sensitive_to_init = [label for label, model in models if model.example().sensitive_to_init]
        self.comparer = Comparer(plan.study, plan.table, len(plan.first_round), sensitive_to_init)

    def run(self, subjects: Iterable[Subject], phase: str, kind: Kind = Kind.FIT) -> None:
        """Fit the subjects in every fold of the first round."""
        self.schedule.run(self.plan.jobs(subjects, self.plan.first_round, kind), phase)

    def comparison(self, subject: Subject, baseline: Subject | None = None) -> JudgedPair | None:
        """Compare the subject with a baseline. The result is None if they share no finished fit.

        By default that is its own model on all features, over every round that it has had. Another
        ``baseline`` is compared on the first round alone.
        """
        has_rounds = subject in self.fits and baseline is None
        fits = self.fits[subject] if has_rounds else len(self.plan.first_round)
        pairs = self._pairs(subject, baseline or subject.baseline, fits)
        checks = self._checks[subject] if has_rounds else 1
        return self.comparer.compare(pairs, checks) if pairs else None

    def is_complete(self, subject: Subject, fits: int | None = None) -> bool:
        """Whether the subject and its baseline finished that many fits, or the first round."""
        fits = fits or len(self.plan.first_round)
        return len(self._pairs(subject, subject.baseline, fits)) == fits

    def add_rounds_until_decided(
        self, subjects: Iterable[Subject], briefly: Collection[Subject] = ()
    ) -> None:
        """Give fresh folds or seeds to each comparison that more fits could settle.

        The subjects in ``briefly`` get no more than ``BRIEF_ROUNDS`` rounds.
        """
        first = len(self.plan.first_round)
        waiting = [each for each in subjects if each not in self.fits and self.is_complete(each)]
        self.fits |= dict.fromkeys(waiting, first)
        check_after = self.comparer.check_after
        brief = sum(rounds <= BRIEF_ROUNDS for rounds in check_after)
        self._checks |= {each: brief if each in briefly else len(check_after) for each in waiting}
        for done, rounds in enumerate(check_after[1:], 1):
            waiting = [
                each for each in waiting if done < self._checks[each] and self._is_open(each)
            ]
            with_baselines = [each for subject in waiting for each in (subject.baseline, subject)]
            fits = rounds * first
            self.schedule.run(self.plan.jobs(with_baselines, range(first, fits)), "extra rounds")
            # A round in which a cell fails is dropped whole: its survivors are a biased sample.
            waiting = [subject for subject in waiting if self.is_complete(subject, fits)]
            self.fits |= dict.fromkeys(waiting, fits)

    def measure_as_deployed(self, subjects: Iterable[Subject]) -> None:
        """Fill in ``deployed`` for the subjects whose threshold ``export`` would set."""
        plan = self.plan
        study = plan.study
        waiting = [
            each for each in subjects if each not in self.deployed and self._needs_threshold(each)
        ]
        # Random folds already hold out scores for every training row. Other splits need more fits.
        to_refit = []
        if not study.has_random_folds:
            to_refit = [each for each in waiting if not self._sets_own_threshold(each)]
        # Repeats of a fixed split differ only in their seeds, and an export has the first.
        folds = range(len(plan.first_round) // (study.repeats or 1))
        self.schedule.run(plan.jobs(to_refit, folds, Kind.DEPLOY), "setting thresholds")
        for subject in waiting:
            if subject in to_refit:
                rates = [plan.outcomes[subject.key(fold, Kind.DEPLOY)].value for fold in folds]
            elif self._sets_own_threshold(subject):
                rates = self._rates_at_own_threshold(subject)
            else:
                rates = self._with_thresholds_of_other_folds(subject, folds)
            if all(rates):
                self.deployed[subject] = self._counts(subject, rates)

    def deployed_shortfall(self, subject: Subject, baseline: Subject) -> str:
        """How the subject breaks the rule once deployed, in words; empty if it does not."""
        if subject not in self.deployed:
            return ""
        full = self.deployed.get(baseline) or self._errors_at_own_threshold(baseline)
        return Rule.of(self.plan.study).shortfall(self.deployed[subject], full)

    def errors(self, subject: Subject) -> ErrorCounts | None:
        """The subject's first-round errors, at the threshold for the budget or else at its own."""
        if not self.is_complete(subject):
            return None
        if self.plan.study.max_fpr:
            self.measure_as_deployed([subject])
            return self.deployed.get(subject)
        return self._errors_at_own_threshold(subject)

    def _errors_at_own_threshold(self, subject: Subject) -> ErrorCounts:
        return self._counts(subject, self._rates_at_own_threshold(subject))

    def _rates_at_own_threshold(self, subject: Subject) -> list[DeployedRates]:
        rows = (cell.row for cell in self._first_cells(subject))
        return [DeployedRates(row["attack_recall"], row["fpr"]) for row in rows]

    def _is_open(self, subject: Subject) -> bool:
        found = self.comparison(subject)
        return bool(found and found.verdict.is_open)

    def _cell(self, subject: Subject, fold: int) -> Cell | None:
        """The subject's finished cell in that fold, or None.

        On a backend that did not search, a size has only the fit in which it was timed.
        """
        for key in (subject.key(fold), subject.key(fold, Kind.REFIT)):
            if outcome := self.plan.outcomes.get(key):
                return self.plan.cell(key) if outcome.value else None
        return None

    def _first_cells(self, subject: Subject) -> list[Cell]:
        return list(filter(None, (self._cell(subject, fold) for fold in self.plan.first_round)))

    def _pairs(self, subject: Subject, baseline: Subject, fits: int) -> list[Pair]:
        pairs = []
        for fold in range(fits):
            if (reduced := self._cell(subject, fold)) and (full := self._cell(baseline, fold)):
                tested = self.plan.fold_for(subject.model, fold)
                # A model that was tested on a sample cannot be paired with one that was not.
                if tested is self.plan.fold_for(baseline.model, fold):
                    pairs.append((tested, reduced, full))
        return pairs

    def _sets_own_threshold(self, subject: Subject) -> bool:
        return sets_its_own_threshold(self.plan.study, self.plan.lineup.models[subject.model])

    def _needs_threshold(self, subject: Subject) -> bool:
        """Whether ``export`` would set the subject's threshold, rather than keep the model's."""
        if not (self.is_complete(subject) and (found := self.comparison(subject))):
            return False
        return bool(self.plan.study.max_fpr) or found.comparison.threshold != KEPT

    def _counts(self, subject: Subject, rates: list[DeployedRates]) -> ErrorCounts:
        """The errors at the fits' mean rates. A rate that is undefined in some fit is skipped."""
        by_fit = np.ma.masked_invalid([(each.recall, each.fpr) for each in rates])
        recall, fpr = by_fit.mean(axis=0).filled(np.nan)
        folds = tuple(self.plan.first_folds_for(subject.model))
        return self.comparer.tested(folds).rows.counts(recall, fpr)

    def _with_thresholds_of_other_folds(
        self, subject: Subject, folds: range
    ) -> list[DeployedRates]:
        """Test each fold at the threshold that the other folds' held-out scores give.

        Those are the fold's training rows, scored as ``export`` scores its own, so no further fit
        is needed.
        """
        plan = self.plan
        rule = Rule.of(plan.study)
        first = plan.first_folds_for(subject.model)

        def scored(which: Subject, numbers: list[int]) -> HeldOut:
            cells = self._first_cells(which)
            rows = np.concatenate([first[n].test for n in numbers])
            scores = np.concatenate([cells[n].scores.of_rows for n in numbers])
            flagged = np.concatenate([cells[n].predicted > 0 for n in numbers])
            return held_out(plan.table, rows, scores, flagged)

        def threshold_from(numbers: list[int]) -> float | None:
            full = None if rule.max_fpr else scored(subject.baseline, numbers)
            return set_threshold(rule, scored(subject, numbers), full).value

        # ``export`` uses all the rows. If their threshold flags nothing, no fold may hide that.
        everything = scored(subject, list(folds))
        if not everything.flagged_above(threshold_from(list(folds))).any():
            return [DeployedRates(0.0, 0.0)]
        rates = []
        for fold in folds:
            tested = scored(subject, [fold])
            threshold = threshold_from([n for n in folds if n != fold])
            rates.append(DeployedRates.of(plan.table, first[fold], tested.flagged_above(threshold)))
        return rates
