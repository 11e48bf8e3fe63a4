"""The user's own map from labels to the classes that models learn."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from gpu_ids.data.labels.values import is_benign_name, label_key, matching
from gpu_ids.data.lists import check_depth, read_list
from gpu_ids.errors import InputError, join_truncated, nearest_name

FAMILY = "family"
_FORM = "Give each line a label and its class, such as neptune,DoS."


def read_class_map(given: Any) -> tuple[Any, dict[str, str] | None]:
    """What a study calls ``classes``; and unless that is the families, each label's class."""
    if isinstance(given, Mapping):
        check_depth("classes", given, _FORM)
        return "YOUR-CLASSES.csv", _checked("classes", _pairs_of(given))
    if not isinstance(given, str | os.PathLike) or given == FAMILY:
        return given, None
    if not Path(given).expanduser().exists():
        offer = nearest_name(str(given), [FAMILY]).replace("Choose from:", "Name a file, or give")
        raise InputError(f"--classes {given}: no such file. {offer}")
    listed = read_list(given, _FORM)
    return str(given), _checked(
        str(given), _pairs_of(listed) if isinstance(listed, dict) else listed
    )


def mapped_classes(
    names: list[str], class_map: Mapping[str, str], where: str, notes: list[str]
) -> list[str]:
    """The class of each label, the first of which is the benign one. A label that is named outranks
    a pattern, and an earlier pattern a later one."""
    keys, found = [label_key(name) for name in names], dict[str, str]()
    for pattern in sorted(class_map, key=lambda pattern: "*" in pattern or "?" in pattern):
        found = dict.fromkeys(matching(keys, [pattern]), class_map[pattern]) | found
    if names[1:] and not found.keys() & keys[1:]:
        raise InputError(
            f"{where}: it names none of the attacks ({join_truncated(names[1:])}). {_FORM}"
        )
    classes = [found.get(key, name) for key, name in zip(keys, names, strict=True)]
    is_benign = is_benign_name(pd.Categorical(classes))
    for name, mapped, says_benign in list(zip(names, classes, is_benign, strict=True))[1:]:
        if says_benign or mapped == classes[0]:
            raise InputError(
                f"{where}: it puts the attack '{name}' with the benign flows. Say that with "
                "--benign instead."
            )
    if left := [name for key, name in zip(keys[1:], names[1:], strict=True) if key not in found]:
        notes.append(f"{where} has no class for {join_truncated(left)}, so each is its own")
    return [names[0], *classes[1:]]


def _pairs_of(mapping: Mapping[Any, Any]) -> Iterator[tuple[str, str]]:
    """From label to class, or from class to a list of labels."""
    for key, value in mapping.items():
        if isinstance(value, list | tuple | set):
            yield from ((str(label), str(key)) for label in value)
        else:
            yield str(key), str(value)


def _checked(where: str, pairs: Iterable[Sequence[str]]) -> dict[str, str]:
    """A header names no label, and so does no harm."""
    found, spellings = dict[str, str](), dict[str, str]()
    for label, name, *more in pairs:
        if more:
            raise InputError(f"{where}: the line of '{label}' has {2 + len(more)} cells. {_FORM}")
        name = spellings.setdefault(label_key(name), name)
        if (first := found.setdefault(label_key(label), name)) != name:
            raise InputError(f"{where}: '{label}' is both {first} and {name}. Keep one.")
    if not found:
        raise InputError(f"{where}: it maps no label. {_FORM}")
    return found
