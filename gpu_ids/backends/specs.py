"""Specs such as ``knn:k=3`` and ``chi2:min=0.5+forest:k=5/10``, checked before any work."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from gpu_ids.errors import InputError, nearest_name
from gpu_ids.models import MODELS
from gpu_ids.prepare.estimator import Estimator
from gpu_ids.selection import SELECTORS

_LENGTHS = ("trees", "epochs", "iterations", "rounds")


@dataclass(frozen=True)
class Step:
    text: str
    name: str
    options: dict[str, Any]


@dataclass(frozen=True)
class Spec:
    """One model, or one chain of selectors."""

    steps: tuple[Step, ...]

    @property
    def text(self) -> str:
        return "+".join(step.text for step in self.steps)

    def brief(self) -> "Spec":
        """The same with few trees or rounds: enough to compile what it runs."""

        def shortened(step: Step) -> Step:
            takes = (MODELS.get(step.name) or SELECTORS[step.name]).options
            return replace(
                step, options=step.options | {key: 2 for key in _LENGTHS if key in takes}
            )

        return Spec(tuple(map(shortened, self.steps)))

    def libraries(self) -> set[str]:
        """Those that are imported only once it runs."""
        inner = parse_models(s.options["model"] for s in self.steps if "model" in s.options)
        steps = [*self.steps, *(spec.steps[0] for spec in inner)]
        return {name for s in steps for name in (MODELS.get(s.name) or SELECTORS[s.name]).requires}


def parse_models(texts: Iterable[str]) -> list[Spec]:
    """A spec for each value of each sweep, once each."""
    return _once(Spec((step,)) for text in texts for step in _sweep(text, "model", MODELS))


def parse_selections(texts: Iterable[str]) -> list[Spec]:
    return _once(
        Spec(steps)
        for text in texts
        for steps in product(*(_sweep(link, "selector", SELECTORS) for link in _links(text)))
    )


def _once(specs: Iterable[Spec]) -> list[Spec]:
    return list({spec.text: spec for spec in specs}.values())


def _links(text: str) -> list[str]:
    """Split a chain at each + that is not part of a number or of a listed column's name."""
    links: list[str] = []
    for piece in re.split(r"\+(?!\d)", text):
        starts_selector = piece.partition(":")[0].strip() in SELECTORS
        if links and links[-1].lstrip().startswith("list:") and not starts_selector:
            links[-1] += f"+{piece}"
        else:
            links.append(piece)
    return links


def _sweep(text: str, kind: str, known: Mapping[str, type[Estimator]]) -> list[Step]:
    text = text.strip()
    name, _, rest = (part.strip() for part in text.partition(":"))
    if name not in known:
        raise InputError(f"no {kind} is called '{name}'. {nearest_name(name, known)}")
    items = [item.strip() for item in rest.split(",") if item.strip()]
    if name == "list":
        if not items:
            raise InputError(f"'{text}' names no feature. Write it as list:src_bytes,flag.")
        return [Step(text, name, {"names": tuple(items)})]

    options, choices = known[name].options, {}
    for item in items:
        key, _, values = (part.strip() for part in item.partition("="))
        key = key.replace("-", "_")
        if key not in options:
            remedy = nearest_name(key, options) if options else f"Write just '{name}'."
            raise InputError(f"'{text}': {name} has no option '{key}'. {remedy}")
        if key in choices:
            raise InputError(f"'{text}': {key} is given twice. For a sweep, write {key}=1/2.")
        try:
            choices[key] = [
                (v, options[key].parse(key, v)) for v in map(str.strip, values.split("/"))
            ]
        except ValueError as error:
            raise InputError(f"'{text}': {error}") from None
    steps = []
    for picks in product(*choices.values()):
        chosen = dict(zip(choices, picks, strict=True))
        spelt = f"{name}:" + ",".join(f"{key}={typed}" for key, (typed, _) in chosen.items())
        if "model" in chosen:
            parse_models([chosen["model"][1]])
        values_by_key = {key: value for key, (_, value) in chosen.items()}
        steps.append(Step(spelt if "/" in rest else text, name, values_by_key))
    return steps
