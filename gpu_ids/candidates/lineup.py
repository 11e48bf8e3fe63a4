"""A study's selections and models, by label, from whatever the user gave."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any, Self, TypeAlias

from gpu_ids.candidates.candidate import MODEL, SELECTOR, Candidate
from gpu_ids.candidates.objects import label_of
from gpu_ids.candidates.specs import foreign_step, parse
from gpu_ids.errors import InputError, join_truncated, printable
from gpu_ids.selection.foreign import SIZE_PARAMETERS
from gpu_ids.study_options import BASELINE, BENIGN_MODELS

Given: TypeAlias = Any
"""What a user may pass: a spec or an estimator, a list of them, or a dict of them by label."""
_NAMED_SPEC = re.compile(r"([^:=]+)=(.+)", re.DOTALL)
"""A spec with a name before it, such as ``Ours=forest:k=5``."""
_SIZE_ARGUMENT = re.compile(rf"(, |(?<=\())({'|'.join(SIZE_PARAMETERS)})=\d+(?=[,)])")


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
        """Make sure that the lineup has the selection, or the sweep, that ``--against`` names.

        Returns the lineup, extended if necessary, and the selection's label or the sweep's family.
        """
        families = [each.description.family for each in self.selections.values()]
        if against in self.selections or families.count(against) > 1:
            return self, against
        try:
            wanted = parse(against, SELECTOR)
        except InputError as error:
            labels = join_truncated(self.selections)
            raise InputError(f"--against is a spec or a label ({labels}): {error}") from None
        selections = dict(self.selections)
        labels_of_wanted = []
        for candidate in wanted:
            same = (label for label, each in selections.items() if each == candidate)
            labels_of_wanted.append(next(same, candidate.label))
            selections.setdefault(labels_of_wanted[-1], candidate)
        lineup = replace(self, selections=selections)
        if len(wanted) == 1:
            return lineup, labels_of_wanted[0]
        swept = {selections[label].description.family for label in labels_of_wanted}
        if len(swept) > 1:
            raise InputError(
                f"--against '{against}' may sweep only the size. Give one value of the rest."
            )
        return lineup, swept.pop()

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
    found: dict[str, Candidate] = {}
    for name, items in _by_name(given):
        candidates = [candidate for item in items for candidate in _expand(item, role)]
        for candidate in candidates if name is None else _named(name, candidates, role):
            # Two objects may print alike and still differ, so later ones get a number.
            numbered = candidate
            number = 1
            while numbered.label in found and found[numbered.label] != candidate:
                number += 1
                numbered = replace(
                    candidate,
                    label=f"{candidate.label} ({number})",
                    family=f"{candidate.description.family} ({number})",
                )
            found[numbered.label] = numbered
    return found


def _by_name(given: Given) -> list[tuple[Any, list[Any]]]:
    """Group the specs and estimators by the user's name for them, or else under None."""
    if isinstance(given, Mapping):
        return [
            (name if name is not None else "", _as_list(items)) for name, items in given.items()
        ]
    groups: list[tuple[Any, list[Any]]] = []
    named: dict[str, list[Any]] = {}
    for item in _as_list(given):
        if isinstance(item, str) and (match := _NAMED_SPEC.fullmatch(item)):
            name = match[1].strip()
            if name not in named:
                groups.append((name, named.setdefault(name, [])))
            named[name].append(match[2].strip())
        else:
            groups.append((None, [item]))
    return groups


def _as_list(given: Given) -> list[Any]:
    is_one = isinstance(given, str) or hasattr(given, "fit") or not isinstance(given, Iterable)
    return [given] if is_one else list(given)


def _expand(item: Any, role: str) -> list[Candidate]:
    """The candidates for one spec or estimator. A sweep gives several."""
    if isinstance(item, str):
        return parse(item, role)
    label = printable(label_of(item))
    family = _SIZE_ARGUMENT.sub("", label).replace("(, ", "(") if role == SELECTOR else label
    return [Candidate(role, (foreign_step(item, role),), label, family=family)]


def _named(name: Any, candidates: list[Candidate], role: str) -> list[Candidate]:
    """Give candidates the user's name. Those of a sweep are told apart by their sizes."""
    if not isinstance(name, str) or not name.strip() or name != printable(name):
        raise InputError(f"a {role}'s label must be printable text, not {name!r}.")
    if len(candidates) == 1:
        return [replace(candidates[0], label=name, family=name)]
    sizes = [candidate.size for candidate in candidates]
    if not sizes or None in sizes or len(set(sizes)) < len(sizes):
        raise InputError(
            f"'{name}' can name one {role}, or a sweep of selections that each have another size. "
            "Give the others names of their own."
        )
    return [
        replace(candidate, label=f"{name} (k = {candidate.size})", family=name)
        for candidate in candidates
    ]
