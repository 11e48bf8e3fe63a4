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
    """One implementation of a step of a study, such as cleaning or fitting a model."""

    label: str
    run: Any
    """The function that runs the stage or, for a model, its class."""
    device: Callable[[], Device] = lambda: HOST
    fallback: str = ""
    """A note for the results, if the stage was borrowed from another backend."""
    risk: Callable[[Table], str] = lambda table: ""
    """A function that warns of what this implementation may get wrong on a table, or returns ""."""
    name: str = ""

    @classmethod
    def of(cls, model: type[Model]) -> Self:
        return cls(model.label, model, model.device)


@dataclass(frozen=True)
class Backend:
    """A named set of stages. A stage that it lacks comes from ``falls_back_to``."""

    name: str
    about: str
    stages: Mapping[str, Stage]
    falls_back_to: "Backend | None" = None
    obstacle: Callable[[], str | None] = lambda: None
    """A function that says why the backend cannot run here, or returns None if it can."""
    avoided: Mapping[str, str] = field(default_factory=dict)
    """The backend's own stages that are left to the fallback, each with the reason."""

    def stage(self, name: str) -> Stage:
        """The named stage from the first backend in the fallback chain that has it."""
        if name in self.avoided and self.falls_back_to:
            why = f"{self.falls_back_to.name} ran {name}, because {self.avoided[name]}"
            return replace(self.falls_back_to.stage(name), fallback=why)
        owner = self
        while name not in owner.stages and owner.falls_back_to:
            owner = owner.falls_back_to
        note = "" if owner is self else f"{self.name} has no {name} of its own; {owner.name} ran it"
        return replace(owner.stages[name], fallback=note, name=name)

    def device(self) -> Device:
        """The device on which this backend keeps a study's table."""
        return self.stage("clean").device()

    def model(self, name: str, **options: Any) -> Model:
        return self.stage(name).run(**options)

    def selector(self, name: str, **options: Any) -> Selector:
        """Build a selector, passing it the stages that it needs as its ``engine``."""
        kind = SELECTORS[name]
        if not (engines := tuple(map(self._engine, kind.needs))):
            return kind(**options)
        return kind(**options, engine=engines if len(engines) > 1 else engines[0])

    def selector_stages(self, name: str) -> list[Stage]:
        """The stages that the named selector runs on this backend."""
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
