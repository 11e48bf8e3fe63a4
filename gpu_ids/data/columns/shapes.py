"""Test what a column's values look like, without regard to the column's name.

Most tests take a sample: numbers in row order from ``sample_of``, or distinct texts from
``texts_of``.
"""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

SAMPLE_ROWS = 2000
FEWEST_ROWS = 50
"""The fewest rows to judge a column by. In fewer, a real feature can fit a pattern by chance."""
DAY = 86400
SERVICE_PORTS = (21, 22, 23, 25, 53, 80, 123, 137, 139, 389, 443, 445, 1883, 3306, 3389, 5353, 8080)
_EPOCH_RANGE = (8.8e8, 2.2e9)  # 1998 to 2040, in seconds since 1970
_SPREADSHEET_DAYS = (36_526, 51_136)  # 2000 to 2040
_PRIVATE_RANGES = ((0xAC10 << 16, 1 << 20), (0xC0A8 << 16, 1 << 16))
"""The first address and the size of 172.16.0.0/12 and of 192.168.0.0/16."""

_IP = r"((\d{1,3}\.){3}\d{1,3}|[\da-f]{0,4}(:[\da-f]{0,4}){3,7}|[\da-f:]*::[\da-f:.]*)"
ADDRESS = re.compile(
    rf"\[?{_IP}\]?([:/.%]\w+)?|[\da-f]{{2}}(-[\da-f]{{2}}){{5}}|[\da-f]{{4}}(\.[\da-f]{{4}}){{2}}"
)
_MONTHS = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
TIME = re.compile(
    r"(\d{4}[/.-]\d\d?[/.-]\d\d?|\d\d?[/.-]\d\d?[/.-]\d{4}|\d\d?[/-]\d\d?[/-][1-3]\d)([ t,].*)?"
    r"|(.*[ t.])?\d\d?:\d\d(:\d\d)?([.,]\d+)?( ?[ap]m| ?[a-z]{1,4}| ?[+-][\d:]+| \d{4})*"
    rf"|(\d\d?[ -]{_MONTHS}[ -]|{_MONTHS} +\d\d?,? )\d{{2,4}}"
)
LIST = re.compile(r"\[.*|\{.*|\([-\d., ]*\)?|-?\d+(\.\d+)?(([;|]|, | ) ?-?\d+(\.\d+)?)+.?")
TOKEN = re.compile(r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|[\da-f]{32,}")
"""A UUID or a hash."""
VERDICT = re.compile(
    r"accept(ed)?|allow(ed)?|permit|pass|den(y|ied)|drop(ped)?|(block|reject)(ed)?"
)
_LONGEST_TEXT = 60


def sample_of(values: np.ndarray, most: int = SAMPLE_ROWS) -> np.ndarray:
    """Return evenly spaced rows of a numeric column, in order, without the missing ones."""
    sample = values[:: 1 + len(values) // most].astype(np.float64)
    return sample[np.isfinite(sample)]


def texts_of(values: pd.Categorical) -> list[str]:
    """Return some of a nominal column's distinct values."""
    return list(map(str, values.categories[:: 1 + len(values.categories) // 200]))


def nearly_all(shape: re.Pattern[str], texts: Sequence[str]) -> bool:
    """Whether four in five texts have this shape. Two may be placeholders, such as ``-``."""
    filled = [text.strip().lower()[:_LONGEST_TEXT] for text in texts if text.strip(" -0.")]
    matches = sum(bool(shape.fullmatch(text)) for text in filled)
    return matches > 0.8 * max(len(filled), len(texts) - 2)


def is_whole(sample: np.ndarray) -> bool:
    return not (sample % 1).any()


def is_flag(sample: np.ndarray) -> bool:
    """Whether the values are 0 and 1, and both occur."""
    return len(sample) >= FEWEST_ROWS and set(np.unique(sample)) == {0, 1}


def distinct_share(sample: np.ndarray) -> float:
    """Return the number of distinct values divided by the number of values."""
    return len(np.unique(sample)) / max(len(sample), 1)


def is_even(sample: np.ndarray) -> bool:
    """Whether the values fill their range evenly, as those of a clock or a counter do.

    Their Kolmogorov-Smirnov distance from the uniform distribution must be small. That of a normal
    sample is about 0.17, and that of a typical measure of flows is above 0.5.
    """
    if len(sample) < 20 or not np.ptp(sample):
        return False
    quantiles = (np.sort(sample) - sample.min()) / np.ptp(sample)
    distance = np.abs(quantiles - np.linspace(0, 1, len(sample))).max()
    return bool(distance < max(0.1, 1.4 / np.sqrt(len(sample))))


def is_skewed(sample: np.ndarray) -> bool:
    """Whether most values are small and a few are large, as with sizes and durations."""
    return len(sample) >= 20 and bool(np.median(sample) - sample.min() < 0.2 * np.ptp(sample))


def is_ordered(sample: np.ndarray, share: float = 0.95) -> bool:
    """Whether at least this share of the changes from row to row go the same way."""
    steps = np.diff(sample)
    rising, falling = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(max(rising, falling) >= max(20, share * (rising + falling)))


def epoch_seconds(sample: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the values as seconds since 1970, with the number of their units in a second.

    The array is empty if they cannot be such times. No measurement of a flow is as large as a time
    in microseconds or a finer unit, so there it is enough that a fifth of the values fit.
    """
    positive = sample[sample > 0]
    for unit in (1e9, 1e7, 1e6, 1e5, 1e4, 1e3, 1):
        seconds = (
            positive[(positive > _EPOCH_RANGE[0] * unit) & (positive < _EPOCH_RANGE[1] * unit)]
            / unit
        )
        if len(seconds) < max(3, (0.2 if unit >= 1e5 else 0.8) * len(positive)):
            continue
        # A link's speed or a power of two has such a size too.
        is_round = (seconds % 1e5 == 0) | np.isin(seconds, [2**30 - 1, 2**30, 2**31 - 1, 2**31])
        if unit >= 1e5 or not is_round.all():
            return seconds, unit
    return positive[:0], 1


def is_crowded(seconds: np.ndarray, period: float) -> bool:
    """Whether nine in ten times fall in a few periods, as a capture's do. Amounts spread out."""
    rows = np.unique(seconds // period, return_counts=True)[1]
    periods = np.searchsorted(np.sort(rows)[::-1].cumsum(), 0.9 * len(seconds)) + 1
    return bool(periods <= np.clip(len(np.unique(seconds)) / 5, 3, 31))


def are_spreadsheet_days(sample: np.ndarray) -> bool:
    """Whether the values are a spreadsheet's dates: fractional days, within 100 of each other."""
    positive = sample[sample > 0]
    first, last = _SPREADSHEET_DAYS
    if len(positive) < 3:
        return False
    is_day = first < positive.min() and positive.max() < min(last, positive.min() + 100)
    return bool(is_day and np.mean(positive % 1 > 0) > 0.9)


def far_band(sample: np.ndarray) -> np.ndarray:
    """Return the values that lie in a narrow band far from zero, if all the others are near zero.

    A clock that counts from an unknown origin looks like this, even if it fills only some rows.
    """
    if len(sample) < FEWEST_ROWS or sample.max() < 1e6:
        return sample[:0]
    band = sample[sample > sample.max() / 1000]
    low, high = np.quantile(band, [0.1, 0.9])
    is_band = len(np.unique(band)) >= max(20, 0.2 * len(sample)) and high - low < 0.01 * low
    return band if is_band else sample[:0]


def are_private_addresses(sample: np.ndarray) -> bool:
    """Whether the values are private IPv4 addresses, written as 32-bit numbers."""
    positive = sample[sample > 0]
    if len(positive) < 3 or positive.min() < 1 << 24 or positive.max() >= 1 << 32:
        return False
    in_ranges = sum(
        (positive >= first) & (positive < first + size) for first, size in _PRIVATE_RANGES
    )
    is_private = np.mean(in_ranges) > 0.3 or np.mean(positive // (1 << 24) == 10) > 0.9
    return bool(is_private and is_whole(positive))


def could_be_ports(sample: np.ndarray) -> bool:
    """Whether the values are whole numbers up to 65,535, allowing -1 for "no port"."""
    return is_whole(sample) and bool(((sample >= -1) & (sample < 1 << 16)).all())


def are_service_ports(sample: np.ndarray, share: float) -> bool:
    """Whether this share of the rows hold well-known ports, and hardly any a neighbouring number.

    A size or a count that is often 80 is sometimes 79 or 81 too.
    """
    if len(sample) < FEWEST_ROWS or not could_be_ports(sample):
        return False
    known = sample[np.isin(sample, SERVICE_PORTS)]
    is_neighbour = np.isin(
        sample, np.setdiff1d(np.add.outer(SERVICE_PORTS, [-1, 1]), SERVICE_PORTS)
    )
    common = np.count_nonzero(np.unique(known, return_counts=True)[1] >= 0.01 * len(sample))
    return bool(common >= 2 and len(known) >= max(share * len(sample), 10 * is_neighbour.sum()))


def numbers_the_rows(values: np.ndarray) -> bool:
    """Whether a whole column is a run of different whole numbers, in any order."""
    sample = sample_of(values)
    if len(sample) < FEWEST_ROWS or not is_whole(sample) or distinct_share(sample) < 0.98:
        return False
    return bool(np.ptp(sample) < 2 * len(values) and len(pd.unique(values)) > 0.98 * len(values))


def are_drawn_from(sample: np.ndarray, identifiers: np.ndarray) -> bool:
    """Whether far more of the values occur among the identifiers than numbers of their size do."""
    distinct = np.unique(sample)
    if len(distinct) < 10 or not is_whole(distinct):
        return False
    nearby = np.round(distinct * np.random.default_rng(0).uniform(0.8, 1.2, len(distinct)))
    hits = np.isin(distinct, identifiers).sum()
    by_chance = np.isin(nearby, identifiers).sum()
    return bool(hits >= max(10, 0.15 * len(distinct), 4 * by_chance))
