"""The kinds of value that an option of a study, a model or a selector may take."""

import math
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from gpu_ids.errors import InputError, nearest_name

_STANDS_FOR: dict[type, type] = {int: Integral, float: Real, str: str, bool: object}


@dataclass(frozen=True)
class Option:
    expects: str
    convert: type
    allows: Callable[[Any], bool] = lambda value: True
    choices: tuple[str, ...] = ()
    takes_ratio: bool = False
    """Whether a number may also be written as a ratio, such as 50/1000000."""

    def parse(self, key: str, text: str) -> Any:
        try:
            value = _ratio(text) if self.takes_ratio and "/" in text else self.convert(text)
            if self.allows(value):
                return value
        except (ValueError, ZeroDivisionError):
            pass
        raise InputError(self._refusal(key, text))

    def check(self, key: str, value: Any) -> Any:
        """A Python value, as the plain type. Only a ratio may be text, and only a bool a switch."""
        if self.takes_ratio and isinstance(value, str) and "/" in value:
            return self.parse(key, value)
        is_bool = type(value).__name__ == "bool"  # NumPy's too
        fits = isinstance(value, _STANDS_FOR[self.convert]) and is_bool == (self.convert is bool)
        if fits and self.allows(value):
            return self.convert(value)
        raise InputError(self._refusal(key, value))

    def _refusal(self, key: str, value: Any) -> str:
        offer = nearest_name(value, self.choices) if isinstance(value, str) else ""
        offer = f" {offer}" if offer.endswith("?") else ""
        return f"{key} must be {self.expects}, not {value!r}.{offer}"


def _ratio(text: str) -> float:
    """A comma may group thousands, as in 50/1,000,000."""
    part, whole = re.sub(r",(?=\d{3}\b)", "", text).split("/")
    return float(part) / float(whole)


def whole(most: int = 1_000_000, least: int = 1) -> Option:
    expects = f"a whole number from {least} to {most:,}"
    return Option(expects, int, lambda value: least <= value <= most)


def one_of(*names: str) -> Option:
    return Option(" or ".join(names), str, names.__contains__, names)


def grid_shape(text: str) -> tuple[int, int]:
    rows, columns = layer_sizes(text)
    return rows, columns


def layer_sizes(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.split("[x×]", text.lower())))


SWITCH = Option("true or false", bool)
TEXT = Option("text", str)
NOT_NEGATIVE = Option("a number that is not negative", float, lambda value: 0 <= value < math.inf)
POSITIVE = Option("a number above 0", float, lambda value: 0 < value < math.inf)
NUMBER = Option("a number", float, math.isfinite)
FRACTION = Option("a fraction between 0 and 1", float, lambda value: 0 < value < 1)
RATE = replace(
    FRACTION, expects=f"{FRACTION.expects} such as 0.001 or 50/1000000", takes_ratio=True
)
FOLDS = whole(100, least=2)
ROWS = Option("a whole number of rows, at least 10", int, lambda value: value >= 10)
LAYERS = Option(
    "the units of each hidden layer, such as 100 or 64x32, with at most 10,000 in one",
    str,
    lambda text: all(1 <= units <= 10_000 for units in layer_sizes(text)),
)
GRID = Option(
    "rows by columns, such as 10x10, with at most 10,000 units",
    str,
    lambda text: min(grid_shape(text)) >= 1 and math.prod(grid_shape(text)) <= 10_000,
)


def as_path(name: str, given: Any) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"{name} must be a path, not {given!r:.60}.")
    return Path(given).expanduser()
