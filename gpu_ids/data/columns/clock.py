"""Parse the time at which each flow began. This is done only when a study splits by time."""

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
    """One file's time column, not yet parsed."""

    where: str
    """The file's name, for messages."""
    name: str
    cells: pa.ChunkedArray
    cic: bool
    """Whether CICFlowMeter wrote the file. Its dates have the day first."""
    decimal: str = "."


def seconds_of(clocks: Sequence[Clock]) -> np.ndarray:
    """Return each row's time, file after file. It is NaN if missing, or reset to 1970.

    Whether the day comes first, and whether the clock has 12 hours, is decided over all the files.
    """
    columns = [values_of(clock.cells, clock.decimal) for clock in clocks]
    texts = {
        file: pd.Series(column.categories)
        for file, column in enumerate(columns)
        if isinstance(column, pd.Categorical)
    }
    parsed = _parse_dates(pd.concat(texts), clocks) if texts else {}
    seconds = []
    for file, column in enumerate(columns):
        if isinstance(column, pd.Categorical):
            seconds.append(np.append(parsed[file], np.nan)[column.codes])
        else:
            seconds.append(_numeric_times(column))
    return np.concatenate(seconds)


def _numeric_times(values: np.ndarray) -> np.ndarray:
    """Return a numeric time column in a form that sorts correctly.

    Small numbers count from an unknown origin, and stay as they are. Times since 1970 are scaled to
    seconds one by one, because some may have lost digits of their fraction: the first ten digits
    are always the seconds. Among those, a small value such as 0 means that the time is missing.
    """
    positive = values[values > 0]
    typical = np.median(positive) if len(positive) else 0
    if typical < 8e8:
        return values
    typical /= 10 ** round(np.log10(typical / 1.4e9))
    values = np.where(values > 8e8, values, np.nan)
    return values / 10 ** np.round(np.log10(values / typical))


def _parse_dates(text: pd.Series, clocks: Sequence[Clock]) -> pd.Series:
    """Parse dates to seconds since 1970. The index of ``text`` starts with the file's position."""
    fields = text.str.extract(_DAY_OR_MONTH_FIRST)
    starts_with_day_or_month = fields[0].notna()
    # A year with no month or day before the time of day is read as 1 January.
    others = text[~starts_with_day_or_month].str.replace(
        r"^(\d{4}) (?=\d\d?:)", r"\1-01-01 ", regex=True
    )
    times = pd.Series(np.nan, text.index)
    dates = pd.to_datetime(others, errors="coerce", utc=True, format="mixed")
    times[~starts_with_day_or_month] = _since_1970(dates)
    if starts_with_day_or_month.any():
        times[starts_with_day_or_month] = _parse_day_or_month_first(
            fields[starts_with_day_or_month],
            text[starts_with_day_or_month],
            clocks,
            has_other_dates=times.notna().any(),
        )
    return times.where(times >= 365 * 86400)  # a date in 1970 comes from a clock that was reset


def _parse_day_or_month_first(
    fields: pd.DataFrame, text: pd.Series, clocks: Sequence[Clock], has_other_dates: bool
) -> pd.Series:
    """Parse dates such as 03/07/2017 2:15, refusing them if their order depends on a guess.

    ``fields`` holds the groups of ``_DAY_OR_MONTH_FIRST`` for each text.
    """

    def ambiguity(rows: pd.Series, cause: str) -> InputError:
        clock = clocks[rows.index[0][0]]
        return InputError(
            f"{clock.where}: in column '{clock.name}', as in '{rows.iloc[0]}', {cause}, so the "
            "flows cannot be put in order. Write the times as 2018-02-28 13:59:12."
        )

    first, second, year, hour, minute, seconds = (
        fields[i].astype(float).fillna(0) for i in range(6)
    )
    year = year.mask(year < 100, year + 2000)
    am_pm = fields[6].str.lower()
    is_cic = all(clock.cic for clock in clocks)
    # If one of the two numbers never changes, either reading sorts the flows in the same order.
    is_same_order = 1 in (first.nunique(), second.nunique()) and not has_other_dates
    if first.max() > 12 and second.max() > 12:
        raise ambiguity(text[second > 12], "the month comes first, but elsewhere the day")
    if not (is_cic or max(first.max(), second.max()) > 12 or is_same_order or first.equals(second)):
        raise ambiguity(text, "the day or the month could come first")
    day, month = (second, first) if second.max() > 12 else (first, second)

    hour = hour.mask(am_pm.notna(), hour % 12 + 12 * (am_pm == "p"))
    lacks_am_pm = am_pm.isna() & fields[3].notna()
    if is_cic:
        # A file has a 12-hour clock only if all its hours without AM or PM are from 1 to 12.
        lacks_am_pm &= (hour.between(1, 12) | ~lacks_am_pm).groupby(level=0).transform("all")
        afternoon = lacks_am_pm & (hour <= 7)
        if year.isin(_CIC_YEARS).all():
            hour += 12 * afternoon
        elif (
            afternoon.any()
            and (lacks_am_pm & ~afternoon).any()
            and not (am_pm.isna() & (hour > 12)).any()
        ):
            raise ambiguity(text[afternoon], "the clock has 12 hours and no AM or PM")
    dates = pd.to_datetime({"year": year, "month": month, "day": day}, errors="coerce", utc=True)
    return _since_1970(dates) + 3600 * hour + 60 * minute + seconds


def is_start_time(key: str) -> bool:
    """Whether a time column's key allows it to be the start of a flow, and not the end."""
    return not re.search("end|last|ltime", key)


def _since_1970(times: pd.Series) -> pd.Series:
    return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
