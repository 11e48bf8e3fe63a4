"""Find features whose values act like an identifier or a clock, whatever their names.

Columns that certainly are one were left out as the flows were read (``data.columns.leaks``). The
tests here need less evidence, so their result is only shown to the user and removes no column.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpu_ids.data.columns import leaks, shapes
from gpu_ids.data.io.text_format import LISTS
from gpu_ids.data.names import is_behaviour, is_measure
from gpu_ids.pipeline.table import Table

SAMPLE_ROWS = 5000
IN_ORDER = "it follows the row order, like a clock or a counter"
_FIRST_EPHEMERAL_PORTS = (1024, 32768, 49152)
_REASON_FOR_LEAK = {
    leaks.TIME: "its values look like times",
    leaks.PARTLY_TIME: "in some rows it rises like a clock",
    leaks.ADDRESS: "its values look like addresses",
    leaks.PORT: "its values look like port numbers",
    leaks.COUNTER: "it is a different whole number in each row, like a row number",
    leaks.TOKEN: "its values look like identifiers",
    LISTS: "its values are lists",
}


def suspect_features(table: Table, columns: Sequence[int]) -> dict[str, str]:
    """Return the names of the columns that act like an identifier or a clock, each with a reason.

    Only a sample of the training file's rows is examined. A name never raises a suspicion. But a
    name that says "bytes" or "window" clears a column of those patterns that a real measurement can
    show too.
    """
    reasons = {table.names[j]: _why_suspect(table, j) for j in columns}
    return {name: reason for name, reason in reasons.items() if reason}


def _why_suspect(table: Table, j: int) -> str | None:
    """Return why column ``j`` is suspect, or None if it is not."""
    name = table.names[j]
    column = table.columns[j][: table.given_rows]
    step = 1 + len(column) // SAMPLE_ROWS
    values = column[::step].astype(np.float64)
    attack = table.labels[: len(column) : step] > 0
    if len(values) < shapes.FEWEST_ROWS:
        return None
    if table.nominal[j]:
        levels = pd.Categorical(table.levels[j])
        if reason := _REASON_FOR_LEAK.get(leaks.identifier_in(name, levels) or ""):
            return reason
        if is_behaviour(name):
            return None
        values[values == 0] = np.nan  # code 0 stands for a missing category
        return _filled_only_in_attacks(values, attack) or _acts_like_host_ids(values, attack)

    is_known = ~np.isnan(values)
    sample = values[is_known]
    if len(sample) >= shapes.FEWEST_ROWS and np.ptp(sample):
        reason = (
            _suspect_by_order(name, sample, attack[is_known])
            or _suspect_by_values(name, sample)
            or _REASON_FOR_LEAK.get(leaks.identifier_in(name, column) or "")
        )
        if reason:
            return reason
    if is_measure(name) or is_behaviour(name):
        return None
    is_code = shapes.is_whole(sample) and not shapes.is_skewed(sample)
    if reason := _filled_only_in_attacks(values, attack):
        return reason
    return _acts_like_host_ids(values, attack) if is_code else None


def _suspect_by_order(name: str, sample: np.ndarray, attack: np.ndarray) -> str | None:
    """Return a reason if the values follow the row order, in all rows or within one class.

    A file may simply be sorted by a measurement. Unlike a clock, a measurement does not rise
    evenly.
    """
    for part in (sample, sample[attack], sample[~attack]):
        if len(part) < shapes.FEWEST_ROWS or len(np.unique(part)) < 20:
            continue
        # Flows are written when they end, so a clock of their starts only rises on the whole.
        trend = np.corrcoef(pd.Series(part).rank(), np.arange(len(part)))[0, 1]
        is_ordered = abs(trend) > 0.99 or shapes.is_ordered(part, 0.9)
        is_sorted_measure = is_measure(name) or _has_smooth_tails(part)
        if is_ordered and (shapes.is_even(part) or not is_sorted_measure):
            return IN_ORDER
    return None


def _has_smooth_tails(sample: np.ndarray) -> bool:
    """Whether the values bunch and then thin out. Bursts of a clock leave gaps between them."""
    ordered = np.sort(sample)
    low, high = np.quantile(ordered, [0.25, 0.75])
    body = ordered[len(ordered) // 10 : -len(ordered) // 10]
    return bool(high - low < 0.35 * np.ptp(ordered) and np.diff(body).max() < 0.2 * np.ptp(body))


def _suspect_by_values(name: str, sample: np.ndarray) -> str | None:
    """Return a reason if the values are distributed like times, sequence numbers, ports or ids."""
    positive = sample[sample > 0]
    is_varied = len(positive) >= shapes.FEWEST_ROWS and shapes.distinct_share(positive) > 0.5
    seconds, unit = shapes.epoch_seconds(sample)
    if len(seconds) and (unit >= 1e5 or (shapes.is_even(seconds) and not is_measure(name))):
        return "its values look like times since 1970"
    band = shapes.far_band(sample)
    if len(band) and (shapes.is_ordered(band, 0.7) or not is_measure(name)):
        return "its values lie in a narrow band far from zero, like a clock or a serial number"
    if not shapes.is_whole(sample):
        return None
    if is_varied and 1 << 30 < positive.max() < 1 << 32 and shapes.is_even(np.append(positive, 0)):
        return "its values are spread evenly over 32 bits, like TCP sequence numbers"
    if shapes.are_service_ports(sample, share=0.5 if is_measure(name) else 0.15):
        return _REASON_FOR_LEAK[leaks.PORT]
    if is_measure(name):
        return None
    if shapes.could_be_ports(sample) and sample.max() > 60_000:
        for first in _FIRST_EPHEMERAL_PORTS:
            high = sample[sample >= first]
            if len(high) > 0.2 * len(sample) and shapes.is_even(np.append(high, first)):
                return "its values are spread evenly over 16 bits, like ports or packet ids"
    distinct = np.unique(sample)
    if len(distinct) >= 20 and distinct[0] >= 10_000:
        spread = np.ptp(np.quantile(distinct, [0.1, 0.9]))
        if np.median(np.diff(distinct)) < spread / len(distinct) / 10 or spread < 2 * len(distinct):
            return "its values are large and come in close runs, like the ids of nodes"
    return None


def _filled_only_in_attacks(values: np.ndarray, attack: np.ndarray) -> str | None:
    """Return a reason if many attacks have a value in the column, and no benign flow has."""
    is_filled = ~np.isnan(values)
    if np.count_nonzero(~attack) < shapes.FEWEST_ROWS or is_filled[~attack].any():
        return None
    if np.count_nonzero(is_filled) >= max(leaks.MIN_ROWS_PER_CLASS, 0.1 * np.count_nonzero(attack)):
        return "only attacks have a value in it, like a signature or a second label"
    return None


def _acts_like_host_ids(values: np.ndarray, attack: np.ndarray) -> str | None:
    """Return a reason if the values behave like the ids of hosts.

    Hosts are many and about equally busy. Each sends mostly attacks or mostly benign flows, and
    which it does is unrelated to the order of the ids.
    """
    flows = pd.Series(attack).groupby(values).agg(["size", "mean"])
    if len(flows) < 8 or flows["size"].median() < 4 or not 0 < attack.mean() < 1:
        return None
    attack_rates = flows["mean"].to_numpy()
    sizes = flows["size"].to_numpy()
    variance_explained = 1 - np.average(attack_rates * (1 - attack_rates), weights=sizes) / np.var(
        attack
    )
    class_changes = np.count_nonzero(np.diff(attack_rates > 0.5))
    is_even = sizes.max() < 10 * np.median(sizes)
    if is_even and variance_explained > 0.6 and class_changes >= max(4, len(attack_rates) / 10):
        return "each of its values goes with one class, in no order, like the ids of hosts"
    return None
