"""Store nested data in a zip of JSON and NumPy arrays. Unlike a pickle, reading it runs no code."""

import io
import json
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from functools import cache
from typing import Any

import numpy as np

CONTENTS = "contents.json"
# Guards against zip bombs. Each is a size in bytes that is always allowed, and the highest
# compression ratio that is allowed beyond that size.
_LIMIT = (1 << 28, 180)
_TEXT_LIMIT = (1 << 24, 30)

Describe = Callable[[Any], tuple[str, Mapping[str, Any]]]
"""A function that gives the name of an object's kind, and the fields to store for it."""


def by_fields(value: Any) -> tuple[str, Mapping[str, Any]]:
    """Describe a named tuple or a dataclass by its class name and its fields."""
    names = getattr(value, "_fields", None) or [field.name for field in fields(value)]
    return type(value).__name__, {name: getattr(value, name) for name in names}


def pack(nested: Any, describe: Describe = by_fields) -> bytes:
    """Build the zip. Arrays become ``.npy`` members, and ``describe`` takes other objects apart."""
    packed = io.BytesIO()

    def to_json(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            name = f"arrays/{len(archive.filelist)}.npy"
            stored = io.BytesIO()
            np.save(stored, value, allow_pickle=False)
            archive.writestr(name, stored.getbuffer())
            return {"$array": name}
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, str | int | float):
            return value
        if type(value) in (list, tuple):
            return [to_json(item) for item in value]
        if isinstance(value, dict):
            if all(isinstance(key, str) and not key.startswith("$") for key in value):
                return {key: to_json(item) for key, item in value.items()}
            return {"$pairs": to_json(list(value.items()))}
        kind, parts = describe(value)
        return {"$kind": kind, **to_json(dict(parts))}

    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(CONTENTS, json.dumps(to_json(nested)))
    return packed.getvalue()


def _check_size(archive: zipfile.ZipFile, members: Sequence[Any], limit: tuple[int, int]) -> None:
    """Refuse members that would unpack to far more than any that ``pack`` writes."""
    always_allowed, max_ratio = limit
    size = sum(member.file_size for member in members)
    packed = sum(member.compress_size for member in members)
    file_size = archive.fp.seek(0, io.SEEK_END) if archive.fp else 0
    usual_methods = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    is_unusual = any(member.compress_type not in usual_methods for member in members)
    if size > max(always_allowed, max_ratio * min(packed, file_size)) or is_unusual:
        raise ValueError(f"it would unpack to {size >> 20:,} MiB, or is packed in a rare way")


def _read(archive: zipfile.ZipFile, name: str) -> bytes:
    with archive.open(name) as file:
        return file.read(archive.getinfo(name).file_size)


def contents(archive: zipfile.ZipFile) -> bytes:
    """Read the archive's JSON. Its size limit is tighter, because parsing multiplies the size."""
    _check_size(archive, [archive.getinfo(CONTENTS)], _TEXT_LIMIT)
    return _read(archive, CONTENTS)


def unpack(archive: zipfile.ZipFile, kinds: Mapping[str, Callable[..., Any]]) -> Any:
    """Read what ``pack`` wrote. Only the classes in ``kinds`` are built, each from its fields."""

    @cache  # an array that is referred to many times is loaded once
    def array(name: str) -> np.ndarray:
        return np.load(io.BytesIO(_read(archive, name)), allow_pickle=False)

    def build(entry: dict[str, Any]) -> Any:
        if "$array" in entry:
            return array(entry["$array"])
        if "$pairs" in entry:
            return dict(entry["$pairs"])
        return kinds[entry.pop("$kind")](**entry) if "$kind" in entry else entry

    _check_size(archive, archive.infolist(), _LIMIT)
    return json.loads(contents(archive), object_hook=build)
