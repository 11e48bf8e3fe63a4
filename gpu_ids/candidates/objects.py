"""Handle a user's estimator: check it, name it, identify it, and send it to other processes."""

import importlib
import inspect
import pickle
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from types import CodeType
from typing import Any

import cloudpickle
import joblib
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from gpu_ids.errors import InputError, describe, nearest_name
from gpu_ids.models.foreign import WithCodes, unwrapped

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


class Portable:
    """A user's estimator that can be sent to another process.

    It is pickled by value, so that a class defined in a notebook works too. The receiver unpickles
    it only on first use, so that a failure is reported as that unit's, and kills no worker.
    """

    def __init__(self, value: Any, identity: str, pickled: bytes = b"") -> None:
        self._value, self.identity, self._pickled = value, identity, pickled

    @property
    def value(self) -> Any:
        if self._value is None:
            _search_current_folder()
            self._value = pickle.loads(self._pickled)
        return self._value

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            self._pickled = self._pickled or cloudpickle.dumps(self._value)
        except Exception as error:
            raise InputError(
                f"{label_of(self._value)} cannot be sent to another process ({describe(error)}). "
                "Make what it holds picklable, or run without isolate, time_limit and scheduler."
            ) from error
        return Portable, (None, self.identity, self._pickled)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Portable) and self.identity == other.identity


def check_suits_role(estimator: Any, role: str) -> None:
    """Refuse an estimator that cannot serve in this role, as a model or as a selector."""
    inner = unwrapped(estimator)
    if isinstance(inner, type):
        raise InputError(f"{inner.__name__} is a class. Give an instance: {inner.__name__}().")
    needs = ("predict",) if role == "model" else ("transform", "get_support")
    if not (hasattr(inner, "fit") and any(hasattr(inner, name) for name in needs)):
        raise InputError(
            f"{label_of(inner)} is not a {role}. Give a spec, or a scikit-learn estimator that has "
            f"fit and {needs[0]}."
        )
    kind = get_tags(inner).estimator_type if isinstance(inner, BaseEstimator) else None
    if kind == "outlier_detector" and not hasattr(inner, "decision_function"):
        raise InputError(f"{label_of(inner)} cannot score new flows. Give it novelty=True.")
    if role == "model" and kind not in (None, "classifier", "outlier_detector"):
        raise InputError(f"{label_of(inner)} is a {kind.replace('_', ' ')}. Give a classifier.")


def imported(path: str) -> Any:
    """Import the object at a dotted path. Modules in the current folder are found too."""
    module_name, _, name = path.rpartition(".")
    _search_current_folder()
    try:
        module = importlib.import_module(module_name)
    except Exception as error:
        raise InputError(
            f"'{path}' cannot be imported ({describe(error)}). Install its package, or run from "
            "the folder that holds its file."
        ) from error
    if not hasattr(module, name):
        public = (known for known in dir(module) if known[0].isupper())
        raise InputError(f"{module_name} has no '{name}'. {nearest_name(name, public)}")
    return getattr(module, name)


def _search_current_folder() -> None:
    """Let this process import from the current folder, after all that is installed."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def label_of(estimator: Any) -> str:
    """A label such as scikit-learn prints: the class, and the parameters that were changed."""
    if isinstance(estimator, Pipeline):
        return "+".join(label_of(step) for _, step in estimator.steps if hasattr(step, "fit"))
    if isinstance(estimator, WithCodes):
        return f"WithCodes({label_of(estimator.estimator)})"
    if type(estimator).__repr__ is object.__repr__:
        return type(estimator).__name__
    text = re.sub(r"<function (?:\S*\.)?(\S+)>", r"\1", _ADDRESS.sub("", repr(estimator)))
    if "..." in text:  # XGBoost prints every parameter, and then cuts the list short
        with suppress(TypeError, AttributeError):
            usual = type(estimator)().get_params(deep=False)
            given = estimator.get_params(deep=False)
            changed = (f"{k}={v!r:.40}" for k, v in given.items() if repr(v) != repr(usual.get(k)))
            text = f"{type(estimator).__name__}({', '.join(changed)})"
    return " ".join(text.split())


def identity_of(value: Any) -> str:
    """Text that is the same in any process, until a parameter or the user's own code changes."""
    if isinstance(value, np.ndarray | pd.DataFrame | pd.Series):
        return f"<array {joblib.hash(value)[:8]}>"
    if isinstance(value, Mapping):
        return ", ".join(sorted(f"{key}={identity_of(item)}" for key, item in value.items()))
    if isinstance(value, list | tuple | set | frozenset):
        items = map(identity_of, value)
        return f"[{', '.join(items if isinstance(value, list | tuple) else sorted(items))}]"
    if inspect.isfunction(value) or isinstance(value, type):
        return f"{value.__qualname__}{_digest_of_code(value)}"
    if hasattr(value, "fit"):
        has_params = hasattr(value, "get_params")
        parameters = value.get_params(deep=False) if has_params else vars(value)
        return f"{identity_of(type(value))}({identity_of(parameters)})"
    return _ADDRESS.sub("", repr(value))


def _digest_of_code(defined: Any) -> str:
    """A short hash of a function's or a class's bytecode. Installed libraries are left out."""

    def parts(code: CodeType) -> list[Any]:
        constants = (
            parts(c) if isinstance(c, CodeType) else identity_of(c) for c in code.co_consts
        )
        return [code.co_code.hex(), *code.co_names, *constants]

    members = [defined]
    if isinstance(defined, type):
        members = [member for kind in defined.__mro__ for member in vars(kind).values()]
    functions = filter(inspect.isfunction, map(inspect.unwrap, filter(callable, members)))
    codes = [function.__code__ for function in functions]
    user_code = [parts(code) for code in codes if "-packages" not in code.co_filename]
    return f"#{joblib.hash(repr(user_code))[:8]}" if user_code else ""
