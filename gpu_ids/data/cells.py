"""Parsed columns to numbers or to names."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

Values: TypeAlias = np.ndarray | pd.Categorical
"""A column: numbers, or names."""

MISSING = ("", "nan", "-nan", "na", "n/a", "#n/a", "null", "?", "<na>", "#div/0!", "#num!")
_PADDING = " \t\r\ufeff\"'"
_NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_ADDRESS = r"^(25[0-5]|2[0-4]\d|1?\d?\d)(\.(25[0-5]|2[0-4]\d|1?\d?\d)){3}$"
_EITHER = r"^[+-]?[1-9]\d{0,2},\d{3}$"
_DAYS = r"^-?\d+ days?,? \+?\d\d?:\d\d:\d\d(\.\d+)?$|^p(\d+d)?t(\d+h)?(\d+m)?[\d.]+s$"
_HOURS = r"^\d+:\d\d:\d\d(\.\d+)?$"
_SURE_POINT = r",\d{3}[.,]\d|^[+-]?\d*\.(\d\d?|\d{4,})$"


class Cells(NamedTuple):
    """A batch of one column, read both ways."""

    numbers: np.ndarray
    """NaN where a cell holds none."""
    numeric: int
    words: int = 0
    names: pd.Categorical | None = None
    """The cells that are not numbers."""
    is_word: np.ndarray | None = None
    """The cells that hold neither a number nor a sign for none."""


class MixedDecimals(Exception):
    """A cell writes its number with the other decimal mark than the rest of the file."""


class DoubtfulComma(Exception):
    """A cell such as 1,234, where nothing has shown the decimal mark."""


def names_of(column: pa.ChunkedArray) -> pd.Categorical:
    """The cells as trimmed names. Numbers are spelt in their shortest form."""
    codes, distinct = _distinct(column)
    if pa.types.is_string(distinct.type):
        return merge_names(codes, distinct.to_pylist())
    return merge_names(codes, [_spell(value) for value in distinct.to_pylist()])


def as_names(values: Values) -> pd.Categorical:
    return values if isinstance(values, pd.Categorical) else names_of(pa.chunked_array([values]))


def merge_names(
    codes: np.ndarray, names: Sequence[str], key: Callable[[str], str] = str
) -> pd.Categorical:
    """Names by code (-1 for none). Spellings with one key become the first; order is by key."""
    keys = [key(name) for name in names]
    spelling = dict(zip(keys[::-1], names[::-1], strict=True))
    kept = sorted((k for k in spelling if k.casefold() not in MISSING), key=_alphabetical)
    position = {k: i for i, k in enumerate(kept)}
    lookup = np.array([*(position.get(k, -1) for k in keys), -1], np.int32)
    return pd.Categorical.from_codes(
        lookup[codes], pd.Index([spelling[k] for k in kept], dtype=str)
    )


def _alphabetical(name: str) -> tuple[str, str]:
    return name.casefold(), name


def join_names(parts: Iterable[pd.Categorical], key: Callable[[str], str] = str) -> pd.Categorical:
    codes: list[np.ndarray] = []
    names: list[str] = []
    for part in parts:
        codes.append(np.where(part.codes < 0, -1, part.codes.astype(np.int32) + len(names)))
        names += map(str, part.categories)
    return merge_names(np.concatenate(codes), names, key)


def fold_names(values: pd.Categorical, key: Callable[[str], str]) -> pd.Categorical:
    """Merge the names that have one key, under the spelling that the rows have first."""
    names = values.categories.tolist()
    if len(set(map(key, names))) == len(names):
        return values
    met = pd.unique(values.codes[values.codes >= 0])
    first = {key(names[code]): names[code] for code in met[::-1]}
    return merge_names(values.codes, [first.get(key(name), name) for name in names])


def used_names(values: pd.Categorical) -> pd.Categorical:
    """Less the categories that no row has. pandas would sort the rows to find them."""
    is_used = np.bincount(values.codes + np.int32(1), minlength=len(values.categories) + 1)[1:] > 0
    if is_used.all():
        return values
    codes = np.append(is_used.cumsum() - 1, -1)[values.codes]
    return pd.Categorical.from_codes(codes, values.categories[is_used])


def join_values(parts: Sequence[Values], key: Callable[[str], str] = str) -> Values:
    """One column from several files. It is nominal if it is in any of them."""
    if any(isinstance(part, pd.Categorical) for part in parts):
        return fold_names(join_names(map(as_names, parts)), key)
    return np.concatenate(parts) if len(parts) > 1 else parts[0]


def values_of(column: pa.ChunkedArray, decimal: str) -> Values:
    """Numbers, if most cells hold one; otherwise names."""
    cells = read_cells(column, decimal)
    return names_of(column) if cells.words > cells.numeric else cells.numbers


def read_cells(
    column: pa.ChunkedArray, decimal: str, is_measure: bool = False, is_strict: bool = True
) -> Cells:
    """Read a column both as numbers and as names. Durations become seconds.

    ``decimal`` is empty where it is not known. In a measure, 0:01:30 is a duration and not a time
    of day. Unless ``is_strict``, a number with the other decimal mark is just a word.
    """
    if pa.types.is_duration(column.type):
        seconds = column.to_numpy() / np.timedelta64(1, "s")
        return Cells(seconds, len(column) - column.null_count)
    if _holds_numbers(column.type):
        numbers = column.cast(pa.float64(), safe=False).to_numpy()
        return Cells(numbers, len(column) - column.null_count)
    codes, distinct = _distinct(column)
    text = pc.utf8_lower(_without_units(distinct))
    is_address = _mask(pc.match_substring_regex(text, _ADDRESS))
    if is_address.sum() > len(text) / 2:  # 192.168.100.101 could be a number with thousands
        text = pc.if_else(is_address, "address", text)
    numbers = _numbers(text, decimal or ".")
    is_duration = _mask(
        pc.match_substring_regex(text, f"{_DAYS}|{_HOURS}" if is_measure else _DAYS)
    )
    if is_duration.any():
        durations = pd.Series(distinct.filter(is_duration).to_pylist())
        numbers[is_duration] = pd.to_timedelta(durations, errors="coerce") / pd.Timedelta("1s")
    is_word = np.isnan(numbers) & ~_mask(pc.is_in(text, pa.array([*MISSING, "none", "-"])))
    rows = np.bincount(codes + 1, minlength=len(text) + 1)[1:]
    words = int(rows[is_word].sum())
    other = ~np.isnan(_numbers(text.filter(is_word), "." if decimal == "," else ","))
    is_numeric = rows[is_word][other].sum() + rows[~np.isnan(numbers)].sum() > words / 2
    if is_strict and is_numeric and other.any():
        raise MixedDecimals(distinct.filter(is_word)[int(other.argmax())].as_py())
    numeric, named = int(rows[~np.isnan(numbers)].sum()), np.isnan(numbers)
    if (
        not decimal
        and numeric > words
        and not pc.any(pc.match_substring_regex(text, _SURE_POINT)).as_py()
    ):
        for cell in distinct.filter(pc.match_substring_regex(text, _EITHER))[:1].to_pylist():
            raise DoubtfulComma(cell)
    place = np.append(np.where(named, named.cumsum() - 1, -1), -1)
    names = merge_names(place[codes], distinct.filter(named).to_pylist())
    words_at = np.append(is_word, False)[codes] if words else None
    return Cells(np.append(numbers, np.nan)[codes], numeric, words, names, words_at)


def _without_units(text: pa.Array) -> pa.Array:
    """2.1 M becomes 2.1e6. A small m could be minutes or milli, and 4G is a name."""
    if not pc.any(pc.match_substring_regex(text, r"\d ?[kKMGT]B?$")).as_py():
        return text
    amount = r"\d+(?:[.,]\d+)?"
    for prefix, exponent in (("[kK]", 3), ("M", 6), ("G", 9), ("T", 12)):
        scaled = pc.replace_substring_regex(text, f"^({amount}) ?{prefix}B?$", rf"\1e{exponent}")
        text = pc.if_else(pc.match_substring_regex(text, r"^\d[GT]$"), text, scaled)
    return text


def _holds_numbers(kind: pa.DataType) -> bool:
    tests = ("integer", "floating", "decimal", "boolean", "null")
    return any(getattr(pa.types, f"is_{test}")(kind) for test in tests)


def _mask(flags: pa.Array) -> np.ndarray:
    return flags.to_numpy(zero_copy_only=False)


def _spell(value: object) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _distinct(column: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Each row's code (-1 for null) and the distinct cells; text comes decoded and trimmed."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_null(column.type):
        column = column.cast(pa.string())
    encoded = column.dictionary_encode().combine_chunks()
    codes, distinct = encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary
    if pa.types.is_binary(distinct.type):
        distinct = pa.array([cell.decode(errors="replace") for cell in distinct.to_pylist()])
    if not _holds_numbers(distinct.type):
        distinct = pc.utf8_trim(_normalised(distinct.cast(pa.string())), _PADDING)
    return codes, distinct


def _normalised(text: pa.Array) -> pa.Array:
    """Text in Unicode's form NFKC. Before version 26, PyArrow's function leaves accents apart."""
    if pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        return text
    cells = text.to_pylist()
    return pa.array([cell and unicodedata.normalize("NFKC", cell) for cell in cells], pa.string())


def _numbers(text: pa.Array, decimal: str) -> np.ndarray:
    """Lower-case cells as numbers; NaN where one is none."""
    thousands, point = ("[, ']", r"\.") if decimal == "." else ("[. ']", ",")
    grouped = pc.match_substring_regex(
        text, rf"^[+-]?[1-9]\d{{0,2}}({thousands}\d{{3}})+({point}\d*)?$"
    )
    text = pc.if_else(grouped, pc.replace_substring_regex(text, thousands, ""), text)
    if decimal == ",":
        text = pc.replace_substring(pc.replace_substring(text, ".", "!"), ",", ".")
    for spelling, plain in (("−", "-"), ("∞", "inf"), ("true", "1"), ("false", "0")):
        text = pc.replace_substring(text, spelling, plain)
    valid = pc.if_else(pc.match_substring_regex(text, _NUMBER), text, "nan")
    numbers = valid.cast(pa.float64()).to_numpy().copy()
    hexadecimal = pc.match_substring_regex(text, r"^0x[0-9a-f]{1,16}$")
    numbers[_mask(hexadecimal)] = [int(cell, 16) for cell in text.filter(hexadecimal).to_pylist()]
    return numbers
