"""Files, folders and globs to the tables in them."""

import glob
import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from gpu_ids.errors import InputError

PathLike = str | os.PathLike[str]
_TABLES = (".csv", ".tsv", ".txt", ".parquet", ".pq")


@dataclass(frozen=True)
class Source:
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    @property
    def is_parquet(self) -> bool:
        return _kind(self.path.name) in (".parquet", ".pq")

    def open(self) -> Any:
        """The table's bytes, unpacked."""
        packed = self.path.suffix.lower() == ".gz"
        return pa.input_stream(self.path, compression="gzip" if packed else None)

    def sha256(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


def find_sources(paths: Iterable[PathLike]) -> list[Source]:
    """Every table named, once each; a folder's or a glob's in order of name."""
    files = {file.resolve(): file for path in paths for file in _expand(Path(path).expanduser())}
    if not files:
        raise InputError("no data was given. Name at least one file, folder or glob.")
    return [Source(file) for file in files.values()]


def _kind(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix


def _expand(path: Path) -> list[Path]:
    if path.is_dir():
        files = [file for file in sorted(path.iterdir()) if _is_table(file.name)]
        if not files:
            raise InputError(f"{path}: the folder holds no CSV or Parquet file. Name the files.")
        return files
    if path.is_file():
        return [path]
    if path.exists():
        raise InputError(f"{path}: not a regular file. Save the flows to a file and name that.")
    matches = sorted(glob.glob(str(path), recursive=True))
    if not matches:
        raise InputError(f"{path}: no such file. Check the path.")
    return [file for match in matches for file in _expand(Path(match))]


def _is_table(name: str) -> bool:
    return _kind(name) in _TABLES and not name.lower().startswith((".", "readme", "license"))
