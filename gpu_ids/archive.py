"""Nested data in a zip of JSON and NumPy arrays. Reading one runs no code from it."""

import io
import json
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np

CONTENTS = "contents.json"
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


def unpack(archive: zipfile.ZipFile, kinds: Mapping[str, Callable[..., Any]]) -> Any:
    """Only objects of these ``kinds`` are built, each from its fields."""

    def build(entry: dict[str, Any]) -> Any:
        if "$array" in entry:
            return np.load(io.BytesIO(archive.read(entry["$array"])), allow_pickle=False)
        if "$pairs" in entry:
            return dict(entry["$pairs"])
        return kinds[entry.pop("$kind")](**entry) if "$kind" in entry else entry

    return json.loads(archive.read(CONTENTS), object_hook=build)
