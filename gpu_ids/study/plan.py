"""A study as jobs, and what has come of them so far."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from gpu_ids.backends import backend_for
from gpu_ids.candidates import SELECTOR, Candidate, Lineup
from gpu_ids.candidates.specs import parse_one
from gpu_ids.evaluation.splits import seen_share
from gpu_ids.execution.workers import Outcome, Unit
from gpu_ids.pipeline.cleaning import Cleaning
from gpu_ids.pipeline.table import Table
from gpu_ids.results.cells import Cell, skill
from gpu_ids.results.facts import Facts
from gpu_ids.results.files import join_list
from gpu_ids.study.folds import Folds
from gpu_ids.study.units import NEEDS_ATTACKS, CellUnit, CleanUnit, SelectUnit, Subset
from gpu_ids.study_options import RANKING, Study


class Key(NamedTuple):
    """Names a unit: a cleaning, with a selection its subset, and with a model too its cell."""

    fold: int
    backend: str
    selection: str = ""
    model: str = ""
    again: bool = False
    """A cell that is run once more, to be timed back to back with the size that a search found."""


class Job(NamedTuple):
    """The units that run back to back on one worker: a cleaning, a selection or a model's cells."""

    key: Key
    selections: tuple[str, ...] = ()

    @property
    def cells(self) -> list[Key]:
        return [self.key._replace(selection=label) for label in self.selections]


_DRAW = "\tdraw "
"""Starts the key of a random subset for ``--draws``. No label can, since a tab is not printable."""
Step = tuple[Key, Unit | Outcome]
"""What to run; or its outcome, where that follows from what it needs."""
Wanted = Mapping[tuple[str, str], Sequence[str]]
"""The selections to run, by backend and model."""


@dataclass
class Plan:
    study: Study
    lineup: Lineup
    table: Table
    folds: Folds
    facts: Facts
    outcomes: dict[Key, Outcome] = field(default_factory=dict)
    found: tuple[str, str] | None = None
    """The model and the selection that a search has added to the study."""
    _sizes: dict[Key, Subset] = field(default_factory=dict)

    def selections_for(self, model: str) -> list[str]:
        added = [self.found[1]] if self.found and self.found[0] == model else []
        return self.study.selections_for(model) + added

    def selection(self, label: str) -> Candidate:
        return self.lineup.selections.get(label) or parse_one(label, SELECTOR, may_import=False)

    def first_jobs(self) -> list[Job]:
        """Those whose cells are timed, and are the study's results."""
        pairs = product(self.study.backends, self.study.models)
        wanted = {(backend, model): self.selections_for(model) for backend, model in pairs}
        return self.jobs(range(len(self.folds.first)), wanted, self.found and self.found[0])

    def jobs(self, folds: Iterable[int], wanted: Wanted, again: str | None = None) -> list[Job]:
        """With all that they need. ``again`` is a model whose cells are to be timed once more."""
        jobs = []
        for number, backend in product(folds, self.study.backends):
            models = {model: labels for (on, model), labels in wanted.items() if on == backend}
            for label in (label for labels in models.values() for label in labels):
                jobs += self.selection_jobs(number, backend, label)
            jobs += [
                Job(Key(number, backend, "", model, model == again), tuple(labels))
                for model, labels in models.items()
            ]
        return list(dict.fromkeys(jobs))

    def selection_jobs(self, fold: int, backend: str, label: str) -> list[Job]:
        return [Job(self._choosing(fold, backend, each)) for each in ("", label)]

    def restore(self, outcomes: dict[Key, Outcome]) -> None:
        """Take up an earlier run's. A failure gets another try, as does all that rests on one."""
        for key in sorted(outcomes, key=lambda key: (bool(key.model), bool(key.selection))):
            needs = [""] if key.selection else []
            needs += [key.selection] if key.model and not key.selection.startswith(_DRAW) else []
            if outcomes[key].status != "failed" and self._has(key, needs):
                self.outcomes[key] = outcomes[key]

    def is_ready(self, job: Job) -> bool:
        return self._has(job.key, [""] if job.key.selection else job.selections)

    def begun_elsewhere(self, job: Job, worker: str) -> list[Key]:
        """Times from two workers cannot be compared, so a job that another began starts again."""
        keys = list(filter(self.is_timed, job.cells))
        begun = [key for key in keys if key in self.outcomes]
        moved = len(begun) < len(keys) and any(self.outcomes[k].worker != worker for k in begun)
        return begun if moved else []

    def is_timed(self, key: Key) -> bool:
        is_first = 0 <= key.fold < len(self.folds.first)
        return is_first and (key.again or not self._is_size(key.selection))

    def steps_left(self, job: Job) -> list[Step]:
        key, steps = job.key, list[Step]()
        source = self.folds.everything if self.study.as_published else self.folds[key.fold]
        if key.model:
            steps += self._fits(job)
        elif not key.selection:
            steps.append((key, CleanUnit(self.study, key.backend, source, self.is_timed(key))))
        elif (cleaned := self.chosen(key.fold, key.backend)).value:
            selection, cleaning = self.selection(key.selection), cleaned.value.cleaning
            users = self.folds.first if self.study.as_published else [source]
            users = users if self.is_timed(key) else []
            unit = SelectUnit(self.study, key.backend, source, selection, cleaning, users)
            steps.append((key, unit))
        else:
            steps.append((key, cleaned))
        return [step for step in steps if step[0] not in self.outcomes]

    def cells(self) -> list[Cell]:
        """Selections vary fastest, as they ran."""
        keys = (key for job in self.first_jobs() for key in job.cells)
        return [self.cell(key) for key in keys if key in self.outcomes]

    def untimed_cells(self) -> list[Cell]:
        """Those of the search and of the extra rounds."""
        keys = (key for key in self.outcomes if key.model and not key.selection.startswith(_DRAW))
        return [self.cell(key) for key in sorted(keys) if not self.is_timed(key)]

    def cell(self, key: Key) -> Cell:
        fold, outcome = self.folds[key.fold], self.outcomes[key]
        backend = backend_for(self.study, key.backend)
        subset = self.chosen(key.fold, key.backend, key.selection).value or Subset()
        (stage,) = self.lineup.models[key.model].stages(backend)
        selecting = self.selection(key.selection).stages(backend)
        row: dict[str, Any] = key._asdict() | {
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
            row |= {"select_s": subset.seconds, "test_seen_share": self._seen(key, subset)}
        if not (fitted := outcome.value):
            return Cell(row)
        notes = [f"{key.selection}: {note}" for note in subset.notes]
        notes += [f"{key.model}: {note}" for note in fitted.notes]
        remarks = dict.fromkeys([*(step.fallback for step in (stage, *selecting)), *notes])
        draws = (self.outcomes.get(draw) for draw in self._draws(key, len(subset.kept)))
        before = self.outcomes.get(key._replace(again=False), outcome).value or fitted
        return Cell(
            row | fitted.figures | {"reason": "; ".join(filter(None, remarks))},
            fitted.predicted,
            fitted.scores,
            fitted.seeded or subset.seeded,
            subset.kept,
            len(self.useful(key.fold, key.backend)),
            [skill(draw.value.figures) for draw in draws if draw and draw.value],
            notes,
            before.details | fitted.details,
        )

    def chosen(self, fold: int, backend: str, selection: str = "") -> Outcome:
        """A fold's cleaning, or its subset. All the sizes of a search are cut from one ranking."""
        outcome = self.outcomes[self._choosing(fold, backend, selection)]
        if not (self._is_size(selection) and (ranking := outcome.value)):
            return outcome
        if (key := Key(fold, backend, selection)) not in self._sizes:
            size, place = self.selection(selection).steps[0].options["k"], self._places
            best = sorted(ranking.scores, key=ranking.scores.get, reverse=True)[:size]
            kept = sorted(place[name] for name in best)
            self._sizes[key] = replace(ranking, kept=kept, notes=[], seen_shares={})
        return replace(outcome, value=self._sizes[key])

    def useful(self, fold: int, backend: str) -> list[int]:
        return self._cleaning(fold, backend).useful(range(len(self.table.names)))

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.table.names)}

    def _is_size(self, selection: str) -> bool:
        return self.study.search and selection.startswith(f"{RANKING}:")

    def _choosing(self, fold: int, backend: str, selection: str) -> Key:
        """The unit that cleans or selects for that fold."""
        label = RANKING if self._is_size(selection) else selection
        return Key(0 if self.study.as_published else fold, backend, label)

    def _has(self, key: Key, selections: Sequence[str]) -> bool:
        """Whether those selections are known for its fold. An empty one is the cleaning."""
        return all(self._choosing(key.fold, key.backend, s) in self.outcomes for s in selections)

    def _cleaning(self, fold: int, backend: str) -> Cleaning:
        return self.chosen(fold, backend).value.cleaning

    def _seen(self, key: Key, subset: Subset) -> float:
        if subset.kept and key.fold not in subset.seen_shares:
            fold, groups = self.folds[key.fold], self.table.groups_on(subset.kept)
            subset.seen_shares[key.fold] = seen_share(groups, fold.is_train, fold.is_test)
        return subset.seen_shares.get(key.fold, np.nan)

    def _draws(self, key: Key, size: int) -> list[Key]:
        count = self.study.draws if self.is_timed(key) else 0
        return [
            Key(key.fold, key.backend, f"{_DRAW}{i} of {size}", key.model) for i in range(count)
        ]

    def _fits(self, job: Job) -> list[Step]:
        number, backend = job.key[:2]
        fold, model = self.folds[number], self.lineup.models[job.key.model]
        steps, draws = list[Step](), dict[int, list[Key]]()

        def unit(kept: list[int], **more: Any) -> CellUnit:
            columns = [self._cleaning(number, backend).columns[j] for j in kept]
            return CellUnit(self.study, backend, fold, model, kept, columns, **more)

        for key in job.cells:
            chosen = self.chosen(number, backend, key.selection)
            if not (subset := chosen.value):
                work: Unit | Outcome = replace(chosen, reason=f"in selection: {chosen.reason}")
            elif not subset.kept:
                nothing = "the selection kept no usable feature"
                nothing = (
                    f"{key.selection}: {NEEDS_ATTACKS}"
                    if NEEDS_ATTACKS in subset.notes
                    else nothing
                )
                work = replace(chosen, status="skipped", value=None, reason=nothing, seconds=0)
            else:
                is_timed = self.is_timed(key)
                is_new = not key.again or self._is_size(key.selection)
                work = unit(
                    subset.kept,
                    transformer=self.selection(key.selection).last() if subset.transforms else None,
                    is_timed=is_timed,
                    measure_latency=is_timed and is_new and number == 0,
                )
                draws[len(subset.kept)] = self._draws(key, len(subset.kept))
            steps.append((key, work))
        for size, keys in sorted(draws.items()):
            useful, rng = self.useful(number, backend), np.random.default_rng([fold.seed, size])
            for key in keys if size < len(useful) else ():
                kept = sorted(rng.choice(useful, size, replace=False).tolist())
                steps.append((key, unit(kept, is_timed=False)))
        return steps
