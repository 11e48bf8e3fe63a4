"""The errors and warnings that gpu-ids raises, and helpers for writing their messages."""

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
    """A sentence that suggests a known name if ``name`` looks like a typo, or else lists them."""
    names = list(known)

    def typos(candidate: str) -> int:
        """Count the wrong, missing or misplaced letters. Part of a name counts as one typo."""
        typed, meant = (re.sub(r"[-_ ]", "", text.casefold()) for text in (name, candidate))
        matching = difflib.SequenceMatcher(None, typed, meant).get_matching_blocks()
        wrong = max(len(typed), len(meant)) - sum(block.size for block in matching)
        return min(wrong, 1) if len(typed) >= 4 and typed in meant else wrong

    closest = min(names, key=lambda known: (typos(known), len(known)), default=None)
    tolerated = 0 if len(name) <= 2 else 1 + len(name) // 10
    if closest and typos(closest) <= tolerated:
        return f"Did you mean '{closest}'?"
    return f"Choose from: {join_truncated(names, 20)}."


def join_truncated(names: Iterable[str], most: int = 6) -> str:
    """Join the first ``most`` names with commas, and say how many more there are."""
    listed = list(names)
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def plural(number: int, noun: str) -> str:
    """A count with its noun, such as ``1 row`` or ``1,200 rows``."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def printable(text: object) -> str:
    """Replace the control characters in untrusted text, so that it is safe to print."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", "\ufffd", str(text))


def describe(error: BaseException) -> str:
    """An exception's type and message, on one line of at most 500 characters."""
    return " ".join(f"{type(error).__name__}: {error}".split())[:500]


def clamp(option: str, value: int, limit: int, unit: str) -> int:
    """Return ``min(value, limit)``, with a warning if the option's value had to be lowered."""
    if value > limit:
        message = (
            f"{option}={value} is more than the {plural(limit, unit)} available; using {limit}"
        )
        warnings.warn(message, AdjustedWarning, stacklevel=2)
    return min(value, limit)
