"""When each flow began. Times are only parsed once a study splits by them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from gpu_ids.data.cells import values_of
from gpu_ids.errors import InputError

_DAY_OR_MONTH_FIRST = (
    r"(?i)^(\d\d?)[/.-](\d\d?)[/.-](\d{4}|\d\d)"
    r"(?:[ T,]+(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?\s*([ap])?\.?m?\.?)?$"
)
_CIC_YEARS = (1970, 2016, 2017, 2018)  # the public captures, which cover working hours only


@dataclass(frozen=True)
class Clock:
    """One file's time column, as it was read."""

    where: str
    name: str
    cells: pa.ChunkedArray
    cic: bool
    decimal: str = "."


def seconds_of(clocks: Sequence[Clock]) -> np.ndarray:
    """Each row's time, file after file; NaN where there is none, or where it fell back to 1970.

    Whether the day comes first, and whether the clock has 12 hours, is decided over all the files.
    """
    columns = [values_of(clock.cells, clock.decimal) for clock in clocks]
    written = {
        at: column for at, column in enumerate(columns) if isinstance(column, pd.Categorical)
    }
    if written:
        text = pd.concat({at: pd.Series(each.categories) for at, each in written.items()})
        times = _parsed(text, clocks)
        for at, column in written.items():
            columns[at] = np.append(times[at], np.nan)[column.codes]
    return np.concatenate([c if at in written else _counted(c) for at, c in enumerate(columns)])


def _counted(values: np.ndarray) -> np.ndarray:
    """From some origin, in some unit. Times since 1970 may be 0 where there is none, and may have
    lost digits of their fraction: the first ten are the seconds."""
    positive = values[values > 0]
    if not len(positive) or (usual := np.median(positive)) < 8e8:
        return values
    usual /= 10 ** round(np.log10(usual / 1.4e9))
    values = np.where(values > 8e8, values, np.nan)
    return values / 10 ** np.round(np.log10(values / usual))


def _parsed(text: pd.Series, clocks: Sequence[Clock]) -> pd.Series:
    """``text`` is indexed first by its file's place among the clocks."""
    fields, times = text.str.extract(_DAY_OR_MONTH_FIRST), pd.Series(np.nan, text.index)
    numbered = fields[0].notna()
    others = text[~numbered].str.replace(
        r"^(\d{4}) (?=\d\d?:)", r"\1-01-01 ", regex=True
    )  # a year alone
    times[~numbered] = _since_1970(
        pd.to_datetime(others, errors="coerce", utc=True, format="mixed")
    )
    if numbered.any():
        times[numbered] = _numbered(fields[numbered], text[numbered], clocks, times.notna().any())
    return times.where(times >= 365 * 86400)


def _numbered(
    fields: pd.DataFrame, text: pd.Series, clocks: Sequence[Clock], has_other_dates: bool
) -> pd.Series:
    def doubt(rows: pd.Series, cause: str) -> InputError:
        clock = clocks[rows.index[0][0]]
        return InputError(
            f"{clock.where}: in column '{clock.name}', as in '{rows.iloc[0]}', {cause}, so the "
            "flows cannot be put in order. Write the times as 2018-02-28 13:59:12."
        )

    first, second, year, hour, minute, seconds = (
        fields[i].astype(float).fillna(0) for i in range(6)
    )
    year, half = year + 2000 * (year < 100), fields[6].str.lower()
    is_cic = all(clock.cic for clock in clocks)
    is_same_order = 1 in (first.nunique(), second.nunique()) and not has_other_dates
    if first.max() > 12 and second.max() > 12:
        raise doubt(text[second > 12], "the month comes first, but elsewhere the day")
    if not (is_cic or max(first.max(), second.max()) > 12 or is_same_order or first.equals(second)):
        raise doubt(text, "the day or the month could come first")
    day, month = (second, first) if second.max() > 12 else (first, second)

    hour = hour.mask(half.notna(), hour % 12 + 12 * (half == "p"))
    bare = half.isna() & fields[3].notna()
    if is_cic:
        # Each file is on a 12-hour clock, or is not.
        bare &= (hour.between(1, 12) | ~bare).groupby(level=0).transform("all")
        afternoon = bare & (hour <= 7)
        if year.isin(_CIC_YEARS).all():
            hour += 12 * afternoon
        elif (
            afternoon.any() and (bare & ~afternoon).any() and not (half.isna() & (hour > 12)).any()
        ):
            raise doubt(text[afternoon], "the clock has 12 hours and no AM or PM")
    dates = pd.to_datetime({"year": year, "month": month, "day": day}, errors="coerce", utc=True)
    return _since_1970(dates) + 3600 * hour + 60 * minute + seconds


def is_start_time(key: str) -> bool:
    return not re.search("end|last|ltime", key)


def _since_1970(times: pd.Series) -> pd.Series:
    return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
