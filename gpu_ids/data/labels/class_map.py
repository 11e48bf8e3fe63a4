"""Read and apply the ``classes`` option: the user's map from labels to the classes to learn."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from gpu_ids.data.labels.keys import label_key
from gpu_ids.data.labels.values import is_benign_name, matching
from gpu_ids.data.lists import check_depth, read_list
from gpu_ids.errors import InputError, join_truncated, nearest_name

FAMILY = "family"
_FORMAT_HINT = "Give each line a label and its class, such as neptune,DoS."


def read_class_map(given: Any) -> tuple[Any, dict[str, str] | None]:
    """Read the ``classes`` option, which is ``family``, a file or a mapping.

    Return the name to record for it, and the map from label keys to classes. There is no map for
    ``family``, nor for a value of a wrong type, which ``Study`` then refuses.
    """
    if isinstance(given, Mapping):
        check_depth("classes", given, _FORMAT_HINT)
        return "YOUR-CLASSES.csv", _build_map("classes", _pairs_of(given))
    if not isinstance(given, str | os.PathLike) or given == FAMILY:
        return given, None
    if not Path(given).expanduser().exists():
        suggestion = nearest_name(str(given), [FAMILY]).replace(
            "Choose from:", "Name a file, or give"
        )
        raise InputError(f"--classes {given}: no such file. {suggestion}")
    listed = read_list(given, _FORMAT_HINT)
    pairs = _pairs_of(listed) if isinstance(listed, dict) else listed
    return str(given), _build_map(str(given), pairs)


def mapped_classes(
    names: list[str], class_map: Mapping[str, str], where: str, notes: list[str]
) -> list[str]:
    """Return the class of each label in ``names``, the first of which is the benign label.

    An exact label in the map wins over a pattern, and an earlier pattern over a later one. A label
    that the map lacks becomes a class of its own, and a note about it is appended to ``notes``.
    """
    keys = [label_key(name) for name in names]
    class_by_key: dict[str, str] = {}
    for pattern in sorted(class_map, key=lambda pattern: "*" in pattern or "?" in pattern):
        for key in matching(keys, [pattern]):
            class_by_key.setdefault(key, class_map[pattern])
    if len(names) > 1 and not any(key in class_by_key for key in keys[1:]):
        raise InputError(
            f"{where}: it names none of the attacks ({join_truncated(names[1:])}). {_FORMAT_HINT}"
        )
    classes = [class_by_key.get(key, name) for key, name in zip(keys, names, strict=True)]
    is_benign = is_benign_name(pd.Categorical(classes))
    for name, mapped, says_benign in zip(names[1:], classes[1:], is_benign[1:], strict=True):
        if says_benign or mapped == classes[0]:
            raise InputError(
                f"{where}: it puts the attack '{name}' with the benign flows. Say that with "
                "--benign instead."
            )
    if unmapped := [
        name for key, name in zip(keys[1:], names[1:], strict=True) if key not in class_by_key
    ]:
        notes.append(f"{where} has no class for {join_truncated(unmapped)}, so each is its own")
    return [names[0], *classes[1:]]


def _pairs_of(mapping: Mapping[Any, Any]) -> Iterator[tuple[str, str]]:
    """Yield (label, class) pairs from a map of labels to classes, or of classes to label lists."""
    for key, value in mapping.items():
        if isinstance(value, list | tuple | set):
            yield from ((str(label), str(key)) for label in value)
        else:
            yield str(key), str(value)


def _build_map(where: str, pairs: Iterable[Sequence[str]]) -> dict[str, str]:
    """Return each label key's class, refusing a label that is given two classes.

    A header line needs no special care, because it matches no label.
    """
    class_by_key: dict[str, str] = {}
    spellings: dict[str, str] = {}
    for label, name, *extra_cells in pairs:
        if extra_cells:
            raise InputError(
                f"{where}: the line of '{label}' has {2 + len(extra_cells)} cells. {_FORMAT_HINT}"
            )
        name = spellings.setdefault(label_key(name), name)
        first = class_by_key.setdefault(label_key(label), name)
        if first != name:
            raise InputError(f"{where}: '{label}' is both {first} and {name}. Keep one.")
    if not class_by_key:
        raise InputError(f"{where}: it maps no label. {_FORMAT_HINT}")
    return class_by_key
