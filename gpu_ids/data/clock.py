"""When each flow began. Times are only parsed once a study splits by them."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from gpu_ids.data.cells import names_of, values_of
from gpu_ids.errors import InputError

_DAY_OR_MONTH_FIRST = (
    r"(?i)^(\d\d?)[/.-](\d\d?)[/.-](\d{4}|\d\d)"
    r"(?:[ T,]+(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?\s*([ap])?\.?m?\.?)?$"
)
_CIC_YEARS = (1970, 2016, 2017, 2018)  # the public captures, which cover working hours only
_UNITS = ((1e17, 1e9), (1e14, 1e6), (1e11, 1e3))


@dataclass(frozen=True)
class Clock:
    """One file's time column, as it was read."""

    where: str
    name: str
    cells: pa.ChunkedArray
    cic: bool
    decimal: str = "."

    def seconds(self) -> np.ndarray:
        """Each row's time; NaN where there is none, or where it fell back to 1970."""
        values = values_of(self.cells, self.decimal)
        if isinstance(values, np.ndarray):  # a count from some origin, in some unit
            size = np.nanmax(np.abs(values), initial=0)
            return values / next((unit for least, unit in _UNITS if size > least), 1)
        written = names_of(self.cells)
        text = pd.Series(written.categories)
        fields = text.str.extract(_DAY_OR_MONTH_FIRST)
        times = pd.Series(np.nan, text.index)
        numbered = fields[0].notna()
        times[~numbered] = _since_1970(
            pd.to_datetime(text[~numbered], errors="coerce", utc=True, format="mixed")
        )
        if numbered.any():
            times[numbered] = self._numbered(fields[numbered], text[numbered])
        times[times < 365 * 86400] = np.nan
        return np.append(times, np.nan)[written.codes]

    def _numbered(self, fields: pd.DataFrame, text: pd.Series) -> pd.Series:
        first, second, year, hour, minute, seconds = (
            fields[i].astype(float).fillna(0) for i in range(6)
        )
        year, half = year + 2000 * (year < 100), fields[6].str.lower()
        if self.cic or first.max() > 12 or second.max() > 12:
            day, month = (second, first) if second.max() > 12 else (first, second)
        elif first.nunique() == 1 or second.nunique() == 1:  # either reading gives the same order
            day, month = first, second
        else:
            raise self._doubt(text, "the day or the month could come first")

        hour = hour.mask(half.notna(), hour % 12 + 12 * (half == "p"))
        bare = half.isna() & fields[3].notna()
        if self.cic and bare.any() and hour[bare].between(1, 12).all():
            afternoon = bare & (hour <= 7)
            if year.isin(_CIC_YEARS).all():
                hour += 12 * afternoon
            elif afternoon.any() and (bare & ~afternoon).any():
                raise self._doubt(text[afternoon], "the clock has 12 hours and no AM or PM")
        dates = pd.to_datetime(
            {"year": year, "month": month, "day": day}, errors="coerce", utc=True
        )
        return _since_1970(dates) + 3600 * hour + 60 * minute + seconds

    def _doubt(self, text: pd.Series, cause: str) -> InputError:
        return InputError(
            f"{self.where}: in column '{self.name}', as in '{text.iloc[0]}', {cause}, so the flows "
            "cannot be put in order. Write the times as 2018-02-28 13:59:12."
        )


def is_start_time(key: str) -> bool:
    return not re.search("end|last|ltime", key)


def _since_1970(times: pd.Series) -> pd.Series:
    return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
