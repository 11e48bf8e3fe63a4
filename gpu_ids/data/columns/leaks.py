"""Columns that are no features: identifiers, clocks and copies of the label.

A column is left out if its values confirm what its name suggests, or leave no doubt by themselves.
What is merely suspect stays, and is the audit's to report.
"""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from gpu_ids.data.cells import Values
from gpu_ids.data.columns import shapes
from gpu_ids.data.io.text_format import LISTS
from gpu_ids.data.labels.values import is_benign_name, tidy_labels
from gpu_ids.data.names import (
    END,
    HOST,
    SECOND_LABEL,
    VERDICT,
    is_behaviour,
    is_measure,
    why_not_a_feature,
    words_key,
)

LOOKS_LIKE = "looks like"
TIME, ADDRESS, PORT, COUNTER, TOKEN = (
    f"{LOOKS_LIKE} {it}"
    for it in ("a time", "an address", "a port", "a row number", "an identifier")
)
PARTLY_TIME = f"{LOOKS_LIKE} a clock in some rows"
FEWEST_ON_A_SIDE = 10
"""With fewer benign flows or attacks, a column can match the label by chance."""
MOST_CLASSES = 200

_UNMISTAKABLE = rf"(.*_)?{END}_?(ip|addr|address|mac|port)|flow_id|unnamed_\d+"
"""Names that are believed even where the values have been encoded or scaled."""
_ANY_COUNT = r"(no|nr|num|number)(_\d+)?"
_ANY_CLASS = r"(class|category|target|outcome)(_(name|type|code|num|\d+))?"
_CLOCK_WORD = (
    r"(^|_)(t|ts|time|timestamp|secs?|seconds|ticks?|clock|elapsed|offset|uptime|epoch|when|at"
    r"|start|end|first|last|seen|date)(_|$)"
)
_FLAG_WORDS = {"t", "f", "true", "false", "yes", "no", "1", "0", "-"}
_TEXT_SHAPES = {
    ADDRESS: shapes.ADDRESS,
    LISTS: shapes.LIST,
    TIME: shapes.TIME,
    TOKEN: shapes.TOKEN,
    VERDICT: shapes.VERDICT,
}


def confirms(why: str, name: str, values: Values) -> bool:
    """Whether the values agree with ``why``, which is what the column's name suggests."""
    words = words_key(name)
    if why == SECOND_LABEL:  # a name such as "class" waits for ``restates_label``
        return not re.fullmatch(_ANY_CLASS, words)
    if why == VERDICT or re.fullmatch(_UNMISTAKABLE, words):
        return True
    if isinstance(values, pd.Categorical):
        texts = shapes.texts_of(values)
        if why == "time":
            return not texts or any(re.search(r"\d", text) for text in texts)
        return not {text.casefold() for text in texts} <= _FLAG_WORDS
    sample = shapes.sample_of(values)
    if not len(sample):  # a flag that is true or unset may be unset throughout
        return why != "sequence number"
    if shapes.is_flag(sample):
        return why == "identifier"
    if why == "time":
        is_duration = shapes.is_skewed(sample) and shapes.distinct_share(sample) > 0.3
        return not is_duration or shapes.is_ordered(sample) or _is_clock(name, sample)
    if why == "port":
        return shapes.could_be_ports(sample)
    if why == HOST:
        return not sample.any()
    if why == "sequence number" and set(sample) == {1}:
        return False
    if re.fullmatch(_ANY_COUNT, words) and shapes.distinct_share(sample) < 0.5:
        return False
    return shapes.is_whole(sample)


def why_left_out(name: str, values: Values) -> str | None:
    """Return why a column is no feature, by its name and values or by its values alone."""
    why = why_not_a_feature(name)
    return why if why and confirms(why, name, values) else identifier_in(name, values)


def identifier_in(name: str, values: Values) -> str | None:
    """Return what the values show a column to be, if they leave no doubt."""
    if isinstance(values, pd.Categorical):
        texts = shapes.texts_of(values)
        found = (why for why, shape in _TEXT_SHAPES.items() if shapes.nearly_all(shape, texts))
        return next((why for why in found if why != VERDICT or not is_behaviour(name)), None)
    sample = shapes.sample_of(values)
    if _is_clock(name, sample):
        return TIME
    # Had the file been sorted by this column, the values outside the band would come first.
    band = shapes.far_band(sample)
    if (
        len(band) < len(sample)
        and shapes.is_ordered(band, 0.7)
        and not shapes.is_ordered(sample, 1)
    ):
        return PARTLY_TIME
    if is_measure(name):
        return None
    if shapes.are_private_addresses(sample):
        return ADDRESS
    if shapes.are_service_ports(sample, share=0.5):
        return PORT
    is_counter = (
        len(sample) >= shapes.FEWEST_ROWS
        and np.isnan(values[: shapes.SAMPLE]).mean() < 0.1
        and shapes.is_whole(sample)
        and shapes.distinct_share(sample) > 0.9
        and shapes.is_ordered(sample)
        and shapes.is_even(sample)
    )
    return COUNTER if is_counter or shapes.numbers_the_rows(values) else None


def borrowed_from(values: Values, identifiers: Mapping[str, Values]) -> str | None:
    """Return the name of the identifier whose values this column holds, if there is one."""
    for owner, theirs in identifiers.items():
        if isinstance(values, pd.Categorical) and isinstance(theirs, pd.Categorical):
            shared = values.categories.isin(theirs.categories)
            if shared.sum() >= max(3, len(shared) / 2):
                return owner
        are_numbers = isinstance(values, np.ndarray) and isinstance(theirs, np.ndarray)
        if are_numbers and shapes.are_drawn_from(shapes.sample_of(values), theirs):
            return owner
    return None


def restates_label(name: str, values: Values, benign: np.ndarray) -> bool:
    """Whether a column is a second label, in any coding. A missing cell counts as a value."""
    is_text = isinstance(values, pd.Categorical)
    if is_text and np.array_equal(is_benign_name(tidy_labels(values)), benign):
        return True
    is_named = why_not_a_feature(name) == SECOND_LABEL
    if min(count := np.count_nonzero(benign), len(benign) - count) < FEWEST_ON_A_SIDE:
        return is_named
    if not is_named and (is_behaviour(name) or (is_measure(name) and not is_text)):
        return False
    # Most columns are told by a sample, which spares them a pass over every row.
    for step in (1 + len(benign) // shapes.SAMPLE, 1):
        codes = pd.factorize(values[::step], use_na_sentinel=False)[0]
        if codes.max() >= MOST_CLASSES:
            return False
        on_benign, on_attack = (
            np.bincount(codes[side[::step]], minlength=codes.max() + 1)
            for side in (benign, ~benign)
        )
        if is_named:
            if step == 1:
                return _overlap(on_benign, on_attack) < 0.2 or (
                    is_text and may_be_label(name, values)
                )
        elif (
            _overlap(on_benign, on_attack) or min(map(np.count_nonzero, (on_benign, on_attack))) > 1
        ):
            return False
    return True


def may_be_label(name: str, values: pd.Categorical) -> bool:
    """Whether a text column calls some flows benign, and so may name the classes."""
    names = pd.Categorical(values.categories)
    return bool(is_benign_name(tidy_labels(names)).any()) and not is_behaviour(name)


def _overlap(first: np.ndarray, second: np.ndarray) -> float:
    """The overlap coefficient of two histograms: 0 if they share no value, 1 if they are alike."""
    return float(np.minimum(first / max(first.sum(), 1), second / max(second.sum(), 1)).sum())


def _is_clock(name: str, sample: np.ndarray) -> bool:
    seconds, unit = shapes.epoch_seconds(sample)
    if len(seconds) and unit >= 1e5 and shapes.is_crowded(seconds, 30 * shapes.DAY):
        return True
    is_hinted = bool(re.search(_CLOCK_WORD, words_key(name)))
    if is_measure(name):
        return bool(len(seconds)) and is_hinted and shapes.is_crowded(seconds, shapes.DAY)
    advances = shapes.is_ordered(sample) and shapes.is_even(sample)
    if len(seconds):
        period = shapes.DAY if unit == 1 and not is_hinted else 30 * shapes.DAY
        return advances or shapes.is_crowded(seconds, period)
    return (is_hinted and advances) or shapes.are_spreadsheet_days(sample)
