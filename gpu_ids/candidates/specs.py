"""Specs such as ``knn:k=3``, ``chi2:min=0.5+forest:k=5/10`` and ``my_paper.MRMR:k=5``."""

import ast
import inspect
import re
from contextlib import suppress
from itertools import accumulate, product
from typing import Any, NamedTuple

from sklearn.base import clone

from gpu_ids.candidates.candidate import KNOWN, MODEL, SELECTOR, Candidate, Step
from gpu_ids.candidates.objects import Portable, check_fit_for, identity_of, imported
from gpu_ids.data.lists import MAX_DEPTH
from gpu_ids.errors import InputError, describe, nearest_name, printable
from gpu_ids.models.foreign import WithCodes

_IMPORT_PATH = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)+")
_SIZES = ("k", "votes", "min", "n_components", "n_features_to_select", "max_features")
_WORDS = {"true": True, "false": False, "none": None}


class _Link(NamedTuple):
    step: Step
    text: str
    family: str


def parse(text: str, role: str, may_import: bool = True) -> list[Candidate]:
    """A candidate for each value of each sweep. Nothing is imported unless ``may_import``."""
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
    first, *others = parse(text, role, may_import)
    if others:
        raise InputError(f"'{text}' is a sweep of {1 + len(others)} specs. Give one value.")
    return first


def foreign_step(estimator: Any, role: str) -> Step:
    check_fit_for(estimator, role)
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
    """At each mark that is outside brackets and quotes."""
    pieces, depth, start = [], 0, 0
    for token in re.finditer(rf"""'[^']*'|"[^"]*"|[(\[{{)\]}}]|(?P<mark>{mark})""", text):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if token["mark"] and not depth:
            pieces.append(text[start : token.start()])
            start = token.end()
    return [piece.strip() for piece in (*pieces, text[start:])]


def _links(text: str) -> list[str]:
    """Split a chain at each + that is not part of a number, an option or a listed column's name."""
    links: list[str] = []
    for piece in re.split(r"\+(?!\d)", text):
        name, colon, _ = (part.strip() for part in piece.partition(":"))
        starts_link = name in KNOWN[SELECTOR] or bool(colon and _IMPORT_PATH.fullmatch(name))
        if links and links[-1].lstrip().startswith("list:"):
            goes_on = not starts_link
        else:
            goes_on = bool(links) and links[-1].count("(") > links[-1].count(")")
        links[-1 if goes_on else len(links) :] = [f"{links[-1]}+{piece}" if goes_on else piece]
    return links


def _sweep(text: str, role: str, may_import: bool) -> list[_Link]:
    name, _, rest = (part.strip() for part in text.partition(":"))
    is_path = bool(_IMPORT_PATH.fullmatch(name))
    if is_path and not may_import:
        raise InputError(f"'{name}' is not one of gpu-ids's own {role}s.")
    if not is_path and name not in KNOWN[role]:
        raise InputError(f"no {role} is called '{name}'. {nearest_name(name, KNOWN[role])}")
    if name == "list":
        if not (names := tuple(filter(None, map(str.strip, rest.split(","))))):
            raise InputError(f"'{text}' names no feature. Write it as list:src_bytes,flag.")
        return [_Link(Step(name, {"names": names}), text, text)]

    choices, links = _choices(text, rest), []
    for values in product(*choices.values()):
        typed = dict(zip(choices, values, strict=True))
        if is_path:
            step = foreign_step(_instance(text, name, typed), role)
        else:
            step = Step(name, _options(text, name, role, typed, may_import))
        is_sweep = any(values[1:] for values in choices.values())
        spelt = _spelt(name, typed) if is_sweep else text
        sized = {key: value for key, value in typed.items() if key not in _SIZES}
        links.append(_Link(step, spelt, _spelt(name, sized)))
    return links


def _spelt(name: str, typed: dict[str, str]) -> str:
    return f"{name}:{','.join(f'{key}={value}' for key, value in typed.items())}".rstrip(":")


def _choices(text: str, rest: str) -> dict[str, list[str]]:
    """Each option's values, as they were typed."""
    choices: dict[str, list[str]] = {}
    for item in filter(None, _split(rest, ",")):
        key, _, values = (part.strip() for part in item.partition("="))
        if (key := key.replace("-", "_")) in choices:
            raise InputError(f"'{text}': {key} is given twice. For a sweep, write {key}=1/2.")
        choices[key] = _split(values, "/")
    return choices


def _options(text: str, name: str, role: str, typed: dict[str, str], may_import: bool) -> Any:
    kind = KNOWN[role][name]
    takes, options = [*kind.options, *(["model"] if kind.default_model else [])], {}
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
            remedy = nearest_name(key, takes) if takes else f"Write just '{name}'."
            if kind.default_model and ":" in inner:
                remedy += f" If it is the model's, write model=({inner},{key}={value})."
            raise InputError(f"'{text}': {name} has no option '{key}'. {remedy}")
    return options | (
        {"estimator": parse_one(inner, MODEL, may_import)} if kind.default_model else {}
    )


def _without_brackets(value: str) -> str:
    return value[1:-1].strip() if value.startswith("(") and value.endswith(")") else value


def _instance(text: str, path: str, typed: dict[str, str]) -> Any:
    found, arguments = imported(path), {key: _value(text, value) for key, value in typed.items()}
    if not (hasattr(found, "fit") or found is WithCodes):
        raise InputError(f"'{path}' is not an estimator. Name a class that has fit.")
    try:
        if isinstance(found, type):
            return found(**arguments)
        return clone(found).set_params(**arguments) if arguments else found
    except Exception as error:
        raise InputError(f"'{text}': {error}. Check its options.") from error


def _value(text: str, typed: str) -> Any:
    """A Python literal, the import path of an estimator or a function in brackets, or else text."""
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(typed)
    path, _, rest = (part.strip() for part in _without_brackets(typed).partition(":"))
    if typed.startswith("(") and _IMPORT_PATH.fullmatch(path):
        if not rest and inspect.isfunction(found := imported(path)):
            return found
        inner = {key: "/".join(values) for key, values in _choices(text, rest).items()}
        return _instance(text, path, inner)
    return _WORDS.get(typed.casefold(), typed)
