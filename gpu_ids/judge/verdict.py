"""The verdict on a subset: a non-inferiority test on recall, and then the test of being level."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from gpu_ids.errors import plural
from gpu_ids.judge.bounds import Bounds, unseen_share

GOOD = ("as-good", "better")
CLOSE = "close"
"""The verdict on a subset that is surely within the margins, but measurably poorer."""
WITHIN_MARGINS = (*GOOD, CLOSE)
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
    leaves_out: bool = False
    """Whether each fold leaves out a file or an attack, so that repeats add no evidence."""
    naming: Bounds | None = None
    """For multi-class models, the change in the share of attacks that get their own class."""
    shortfall: str = ""
    """How the subset's measured errors are not level with the baseline's, if they are not."""


class Verdict(NamedTuple):
    name: str
    reason: str = ""
    """Unless it is good."""
    more_flows: float = math.nan
    """About how many would settle one that is unclear."""
    is_open: bool = False
    """Whether more fits on the same flows might."""


def judge(found: Evidence, margin: float) -> Verdict:
    verdict = _test_margins(found, margin)
    if verdict.name not in GOOD:
        return verdict
    if found.naming and found.naming.high < -margin:
        lost = _points(-found.naming.high)
        return Verdict("worse", f"it loses at least {lost} of the classes' own recall")
    if found.naming and found.naming.low <= -margin:
        return _in_doubt(replace(found, judged=found.naming), margin, "the classes' own recall")
    return Verdict(CLOSE, found.shortfall) if found.shortfall else verdict


def _test_margins(found: Evidence, margin: float) -> Verdict:
    """Is the loss of recall surely within the margin, surely beyond it, or neither?"""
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
    # So few attacks could not show the margin by themselves, and the allowance of false positives
    # must not make up for that.
    if unseen_share(found.attacks) > margin and not found.equal.low > -margin:
        cause = f"{plural(found.attacks, 'distinct attack')} cannot show so small a loss"
        return _unclear(replace(found, judged=found.equal), margin, cause)
    if change.low > -margin:
        return Verdict("better" if found.equal.low > 0 else "as-good")
    return _in_doubt(found, margin, "recall")


def _in_doubt(found: Evidence, margin: float, measure: str) -> Verdict:
    """An unclear verdict, which is open if the variation between fits is what stands in the way."""
    gap, of_rows, of_fits = _gap_and_reaches(found.judged, margin)
    return _unclear(found, margin, measure=measure)._replace(is_open=gap + of_fits / 2 > of_rows)


def benign_needed(fpr: float, is_budget: bool) -> int:
    """Distinct test rows."""
    return math.ceil((FEWEST_ALARMS_IN_BUDGET if is_budget else FEWEST_ALARMS) / fpr)


def too_few_benign(distinct: int, fpr: float) -> str:
    return (
        f"{plural(distinct, 'distinct benign flow')} cannot show a false-positive rate of "
        f"{fpr * 100:.2g}%, being too few"
    )


def _unclear(found: Evidence, margin: float, cause: str = "", measure: str = "recall") -> Verdict:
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
    if math.isnan(gap):  # nothing was measured, so only the lack of rows can be reckoned
        return Verdict("unclear", cause)
    remedy = f"{'about' if growth < MOST_GROWTH else 'over'} {more:,.0f} more flows would settle it"
    if of_fits > max(2 * of_rows, gap) and not found.one_seed:
        more_fits = "more files or attacks to leave out" if found.leaves_out else "more --repeats"
        remedy += f", or sooner {more_fits}, as the fits disagree"
    loss = f"it may lose up to {_points(-change.low)} of {measure}" if change.low < 0 else ""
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
