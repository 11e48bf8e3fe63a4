"""What the toolkit raises and warns about."""

import difflib
import re
import warnings
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input or usage. The message names the cause and the remedy."""


class NoLabels(InputError):
    """Flows that should have labels have none."""


class AdjustedWarning(UserWarning):
    """An option did not fit the data and was changed so that the work could go on."""


def nearest_name(name: str, known: Iterable[str]) -> str:
    """A sentence that offers a known name if this is a slip of it, and otherwise lists them."""
    names = list(known)

    def slips(candidate: str) -> int:
        """Letters that are wrong, missing or misplaced. Typing only part of a name is one slip."""
        typed, meant = (re.sub(r"[-_ ]", "", text.casefold()) for text in (name, candidate))
        matching = difflib.SequenceMatcher(None, typed, meant).get_matching_blocks()
        wrong = max(len(typed), len(meant)) - sum(block.size for block in matching)
        return min(wrong, 1) if len(typed) >= 4 and typed in meant else wrong

    closest = min(names, key=lambda known: (slips(known), len(known)), default=None)
    if closest and slips(closest) <= (len(name) > 2) + len(name) // 10:
        return f"Did you mean '{closest}'?"
    return f"Choose from: {join_truncated(names, 20)}."


def join_truncated(names: Iterable[str], most: int = 6) -> str:
    """The first few names, and how many more there are."""
    listed = list(names)
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def plural(number: int, noun: str) -> str:
    """``1 row``, ``1,200 rows``."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def printable(text: object) -> str:
    """Text from a user's file, with nothing left in it that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", "\ufffd", str(text))


def describe(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:500]


def clamp(option: str, value: int, limit: int, unit: str) -> int:
    """``value``, or ``limit`` with a warning when the data has only that many units."""
    if value > limit:
        message = (
            f"{option}={value} is more than the {plural(limit, unit)} available; using {limit}"
        )
        warnings.warn(message, AdjustedWarning, stacklevel=2)
    return min(value, limit)
