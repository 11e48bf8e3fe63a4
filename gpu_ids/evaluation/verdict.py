"""Is a subset as good as all features? Judged on recall at a matched false-positive rate."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from gpu_ids.errors import plural
from gpu_ids.evaluation.matched import Bounds

GOOD = ("as-good", "better")
FEWEST_ROWS = 10
"""With fewer distinct test rows on a side, nothing is decided."""
CHANCE = 0.02
"""A detector whose recall is within this of its false-positive rate is guessing."""
LUCK = 0.2
"""Where one seed was tried, only a loss this far beyond the margin is called."""
FEWEST_ALARMS = 3
"""A rate can be vouched for once the benign flows are enough to raise this many at it."""
FEWEST_ALARMS_IN_BUDGET = 5
"""More, since the baseline's threshold is then set on them too."""
MOST_GROWTH = 100
"""The need for more flows is not reckoned beyond this many times those that there are."""


@dataclass(frozen=True)
class Evidence:
    judged: Bounds
    """The change in recall at ``fpr``."""
    equal: Bounds
    """The change at the baseline's own rate."""
    fpr: float
    """The baseline's rate plus the margin, or the budget."""
    recall: float
    """The subset's, at that rate."""
    attacks: int
    benign: int
    """Distinct test rows, as ``attacks`` are."""
    flows: int
    """Distinct rows, in training too."""
    is_budget: bool = False
    one_seed: bool = False
    more_fits: str = "more --repeats"
    """What would lessen the luck of the seeds and folds."""


class Verdict(NamedTuple):
    name: str
    reason: str = ""
    """Unless it is good."""
    more_flows: float = math.nan
    """About how many would settle one that is unclear."""
    is_open: bool = False
    """Whether more fits on the same flows might."""


def judge(found: Evidence, margin: float) -> Verdict:
    change = found.judged
    for distinct, noun in ((found.attacks, "attack"), (found.benign, "benign flow")):
        if distinct < FEWEST_ROWS:
            return _unclear(
                found, margin, f"only {plural(distinct, f'distinct {noun}')} to test on"
            )
    lacks_benign = found.benign < benign_needed(found.fpr, found.is_budget)
    if change.high < -margin - LUCK * found.one_seed and not (lacks_benign and found.is_budget):
        return Verdict("worse", f"it loses at least {_points(-change.high)} of recall")
    if lacks_benign:
        return _unclear(found, margin, too_few_benign(found.benign, found.fpr))
    if not found.recall - found.fpr > CHANCE:
        return Verdict("unclear", "it flags benign flows as readily as attacks; try another model")
    if found.one_seed:
        reason = "one fit cannot tell the subset from the seed's luck, so use --repeats 5"
        return _unclear(found, margin, reason)
    if change.low > -margin:
        return Verdict("better" if found.equal.low > 0 else "as-good")
    gap, of_rows, of_fits = _gap_and_reaches(change, margin)
    is_open = gap + of_fits / 2 > of_rows
    return _unclear(found, margin)._replace(is_open=is_open)


def benign_needed(fpr: float, is_budget: bool) -> int:
    """Distinct test rows."""
    return math.ceil((FEWEST_ALARMS_IN_BUDGET if is_budget else FEWEST_ALARMS) / fpr)


def too_few_benign(distinct: int, fpr: float) -> str:
    return (
        f"{plural(distinct, 'distinct benign flow')} cannot show a false-positive rate of "
        f"{fpr * 100:.2g}%, being too few"
    )


def _unclear(found: Evidence, margin: float, cause: str = "") -> Verdict:
    """Every reach shrinks with the root of the flows, if the change stays as it was measured."""
    change = found.judged
    gap, of_rows, of_fits = _gap_and_reaches(change, margin)
    growth = max(
        (math.hypot(of_rows, of_fits) / max(gap, 1e-9)) ** 2 if not math.isnan(gap) else math.inf,
        benign_needed(found.fpr, found.is_budget) / max(found.benign, 1),
        FEWEST_ROWS / max(min(found.attacks, found.benign), 1),
        1.1,
    )
    more = float(f"{found.flows * (min(growth, MOST_GROWTH) - 1):.2g}")
    remedy = f"{'about' if growth < MOST_GROWTH else 'over'} {more:,.0f} more flows would settle it"
    if of_fits > max(2 * of_rows, gap) and not found.one_seed:
        remedy += f", or sooner {found.more_fits}, as the fits disagree"
    loss = f"it may lose up to {_points(-change.low)} of recall" if change.low < 0 else ""
    return Verdict("unclear", "; ".join(filter(None, (cause, loss, remedy))), more)


def _gap_and_reaches(change: Bounds, margin: float) -> tuple[float, float, float]:
    """How far the change is from the margin; and how far the luck of the rows, and that of the
    fits, reach towards it."""
    is_below = change.value <= -margin
    reach = change.high - change.value if is_below else change.value - change.low
    of_fits = change.of_fits[int(is_below)]
    return abs(change.value + margin), math.sqrt(max(reach**2 - of_fits**2, 0)), of_fits


def _points(share: float) -> str:
    return f"{share * 100:.2f} points"
