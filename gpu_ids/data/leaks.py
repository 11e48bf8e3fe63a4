"""Columns that their values give away: clocks, addresses, counters and copies of the label.

Each rule asks for more than a strong signal, so that an honest measure stays. What is merely
suspect is the audit's to report.
"""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpu_ids.data.cells import Values
from gpu_ids.data.labels import is_benign_name, tidy_labels
from gpu_ids.data.names import SECOND_LABEL, words_key

LOOKS_LIKE = "looks like"
TIME, ADDRESS, COUNTER = (f"{LOOKS_LIKE} {it}" for it in ("a time", "an address", "a row number"))
HOST = "names a host or client"
FEWEST_ROWS = 50
"""In fewer, an honest column can rise with the rows by chance."""
FEWEST_ON_A_SIDE = 10
"""With fewer, it can match the label by chance."""
_SAMPLE = 2000
_YEARS = (8.8e8, 2.2e9)  # 1998 to 2040, in seconds since 1970
_MONTH = 30 * 86400
_SPREADSHEET_DAYS = (36_526, 51_136)  # 2000 to 2040
_PRIVATE = ((0xAC10 << 16, 1 << 20), (0xC0A8 << 16, 1 << 16))

_LARGE_AMOUNT = (
    r"byte|byts|octet"
    r"|(^|_)(bits?|size|len|length|rate|bps|[sd]?load|vol(ume)?|dur(ation)?|iat|rtt)(_|$)"
)
_COUNT = r"(^|_)(pkts|packets|count|cnt|tot|total|sum)(_|$)"
_TIMING = r"(^|_)(t|time|secs?|seconds|ms|ticks?|clock|elapsed|offset|uptime|epoch|when|at)(_|$)"
_BEHAVIOUR = (
    r"(^|_)(pr|proto|protocol|service|svc|flags?|flgs?|history|app|application)(_|$)|state$"
)
_TCP_FLAG = r"(^|_)(syn|ack|fin|rst|psh|urg|ece|cwr|tcp|udp|icmp)(_|$)"
_HOST_NAME = (
    r"(^|_)(server_name|host_?name|host|sni|user_agent|fingerprint|ja_[34](_.*)?|referr?er|oui|udata"
    r"|(http|dns|ssl|tls|tcp|udp)_(.*_)?(uri|url|query|qry_name|subject|issuer|payload))$"
)
_IP = r"((\d{1,3}\.){3}\d{1,3}|[\da-f]{0,4}(:[\da-f]{0,4}){3,7}|[\da-f:]*::[\da-f:.]*)"
_ADDRESS = re.compile(
    rf"\[?{_IP}\]?([:/.%]\w+)?|[\da-f]{{2}}(-[\da-f]{{2}}){{5}}|[\da-f]{{4}}(\.[\da-f]{{4}}){{2}}"
)
_MONTHS = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_TIME = re.compile(
    r"(\d{4}[/.-]\d\d?[/.-]\d\d?|\d\d?[/.-]\d\d?[/.-]\d{4}|\d\d?[/-]\d\d?[/-][1-3]\d)([ t,].*)?"
    r"|(.*[ t.])?\d\d?:\d\d(:\d\d)?([.,]\d+)?( ?[ap]m| ?[a-z]{1,4}| ?[+-][\d:]+| \d{4})*"
    rf"|(\d\d?[ -]{_MONTHS}[ -]|{_MONTHS} +\d\d?,? )\d{{2,4}}"
)


def identifier_in(name: str, values: Values, sizes: Sequence[int]) -> str | None:
    """``sizes`` are the rows of each file."""
    words = words_key(name)
    if isinstance(values, pd.Categorical):
        texts = list(map(str, values.categories[:: 1 + len(values.categories) // 200]))
        if _nearly_all(_ADDRESS, texts):
            return ADDRESS
        return TIME if are_times(texts) else HOST if re.search(_HOST_NAME, words) else None
    is_amount = re.search(_LARGE_AMOUNT, words)
    step = 1 + len(values) // _SAMPLE
    sample = values[::step].astype(np.float64)
    positive = sample[sample > 0]
    if _are_epochs(positive, bool(is_amount)):
        return TIME
    if is_amount:
        return None
    if _are_private_addresses(positive):
        return ADDRESS
    if len(values) < FEWEST_ROWS or re.search(_COUNT, words):
        return None
    return _by_order(words, values, sample[~np.isnan(sample)], sizes)


def restates_label(name: str, values: Values, benign: np.ndarray) -> str | None:
    if isinstance(values, pd.Categorical) and np.array_equal(
        is_benign_name(tidy_labels(values)), benign
    ):
        return SECOND_LABEL
    if min(count := np.count_nonzero(benign), len(benign) - count) < FEWEST_ON_A_SIDE:
        return None
    if isinstance(values, pd.Categorical):
        is_copy = np.array_equal(values.codes == values.codes[benign.argmax()], benign)
        return SECOND_LABEL if is_copy and not re.search(_BEHAVIOUR, words_key(name)) else None
    head = values[:100]
    if re.search(_TCP_FLAG, words_key(name)) or ((head != 0) & (head != 1) & ~np.isnan(head)).any():
        return None
    known = ~np.isnan(values)
    is_copy = any(np.array_equal(values[known], side[known]) for side in (benign, ~benign))
    return SECOND_LABEL if is_copy and known.mean() > 0.5 and np.ptp(values[known]) else None


def may_be_label(name: str, values: pd.Categorical) -> bool:
    """Whether a text column calls some flows benign, and so may name the classes."""
    names = pd.Categorical(values.categories)
    return bool(is_benign_name(tidy_labels(names)).any()) and not re.search(
        _BEHAVIOUR, words_key(name)
    )


def are_times(texts: Sequence[str]) -> bool:
    return _nearly_all(_TIME, texts)


def _nearly_all(shape: re.Pattern[str], texts: Sequence[str]) -> bool:
    filled = [text.strip().lower() for text in texts if text.strip(" -0.") and len(text) < 60]
    return sum(bool(shape.fullmatch(text)) for text in filled) > 0.8 * max(
        len(filled), len(texts) - 2, 0
    )


def _are_epochs(positive: np.ndarray, is_amount: bool) -> bool:
    """Times since 1970 crowd into a few months, where amounts of that size spread out.

    From microseconds on, no measure of a flow is as large, so then a fifth of the values will do.
    """
    if len(positive) < 3:
        return False
    largest = positive.max()
    for unit in (1e9, 1e7, 1e6, 1e5, 1e4, 1e3, 1):
        if largest < _YEARS[0] * unit or (is_amount and unit < 1e5):
            continue
        seconds = positive[(positive > _YEARS[0] * unit) & (positive < _YEARS[1] * unit)] / unit
        if len(seconds) < max(3, (0.2 if unit >= 1e5 else 0.8) * len(positive)):
            continue
        distinct, rows = np.unique(seconds), np.unique(seconds // _MONTH, return_counts=True)[1]
        months = np.searchsorted(np.sort(rows)[::-1].cumsum(), 0.9 * len(seconds)) + 1
        # A link's speed or a power of two has such a size too.
        is_round = (distinct % 1e5 == 0) | np.isin(distinct, [2**30 - 1, 2**30, 2**31 - 1, 2**31])
        if months <= np.clip(len(distinct) / 5, 3, 24) and (unit >= 1e5 or not is_round.all()):
            return True
    first, last = _SPREADSHEET_DAYS
    is_day = first < positive.min() and largest < min(last, positive.min() + 100)
    return bool(is_day and not is_amount and np.mean(positive % 1 > 0) > 0.9)


def _are_private_addresses(positive: np.ndarray) -> bool:
    if (
        len(positive) < 3
        or positive.min() < 1 << 24
        or positive.max() >= 1 << 32
        or (positive % 1).any()
    ):
        return False
    in_small = sum((positive >= first) & (positive < first + size) for first, size in _PRIVATE)
    return bool(np.mean(in_small) > 0.3 or np.mean(positive // (1 << 24) == 10) > 0.9)


def _by_order(
    words: str, values: np.ndarray, sample: np.ndarray, sizes: Sequence[int]
) -> str | None:
    """A counter, even in shuffled or thinned rows; or a clock with an origin of its own."""
    distinct = len(np.unique(sample))
    if distinct < 20:
        return None
    starts = np.cumsum([0, *sizes[:-1]])
    heads = [
        values[at : at + min(size, _SAMPLE)].astype(float)
        for at, size in zip(starts, sizes, strict=True)
    ]
    steps = np.concatenate([np.diff(head) for head in heads])
    rising, falling = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    if re.search(_TIMING, words) and rising >= 20 and falling <= 0.05 * rising:
        return TIME
    if (sample % 1).any():
        return None
    is_dense = distinct > 0.98 * len(sample) and np.ptp(sample) < 2 * len(values)
    is_dense = is_dense and len(pd.unique(values)) > 0.98 * len(values)
    return COUNTER if is_dense or max(rising, falling) > 0.95 * len(steps) else None
