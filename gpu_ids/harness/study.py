"""What to compare, and how."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from numbers import Integral, Real
from typing import Self

from gpu_ids.backends import BACKENDS, Backend, Spec, get_backend, parse_models, parse_selections
from gpu_ids.errors import InputError, nearest_name
from gpu_ids.harness.hard_splits import SPLITS
from gpu_ids.prepare.encoding import SCALINGS
from gpu_ids.threads import thread_count

BASELINE = "all"
DEFAULT_SELECT = ("forest:k=10", "info-gain:k=10", "random:k=10")
DEFAULT_MODELS = ("random-forest", "knn", "kmeans", "som")
_WHOLE = {
    "folds": (2, 1000),
    "repeats": (1, 1000),
    "draws": (0, 1000),
    "seed": (0, 2**32 - 1),
    "threads": (1, 1024),
    "sample": (2, 10**12),
}


@dataclass(frozen=True)
class Study:
    """The options of ``gpu-ids bench``. A wrong one is refused here, before any work."""

    select: Sequence[str] = DEFAULT_SELECT
    models: Sequence[str] = DEFAULT_MODELS
    backends: Sequence[str] = ("auto",)
    folds: int | None = None
    holdout: float | None = None
    has_test: bool = False
    split: str | None = None
    draws: int = 0
    repeats: int | None = None
    multiclass: bool = False
    scaling: str = "log"
    margin: float = 0.01
    fpr_margin: float = 0.005
    seed: int = 0
    threads: int | None = None
    balance: bool = False
    sample: int | None = None
    time_limit: float | None = None
    only: Sequence[tuple[str, str]] = ()
    """For a recipe: the pairs of selection and model to run, beside each model's baseline."""
    as_published: bool = False
    """For a recipe: cleaning and selection see every row, and copies of rows and columns stay."""
    avoided: Mapping[str, Mapping[str, str]] | None = None
    """Once the flows are known: the stages that auto's backend leaves to the next, and why."""

    def __post_init__(self) -> None:
        for name in ("select", "models", "backends"):
            given = getattr(self, name)
            object.__setattr__(self, name, (given,) if isinstance(given, str) else tuple(given))
        if not (self.models and self.backends):
            raise InputError("a study needs a model and a backend. See gpu-ids list.")
        self.selection_specs(), self.model_specs()
        for name, (least, most) in _WHOLE.items():
            value = getattr(self, name)
            if value is not None and not (
                isinstance(value, Integral) and least <= int(value) <= most
            ):
                raise InputError(
                    f"--{name} must be a whole number from {least} to {most:,}, not {value!r}."
                )
        for name in ("holdout", "margin", "fpr_margin"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and 0 < float(value) < 1):
                flag = name.replace("_", "-")
                raise InputError(f"--{flag} must be a fraction between 0 and 1, not {value!r}.")
        limit = self.time_limit
        if limit is not None and not (isinstance(limit, Real) and 0 < float(limit) < math.inf):
            raise InputError(f"--time-limit must be a number of seconds above 0, not {limit!r}.")
        if self.scaling not in SCALINGS:
            remedy = nearest_name(self.scaling, SCALINGS)
            raise InputError(f"no --scaling is called '{self.scaling}'. {remedy}")
        if self.split is not None and self.split not in SPLITS:
            raise InputError(
                f"no --split is called '{self.split}'. {nearest_name(self.split, SPLITS)}"
            )
        if (
            sum(given is not None for given in (self.folds, self.holdout, self.split))
            + self.has_test
            > 1
        ):
            raise InputError(
                "--folds, --holdout, --test and --split each split the data. Give only one."
            )

    @property
    def single_split(self) -> bool:
        """Whether every fit has the same test rows."""
        return self.holdout is not None or self.has_test or self.split == "time"

    def backend(self, name: str) -> Backend:
        """As this study uses it. Whether it can run here is not checked."""
        return replace(BACKENDS[name], avoided=(self.avoided or {}).get(name, {}))

    def selection_specs(self) -> list[Spec]:
        return parse_selections([BASELINE, *self.select])

    def selections_for(self, model: str) -> list[str]:
        wanted = {BASELINE, *(selection for selection, own in self.only if own == model)}
        return [selection for selection in self.select if selection in wanted or not self.only]

    def model_specs(self) -> list[Spec]:
        return parse_models(self.models)

    def check_libraries(self) -> None:
        for spec in (*self.selection_specs(), *self.model_specs()):
            for library in spec.libraries():
                if not find_spec(library):
                    raise InputError(
                        f"{spec.text} needs {library}, which is not installed. "
                        f"Run pip install {library}."
                    )

    def settled(self) -> Self:
        """Spelt out for this machine, with ``auto`` decided."""
        self.check_libraries()
        backends = [get_backend(name).name for name in self.backends]
        return self.spelt_out(backends, self.threads or thread_count())

    def spelt_out(self, backends: Sequence[str], threads: int) -> Self:
        """The same study with every default and sweep written down."""
        return replace(
            self,
            select=[spec.text for spec in self.selection_specs()],
            models=[spec.text for spec in self.model_specs()],
            backends=list(dict.fromkeys(backends)),
            folds=None if self.single_split or self.split else int(self.folds or 5),
            repeats=int(self.repeats or (5 if self.single_split else 1)),
            seed=int(self.seed),
            threads=int(threads),
        )
