"""The options that say how to read flows, each declared once with its default, check and help.

The keywords of ``load``, ``bench`` and ``reproduce``, the flags of the commands and the keys of a
TOML file all derive from the fields of ``ReadingOptions``. This module imports nothing heavy,
so that ``--help`` is quick.
"""

from collections.abc import Iterable, Mapping
from dataclasses import Field, dataclass, field, fields
from typing import Any, Self

from gpu_ids.errors import InputError
from gpu_ids.options import SWITCH, TEXT, as_path
from gpu_ids.study_options import flag


def _declare(metavar: str, explanation: str, **traits: bool) -> dict[str, Any]:
    """Return the metadata of an option's field.

    ``metavar`` stands for the value in ``--help``. The traits are ``labels``, for an option whose
    values are labels and so may be numbers; ``commas``, for one whose values may be written as one
    text with commas between them; and ``path``, for a file, which is recorded by its absolute path.
    """
    return {"metavar": metavar, "help": explanation, **traits}


@dataclass(frozen=True)
class ReadingOptions:
    """The user's choices about the label and the columns. A run stores them in ``run.json``."""

    label: str | None = field(
        default=None, metadata=_declare("COLUMN", "The label column, if it is not detected.")
    )
    benign: tuple[str, ...] = field(
        default=(), metadata=_declare("VALUE", "A benign label, or a pattern with *.", labels=True)
    )
    keep: tuple[str, ...] = field(
        default=(), metadata=_declare("COLUMN", "Use a column that would be left out.")
    )
    drop: tuple[str, ...] = field(default=(), metadata=_declare("COLUMN", "Leave a column out."))
    attack: tuple[str, ...] = field(
        default=(), metadata=_declare("VALUE", "An attack label, or a pattern with *.", labels=True)
    )
    nominal: tuple[str, ...] = field(
        default=(), metadata=_declare("COLUMN", "Treat a column's numbers as categories.")
    )
    columns: tuple[str, ...] = field(
        default=(),
        metadata=_declare("A,B,C", "The column names, for files with no header.", commas=True),
    )
    label_from_name: bool = field(
        default=False, metadata=_declare("", "Take the class from each file's name.")
    )
    label_rules: str | None = field(
        default=None,
        metadata=_declare(
            "FILE", "Label captures by rules on addresses, ports and times.", path=True
        ),
    )

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """Check and collect the reading options among a function's keywords. Others are ignored."""
        values = {
            name: _checked(option, keywords[name])
            for name, option in READING_OPTIONS.items()
            if name in keywords
        }
        choices = cls(**values)
        ways = ("label", "label_from_name", "label_rules")
        given = [flag(name) for name in ways if getattr(choices, name) not in (None, False)]
        if len(given) > 1:
            raise InputError(f"{given[0]} and {given[1]} each give the class. Give only one.")
        return choices


READING_OPTIONS: dict[str, Field[Any]] = {option.name: option for option in fields(ReadingOptions)}
"""The declaration of each reading option, by name."""


def is_switch(option: Field[Any]) -> bool:
    """Whether a reading option is either on or off."""
    return option.default is False


def takes_list(option: Field[Any]) -> bool:
    """Whether a reading option takes several values."""
    return option.default == ()


def as_names(given: Any) -> tuple[str, ...]:
    """Return one name, or any collection of names, as a tuple of strings."""
    is_scalar = isinstance(given, str | bytes) or getattr(given, "ndim", None) == 0
    if is_scalar or not isinstance(given, Iterable):
        return (str(given),)
    return tuple(str(name) for name in given)


def as_columns(given: Any) -> tuple[str, ...]:
    """Return the column names in a list, or in one text with commas between them."""
    names = as_names(given)
    if len(names) == 1:
        names = tuple(names[0].split(","))
    return tuple(name.strip() for name in names)


def _checked(option: Field[Any], value: Any) -> Any:
    if is_switch(option):
        return SWITCH.check(flag(option.name), value)
    if option.metadata.get("commas"):
        return as_columns(value)
    if option.metadata.get("path") and value is not None:
        return str(as_path(flag(option.name), value).absolute())
    if takes_list(option):
        return as_names(value)
    return None if value is None else TEXT.check(flag(option.name), value)
