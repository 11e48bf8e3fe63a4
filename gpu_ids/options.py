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

_ACCEPTED_TYPES: dict[type, type] = {int: Integral, float: Real, str: str, bool: object}


@dataclass(frozen=True)
class Option:
    """The type and the range of an option's values, with the words that describe them to a user."""

    expects: str
    """The phrase that completes "k must be ..." in an error message."""
    convert: type
    """The type of a valid value."""
    allows: Callable[[Any], bool] = lambda value: True
    choices: tuple[str, ...] = ()
    takes_ratio: bool = False
    """Whether a number may also be written as a ratio, such as 50/1000000."""

    def parse(self, key: str, text: str) -> Any:
        """Convert the text of the option ``key`` to a value, or raise an ``InputError``."""
        try:
            value = _ratio(text) if self.takes_ratio and "/" in text else self.convert(text)
            if self.allows(value):
                return value
        except (ValueError, ZeroDivisionError):
            pass
        raise InputError(self._error_message(key, text))

    def check(self, key: str, value: Any) -> Any:
        """Validate a Python value, and return it as a built-in type.

        Text is accepted only for a text option or a ratio, and a bool only for a switch.
        """
        if self.takes_ratio and isinstance(value, str) and "/" in value:
            return self.parse(key, value)
        is_bool = type(value).__name__ == "bool"  # NumPy's too
        fits = isinstance(value, _ACCEPTED_TYPES[self.convert]) and is_bool == (
            self.convert is bool
        )
        if fits and self.allows(value):
            return self.convert(value)
        raise InputError(self._error_message(key, value))

    def _error_message(self, key: str, value: Any) -> str:
        message = f"{key} must be {self.expects}, not {value!r}."
        hint = nearest_name(value, self.choices) if isinstance(value, str) else ""
        # The message already lists the choices, so only a "Did you mean" hint adds anything.
        return f"{message} {hint}" if hint.endswith("?") else message


def _ratio(text: str) -> float:
    """Evaluate a ratio such as 50/1,000,000, in which commas may group thousands."""
    part, whole = re.sub(r",(?=\d{3}\b)", "", text).split("/")
    return float(part) / float(whole)


def whole(most: int = 1_000_000, least: int = 1) -> Option:
    """An option that takes a whole number from ``least`` to ``most``."""
    expects = f"a whole number from {least} to {most:,}"
    return Option(expects, int, lambda value: least <= value <= most)


def one_of(*names: str) -> Option:
    """An option that takes one of these names."""
    return Option(" or ".join(names), str, names.__contains__, names)


def grid_shape(text: str) -> tuple[int, int]:
    rows, columns = layer_sizes(text)
    return rows, columns


def layer_sizes(text: str) -> tuple[int, ...]:
    """Parse sizes that are joined by x, such as ``64x32``."""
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
    """Check that the argument ``name`` is a path, and expand a leading ``~``."""
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"{name} must be a path, not {given!r:.60}.")
    return Path(given).expanduser()
