"""Files, folders and globs to the tables in them."""

import glob
import hashlib
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa

from gpu_ids.errors import InputError

File = TypeVar("File")
PathLike = str | os.PathLike[str]
_TABLES = (".csv", ".tsv", ".txt", ".data", ".arff", ".parquet", ".pq")
_LOGS = (".log", ".labeled", ".binetflow", ".netflow", ".json", ".jsonl", ".ndjson")
_PACKINGS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".xz": "xz"}
_MOST_RATIO = 1000
"""Python unpacks a zip's bzip2 or LZMA without a limit, so no more than this is tried."""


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

    @property
    def can_be_read_ahead(self) -> bool:
        return True

    def open(self) -> Any:
        """The table's bytes, unpacked."""
        stored = self._stored() if self.member else self.path
        if self._packing == "xz":
            return pa.input_stream(lzma.open(stored))
        return pa.input_stream(stored, compression=self._packing)

    @property
    def _packing(self) -> str | None:
        return _PACKINGS.get(Path(str(self)).suffix.lower())

    def sha256(self) -> str:
        with self._stored() as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def size(self, head: bytes) -> int:
        """About how many bytes it has unpacked, given the first of them."""
        stored = self.path.stat().st_size
        if self.member:
            with zipfile.ZipFile(self.path) as archive:
                stored = archive.getinfo(self.member).file_size
        return stored * len(head) // len(zlib.compress(head)) if self._packing else stored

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
            members = _with_flows(archive.infolist(), lambda member: Path(member.filename).name)
    except (OSError, zipfile.BadZipFile) as error:
        raise InputError(f"{file}: cannot be read ({error}). Download it again.") from error
    if not members:
        raise InputError(
            f"{file}: the zip holds no CSV, ARFF, Parquet or log file. Name one that does."
        )
    if any(m.flag_bits & 1 or not _is_safely_packed(m) for m in members):
        raise InputError(f"{file}: the zip is encrypted, or packed in a rare way. Unpack it first.")
    return [Source(file, name) for name in sorted(member.filename for member in members)]


def _kind(name: str) -> str:
    path = Path(name.lower())
    return Path(path.stem).suffix if path.suffix in _PACKINGS else path.suffix


def _is_safely_packed(member: zipfile.ZipInfo) -> bool:
    is_modest = member.file_size <= max(_MOST_RATIO * member.compress_size, 1 << 26)
    return member.compress_type in (0, 8) or (member.compress_type in (12, 14) and is_modest)


def _expand(path: Path) -> Sequence[Path]:
    if path.is_dir():
        inside = [file for file in sorted(path.iterdir()) if file.is_file()]
        # A zip beside tables is most likely the one that they came out of.
        zips = [file for file in inside if file.suffix.lower() == ".zip"]
        files = _with_flows(inside, lambda file: file.name, zips)
        if not files:  # as where each class has a folder
            below = [file for file in sorted(path.glob("[!.]*/*")) if file.is_file()]
            files = _with_flows(below, lambda file: file.name)
        if not files:
            raise InputError(
                f"{path}: the folder holds no CSV, ARFF, Parquet or log file. Name the files."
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


def _with_flows(
    files: Sequence[File], name_of: Callable[[File], str], zips: Sequence[File] = ()
) -> Sequence[File]:
    """The tables; or else the zips; or else the logs, and of a sensor's only those of flows."""
    named = [(name_of(file).lower(), file) for file in files]
    named = [
        (name, file) for name, file in named if not name.startswith((".", "readme", "license"))
    ]
    logs = [(name, file) for name, file in named if _kind(name) in _LOGS]
    return (
        [file for name, file in named if _kind(name) in _TABLES]
        or zips
        or [file for name, file in logs if name.startswith(("conn.", "eve.", "eve-"))]
        or [file for _, file in logs]
    )
