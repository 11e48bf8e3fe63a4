"""Parse specs such as ``knn:k=3``, ``chi2:min=0.5+forest:k=5/10`` and ``my_paper.MRMR:k=5``.

A spec is a name or an import path, then options. A ``+`` chains selectors, and a ``/`` sweeps an
option over several values.
"""

import ast
import inspect
import re
from contextlib import suppress
from itertools import accumulate, product
from typing import Any, NamedTuple

from sklearn.base import clone

from gpu_ids.candidates.candidate import KNOWN, MODEL, SELECTOR, Candidate, Step
from gpu_ids.candidates.objects import Portable, check_suits_role, identity_of, imported
from gpu_ids.data.lists import MAX_DEPTH
from gpu_ids.errors import InputError, describe, nearest_name, printable
from gpu_ids.models.foreign import WithCodes

_IMPORT_PATH = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)+")
_SIZE_OPTIONS = ("k", "votes", "min", "n_components", "n_features_to_select", "max_features")
_WORDS = {"true": True, "false": False, "none": None}


class _Link(NamedTuple):
    """One step of a chain, with its text and that text without the size options."""

    step: Step
    text: str
    family: str


def parse(text: str, role: str, may_import: bool = True) -> list[Candidate]:
    """Parse a spec into one candidate for each combination of swept values.

    Import paths are refused unless ``may_import`` is true.
    """
    depths = accumulate((mark in "([{") - (mark in ")]}") for mark in text)
    if max(depths, default=0) > MAX_DEPTH:
        raise InputError(
            f"'{text[:40]}...' has brackets over {MAX_DEPTH} deep, the limit. Simplify the spec."
        )
    links = _links(text) if role == SELECTOR else [text]
    candidates = []
    for chain in product(*(_sweep(link.strip(), role, may_import) for link in links)):
        steps, texts, families = zip(*chain, strict=True)
        spec = "+".join(texts)
        candidates.append(Candidate(role, steps, printable(spec), spec, "+".join(families)))
    return candidates


def parse_one(text: str, role: str, may_import: bool = True) -> Candidate:
    """Parse a spec that must not be a sweep."""
    first, *others = parse(text, role, may_import)
    if others:
        raise InputError(f"'{text}' is a sweep of {1 + len(others)} specs. Give one value.")
    return first


def foreign_step(estimator: Any, role: str) -> Step:
    """Check a user's estimator, and wrap an unfitted clone of it as a step."""
    check_suits_role(estimator, role)
    try:
        unfitted = clone(estimator, safe=False)
    except Exception as error:
        raise InputError(
            f"{type(estimator).__name__} cannot be cloned ({describe(error)}). Have its __init__ "
            "store each argument unchanged, under the same name."
        ) from error
    kind = type(unfitted)
    name = f"{kind.__module__}.{kind.__name__}"
    return Step(name, estimator=Portable(unfitted, identity_of(unfitted)))


def _split(text: str, mark: str) -> list[str]:
    """Split the text at each ``mark`` that is outside brackets and quotes."""
    pieces = []
    depth = 0
    start = 0
    for token in re.finditer(rf"""'[^']*'|"[^"]*"|[(\[{{)\]}}]|(?P<mark>{mark})""", text):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if token["mark"] and not depth:
            pieces.append(text[start : token.start()])
            start = token.end()
    return [piece.strip() for piece in (*pieces, text[start:])]


def _split_once(text: str, mark: str) -> tuple[str, str]:
    """The text before and after the first ``mark``, each stripped of spaces."""
    before, _, after = text.partition(mark)
    return before.strip(), after.strip()


def _links(text: str) -> list[str]:
    """Split a chain at each + that is not part of a number, an option or a listed column's name."""
    links: list[str] = []
    for piece in re.split(r"\+(?!\d)", text):
        name, _ = _split_once(piece, ":")
        starts_link = name in KNOWN[SELECTOR] or bool(":" in piece and _IMPORT_PATH.fullmatch(name))
        if links and links[-1].lstrip().startswith("list:"):
            continues = not starts_link
        else:
            continues = bool(links) and links[-1].count("(") > links[-1].count(")")
        if continues:
            links[-1] += f"+{piece}"
        else:
            links.append(piece)
    return links


def _sweep(text: str, role: str, may_import: bool) -> list[_Link]:
    """Parse one link of a chain into a step for each combination of its options' values."""
    name, rest = _split_once(text, ":")
    is_path = bool(_IMPORT_PATH.fullmatch(name))
    if is_path and not may_import:
        raise InputError(f"'{name}' is not one of gpu-ids's own {role}s.")
    if not is_path and name not in KNOWN[role]:
        raise InputError(f"no {role} is called '{name}'. {nearest_name(name, KNOWN[role])}")
    if name == "list":
        if not (names := tuple(filter(None, map(str.strip, rest.split(","))))):
            raise InputError(f"'{text}' names no feature. Write it as list:src_bytes,flag.")
        return [_Link(Step(name, {"names": names}), text, text)]

    choices = _choices(text, rest)
    links = []
    for values in product(*choices.values()):
        typed = dict(zip(choices, values, strict=True))
        if is_path:
            step = foreign_step(_instance(text, name, typed), role)
        else:
            step = Step(name, _options(text, name, role, typed, may_import))
        is_sweep = any(len(swept) > 1 for swept in choices.values())
        step_text = _spec_text(name, typed) if is_sweep else text
        without_sizes = {key: value for key, value in typed.items() if key not in _SIZE_OPTIONS}
        links.append(_Link(step, step_text, _spec_text(name, without_sizes)))
    return links


def _spec_text(name: str, typed: dict[str, str]) -> str:
    return f"{name}:{','.join(f'{key}={value}' for key, value in typed.items())}".rstrip(":")


def _choices(text: str, rest: str) -> dict[str, list[str]]:
    """Split ``a=1/2,b=3`` into each option's list of values, still as text."""
    choices: dict[str, list[str]] = {}
    for item in filter(None, _split(rest, ",")):
        key, values = _split_once(item, "=")
        if (key := key.replace("-", "_")) in choices:
            raise InputError(f"'{text}': {key} is given twice. For a sweep, write {key}=1/2.")
        choices[key] = _split(values, "/")
    return choices


def _options(text: str, name: str, role: str, typed: dict[str, str], may_import: bool) -> Any:
    """Convert and check the options of a built-in model or selector."""
    kind = KNOWN[role][name]
    accepted = list(kind.options)
    if kind.default_model:
        accepted.append("model")
    options = {}
    inner = kind.default_model
    for key, value in typed.items():
        if kind.default_model and key in ("model", "estimator"):
            inner = _without_brackets(value)
        elif key in kind.options:
            try:
                options[key] = kind.options[key].parse(key, value)
            except ValueError as error:
                raise InputError(f"'{text}': {error}") from None
        else:
            remedy = nearest_name(key, accepted) if accepted else f"Write just '{name}'."
            if kind.default_model and ":" in inner:
                remedy += f" If it is the model's, write model=({inner},{key}={value})."
            raise InputError(f"'{text}': {name} has no option '{key}'. {remedy}")
    if kind.default_model:
        options["estimator"] = parse_one(inner, MODEL, may_import)
    return options


def _without_brackets(value: str) -> str:
    return value[1:-1].strip() if value.startswith("(") and value.endswith(")") else value


def _instance(text: str, path: str, typed: dict[str, str]) -> Any:
    """Import a user's class or instance, and give it the options of the spec."""
    found = imported(path)
    arguments = {key: _value(text, value) for key, value in typed.items()}
    if not (hasattr(found, "fit") or found is WithCodes):
        raise InputError(f"'{path}' is not an estimator. Name a class that has fit.")
    try:
        if isinstance(found, type):
            return found(**arguments)
        return clone(found).set_params(**arguments) if arguments else found
    except Exception as error:
        raise InputError(f"'{text}': {error}. Check its options.") from error


def _value(text: str, typed: str) -> Any:
    """Parse an option's value: a Python literal, an import path in brackets, or else plain text."""
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(typed)
    path, rest = _split_once(_without_brackets(typed), ":")
    if typed.startswith("(") and _IMPORT_PATH.fullmatch(path):
        if not rest and inspect.isfunction(found := imported(path)):
            return found
        inner = {key: "/".join(values) for key, values in _choices(text, rest).items()}
        return _instance(text, path, inner)
    return _WORDS.get(typed.casefold(), typed)
