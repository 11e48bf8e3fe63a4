"""A candidate: a model or a chain of selectors that can be built on any backend with any seed."""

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
from gpu_ids.selection.foreign import ForeignSelector, size_parameter

MODEL, SELECTOR = "model", "selector"
KNOWN: dict[str, Mapping[str, type[Estimator]]] = {MODEL: MODELS, SELECTOR: SELECTORS}
_DURATION_OPTIONS = ("trees", "epochs", "iterations", "rounds")


@dataclass(frozen=True)
class Description:
    """What a run stores about a candidate: plain data that is read without importing anything."""

    spec: str | None
    """The text that the user wrote, or None for a Python object."""
    steps: tuple[str, ...]
    """The name of each step or, for a user's estimator, the import path of its class."""
    family: str
    """The spec without its size options, or the user's name, which all of a sweep share."""
    foreign: tuple[str, ...]
    """The identity of each user-supplied estimator: its parameters and a digest of its code."""
    size: int | None = None
    """The number of features or components that a selection is asked for, if it says."""

    @property
    def is_ours(self) -> bool:
        """Whether the candidate can be rebuilt from its spec without importing a user's code."""
        return self.spec is not None and not self.foreign

    @property
    def is_random(self) -> bool:
        """Whether a step draws features at random, so that each fit keeps different ones."""
        return "random" in self.steps

    @property
    def is_chance(self) -> bool:
        """Whether the candidate is only a random draw: the baseline for real selectors."""
        return self.steps == ("random",)


@dataclass(frozen=True)
class Step:
    """One link of a candidate: a built-in estimator's name and options, or a user's estimator."""

    name: str
    options: dict[str, Any] = field(default_factory=dict)
    """The constructor's arguments. For a wrapper, ``estimator`` holds its model's candidate."""
    estimator: Portable | None = None


@dataclass(frozen=True)
class Candidate:
    """A recipe for a model or a selection. Two are equal if they build the same thing."""

    role: str
    """``MODEL`` or ``SELECTOR``."""
    steps: tuple[Step, ...]
    label: str = field(compare=False)
    spec: str | None = field(default=None, compare=False)
    family: str = field(default="", compare=False)

    @property
    def description(self) -> Description:
        names = tuple(step.name for step in self.steps)
        return Description(self.spec, names, self.family or self.label, self._foreign(), self.size)

    @property
    def size(self) -> int | None:
        """The number of features or components that a selection's last step is asked for."""
        step = self.steps[-1]
        if self.role != SELECTOR:
            return None
        if step.estimator:
            sized = size_parameter(step.estimator.value)
            return sized[1] if sized else None
        return step.options.get("k")

    def build(self, backend: Backend, seed: int) -> Any:
        """A new, unfitted ``Model`` or ``Selector``."""
        built = [seeded_clone(self._built(step, backend), seed) for step in self.steps]
        return Chain(built) if len(built) > 1 else built[0]

    def for_warm_up(self) -> "Candidate":
        """A copy with very few trees or rounds: just enough to compile the code that it runs."""

        def shortened(step: Step) -> Step:
            accepted = () if step.estimator else KNOWN[self.role][step.name].options
            short = {key: 2 for key in _DURATION_OPTIONS if key in accepted}
            return replace(step, options=step.options | short)

        return replace(self, steps=tuple(map(shortened, self.steps)))

    def last(self) -> "Candidate":
        """A candidate made of only the last step of the chain."""
        return replace(self, steps=self.steps[-1:])

    def stages(self, backend: Backend) -> list[Stage]:
        """The implementations that run this candidate on a backend, each listed once."""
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
        """The libraries that are imported only when the candidate runs."""
        kinds = (KNOWN[self.role][step.name] for step in self.steps if not step.estimator)
        ours = {name for kind in kinds for name in kind.requires}
        return ours.union(*(inner.libraries() for inner in self._inner()))

    def example(self) -> Any:
        """An unfitted instance, for reading attributes such as ``seeded``."""
        return self.build(BACKENDS["cpu"], 0)

    def _built(self, step: Step, backend: Backend) -> Estimator:
        if step.estimator and isinstance(step.estimator.value, Estimator):
            return step.estimator.value
        if step.estimator:
            adapter = ForeignModel if self.role == MODEL else ForeignSelector
            return adapter(step.estimator.value)
        if self.role == MODEL:
            return backend.model(step.name, **step.options)
        inner = step.options.get("estimator")
        built = {"estimator": inner.build(backend, 0)} if inner else {}
        return backend.selector(step.name, **step.options | built)

    def _inner(self) -> list["Candidate"]:
        """The candidates nested in this one: the models that its wrappers search with."""
        return [step.options["estimator"] for step in self.steps if "estimator" in step.options]

    def _foreign(self) -> tuple[str, ...]:
        outer = (step.estimator.identity for step in self.steps if step.estimator)
        return *outer, *(identity for inner in self._inner() for identity in inner._foreign())
