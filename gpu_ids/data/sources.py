"""Files, folders and globs to the tables in them."""

import glob
import hashlib
import os
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from gpu_ids.errors import InputError

PathLike = str | os.PathLike[str]
_TABLES = (".csv", ".tsv", ".txt", ".data", ".arff", ".parquet", ".pq")


@dataclass(frozen=True)
class Source:
    path: Path
    member: str | None = None
    """The table's name inside a zip file."""

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else str(self.path)

    @property
    def is_parquet(self) -> bool:
        return _kind(str(self)) in (".parquet", ".pq")

    def open(self) -> Any:
        """The table's bytes, unpacked."""
        packed = "gzip" if str(self).lower().endswith(".gz") else None
        return pa.input_stream(self._stored() if self.member else self.path, compression=packed)

    def sha256(self) -> str:
        with self._stored() as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def size(self, head: bytes) -> int:
        """About how many bytes it has unpacked, given the first of them."""
        stored = self.path.stat().st_size
        if self.member:
            with zipfile.ZipFile(self.path) as archive:
                stored = archive.getinfo(self.member).file_size
        packed = str(self).lower().endswith(".gz")
        return stored * len(head) // len(zlib.compress(head)) if packed else stored

    def _stored(self) -> Any:
        if not self.member:
            return self.path.open("rb")
        with zipfile.ZipFile(self.path) as archive:
            return archive.open(self.member)


def find_sources(paths: Iterable[PathLike]) -> list[Source]:
    """Every table named, once each; those of a folder, a glob or a zip in order of name."""
    files = {file.resolve(): file for path in paths for file in _expand(Path(path).expanduser())}
    if not files:
        raise InputError("no data was given. Name at least one file, folder or glob.")
    return [source for file in files.values() for source in _tables_in(file)]


def _tables_in(file: Path) -> list[Source]:
    if file.suffix.lower() != ".zip":
        return [Source(file)]
    try:
        with zipfile.ZipFile(file) as archive:
            members = [m for m in archive.infolist() if _is_table(Path(m.filename).name)]
    except (OSError, zipfile.BadZipFile) as error:
        raise InputError(f"{file}: cannot be read ({error}). Download it again.") from error
    if not members:
        raise InputError(f"{file}: the zip holds no CSV, ARFF or Parquet file. Name one that does.")
    if any(m.flag_bits & 1 or m.compress_type not in (0, 8, 12, 14) for m in members):
        raise InputError(f"{file}: the zip is encrypted, or packed in a rare way. Unpack it first.")
    return [Source(file, name) for name in sorted(member.filename for member in members)]


def _kind(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix


def _expand(path: Path) -> list[Path]:
    if path.is_dir():
        inside = [file for file in sorted(path.iterdir()) if file.is_file()]
        # A zip beside tables is most likely the one that they came out of.
        files = [file for file in inside if _is_table(file.name)]
        files = files or [file for file in inside if file.suffix.lower() == ".zip"]
        if not files:
            raise InputError(
                f"{path}: the folder holds no CSV, ARFF or Parquet file. Name the files."
            )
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
