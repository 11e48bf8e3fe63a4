"""A study as jobs, and what has come of them so far."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from gpu_ids.backends import Spec
from gpu_ids.harness.folds import Fold
from gpu_ids.harness.study import Study
from gpu_ids.harness.summary import Cell, skill
from gpu_ids.harness.units import CellUnit, CleanUnit, SelectUnit, Subset, Unit
from gpu_ids.harness.workers import Job, Outcome, Steps
from gpu_ids.prepare.cleaning import Cleaning
from gpu_ids.prepare.table import Table


class Key(NamedTuple):
    """Names a unit: a cleaning, with a selection its subset, and with a model too its cell."""

    fold: int
    backend: str
    selection: str = ""
    model: str = ""


@dataclass
class Plan:
    study: Study
    table: Table
    folds: list[Fold]
    outcomes: dict[Key, Outcome] = field(default_factory=dict)
    starting: Callable[[Key, str], None] = lambda key, worker: None
    ended: Callable[[Key], None] = lambda key: None
    forgotten: Callable[[list[Key]], None] = lambda keys: None

    def __post_init__(self) -> None:
        self._selections, self._models = self.study.selection_specs(), self.study.model_specs()
        every = np.ones(len(self.table.labels), bool)
        self._everything = Fold(0, self.folds[0].seed, "", every, every)

    def cell_keys(self) -> list[Key]:
        """Selections vary fastest, so that a model's full and reduced cells run back to back."""
        study = self.study
        return [
            Key(fold.number, backend, selection, model)
            for fold, backend, model in product(self.folds, study.backends, study.models)
            for selection in study.selections_for(model)
        ]

    def selection_keys(self) -> set[Key]:
        """The cleanings too."""
        sources = {self._source(fold).number for fold in self.folds}
        return {
            Key(*key) for key in product(sources, self.study.backends, ["", *self.study.select])
        }

    def forget_orphans(self) -> None:
        """Drop the outcomes whose cleaning or selection is not among them."""
        for key in sorted(self.outcomes, key=lambda key: bool(key.model)):
            cleaned = Key(self._source(self.folds[key.fold]).number, key.backend)
            chosen = cleaned._replace(
                selection=key.selection * (key.selection in self.study.select)
            )
            if not self._has([cleaned, chosen]):
                del self.outcomes[key]

    def jobs(self) -> Iterator[Job]:
        for fold, backend in product(self.folds, self.study.backends):
            cleaned = Key(self._source(fold).number, backend)
            chosen = [cleaned._replace(selection=text) for text in self.study.select]
            if cleaned.fold == fold.number:
                yield Job(lambda: True, partial(self._clean, fold, backend))
                for spec in self._selections:
                    yield Job(
                        partial(self._has, [cleaned]), partial(self._select, fold, backend, spec)
                    )
            for spec in self._models:
                yield Job(partial(self._has, chosen), partial(self._fit, fold, backend, spec))

    def cells(self) -> list[Cell]:
        return [self.cell(key) for key in self.cell_keys() if key in self.outcomes]

    def cell(self, key: Key) -> Cell:
        fold, backend, outcome = (
            self.folds[key.fold],
            self.study.backend(key.backend),
            self.outcomes[key],
        )
        subset = self._chosen(fold, key.backend, key.selection).value or Subset()
        stage = backend.stage(self._models[self.study.models.index(key.model)].steps[0].name)
        selecting = backend.selection_stages(
            self._selections[self.study.select.index(key.selection)]
        )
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
            "features": ";".join(self.table.names[j] for j in subset.kept),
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

    def _source(self, fold: Fold) -> Fold:
        """Whose training rows a fold is cleaned and selected by."""
        return self._everything if self.study.as_published else fold

    def _has(self, keys: list[Key]) -> bool:
        return all(key in self.outcomes for key in keys)

    def _chosen(self, fold: Fold, backend: str, selection: str = "") -> Outcome:
        return self.outcomes[Key(self._source(fold).number, backend, selection)]

    def _cleaning(self, fold: Fold, backend: str) -> Cleaning:
        return self._chosen(fold, backend).value.cleaning

    def _useful(self, fold: Fold, backend: str) -> list[int]:
        return self._cleaning(fold, backend).useful(range(len(self.table.names)))

    def _draws(self, key: Key, size: int) -> list[Key]:
        return [key._replace(selection=f"draw {i} of {size}") for i in range(self.study.draws)]

    def _obtain(self, key: Key, worker: str, work: Unit | Outcome) -> Steps:
        if key not in self.outcomes:
            self.starting(key, worker)
            outcome = replace(work, upload_s=0) if isinstance(work, Outcome) else (yield work)
            self.outcomes[key] = replace(outcome, worker=worker)
            self.ended(key)

    def _clean(self, fold: Fold, backend: str, worker: str) -> Steps:
        unit = CleanUnit(self.study, backend, self._source(fold))
        yield from self._obtain(Key(fold.number, backend), worker, unit)

    def _select(self, fold: Fold, backend: str, spec: Spec, worker: str) -> Steps:
        cleaned = self._chosen(fold, backend)
        serves = self.folds if self.study.as_published else [fold]
        work = cleaned.value and SelectUnit(
            self.study, backend, self._source(fold), spec, cleaned.value.cleaning, serves
        )
        yield from self._obtain(Key(fold.number, backend, spec.text), worker, work or cleaned)

    def _fit(self, fold: Fold, backend: str, model: Spec, worker: str) -> Steps:
        def unit(kept: list[int], serves: bool = False) -> CellUnit:
            columns = [self._cleaning(fold, backend).columns[j] for j in kept]
            return CellUnit(self.study, backend, fold, model, kept, columns, serves)

        group, sizes = Key(fold.number, backend, "", model.text), set()
        keys = [group._replace(selection=text) for text in self.study.selections_for(model.text)]
        # Times from two workers cannot be compared, so a group that another began starts again.
        begun = [key for key in keys if key in self.outcomes]
        if len(begun) < len(keys) and any(self.outcomes[key].worker != worker for key in begun):
            for key in begun:
                del self.outcomes[key]
            self.forgotten(begun)
        for key in keys:
            chosen = self._chosen(fold, backend, key.selection)
            work: Unit | Outcome = replace(chosen, reason=f"in selection: {chosen.reason}")
            if chosen.value and chosen.value.kept:
                work = unit(chosen.value.kept, serves=fold.number == 0)
                sizes.add(len(chosen.value.kept))
            elif chosen.value:
                nothing = "the selection kept no usable feature"
                work = replace(chosen, status="skipped", value=None, reason=nothing, seconds=0)
            yield from self._obtain(key, worker, work)
        for size in sorted(sizes):
            useful, rng = self._useful(fold, backend), np.random.default_rng([fold.seed, size])
            for key in self._draws(group, size) if size < len(useful) else ():
                kept = sorted(rng.choice(useful, size, replace=False).tolist())
                yield from self._obtain(key, worker, unit(kept))
