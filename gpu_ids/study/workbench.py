"""A study in progress: its plan, its workers, and what has been judged so far."""

from collections.abc import Iterable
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


@dataclass
class Workbench:
    """What is run follows from the outcomes alone, so a resumed study takes the same path."""

    plan: Plan
    schedule: Schedule
    comparer: Comparer = field(init=False)
    fits: dict[Subject, int] = field(default_factory=dict)
    """For each subject that may get extra rounds, the number of fits that it is judged on."""
    deployed: dict[Subject, ErrorCounts] = field(default_factory=dict)
    """The errors at a threshold that was set on training rows, where one has to be set."""

    def __post_init__(self) -> None:
        plan = self.plan
        models = plan.lineup.models.items()
        sensitive_to_init = [label for label, model in models if model.example().sensitive_to_init]
        self.comparer = Comparer(plan.study, plan.table, len(plan.first_round), sensitive_to_init)

    def run(self, subjects: Iterable[Subject], phase: str, kind: Kind = Kind.FIT) -> None:
        """Fit the subjects in every fold of the first round."""
        self.schedule.run(self.plan.jobs(subjects, self.plan.first_round, kind), phase)

    def comparison(self, subject: Subject, baseline: Subject | None = None) -> JudgedPair | None:
        """The subject against its own baseline, on every round that it has had; or against another
        model's, on the first round. None, if no fit can be compared."""
        has_rounds = subject in self.fits and baseline is None
        fits = self.fits[subject] if has_rounds else len(self.plan.first_round)
        pairs = self._pairs(subject, baseline or subject.baseline, fits)
        return self.comparer.compare(pairs, is_only_look=not has_rounds) if pairs else None

    def is_complete(self, subject: Subject, fits: int | None = None) -> bool:
        """Whether it and its baseline finished in that many fits; by default, the first round's."""
        fits = fits or len(self.plan.first_round)
        return len(self._pairs(subject, subject.baseline, fits)) == fits

    def add_rounds_until_decided(self, subjects: Iterable[Subject]) -> None:
        """Give fresh folds or seeds to each comparison that more fits could settle."""
        first = len(self.plan.first_round)
        waiting = [each for each in subjects if each not in self.fits and self.is_complete(each)]
        self.fits |= dict.fromkeys(waiting, first)
        for rounds in self.comparer.rounds[1:]:
            waiting = list(filter(self._is_open, waiting))
            both_sides = [side for subject in waiting for side in (subject.baseline, subject)]
            fits = rounds * first
            self.schedule.run(self.plan.jobs(both_sides, range(first, fits)), "extra rounds")
            # A round in which a cell fails is not used, so that not only the lucky fits count.
            waiting = [subject for subject in waiting if self.is_complete(subject, fits)]
            self.fits |= dict.fromkeys(waiting, fits)

    def measure_as_deployed(self, subjects: Iterable[Subject]) -> None:
        """Fill in ``deployed`` for the subjects whose threshold ``export`` would set."""
        plan, study = self.plan, self.plan.study
        waiting = [
            each for each in subjects if each not in self.deployed and self._needs_threshold(each)
        ]
        to_refit = (
            []
            if study.has_random_folds
            else [each for each in waiting if not self._sets_its_own(each)]
        )
        # Repeats of a fixed split differ only in their seeds, and an export has the first.
        folds = range(len(plan.first_round) // (study.repeats or 1))
        self.schedule.run(plan.jobs(to_refit, folds, Kind.DEPLOY), "setting thresholds")
        for subject in waiting:
            if subject in to_refit:
                rates = [plan.outcomes[subject.key(fold, Kind.DEPLOY)].value for fold in folds]
            elif self._sets_its_own(subject):
                rates = self._own_rates(subject)
            else:
                rates = self._with_thresholds_of_other_folds(subject, folds)
            if all(rates):
                self.deployed[subject] = self._counts(rates)

    def deployed_shortfall(self, subject: Subject, baseline: Subject) -> str:
        """How the subject breaks the rule once its threshold is set on training rows, if at all."""
        if subject not in self.deployed:
            return ""
        full = self.deployed.get(baseline) or self._counts(self._own_rates(baseline))
        return Rule.of(self.plan.study).shortfall(self.deployed[subject], full)

    def errors(self, subject: Subject) -> ErrorCounts | None:
        """Its errors in the first round, at the budget's threshold or else its own."""
        if not self.is_complete(subject):
            return None
        if self.plan.study.max_fpr:
            self.measure_as_deployed([subject])
            return self.deployed.get(subject)
        return self._counts(self._own_rates(subject))

    def _own_rates(self, subject: Subject) -> list[DeployedRates]:
        rows = (cell.row for cell in self._first_cells(subject))
        return [DeployedRates(row["attack_recall"], row["fpr"]) for row in rows]

    def _is_open(self, subject: Subject) -> bool:
        found = self.comparison(subject)
        return bool(found and found.verdict.is_open)

    def _cell(self, subject: Subject, fold: int) -> Cell | None:
        """The finished cell. On another backend than the search's, a size ran only when timed."""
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
                pairs.append((self.plan.folds[fold], reduced, full))
        return pairs

    def _sets_its_own(self, subject: Subject) -> bool:
        return sets_its_own_threshold(self.plan.study, self.plan.lineup.models[subject.model])

    def _needs_threshold(self, subject: Subject) -> bool:
        if not (self.is_complete(subject) and (found := self.comparison(subject))):
            return False
        return bool(self.plan.study.max_fpr) or found.comparison.threshold != KEPT

    def _counts(self, rates: list[DeployedRates]) -> ErrorCounts:
        """Each fit weighs the same, and one that tested no row of a side says nothing of it."""
        recall, fpr = (
            np.ma.masked_invalid([(each.recall, each.fpr) for each in rates])
            .mean(axis=0)
            .filled(np.nan)
        )
        return self.comparer.tested(tuple(self.plan.folds.first)).rows.counts(recall, fpr)

    def _with_thresholds_of_other_folds(
        self, subject: Subject, folds: range
    ) -> list[DeployedRates]:
        """Test each fold at the threshold that the other folds' held-out scores give.

        Those are the fold's training rows, scored as ``export`` scores its own, so no further fit
        is needed.
        """
        plan, rule = self.plan, Rule.of(self.plan.study)

        def scored(which: Subject, numbers: list[int]) -> HeldOut:
            cells = self._first_cells(which)
            rows = np.concatenate([plan.folds[n].test for n in numbers])
            scores = np.concatenate([cells[n].scores.of_rows for n in numbers])
            flagged = np.concatenate([cells[n].predicted > 0 for n in numbers])
            return held_out(plan.table, rows, scores, flagged)

        def threshold_from(numbers: list[int]) -> float | None:
            full = None if rule.max_fpr else scored(subject.baseline, numbers)
            return set_threshold(rule, scored(subject, numbers), full).value

        # ``export`` uses all the rows. If that flags nothing, a lucky fold must not hide it.
        everything = scored(subject, list(folds))
        if not everything.flagged_above(threshold_from(list(folds))).any():
            return [DeployedRates(0.0, 0.0)]
        rates = []
        for fold in folds:
            tested, threshold = (
                scored(subject, [fold]),
                threshold_from([n for n in folds if n != fold]),
            )
            rates.append(DeployedRates.of(tested.labels, tested.flagged_above(threshold)))
        return rates
