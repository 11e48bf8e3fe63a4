"""What the toolkit raises and warns about."""

import difflib
import re
import warnings
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input or usage. The message names the cause and the remedy."""


class AdjustedWarning(UserWarning):
    """An option did not fit the data and was changed so that the work could go on."""


def nearest_name(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known name, or lists them when none is close."""
    names = {candidate.lower(): candidate for candidate in known}
    if close := difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.5):
        return f"Did you mean '{names[close[0]]}'?"
    return f"Choose from: {some(names.values(), 12)}."


def some(names: Iterable[str], most: int = 6) -> str:
    """The first few names, and how many more there are."""
    listed = list(names)
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def counted(number: int, noun: str) -> str:
    """``1 row``, ``1,200 rows``."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def printable(text: object) -> str:
    """Text from a user's file, with nothing left in it that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", "\ufffd", str(text))


def clamp(option: str, value: int, limit: int, unit: str) -> int:
    """``value``, or ``limit`` with a warning when the data has only that many units."""
    if value > limit:
        message = (
            f"{option}={value} is more than the {counted(limit, unit)} available; using {limit}"
        )
        warnings.warn(message, AdjustedWarning, stacklevel=2)
    return min(value, limit)
