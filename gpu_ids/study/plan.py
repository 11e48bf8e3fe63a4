"""A study's units of work: what each needs, how it is built, and what has come of it so far."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpu_ids.backends import backend_for
from gpu_ids.candidates import SELECTOR, Candidate, Lineup
from gpu_ids.candidates.specs import parse_one
from gpu_ids.evaluation.folds import Fold
from gpu_ids.evaluation.splits import seen_share
from gpu_ids.execution.workers import Outcome, Unit
from gpu_ids.pipeline.table import Table
from gpu_ids.results.cells import KEEPS_EVERY_FEATURE, Cell, skill
from gpu_ids.results.facts import Facts
from gpu_ids.results.files import join_list
from gpu_ids.study.deployment import DeployUnit
from gpu_ids.study.folds import Folds
from gpu_ids.study.keys import Job, Key, Kind, Subject
from gpu_ids.study.units import NEEDS_ATTACKS, CellUnit, CleanUnit, SelectUnit, Subset
from gpu_ids.study_options import BASELINE, Study

Step = tuple[Key, Unit | Outcome]
"""A key, with the unit to run for it; or with its outcome, if it is skipped or its input failed."""


@dataclass
class Plan:
    """A study's inputs, and the outcome of each unit that has ended. It runs nothing itself."""

    study: Study
    lineup: Lineup
    table: Table
    folds: Folds
    facts: Facts
    outcomes: dict[Key, Outcome] = field(default_factory=dict)
    _top_features: dict[tuple[Key, int], Subset] = field(default_factory=dict)
    """A cache of the subsets that have been cut from each ranking, by size."""

    @property
    def first_round(self) -> range:
        """The numbers of the folds whose cells are timed, and are the study's results."""
        return range(len(self.folds.first))

    @cached_property
    def subjects(self) -> list[Subject]:
        """The configurations that the user asked for, with each model's baseline first."""
        return [
            Subject(backend, model, selection)
            for backend in self.study.backends
            for model in self.study.models
            for selection in self.study.selections_for(model)
        ]

    @property
    def held_back_model(self) -> str | None:
        """The model whose subsets wait until after the search, if any.

        The first model is usually the best, and its cells must then be timed beside the size that
        the search finds. On large data, fitting them all twice would take a tenth of the study.
        """
        study = self.study
        return study.models[0] if study.search and study.selection_rows else None

    @property
    def first_keys(self) -> list[Key]:
        """The keys of the cells that the user asked for."""
        return [subject.key(fold) for fold in self.first_round for subject in self.subjects]

    def selection(self, subject: Subject) -> Candidate:
        """The selector that chooses the subject's features."""
        if subject.size:
            return parse_one(subject.label, SELECTOR, may_import=False)
        return self.lineup.selections[subject.selection]

    def fold_for(self, model: str, number: int) -> Fold:
        """The fold of that number, with the test rows that this model is given."""
        is_quadratic = model in self._quadratic_models
        return self.folds.with_test_sample(number) if is_quadratic else self.folds[number]

    def first_folds_for(self, model: str) -> list[Fold]:
        return [self.fold_for(model, number) for number in self.first_round]

    def jobs(
        self, subjects: Iterable[Subject], folds: Iterable[int], kind: Kind = Kind.FIT
    ) -> list[Job]:
        """A job for each fold and model, each preceded by the jobs that it waits for."""
        by_model = defaultdict[tuple[str, str], list[Subject]](list)
        for subject in dict.fromkeys(subjects):
            by_model[subject.backend, subject.model].append(subject)
        jobs = [
            tuple(subject.key(fold, kind) for subject in group)
            for fold in folds
            for group in by_model.values()
        ]
        return self.with_prerequisites(jobs)

    def with_prerequisites(self, jobs: Iterable[Job]) -> list[Job]:
        """The jobs, with the cleaning and selection that each needs put before it, once."""

        def in_order(job: Job) -> Iterator[Job]:
            for needed in self._waits_for(job):
                yield from in_order((needed,))
            yield job

        return list(dict.fromkeys(step for job in jobs for step in in_order(job)))

    def is_ready(self, job: Job) -> bool:
        return all(key in self.outcomes for key in self._waits_for(job))

    def restore(self, stored: Iterable[tuple[Key, Outcome]]) -> None:
        """Adopt an earlier run's outcomes. Failed units run again, as do all that depend on
        them."""
        entries = [
            (key._replace(kind=Kind(key.kind), columns=tuple(key.columns)), outcome)
            for key, outcome in stored
        ]
        for key, outcome in sorted(entries, key=lambda entry: list(Kind).index(entry[0].kind)):
            needed = self._prerequisite(key)
            if outcome.status != "failed" and (needed is None or needed in self.outcomes):
                self.outcomes[key] = outcome

    def begun_elsewhere(self, job: Job, worker: str) -> list[Key]:
        """The job's timed units that must run again if this worker is to finish it.

        Times from two workers cannot be compared, so a job that another one began starts afresh.
        """
        timed = [key for key in job if self.is_timed(key)]
        ended = [key for key in timed if key in self.outcomes]
        if len(ended) < len(timed) and any(self.outcomes[key].worker != worker for key in ended):
            return ended
        return []

    def is_timed(self, key: Key) -> bool:
        """Whether the unit is timed. Those of the search, of extra rounds and of checks are not."""
        is_extra = key.kind == Kind.FIT and bool(key.size or key.columns)
        return key.fold in self.first_round and key.kind != Kind.DEPLOY and not is_extra

    def steps_left(self, job: Job) -> list[Step]:
        return [(key, self._unit_for(key)) for key in job if key not in self.outcomes]

    def cleaning_key(self, fold: int, backend: str) -> Key:
        return Key(Kind.CLEAN, 0 if self.study.as_published else fold, backend)

    def selection_key(self, subject: Subject, fold: int) -> Key:
        """The unit that selects or ranks for that subject in that fold."""
        kind = Kind.RANK if subject.size else Kind.SELECT
        fold = 0 if self.study.as_published else fold
        return Key(kind, fold, subject.backend, selection=subject.selection)

    def usable_columns(self, fold: int, backend: str) -> list[int]:
        """The columns that are neither constant nor duplicated in that fold's training rows."""
        cleaning = self.outcomes[self.cleaning_key(fold, backend)].value.cleaning
        return cleaning.useful(range(len(self.table.names)))

    def chosen(self, subject: Subject, fold: int) -> Outcome:
        """The outcome whose value is the subject's ``Subset`` in that fold."""
        if subject.columns:
            return Outcome("ok", Subset(list(subject.columns)))
        key = self.selection_key(subject, fold)
        outcome = self.outcomes[key]
        if not (subject.size and (ranking := outcome.value)):
            return outcome
        if (key, subject.size) not in self._top_features:
            best = sorted(ranking.scores, key=ranking.scores.get, reverse=True)[: subject.size]
            kept = sorted(self._column_numbers[name] for name in best)
            self._top_features[key, subject.size] = replace(
                ranking, kept=kept, notes=[], seen_shares={}
            )
        return replace(outcome, value=self._top_features[key, subject.size])

    def draws(self, key: Key) -> list[Key]:
        """The keys of the random subsets that ``--draws`` fits beside a finished, timed cell."""
        if not (self.study.draws and self.is_timed(key) and self.outcomes[key].value):
            return []
        size = len(self.chosen(key.subject, key.fold).value.kept)
        usable_columns = self.usable_columns(key.fold, key.backend)
        if size >= len(usable_columns):
            return []
        rng = np.random.default_rng([self.folds[key.fold].seed, size])
        drawn = (rng.choice(usable_columns, size, replace=False) for _ in range(self.study.draws))
        return [
            key.subject.baseline._replace(columns=tuple(sorted(columns.tolist()))).key(key.fold)
            for columns in drawn
        ]

    def cells(self, keys: Iterable[Key]) -> list[Cell]:
        """The cells among those keys that have ended."""
        return [self.cell(key) for key in keys if key.is_cell and key in self.outcomes]

    def cell(self, key: Key) -> Cell:
        """The result of one cell that has ended, with its row of ``results.csv``."""
        subject = key.subject
        fold = self.fold_for(key.model, key.fold)
        outcome = self.outcomes[key]
        backend = backend_for(self.study, key.backend)
        subset = self.chosen(subject, key.fold).value or Subset()
        (stage,) = self.lineup.models[key.model].stages(backend)
        selecting = self.selection(subject).stages(backend)
        row: dict[str, Any] = subject.configuration._asdict() | {
            "fold": key.fold,
            "status": outcome.status,
            "reason": outcome.reason,
            "worker": outcome.worker,
            "hardware": outcome.hardware,
            "peak_host_mib": outcome.peak_host_mib,
            "peak_device_mib": outcome.peak_device_mib,
            "implementation": stage.label,
            "select_implementation": " + ".join(step.label for step in selecting),
            "n_train": np.count_nonzero(fold.is_train),
            "n_test": np.count_nonzero(fold.is_test),
            "n_features": len(subset.kept),
            "features": join_list(self.table.names[j] for j in subset.kept),
        }
        if self.table.costs and subset.kept:
            row["cost"] = self.table.costs.of(subset.kept)
        if self.is_timed(key):
            row |= {
                "select_s": subset.seconds,
                "test_seen_share": self._test_seen_share(key, subset),
            }
        notes = [f"{subject.label}: {note}" for note in subset.notes if note != NEEDS_ATTACKS]
        if not (fitted := outcome.value):
            return Cell(row, notes=notes)
        notes += [f"{key.model}: {note}" for note in fitted.notes]
        remarks = dict.fromkeys([*(step.fallback for step in (stage, *selecting)), *notes])
        draws = (self.outcomes.get(draw) for draw in self.draws(key))
        # A cell that was only timed again keeps the latency that its first fit measured.
        first_fit = self.outcomes.get(key._replace(kind=Kind.FIT), outcome).value or fitted
        return Cell(
            row=row | fitted.figures | {"reason": "; ".join(filter(None, remarks))},
            predicted=fitted.predicted,
            scores=fitted.scores,
            seeded=fitted.seeded or subset.seeded,
            kept=subset.kept,
            offered=len(self.usable_columns(key.fold, key.backend)),
            drawn=[skill(draw.value.figures) for draw in draws if draw and draw.value],
            notes=notes,
            details=first_fit.details | fitted.details,
        )

    @cached_property
    def _column_numbers(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.table.names)}

    @cached_property
    def _quadratic_models(self) -> set[str]:
        models = self.lineup.models.items()
        return {label for label, model in models if model.example().is_quadratic}

    def _prerequisite(self, key: Key) -> Key | None:
        """The unit from whose outcome this one is built."""
        if key.kind == Kind.CLEAN:
            return None
        if key.kind in (Kind.SELECT, Kind.RANK) or key.columns:
            return self.cleaning_key(key.fold, key.backend)
        return self.selection_key(key.subject, key.fold)

    def _waits_for(self, job: Job) -> list[Key]:
        """The units that must end before the job can start."""
        needed = list(filter(None, map(self._prerequisite, job)))
        # A cell is skipped only if its selection keeps everything in every fold.
        for key in filter(self._may_be_skipped, job):
            needed += [self.selection_key(key.subject, fold) for fold in self.first_round]
        return list(dict.fromkeys(needed))

    def _may_be_skipped(self, key: Key) -> bool:
        """Whether the cell is skipped if its selection keeps everything. A recipe runs as given."""
        is_subset = key.is_cell and key.selection != BASELINE and not key.size
        return is_subset and self.is_timed(key) and not self.study.only

    def _keeps_every_feature(self, subject: Subject) -> bool:
        for fold in self.first_round:
            subset = self.chosen(subject, fold).value
            if not subset or subset.transforms:
                return False
            if len(subset.kept) < len(self.usable_columns(fold, subject.backend)):
                return False
        return True

    def _test_seen_share(self, key: Key, subset: Subset) -> float:
        """The share of the test rows that, on the kept columns, also occur in training."""
        if subset.kept and key.fold not in subset.seen_shares:
            fold = self.folds[key.fold]
            groups = self.table.groups_on(subset.kept)
            subset.seen_shares[key.fold] = seen_share(groups, fold.is_train, fold.is_test)
        return subset.seen_shares.get(key.fold, np.nan)

    def _unit_for(self, key: Key) -> Unit | Outcome:
        """The unit to run for that key, or its outcome if there is nothing to run."""
        study = self.study
        source = self.folds.everything if study.as_published else self.folds[key.fold]
        if key.kind == Kind.CLEAN:
            return CleanUnit(study, key.backend, source, self.is_timed(key))
        cleaned = self.outcomes[self.cleaning_key(key.fold, key.backend)]
        if key.kind not in (Kind.SELECT, Kind.RANK):
            return self._fitting_unit(key, cleaned)
        if not cleaned.value:
            return cleaned
        if key.kind == Kind.RANK:
            selection = parse_one(key.selection, SELECTOR, may_import=False)
        else:
            selection = self.lineup.selections[key.selection]
        timed_folds = []
        if self.is_timed(key):
            timed_folds = self.folds.first if study.as_published else [source]
        return SelectUnit(
            study, key.backend, source, selection, cleaned.value.cleaning, timed_folds
        )

    def _fitting_unit(self, key: Key, cleaned: Outcome) -> Unit | Outcome:
        subject = key.subject
        chosen = self.chosen(subject, key.fold)
        if not (subset := chosen.value):
            return replace(chosen, reason=f"in selection: {chosen.reason}")
        if reason := self._reason_to_skip(key, subset):
            return replace(chosen, status="skipped", value=None, reason=reason, seconds=0)
        fold = self.fold_for(key.model, key.fold)
        model = self.lineup.models[key.model]
        transformer = self.selection(subject).last() if subset.transforms else None
        if key.kind == Kind.DEPLOY:
            return DeployUnit(self.study, key.backend, fold, model, subset.kept, transformer)
        columns = [cleaned.value.cleaning.columns[j] for j in subset.kept]
        is_timed = self.is_timed(key)
        is_new = key.kind == Kind.FIT or key.size > 0  # otherwise its latency is known already
        return CellUnit(
            self.study,
            key.backend,
            fold,
            model,
            subset.kept,
            columns,
            transformer,
            is_timed=is_timed,
            measure_latency=is_timed and is_new and key.fold == 0,
        )

    def _reason_to_skip(self, key: Key, subset: Subset) -> str:
        if NEEDS_ATTACKS in subset.notes:
            return f"{key.subject.label}: {NEEDS_ATTACKS}"
        if not subset.kept:
            return "the selection kept no usable feature"
        if self._may_be_skipped(key) and self._keeps_every_feature(key.subject):
            return KEEPS_EVERY_FEATURE
        return ""
