"""Nested data in a zip of JSON and NumPy arrays. Reading one runs no code from it."""

import io
import json
import zipfile
from collections.abc import Callable, Mapping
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


def pack(contents: Any, describe: Describe = by_fields) -> bytes:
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
        archive.writestr(CONTENTS, json.dumps(plain(contents)))
    return packed.getvalue()


def read(archive: zipfile.ZipFile, name: str) -> bytes:
    """One member, unless the archive would unpack to far more than any that ``pack`` writes."""
    member, members = archive.getinfo(name), archive.infolist()
    is_text = name == CONTENTS  # which takes many times its size once it is parsed
    judged, (free, ratio) = ([member], _TEXT_LIMIT) if is_text else (members, _LIMIT)
    size, packed = (sum(getattr(m, key) for m in judged) for key in ("file_size", "compress_size"))
    stored = archive.fp.seek(0, io.SEEK_END) if archive.fp else 0
    if size > max(free, ratio * min(packed, stored)) or member.compress_type not in (0, 8):
        raise ValueError(f"it would unpack to {size >> 20:,} MiB, or is packed in a rare way")
    with archive.open(member) as file:
        return file.read(member.file_size)


def unpack(archive: zipfile.ZipFile, kinds: Mapping[str, Callable[..., Any]]) -> Any:
    """Only objects of these ``kinds`` are built, each from its fields."""

    @cache  # however often it is named
    def array(name: str) -> np.ndarray:
        return np.load(io.BytesIO(read(archive, name)), allow_pickle=False)

    def build(entry: dict[str, Any]) -> Any:
        if "$array" in entry:
            return array(entry["$array"])
        if "$pairs" in entry:
            return dict(entry["$pairs"])
        return kinds[entry.pop("$kind")](**entry) if "$kind" in entry else entry

    return json.loads(read(archive, CONTENTS), object_hook=build)
