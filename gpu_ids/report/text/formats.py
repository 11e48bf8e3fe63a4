"""Format numbers, rates and labels for the report, so that every output writes them alike."""

import re

import pandas as pd

from gpu_ids.errors import join_truncated, plural
from gpu_ids.judge.bounds import rule_of_three
from gpu_ids.results.files import split_list
from gpu_ids.study_options import Study

FEWEST_FOR_A_RATE = 100
"""The fewest attacks, or benign flows, for which errors are given as a rate and not a count."""


def seconds(value: float) -> str:
    """Format a duration in µs, ms or s."""
    if pd.isna(value):
        return "-"
    if value < 0.0009995:
        return f"{value * 1e6:.0f} µs"
    if value < 0.9995:
        return f"{value * 1000:.{0 if value >= 0.01 else 1}f} ms"
    if value < 10:
        return f"{value:.2f} s"
    return f"{value:.1f} s" if value < 100 else f"{value:.0f} s"


def percent(value: float | None) -> str:
    return "-" if value is None or pd.isna(value) else f"{value:z.2%}"


def rate(value: float) -> str:
    """Format a false-positive rate as a percentage, with enough digits for a very small one."""
    return f"{value * 100:.2g}%" if value < 0.001 else f"{value:.2%}"


def per_100k(fpr: float) -> str:
    """Format a false-positive rate as a count in 100,000 benign flows, to at most three digits."""
    count = float(f"{fpr * 100_000:.3g}")
    return f"{count:,.0f}" if count >= 10 else f"{count:.2g}"


def false_alarm_figure(fpr: float, benign: int) -> str:
    """Format false alarms for a table: in 100,000, or as a count if few flows were tested."""
    if pd.isna(fpr):
        return "-"
    return per_100k(fpr) if benign >= FEWEST_FOR_A_RATE else f"{fpr * benign:.0f} of {benign}"


def false_alarms(fpr: float, benign: int, with_counts: bool = True) -> str:
    """Describe the false alarms in ``benign`` tested flows, with no rate if those are too few."""
    alarms = round(fpr * benign)
    counted = plural(alarms, "false alarm") if alarms else "no false alarm"
    counted += f" in {plural(benign, 'benign flow')}"
    if benign < FEWEST_FOR_A_RATE:
        return f"{counted}, which are too few to give a rate"
    if not alarms:
        return f"{counted} (so under {per_100k(rule_of_three(benign))} in 100,000)"
    text = f"{per_100k(fpr)} false alarms in 100,000 benign flows"
    return f"{text} ({alarms:,} of {benign:,})" if with_counts else text


def caught(recall: float, attacks: int, with_counts: bool = True) -> str:
    """Describe how many of the tested attacks were caught."""
    misses = round((1 - recall) * attacks)
    if attacks < FEWEST_FOR_A_RATE or not misses:
        return f"{attacks - misses:,} of the {attacks:,} attacks"
    text = f"{recall:.2%} of the attacks"
    return f"{text} (it misses {misses:,} of {attacks:,})" if with_counts else text


def bounds(low: float, high: float, digits: int, sign: str = "+") -> str:
    """Format an interval, with more digits if its ends would otherwise look the same."""
    if pd.isna(low) or pd.isna(high):
        return ""
    while round(low, digits) == round(high, digits) and digits < 6:
        digits += 1
    return f"{low:{sign}z.{digits}f} to {high:{sign}z.{digits}f}"


def amount(value: float) -> str:
    """Format a cost, whose unit is the user's own."""
    if pd.isna(value):
        return "-"
    return f"{value:,.4g}" if value < 1000 else f"{value:,.0f}"


def points(share: float) -> str:
    """Format a difference of two shares in percentage points."""
    return f"{share * 100:.2f} points"


def change(value: float, low: float, high: float) -> str:
    """Describe a change and its interval, as in "falls by 0.10 points (-0.30 to +0.05)"."""
    moves = f"{'rises' if value > 0 else 'falls'} by {points(abs(value))}"
    return f"{moves if round(value, 4) else 'is unchanged'} ({bounds(100 * low, 100 * high, 2)})"


def recall_name(study: Study) -> str:
    """Name the share of attacks that raise an alarm, whichever attack class is predicted."""
    return "Flagged as any attack" if study.multiclass else "Recall"


def judged_at(study: Study) -> str:
    """Say at which false-positive rate a subset's recall is tested against the margin."""
    if study.max_fpr:
        return f"at {rate(study.max_fpr)} false positives"
    return f"at the baseline's false-positive rate plus {study.fpr_margin * 100:g} points"


def size(value: float) -> str:
    """Format a number of bytes."""
    if pd.isna(value):
        return "-"
    return f"{value / 1e3:.0f} kB" if value < 999_500 else f"{value / 1e6:,.1f} MB"


def feature_count(value: float) -> str:
    """Format a mean number of features, with no decimal if it is whole."""
    return "-" if pd.isna(value) else f"{value:.1f}".removesuffix(".0")


def short_label(label: str, among: pd.Series) -> str:
    """Drop the modules from an import path, unless two of the labels would then be the same."""
    shortened = {
        each: re.sub(r"(?<![^+=(])([a-z_]\w*\.)+(?=[A-Z])", "", each) for each in among.unique()
    }
    return shortened[label] if len(set(shortened.values())) == len(shortened) else label


def figure(metric: str, value: float) -> str:
    """Format a value of a recipe's comparison with its paper, as suits the metric."""
    if pd.isna(value):
        return "-"
    if metric in ("tp", "fp", "tn", "fn", "n_features"):
        return f"{value:,.1f}".removesuffix(".0")
    return f"{value:.4f}" if metric == "roc_auc" else f"{value:z.2%}"


def lost_classes(cell: str, most: int) -> str:
    """List up to ``most`` of the classes in a cell of the column ``lost_attacks``."""
    return join_truncated(split_list(cell), most)


def disturbed(fits: float) -> str:
    """Warn that other work on the machine slowed that many fits."""
    return f"The machine was busy in {plural(int(fits), 'fit')}, so these times are disturbed."
