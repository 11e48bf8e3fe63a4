"""Convert parsed JSON to dataclasses, checking each type so that a damaged file fails early."""

from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

_hints = cache(get_type_hints)


def convert(kind: Any, value: Any, where: str) -> Any:
    """Convert a JSON value to the annotated type ``kind``.

    A mismatch raises a ``ValueError`` that names the key, starting from ``where``. A field that has
    a default may be absent.
    """
    container = get_origin(kind)
    arguments = get_args(kind)
    if kind is Any or (value is None and NoneType in arguments):
        return value
    if container is UnionType:
        return convert(arguments[0], value, where)
    is_keyed = is_dataclass(kind) or (container and issubclass(container, Mapping))
    wanted: Any = kind
    if is_keyed:
        wanted = dict
    elif container:
        wanted = (list, tuple)
    elif kind is float:
        wanted = (int, float)
    if not isinstance(value, wanted):
        raise ValueError(f"{where} is {value!r:.40}")
    if isinstance(kind, type) and is_dataclass(kind):
        given = {}
        for field in fields(kind):
            if field.name in value:
                inner = f"{where}: {field.name}"
                given[field.name] = convert(_hints(kind)[field.name], value[field.name], inner)
            elif field.default is MISSING and field.default_factory is MISSING:
                raise ValueError(f"{where} has no {field.name}")
        return kind(**given)
    if is_keyed:
        return {key: convert(arguments[1], item, f"{where}: {key}") for key, item in value.items()}
    if container:
        items = [convert(arguments[0], item, where) for item in value]
        return items if container is list else tuple(items)
    return value
