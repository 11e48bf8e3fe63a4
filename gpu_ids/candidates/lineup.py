"""A study's selections and models, by label, from whatever the user gave."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any, Self, TypeAlias

from gpu_ids.candidates.candidate import MODEL, SELECTOR, Candidate
from gpu_ids.candidates.objects import label_of
from gpu_ids.candidates.specs import foreign_step, parse, parse_one
from gpu_ids.errors import InputError, join_truncated, printable
from gpu_ids.study_options import BASELINE, BENIGN_MODELS

Given: TypeAlias = Any
"""What a user may pass: a spec or an estimator, a list of them, or a dict of them by label."""


@dataclass(frozen=True)
class Lineup:
    """The selections and the models that a study compares, each by its label."""

    selections: dict[str, Candidate]
    """The feature selections, starting with the baseline that keeps all features."""
    models: dict[str, Candidate]

    @classmethod
    def of(cls, select: Given, models: Given) -> Self:
        baseline, given = candidates_of(BASELINE, SELECTOR), candidates_of(select, SELECTOR)
        if given.get(BASELINE, baseline[BASELINE]) != baseline[BASELINE]:
            raise InputError(f"the label '{BASELINE}' is the baseline's. Choose another.")
        if not (found := candidates_of(models, MODEL)):
            raise InputError("a study needs a model. See gpu-ids list.")
        return cls(baseline | given, found)

    def with_reference(self, against: str) -> tuple[Self, str]:
        """Make sure that the lineup has the selection that ``--against`` names.

        Returns the lineup, extended if necessary, and that selection's label.
        """
        if against in self.selections:
            return self, against
        try:
            wanted = parse_one(against, SELECTOR)
        except InputError as error:
            labels = join_truncated(self.selections)
            raise InputError(f"--against is a spec or a label ({labels}): {error}") from None
        label = next((k for k, each in self.selections.items() if each == wanted), wanted.label)
        selections = dict(self.selections)
        selections.setdefault(label, wanted)
        return replace(self, selections=selections), label

    def check_benign_only(self) -> None:
        """Refuse any model that cannot be trained on benign flows alone."""
        for label, model in self.models.items():
            if not model.example().learns_from_benign:
                raise InputError(
                    f"{label} needs attacks to learn from. With --benign-only, use "
                    f"{', '.join(BENIGN_MODELS)} or one of scikit-learn's outlier detectors."
                )

    def every(self) -> list[Candidate]:
        return [*self.selections.values(), *self.models.values()]

    def check_libraries(self) -> None:
        """Refuse a candidate whose library is not installed, before any work starts."""
        for candidate in self.every():
            for library in candidate.libraries():
                if not find_spec(library):
                    raise InputError(
                        f"{candidate.label} needs {library}, which is not installed. "
                        f"Run pip install {library}."
                    )


def candidates_of(given: Given, role: str) -> dict[str, Candidate]:
    """Turn what the user gave into candidates, keyed by unique labels."""
    if isinstance(given, Mapping):
        return dict(_labelled(label, item, role) for label, item in given.items())
    is_one = isinstance(given, str) or hasattr(given, "fit") or not isinstance(given, Iterable)
    found: dict[str, Candidate] = {}
    items = [given] if is_one else given
    for item in items:
        for candidate in _expand(item, role):
            # Two objects may print alike and still differ, so later ones get a number.
            label = candidate.label
            number = 1
            while label in found and found[label] != candidate:
                number += 1
                label = f"{candidate.label} ({number})"
            found[label] = replace(candidate, label=label)
    return found


def _expand(item: Any, role: str) -> list[Candidate]:
    """The candidates for one spec or estimator. A sweep gives several."""
    if isinstance(item, str):
        return parse(item, role)
    return [Candidate(role, (foreign_step(item, role),), printable(label_of(item)))]


def _labelled(label: Any, item: Any, role: str) -> tuple[str, Candidate]:
    if not isinstance(label, str) or not label.strip() or label != printable(label):
        raise InputError(f"a {role}'s label must be printable text, not {label!r}.")
    first, *others = _expand(item, role)
    if others:
        raise InputError(f"'{label}' would name all of the sweep '{item}'. Give it in a list.")
    return label, replace(first, label=label)
