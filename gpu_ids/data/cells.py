"""Convert a parsed column to numbers or to category names.

Real files mix the two, and write numbers with decimal commas, thousands separators and units.
"Names" in this module are the values of a nominal column, held in a ``pd.Categorical``.
"""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

Values: TypeAlias = np.ndarray | pd.Categorical
"""The values of a column: an array of numbers, or a categorical of names."""

MISSING = ("", "nan", "-nan", "na", "n/a", "#n/a", "null", "?", "<na>", "#div/0!", "#num!")
_PADDING = " \t\r\ufeff\"'"
_NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_ADDRESS = r"^(25[0-5]|2[0-4]\d|1?\d?\d)(\.(25[0-5]|2[0-4]\d|1?\d?\d)){3}$"
_AMBIGUOUS_COMMA = r"^[+-]?[1-9]\d{0,2},\d{3}$"
_DURATION_WITH_DAYS = r"^-?\d+ days?,? \+?\d\d?:\d\d:\d\d(\.\d+)?$|^p(\d+d)?t(\d+h)?(\d+m)?[\d.]+s$"
_DURATION_AS_TIME = r"^\d+:\d\d:\d\d(\.\d+)?$"
_CERTAIN_DECIMAL_POINT = r",\d{3}[.,]\d|^[+-]?\d*\.(\d\d?|\d{4,})$"


class Cells(NamedTuple):
    """One batch of one column, read both as numbers and as names.

    Whether the column is numeric is decided later, from the counts of all its batches.
    """

    numbers: np.ndarray
    """Each cell as a number, or NaN if it holds none."""
    numeric: int
    """The number of cells that hold a number."""
    words: int = 0
    """The number of cells that hold a word: neither a number nor a marker of a missing value."""
    names: pd.Categorical | None = None
    """Each cell as a name, missing where it holds a number. None for a column of a numeric type."""
    is_word: np.ndarray | None = None
    """A mask of the cells that hold a word, or None if there are none."""


class MixedDecimals(Exception):
    """A cell has a different decimal mark from the rest of its file."""


class DoubtfulComma(Exception):
    """A cell such as 1,234 is ambiguous, because nothing has shown the file's decimal mark."""


def names_of(column: pa.ChunkedArray) -> pd.Categorical:
    """Return a column's cells as trimmed names. Numbers are written in their shortest form."""
    codes, distinct = _distinct(column)
    if pa.types.is_string(distinct.type):
        return merge_names(codes, distinct.to_pylist())
    return merge_names(codes, [_shortest_text(value) for value in distinct.to_pylist()])


def as_names(values: Values) -> pd.Categorical:
    """Return a column's values as names, converting them if they are numbers."""
    return values if isinstance(values, pd.Categorical) else names_of(pa.chunked_array([values]))


def merge_names(
    codes: np.ndarray, names: Sequence[str], key: Callable[[str], str] = str
) -> pd.Categorical:
    """Build a categorical from codes (-1 for missing) and the names that they index.

    Names with the same ``key`` are merged under the first spelling. Markers such as "n/a" become
    missing. The categories are sorted by key.
    """
    keys = [key(name) for name in names]
    spelling = dict(zip(keys[::-1], names[::-1], strict=True))  # reversed, so that the first wins
    kept = sorted((k for k in spelling if k.casefold() not in MISSING), key=_alphabetical)
    position = {k: i for i, k in enumerate(kept)}
    lookup = np.array([*(position.get(k, -1) for k in keys), -1], np.int32)
    return pd.Categorical.from_codes(
        lookup[codes], pd.Index([spelling[k] for k in kept], dtype=str)
    )


def _alphabetical(name: str) -> tuple[str, str]:
    return name.casefold(), name


def join_names(parts: Iterable[pd.Categorical], key: Callable[[str], str] = str) -> pd.Categorical:
    """Concatenate categoricals, merging the names that have the same ``key``."""
    codes: list[np.ndarray] = []
    names: list[str] = []
    for part in parts:
        codes.append(np.where(part.codes < 0, -1, part.codes.astype(np.int32) + len(names)))
        names += map(str, part.categories)
    return merge_names(np.concatenate(codes), names, key)


def merge_spellings(values: pd.Categorical, key: Callable[[str], str]) -> pd.Categorical:
    """Merge the names that share a ``key``, under the spelling that comes first in the rows."""
    names = values.categories.tolist()
    if len(set(map(key, names))) == len(names):
        return values
    codes_in_order = pd.unique(values.codes[values.codes >= 0])
    first = {key(names[code]): names[code] for code in codes_in_order[::-1]}
    return merge_names(values.codes, [first.get(key(name), name) for name in names])


def drop_unused_names(values: pd.Categorical) -> pd.Categorical:
    """Drop the categories that no row has. pandas would sort the rows to do this."""
    is_used = np.bincount(values.codes + np.int32(1), minlength=len(values.categories) + 1)[1:] > 0
    if is_used.all():
        return values
    codes = np.append(is_used.cumsum() - 1, -1)[values.codes]
    return pd.Categorical.from_codes(codes, values.categories[is_used])


def join_values(parts: Sequence[Values], key: Callable[[str], str] = str) -> Values:
    """Concatenate a column's values from several files. It is nominal if any part is."""
    if any(isinstance(part, pd.Categorical) for part in parts):
        return merge_spellings(join_names(map(as_names, parts)), key)
    return np.concatenate(parts) if len(parts) > 1 else parts[0]


def values_of(column: pa.ChunkedArray, decimal: str) -> Values:
    """Return a column as numbers if most of its cells hold one, and otherwise as names."""
    cells = read_cells(column, decimal)
    return names_of(column) if cells.words > cells.numeric else cells.numbers


def read_cells(
    column: pa.ChunkedArray, decimal: str, is_measure: bool = False, is_strict: bool = True
) -> Cells:
    """Read a column both as numbers and as names. Durations become seconds.

    ``decimal`` is the file's decimal mark, or empty if that is unknown. With ``is_measure``,
    0:01:30 is a duration and not a time of day. A number with the other decimal mark raises
    ``MixedDecimals`` if ``is_strict``, and otherwise counts as a word.
    """
    if pa.types.is_duration(column.type):
        seconds = column.to_numpy() / np.timedelta64(1, "s")
        return Cells(seconds, len(column) - column.null_count)
    if _holds_numbers(column.type):
        numbers = column.cast(pa.float64(), safe=False).to_numpy()
        return Cells(numbers, len(column) - column.null_count)

    # Each distinct cell is parsed once, and the codes spread the results over the rows.
    codes, distinct = _distinct(column)
    text = pc.utf8_lower(_without_units(distinct))
    is_address = _mask(pc.match_substring_regex(text, _ADDRESS))
    if is_address.sum() > len(text) / 2:  # 192.168.100.101 could be a number with thousands
        text = pc.if_else(is_address, "address", text)
    numbers = _parse_numbers(text, decimal or ".")
    duration = f"{_DURATION_WITH_DAYS}|{_DURATION_AS_TIME}" if is_measure else _DURATION_WITH_DAYS
    is_duration = _mask(pc.match_substring_regex(text, duration))
    if is_duration.any():
        durations = pd.Series(distinct.filter(is_duration).to_pylist())
        numbers[is_duration] = pd.to_timedelta(durations, errors="coerce") / pd.Timedelta("1s")
    is_name = np.isnan(numbers)
    is_word = is_name & ~_mask(pc.is_in(text, pa.array([*MISSING, "none", "-"])))
    row_counts = np.bincount(codes + 1, minlength=len(text) + 1)[1:]
    words = int(row_counts[is_word].sum())
    numeric = int(row_counts[~is_name].sum())

    other_mark = "." if decimal == "," else ","
    has_other_mark = ~np.isnan(_parse_numbers(text.filter(is_word), other_mark))
    is_numeric_column = row_counts[is_word][has_other_mark].sum() + numeric > words / 2
    if is_strict and is_numeric_column and has_other_mark.any():
        raise MixedDecimals(distinct.filter(is_word)[int(has_other_mark.argmax())].as_py())
    if not decimal and numeric > words:
        _refuse_ambiguous_comma(text, distinct)

    # A null cell has the code -1, which picks the element appended to each lookup array.
    name_codes = np.append(np.where(is_name, is_name.cumsum() - 1, -1), -1)
    names = merge_names(name_codes[codes], distinct.filter(is_name).to_pylist())
    row_is_word = np.append(is_word, False)[codes] if words else None
    return Cells(np.append(numbers, np.nan)[codes], numeric, words, names, row_is_word)


def _refuse_ambiguous_comma(text: pa.Array, as_written: pa.Array) -> None:
    """Raise ``DoubtfulComma`` for a cell such as 1,234, unless another shows a decimal point."""
    if pc.any(pc.match_substring_regex(text, _CERTAIN_DECIMAL_POINT)).as_py():
        return
    ambiguous = as_written.filter(pc.match_substring_regex(text, _AMBIGUOUS_COMMA))
    if len(ambiguous):
        raise DoubtfulComma(ambiguous[0].as_py())


def _without_units(text: pa.Array) -> pa.Array:
    """Rewrite unit prefixes as exponents, so that 2.1 M becomes 2.1e6.

    A small m is left alone, since it could mean minutes or milli. So is 4G, which is a name.
    """
    if not pc.any(pc.match_substring_regex(text, r"\d ?[kKMGT]B?$")).as_py():
        return text
    amount = r"\d+(?:[.,]\d+)?"
    for prefix, exponent in (("[kK]", 3), ("M", 6), ("G", 9), ("T", 12)):
        scaled = pc.replace_substring_regex(text, f"^({amount}) ?{prefix}B?$", rf"\1e{exponent}")
        text = pc.if_else(pc.match_substring_regex(text, r"^\d[GT]$"), text, scaled)
    return text


def _holds_numbers(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(kind)
        or pa.types.is_floating(kind)
        or pa.types.is_decimal(kind)
        or pa.types.is_boolean(kind)
        or pa.types.is_null(kind)
    )


def _mask(flags: pa.Array) -> np.ndarray:
    return flags.to_numpy(zero_copy_only=False)


def _shortest_text(value: object) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _distinct(column: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Return each row's code (-1 for null) and the distinct cells, decoded and trimmed if text."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_null(column.type):
        column = column.cast(pa.string())
    encoded = column.dictionary_encode().combine_chunks()
    codes = encoded.indices.fill_null(-1).to_numpy()
    distinct = encoded.dictionary
    if pa.types.is_binary(distinct.type):
        distinct = pa.array([cell.decode(errors="replace") for cell in distinct.to_pylist()])
    if not _holds_numbers(distinct.type):
        distinct = pc.utf8_trim(_normalised(distinct.cast(pa.string())), _PADDING)
    return codes, distinct


def _normalised(text: pa.Array) -> pa.Array:
    """Return text in Unicode's normal form NFKC.

    PyArrow's own function does not compose accents before version 26.
    """
    if pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        return text
    cells = [unicodedata.normalize("NFKC", cell) if cell else cell for cell in text.to_pylist()]
    return pa.array(cells, pa.string())


def _parse_numbers(text: pa.Array, decimal: str) -> np.ndarray:
    """Parse lower-case cells with this decimal mark. A cell that holds no number gives NaN."""
    thousands, point = ("[, ']", r"\.") if decimal == "." else ("[. ']", ",")
    grouped = pc.match_substring_regex(
        text, rf"^[+-]?[1-9]\d{{0,2}}({thousands}\d{{3}})+({point}\d*)?$"
    )
    text = pc.if_else(grouped, pc.replace_substring_regex(text, thousands, ""), text)
    if decimal == ",":  # a dot that is left cannot be part of a number, so it is spoilt first
        text = pc.replace_substring(pc.replace_substring(text, ".", "!"), ",", ".")
    for spelling, plain in (("−", "-"), ("∞", "inf"), ("true", "1"), ("false", "0")):
        text = pc.replace_substring(text, spelling, plain)
    valid = pc.if_else(pc.match_substring_regex(text, _NUMBER), text, "nan")
    numbers = valid.cast(pa.float64()).to_numpy().copy()
    hexadecimal = pc.match_substring_regex(text, r"^0x[0-9a-f]{1,16}$")
    numbers[_mask(hexadecimal)] = [int(cell, 16) for cell in text.filter(hexadecimal).to_pylist()]
    return numbers
