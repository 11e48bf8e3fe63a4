"""One model, or one chain of selectors, that can be built on any backend with any seed."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from gpu_ids.backends import BACKENDS, Backend, Stage
from gpu_ids.candidates.objects import Portable
from gpu_ids.models import MODELS
from gpu_ids.models.foreign import ForeignModel, seeded_clone
from gpu_ids.pipeline.estimator import Estimator
from gpu_ids.selection import SELECTORS
from gpu_ids.selection.chain import Chain
from gpu_ids.selection.foreign import ForeignSelector

MODEL, SELECTOR = "model", "selector"
KNOWN: dict[str, Mapping[str, type[Estimator]]] = {MODEL: MODELS, SELECTOR: SELECTORS}
_LENGTHS = ("trees", "epochs", "iterations", "rounds")


@dataclass(frozen=True)
class Description:
    """What a run stores of a candidate: plain data, which is read without importing anything."""

    spec: str | None
    """None for a Python object."""
    steps: tuple[str, ...]
    """Their names, or for the user's own their classes."""
    family: str
    """Shared by the sizes of a sweep."""
    foreign: tuple[str, ...]
    """Each estimator of the user's in it, with its parameters and a digest of its code."""

    @property
    def is_ours(self) -> bool:
        """Whether its spec builds it again with nothing imported."""
        return self.spec is not None and not self.foreign

    @property
    def is_random(self) -> bool:
        """Whether each fit keeps features of its own, drawn by chance."""
        return "random" in self.steps

    @property
    def is_chance(self) -> bool:
        """Whether it is nothing but such a draw: what a real selector has to beat."""
        return self.steps == ("random",)


@dataclass(frozen=True)
class Step:
    """One of ours, by its name and options; or the user's own ``estimator``."""

    name: str
    options: dict[str, Any] = field(default_factory=dict)
    """Under ``estimator`` there may be a candidate."""
    estimator: Portable | None = None


@dataclass(frozen=True)
class Candidate:
    """Two are equal if they build the same thing, however they were written."""

    role: str
    steps: tuple[Step, ...]
    label: str = field(compare=False)
    spec: str | None = field(default=None, compare=False)
    family: str = field(default="", compare=False)

    @property
    def description(self) -> Description:
        names = tuple(step.name for step in self.steps)
        return Description(self.spec, names, self.family or self.label, self._foreign())

    def build(self, backend: Backend, seed: int) -> Any:
        """A new, unfitted ``Model`` or ``Selector``."""
        built = [seeded_clone(self._built(step, backend), seed) for step in self.steps]
        return Chain(built) if built[1:] else built[0]

    def for_warm_up(self) -> "Candidate":
        """The same with few trees or rounds: enough to compile what it runs."""

        def shortened(step: Step) -> Step:
            takes = () if step.estimator else KNOWN[self.role][step.name].options
            short = {key: 2 for key in _LENGTHS if key in takes}
            return replace(step, options=step.options | short)

        return replace(self, steps=tuple(map(shortened, self.steps)))

    def last(self) -> "Candidate":
        """The end of its chain."""
        return replace(self, steps=self.steps[-1:])

    def stages(self, backend: Backend) -> list[Stage]:
        """What runs it there."""
        stages = []
        for step in self.steps:
            if step.estimator:
                stages.append(Stage(self._built(step, backend).label, None))
            elif self.role == MODEL:
                stages.append(backend.stage(step.name))
            elif inner := step.options.get("estimator"):
                needs = SELECTORS[step.name].needs
                stages += [*inner.stages(backend), *map(backend.stage, needs)]
            else:
                stages += backend.selector_stages(step.name)
        return list({stage.label: stage for stage in stages}.values())

    def libraries(self) -> set[str]:
        """Those that are imported only once it runs."""
        kinds = (KNOWN[self.role][step.name] for step in self.steps if not step.estimator)
        ours = {name for kind in kinds for name in kind.requires}
        return ours.union(*(inner.libraries() for inner in self._inner()))

    def example(self) -> Any:
        """One to ask about its traits, and not to fit."""
        return self.build(BACKENDS["cpu"], 0)

    def _built(self, step: Step, backend: Backend) -> Estimator:
        if step.estimator and isinstance(step.estimator.value, Estimator):
            return step.estimator.value
        if step.estimator:
            return (ForeignModel if self.role == MODEL else ForeignSelector)(step.estimator.value)
        if self.role == MODEL:
            return backend.model(step.name, **step.options)
        inner = step.options.get("estimator")
        built = {"estimator": inner.build(backend, 0)} if inner else {}
        return backend.selector(step.name, **step.options | built)

    def _inner(self) -> list["Candidate"]:
        return [step.options["estimator"] for step in self.steps if "estimator" in step.options]

    def _foreign(self) -> tuple[str, ...]:
        outer = (step.estimator.identity for step in self.steps if step.estimator)
        return *outer, *(identity for inner in self._inner() for identity in inner._foreign())
