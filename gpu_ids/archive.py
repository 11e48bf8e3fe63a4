"""Nested data in a zip of JSON and NumPy arrays. Reading one runs no code from it."""

import io
import json
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from functools import cache
from typing import Any

import numpy as np

CONTENTS = "contents.json"
_LIMIT, _TEXT_LIMIT = (1 << 28, 180), (1 << 24, 30)
"""The bytes that any archive may unpack to, and beyond those how many for each of its own."""
Describe = Callable[[Any], tuple[str, Mapping[str, Any]]]
"""An object's kind and fields."""


def by_fields(value: Any) -> tuple[str, Mapping[str, Any]]:
    """For a named tuple or a dataclass."""
    names = getattr(value, "_fields", None) or [field.name for field in fields(value)]
    return type(value).__name__, {name: getattr(value, name) for name in names}


def pack(nested: Any, describe: Describe = by_fields) -> bytes:
    packed = io.BytesIO()

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            name, stored = f"arrays/{len(archive.filelist)}.npy", io.BytesIO()
            np.save(stored, value, allow_pickle=False)
            archive.writestr(name, stored.getbuffer())
            return {"$array": name}
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, str | int | float):
            return value
        if type(value) in (list, tuple):
            return [plain(item) for item in value]
        if isinstance(value, dict):
            if all(isinstance(key, str) and not key.startswith("$") for key in value):
                return {key: plain(item) for key, item in value.items()}
            return {"$pairs": plain(list(value.items()))}
        kind, parts = describe(value)
        return {"$kind": kind, **plain(dict(parts))}

    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(CONTENTS, json.dumps(plain(nested)))
    return packed.getvalue()


def _check_size(archive: zipfile.ZipFile, members: Sequence[Any], limit: tuple[int, int]) -> None:
    """Refuse members that would unpack to far more than any that ``pack`` writes."""
    size, packed = (sum(getattr(m, key) for m in members) for key in ("file_size", "compress_size"))
    stored, (free, ratio) = archive.fp.seek(0, io.SEEK_END) if archive.fp else 0, limit
    is_rare = any(member.compress_type not in (0, 8) for member in members)
    if size > max(free, ratio * min(packed, stored)) or is_rare:
        raise ValueError(f"it would unpack to {size >> 20:,} MiB, or is packed in a rare way")


def _read(archive: zipfile.ZipFile, name: str) -> bytes:
    with archive.open(name) as file:
        return file.read(archive.getinfo(name).file_size)


def contents(archive: zipfile.ZipFile) -> bytes:
    """Its JSON, which takes many times its size once it is parsed."""
    _check_size(archive, [archive.getinfo(CONTENTS)], _TEXT_LIMIT)
    return _read(archive, CONTENTS)


def unpack(archive: zipfile.ZipFile, kinds: Mapping[str, Callable[..., Any]]) -> Any:
    """Only objects of these ``kinds`` are built, each from its fields."""

    @cache  # however often it is named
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
