"""A backend: a table from stage to implementation, with a fallback for the stages it lacks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from gpu_ids.backends.specs import Spec, Step, parse_models, parse_selections
from gpu_ids.device import HOST, Device
from gpu_ids.models import MODELS, Model
from gpu_ids.prepare.table import Table
from gpu_ids.selection import SELECTORS, Selector
from gpu_ids.selection.chain import Chain


@dataclass(frozen=True)
class Stage:
    label: str
    run: Any
    """A function, or for a model its class."""
    device: Callable[[], Device] = lambda: HOST
    fallback: str = ""
    """Says so, if another backend lent the stage."""
    risk: Callable[[Table], str] = lambda table: ""
    """What it may get wrong on these flows, if anything."""

    @classmethod
    def of(cls, model: type[Model]) -> Self:
        return cls(model.label, model, model.device)


@dataclass(frozen=True)
class Backend:
    name: str
    about: str
    stages: Mapping[str, Stage]
    falls_back_to: "Backend | None" = None
    obstacle: Callable[[], str | None] = lambda: None
    """Why it cannot run here and how to get it, or None if it can."""
    avoided: Mapping[str, str] = field(default_factory=dict)
    """Stages of its own that are left to the fallback, and why."""

    def stage(self, name: str) -> Stage:
        if name in self.avoided and self.falls_back_to:
            why = f"{self.falls_back_to.name} ran {name}, because {self.avoided[name]}"
            return replace(self.falls_back_to.stage(name), fallback=why)
        owner = self
        while name not in owner.stages and owner.falls_back_to:
            owner = owner.falls_back_to
        lent = "" if owner is self else f"{self.name} has no {name} of its own; {owner.name} ran it"
        return replace(owner.stages[name], fallback=lent)

    def risks(self, table: Table, selections: list[Spec], models: list[Spec]) -> dict[str, str]:
        """By stage, what those that a study uses may get wrong on its flows."""
        used = {stage.label for spec in selections for stage in self.selection_stages(spec)}
        used |= {self.stage(spec.steps[0].name).label for spec in models}
        found = {name: own.risk(table) for name, own in self.stages.items() if own.label in used}
        return {name: risk for name, risk in found.items() if risk}

    def encoder(self, model: Model) -> Stage:
        """The stage that encodes rows where ``model`` runs, so that they travel at most once."""
        stage = self.stage("encode")
        if stage.device() == model.device() or not self.falls_back_to:
            return stage
        return self.falls_back_to.encoder(model)

    def model(self, spec: Spec, seed: int) -> Model:
        (step,) = spec.steps
        return _seeded(self.stage(step.name).run(**step.options), seed)

    def selector(self, spec: Spec, seed: int) -> Selector:
        steps = [_seeded(self._selector(step), seed) for step in spec.steps]
        return Chain(steps) if steps[1:] else steps[0]

    def selection_stages(self, spec: Spec) -> list[Stage]:
        """The stages that a selection's steps use."""
        stages = []
        for step in spec.steps:
            kind = SELECTORS[step.name]
            if not (needs := kind.needs(step.options)):
                stages.append(Stage(kind.label, None))
            for need in needs:
                if need in SELECTORS:
                    stages += self.selection_stages(parse_selections([need])[0])
                else:
                    stages.append(self.stage(need.partition(":")[0]))
        return list({stage.label: stage for stage in stages}.values())

    def _selector(self, step: Step) -> Selector:
        kind = SELECTORS[step.name]
        if not (engines := tuple(map(self._engine, kind.needs(step.options)))):
            return kind(**step.options)
        return kind(**step.options, engine=engines if engines[1:] else engines[0])

    def _engine(self, need: str) -> Any:
        if need in SELECTORS:
            return self.selector(parse_selections([need])[0], 0)
        if need.partition(":")[0] in MODELS:
            return self.model(parse_models([need])[0], 0)
        return self.stage(need).run


def _seeded(estimator: Any, seed: int) -> Any:
    return estimator.set_params(random_state=seed) if estimator.seeded else estimator
