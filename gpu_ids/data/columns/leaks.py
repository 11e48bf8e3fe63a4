"""Recognise the columns that would leak the answer: identifiers, clocks and copies of the label.

A column is left out if its values confirm what its name suggests, or leave no doubt by themselves.
A column that is merely suspect stays, and the audit reports it.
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
    ENDPOINT,
    HOST,
    SECOND_LABEL,
    VERDICT,
    is_behaviour,
    is_measure,
    why_not_a_feature,
    words_key,
)

LOOKS_LIKE = "looks like"
TIME = f"{LOOKS_LIKE} a time"
ADDRESS = f"{LOOKS_LIKE} an address"
PORT = f"{LOOKS_LIKE} a port"
COUNTER = f"{LOOKS_LIKE} a row number"
TOKEN = f"{LOOKS_LIKE} an identifier"
PARTLY_TIME = f"{LOOKS_LIKE} a clock in some rows"
MIN_ROWS_PER_CLASS = 10
"""A column can match the label by chance if there are fewer benign flows or attacks than this."""
MOST_CLASSES = 200

_UNMISTAKABLE_NAME = rf"(.*_)?{ENDPOINT}_?(ip|addr|address|mac|port)|flow_id|unnamed_\d+"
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
    if why == VERDICT or re.fullmatch(_UNMISTAKABLE_NAME, words):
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
    """Return why a column is not a feature, judged by its name and values; or None if it is one."""
    why = why_not_a_feature(name)
    return why if why and confirms(why, name, values) else identifier_in(name, values)


def identifier_in(name: str, values: Values) -> str | None:
    """Return what the values show a column to be, if they leave no doubt."""
    if isinstance(values, pd.Categorical):
        texts = shapes.texts_of(values)
        for why, shape in _TEXT_SHAPES.items():
            if why == VERDICT and is_behaviour(name):  # a connection's state can be "rejected"
                continue
            if shapes.nearly_all(shape, texts):
                return why
        return None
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
        and np.isnan(values[: shapes.SAMPLE_ROWS]).mean() < 0.1
        and shapes.is_whole(sample)
        and shapes.distinct_share(sample) > 0.9
        and shapes.is_ordered(sample)
        and shapes.is_even(sample)
    )
    return COUNTER if is_counter or shapes.numbers_the_rows(values) else None


def borrowed_from(values: Values, identifiers: Mapping[str, Values]) -> str | None:
    """Return the name of the identifier whose values this column holds, if there is one."""
    for owner, identifier_values in identifiers.items():
        if isinstance(values, pd.Categorical) and isinstance(identifier_values, pd.Categorical):
            shared = values.categories.isin(identifier_values.categories)
            if shared.sum() >= max(3, len(shared) / 2):
                return owner
        are_numbers = isinstance(values, np.ndarray) and isinstance(identifier_values, np.ndarray)
        if are_numbers and shapes.are_drawn_from(shapes.sample_of(values), identifier_values):
            return owner
    return None


def restates_label(name: str, values: Values, benign: np.ndarray) -> bool:
    """Whether a column is a second label, in any coding. A missing cell counts as a value."""
    is_text = isinstance(values, pd.Categorical)
    if is_text and np.array_equal(is_benign_name(tidy_labels(values)), benign):
        return True
    has_label_name = why_not_a_feature(name) == SECOND_LABEL
    benign_count = np.count_nonzero(benign)
    if min(benign_count, len(benign) - benign_count) < MIN_ROWS_PER_CLASS:
        return has_label_name
    if not has_label_name and (is_behaviour(name) or (is_measure(name) and not is_text)):
        return False
    # A sample clears most columns, which spares them the second pass over every row.
    for step in (1 + len(benign) // shapes.SAMPLE_ROWS, 1):
        codes = pd.factorize(values[::step], use_na_sentinel=False)[0]
        if codes.max() >= MOST_CLASSES:
            return False
        benign_counts = np.bincount(codes[benign[::step]], minlength=codes.max() + 1)
        attack_counts = np.bincount(codes[~benign[::step]], minlength=codes.max() + 1)
        overlap = _overlap(benign_counts, attack_counts)
        # With no hint from the name, no value may be shared, and one class must have only one.
        fewest_values = min(np.count_nonzero(benign_counts), np.count_nonzero(attack_counts))
        if not has_label_name and (overlap > 0 or fewest_values > 1):
            return False
    if has_label_name:
        return overlap < 0.2 or (is_text and may_be_label(name, values))
    return True


def may_be_label(name: str, values: pd.Categorical) -> bool:
    """Whether a text column calls some flows benign, and so may name the classes."""
    names = pd.Categorical(values.categories)
    return bool(is_benign_name(tidy_labels(names)).any()) and not is_behaviour(name)


def _overlap(first: np.ndarray, second: np.ndarray) -> float:
    """Return the overlap of two histograms, sum(min(p, q)): 0 if disjoint, and 1 if alike."""
    return float(np.minimum(first / max(first.sum(), 1), second / max(second.sum(), 1)).sum())


def _is_clock(name: str, sample: np.ndarray) -> bool:
    """Whether a numeric column holds points in time. A name like a clock's needs less evidence."""
    seconds, unit = shapes.epoch_seconds(sample)
    if len(seconds) and unit >= 1e5 and shapes.is_crowded(seconds, 30 * shapes.DAY):
        return True
    name_suggests_clock = bool(re.search(_CLOCK_WORD, words_key(name)))
    if is_measure(name):
        return bool(len(seconds)) and name_suggests_clock and shapes.is_crowded(seconds, shapes.DAY)
    advances = shapes.is_ordered(sample) and shapes.is_even(sample)
    if len(seconds):
        period = shapes.DAY if unit == 1 and not name_suggests_clock else 30 * shapes.DAY
        return advances or shapes.is_crowded(seconds, period)
    return (name_suggests_clock and advances) or shapes.are_spreadsheet_days(sample)
