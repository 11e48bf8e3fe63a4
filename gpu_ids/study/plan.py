"""A study as jobs, and what has come of them so far."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from gpu_ids.backends import backend_for
from gpu_ids.candidates import Lineup
from gpu_ids.evaluation.folds import Fold
from gpu_ids.execution.workers import Outcome, Unit
from gpu_ids.pipeline.cleaning import Cleaning
from gpu_ids.pipeline.table import Table
from gpu_ids.results.cells import Cell, skill
from gpu_ids.results.facts import Facts
from gpu_ids.results.files import join_list
from gpu_ids.study.units import CellUnit, CleanUnit, SelectUnit, Subset
from gpu_ids.study_options import Study


class Key(NamedTuple):
    """Names a unit: a cleaning, with a selection its subset, and with a model too its cell.

    A job is the units that run back to back on one worker. A model's job has no selection.
    """

    fold: int
    backend: str
    selection: str = ""
    model: str = ""


Step = tuple[Key, Unit | Outcome]
"""What to run; or its outcome, where that follows from what it needs."""


@dataclass
class Plan:
    study: Study
    lineup: Lineup
    table: Table
    folds: list[Fold]
    facts: Facts
    outcomes: dict[Key, Outcome] = field(default_factory=dict)

    def cell_keys(self) -> list[Key]:
        """Selections vary fastest, so that a model's full and reduced cells run back to back."""
        return [key for job in self.jobs() if job.model for key in self._cells_of(job)]

    def selection_keys(self) -> set[Key]:
        """The cleanings too."""
        return {job for job in self.jobs() if not job.model}

    def restore(self, outcomes: dict[Key, Outcome]) -> None:
        """Take up an earlier run's. A failure gets another try, as does all that rests on one."""
        for key in sorted(outcomes, key=lambda key: (bool(key.model), bool(key.selection))):
            needs = [""] if key.selection else []
            needs += [key.selection] if key.model and key.selection in self.study.select else []
            if outcomes[key].status != "failed" and self._has(key, needs):
                self.outcomes[key] = outcomes[key]

    def jobs(self) -> list[Key]:
        jobs = []
        for fold, backend in product(self.folds, self.study.backends):
            if self._source(fold).number == fold.number:
                jobs += [Key(fold.number, backend, label) for label in ("", *self.study.select)]
            jobs += [Key(fold.number, backend, "", model) for model in self.study.models]
        return jobs

    def is_ready(self, job: Key) -> bool:
        return self._has(job, self.study.select if job.model else [""] if job.selection else [])

    def begun_elsewhere(self, job: Key, worker: str) -> list[Key]:
        """Times from two workers cannot be compared, so a job that another began starts again."""
        keys = self._cells_of(job) if job.model else []
        begun = [key for key in keys if key in self.outcomes]
        moved = len(begun) < len(keys) and any(self.outcomes[k].worker != worker for k in begun)
        return begun if moved else []

    def steps_left(self, job: Key) -> list[Step]:
        fold, steps = self.folds[job.fold], list[Step]()
        if job.model:
            steps += self._fits(job)
        elif not job.selection:
            steps.append((job, CleanUnit(self.study, job.backend, self._source(fold))))
        elif (cleaned := self._chosen(fold, job.backend)).value:
            selection, cleaning = self.lineup.selections[job.selection], cleaned.value.cleaning
            users = self.folds if self.study.as_published else [fold]
            unit = SelectUnit(
                self.study, job.backend, self._source(fold), selection, cleaning, users
            )
            steps.append((job, unit))
        else:
            steps.append((job, cleaned))
        return [step for step in steps if step[0] not in self.outcomes]

    def cells(self) -> list[Cell]:
        return [self.cell(key) for key in self.cell_keys() if key in self.outcomes]

    def cell(self, key: Key) -> Cell:
        fold, outcome = self.folds[key.fold], self.outcomes[key]
        backend = backend_for(self.study, key.backend)
        subset = self._chosen(fold, key.backend, key.selection).value or Subset()
        (stage,) = self.lineup.models[key.model].stages(backend)
        selecting = self.lineup.selections[key.selection].stages(backend)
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
            "select_s": subset.seconds,
            "test_seen_share": subset.seen_shares.get(fold.number, np.nan),
        }
        if not (fitted := outcome.value):
            return Cell(row)
        notes = [f"{key.selection}: {note}" for note in subset.notes]
        notes += [f"{key.model}: {note}" for note in fitted.notes]
        remarks = dict.fromkeys([*(step.fallback for step in (stage, *selecting)), *notes])
        draws = (self.outcomes.get(draw) for draw in self._draws(key, len(subset.kept)))
        return Cell(
            row | fitted.figures | {"reason": "; ".join(filter(None, remarks))},
            fitted.predicted,
            fitted.seeded or subset.seeded,
            subset.kept,
            len(self._useful(fold, key.backend)),
            [skill(draw.value.figures) for draw in draws if draw and draw.value],
            notes,
            fitted.details,
        )

    @cached_property
    def _everything(self) -> Fold:
        every = np.ones(len(self.table.labels), bool)
        return Fold(0, self.folds[0].seed, "", every, every)

    def _source(self, fold: Fold) -> Fold:
        """Whose training rows a fold is cleaned and selected by."""
        return self._everything if self.study.as_published else fold

    def _has(self, key: Key, selections: Sequence[str]) -> bool:
        """Whether those selections are known for its fold. An empty one is the cleaning."""
        source = self._source(self.folds[key.fold]).number
        return all(Key(source, key.backend, label) in self.outcomes for label in selections)

    def _cells_of(self, job: Key) -> list[Key]:
        return [job._replace(selection=label) for label in self.study.selections_for(job.model)]

    def _chosen(self, fold: Fold, backend: str, selection: str = "") -> Outcome:
        return self.outcomes[Key(self._source(fold).number, backend, selection)]

    def _cleaning(self, fold: Fold, backend: str) -> Cleaning:
        return self._chosen(fold, backend).value.cleaning

    def _useful(self, fold: Fold, backend: str) -> list[int]:
        return self._cleaning(fold, backend).useful(range(len(self.table.names)))

    def _draws(self, key: Key, size: int) -> list[Key]:
        return [key._replace(selection=f"draw {i} of {size}") for i in range(self.study.draws)]

    def _fits(self, job: Key) -> list[Step]:
        fold, model = self.folds[job.fold], self.lineup.models[job.model]
        steps, sizes = list[Step](), set[int]()

        def unit(kept: list[int], **more: Any) -> CellUnit:
            columns = [self._cleaning(fold, job.backend).columns[j] for j in kept]
            return CellUnit(self.study, job.backend, fold, model, kept, columns, **more)

        for key in self._cells_of(job):
            chosen = self._chosen(fold, job.backend, key.selection)
            if not (subset := chosen.value):
                work: Unit | Outcome = replace(chosen, reason=f"in selection: {chosen.reason}")
            elif not subset.kept:
                nothing = "the selection kept no usable feature"
                work = replace(chosen, status="skipped", value=None, reason=nothing, seconds=0)
            else:
                last = self.lineup.selections[key.selection].last() if subset.transforms else None
                work = unit(subset.kept, transformer=last, measure_latency=fold.number == 0)
                sizes.add(len(subset.kept))
            steps.append((key, work))
        for size in sorted(sizes):
            useful, rng = self._useful(fold, job.backend), np.random.default_rng([fold.seed, size])
            for key in self._draws(job, size) if size < len(useful) else ():
                steps.append((key, unit(sorted(rng.choice(useful, size, replace=False).tolist()))))
        return steps
