"""Find the tables that some files, folders and globs hold, and open them decompressed."""

import bz2
import glob
import gzip
import hashlib
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from string import digits
from typing import Any, TypeVar

import pyarrow as pa

from gpu_ids.errors import InputError
from gpu_ids.packets.formats import HEAD_BYTES, ReadInto, is_capture

File = TypeVar("File")
PathLike = str | os.PathLike[str]
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".data", ".arff", ".parquet", ".pq")
_LOG_SUFFIXES = (".log", ".labeled", ".binetflow", ".netflow", ".json", ".jsonl", ".ndjson")
_CAPTURE_SUFFIXES = (".pcap", ".pcapng", ".cap", ".dmp")
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".xz": "xz"}
_UNPACKERS: dict[str, Callable[[Any], Any]] = {"gzip": gzip.open, "bz2": bz2.open, "xz": lzma.open}
_READ_ERRORS = (
    OSError,
    EOFError,
    pa.ArrowException,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
)
_MAX_COMPRESSION_RATIO = 1000
"""The limit for bzip2 and LZMA in a zip, which Python unpacks with no bound on memory."""


@dataclass(frozen=True)
class Source:
    """One table or capture on disk: a file, or a member of a zip file."""

    path: Path
    member: str | None = None
    """The table's name inside a zip file."""

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else str(self.path)

    @property
    def is_parquet(self) -> bool:
        return _format_suffix(str(self)) in (".parquet", ".pq")

    @property
    def can_be_read_ahead(self) -> bool:
        """Whether all the data is there already, as it is not for standard input."""
        return True

    def open(self) -> Any:
        """Return a stream of the table's bytes, decompressed."""
        stored = self._open_raw() if self.member else self.path
        if self._compression == "xz":
            return pa.input_stream(lzma.open(stored))
        return pa.input_stream(stored, compression=self._compression)

    @property
    def is_capture(self) -> bool:
        """Whether the first bytes are those of pcap or pcapng, whatever the file's name."""
        with explaining_read_errors(self):
            return is_capture(self.head(HEAD_BYTES))

    def head(self, size: int) -> bytes:
        """Return the first ``size`` bytes, decompressed, or all that there are."""
        head = memoryview(bytearray(size))
        with self.open_for_packets() as read_into, suppress(EOFError):
            return bytes(head[: read_into(head)])
        return b""

    @contextmanager
    def open_for_packets(self) -> Iterator[ReadInto]:
        """Yield a function that reads the bytes, and loses none before a break in the file."""
        with ExitStack() as stack:
            # Arrow's readers are quicker, but lose what they have unpacked if the data ends early.
            if self._compression == "zstd":
                read_some = partial(_read_zstd, stack.enter_context(self.open()))
            else:
                stream = stack.enter_context(self._open_raw())
                if self._compression:
                    stream = stack.enter_context(_UNPACKERS[self._compression](stream))
                read_some = stream.readinto1
            yield partial(_fill, read_some)

    @property
    def _compression(self) -> str | None:
        return _COMPRESSIONS.get(Path(str(self)).suffix.lower())

    def sha256(self) -> str:
        with self._open_raw() as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def size(self, head: bytes) -> int:
        """Estimate the decompressed size, from how well the first bytes, ``head``, compress."""
        stored = self.path.stat().st_size
        if self.member:
            with zipfile.ZipFile(self.path) as archive:
                stored = archive.getinfo(self.member).file_size
        return stored * len(head) // len(zlib.compress(head)) if self._compression else stored

    def _open_raw(self) -> Any:
        if not self.member:
            return self.path.open("rb")
        with zipfile.ZipFile(self.path) as archive:
            return archive.open(self.member)


def _fill(read_some: Callable[[memoryview], int], buffer: memoryview) -> int:
    """Read until the buffer is full. At a break, return what came before; the next call raises."""
    filled = 0
    try:
        while filled < len(buffer) and (size := read_some(buffer[filled:])):
            filled += size
    except EOFError:
        if not filled:
            raise
    return filled


def _read_zstd(stream: pa.NativeFile, buffer: memoryview) -> int:
    try:
        return stream.readinto(buffer[: 1 << 12])
    except OSError as error:
        if "Truncated" in str(error):
            raise EOFError from error
        raise


@contextmanager
def explaining_read_errors(source: Source) -> Iterator[None]:
    """Turn a failure to read or decompress into an ``InputError`` that names the file."""
    try:
        yield
    except _READ_ERRORS as error:
        cause = str(error).splitlines()[0][:200]
        raise InputError(f"{source}: cannot be read ({cause}). Check the file.") from error


def as_paths(data: Any) -> list[PathLike]:
    """Return one path, or a collection of paths, as a list. Anything else is refused."""
    paths = list(data) if isinstance(data, Iterable) and not isinstance(data, str) else [data]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError(
            f"flows cannot be read from this {type(data).__name__}. Give files, folders, globs "
            "or one frame with a label column. With an array, give its labels as label=."
        )
    return paths


def find_sources(paths: Iterable[PathLike], captures_first: bool = False) -> list[Source]:
    """Return each table or capture once. Those in a folder, a glob or a zip are sorted by name.

    Of a folder or a zip that holds both, the tables are taken, unless ``captures_first`` is true.
    """
    found = (file for path in paths for file in _expand(Path(path).expanduser(), captures_first))
    files = {file.resolve(): file for file in found}
    if not files:
        raise InputError("no data was given. Name at least one file, folder or glob.")
    return [source for file in files.values() for source in _tables_in(file, captures_first)]


def _tables_in(file: Path, captures_first: bool) -> list[Source]:
    if file.suffix.lower() != ".zip":
        return [Source(file)]
    try:
        with zipfile.ZipFile(file) as archive:
            members = _flow_files(
                archive.infolist(), lambda member: Path(member.filename).name, captures_first
            )
    except (OSError, zipfile.BadZipFile) as error:
        raise InputError(f"{file}: cannot be read ({error}). Download it again.") from error
    if not members:
        raise InputError(
            f"{file}: the zip holds no CSV, ARFF, Parquet, log or capture. Name one that does."
        )
    is_encrypted = any(member.flag_bits & 1 for member in members)
    if is_encrypted or any(not _is_safe_to_unpack(member) for member in members):
        raise InputError(f"{file}: the zip is encrypted, or packed in a rare way. Unpack it first.")
    return [Source(file, name) for name in sorted(member.filename for member in members)]


def _format_suffix(name: str) -> str:
    """Return the suffix that gives a file's format, such as ``.csv`` for ``flows.csv.gz``."""
    path = Path(name.lower())
    return Path(path.stem).suffix if path.suffix in _COMPRESSIONS else path.suffix


def _is_safe_to_unpack(member: zipfile.ZipInfo) -> bool:
    is_modest = member.file_size <= max(_MAX_COMPRESSION_RATIO * member.compress_size, 1 << 26)
    if member.compress_type in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        return is_modest
    return member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


def _expand(path: Path, captures_first: bool) -> Sequence[Path]:
    """Return the files that a file name, a folder or a glob stands for."""
    if path.is_dir():
        inside = [file for file in sorted(path.iterdir()) if file.is_file()]
        # A zip beside tables is most likely the one that they came out of.
        zips = [file for file in inside if file.suffix.lower() == ".zip"]
        files = _flow_files(inside, lambda file: file.name, captures_first, zips)
        if not files:  # each class may have a subfolder
            below = [file for file in sorted(path.glob("[!.]*/*")) if file.is_file()]
            files = _flow_files(below, lambda file: file.name, captures_first)
        if not files:
            raise InputError(
                f"{path}: the folder holds no CSV, ARFF, Parquet, log or capture. Name the files."
            )
        return files
    if path.is_file():
        return [path]
    if path.exists():
        raise InputError(f"{path}: not a regular file. Save the flows to a file and name that.")
    matches = sorted(glob.glob(str(path), recursive=True))
    if not matches:
        raise InputError(f"{path}: no such file. Check the path.")
    return [file for match in matches for file in _expand(Path(match), captures_first)]


def _flow_files(
    files: Sequence[File],
    name_of: Callable[[File], str],
    captures_first: bool,
    zips: Sequence[File] = (),
) -> Sequence[File]:
    """Choose the files that hold flows: the tables, or else the zips, the logs or the captures.

    Among a sensor's logs, only those of flows are chosen, such as Zeek's ``conn.log``.
    """
    named = [(name_of(file).lower(), file) for file in files]
    named = [
        (name, file) for name, file in named if not name.startswith((".", "readme", "license"))
    ]
    logs = [(name, file) for name, file in named if _format_suffix(name) in _LOG_SUFFIXES]
    # tcpdump numbers the files that it rotates: .pcap1, .pcap2 and so on.
    captures = [
        file for name, file in named if _format_suffix(name).rstrip(digits) in _CAPTURE_SUFFIXES
    ]
    if captures_first and captures:
        return captures
    return (
        [file for name, file in named if _format_suffix(name) in _TABLE_SUFFIXES]
        or zips
        or [file for name, file in logs if name.startswith(("conn.", "eve.", "eve-"))]
        or [file for _, file in logs]
        or captures
    )
