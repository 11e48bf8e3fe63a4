"""A backend: a table from stage to implementation, with a fallback for the stages it lacks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from gpu_ids.device import HOST, Device
from gpu_ids.models import MODELS, Model
from gpu_ids.pipeline.table import Table
from gpu_ids.selection import SELECTORS, Selector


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
    name: str = ""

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
        return replace(owner.stages[name], fallback=lent, name=name)

    def device(self) -> Device:
        """Where it keeps a study's table."""
        return self.stage("clean").device()

    def model(self, name: str, **options: Any) -> Model:
        return self.stage(name).run(**options)

    def selector(self, name: str, **options: Any) -> Selector:
        kind = SELECTORS[name]
        if not (engines := tuple(map(self._engine, kind.needs))):
            return kind(**options)
        return kind(**options, engine=engines if engines[1:] else engines[0])

    def selector_stages(self, name: str) -> list[Stage]:
        stages = [
            stage
            for need in SELECTORS[name].needs
            for stage in (self.selector_stages(need) if need in SELECTORS else [self.stage(need)])
        ]
        return stages or [Stage(SELECTORS[name].label, None)]

    def _engine(self, need: str) -> Any:
        if need in SELECTORS:
            return self.selector(need)
        return self.model(need) if need in MODELS else self.stage(need).run
