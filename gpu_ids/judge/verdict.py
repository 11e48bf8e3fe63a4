"""The verdict on a subset: a non-inferiority test on recall, then the test of level errors."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from gpu_ids.errors import plural
from gpu_ids.judge.bounds import Bounds, rule_of_three

GOOD = ("as-good", "better")
"""The verdicts with which a subset may be recommended."""
CLOSE = "close"
"""The verdict on a subset that is surely within the margins, but measurably poorer."""
WITHIN_MARGINS = (*GOOD, CLOSE)
FEWEST_ROWS = 10
"""Nothing is decided with fewer distinct attacks, or benign flows, to test on."""
CHANCE = 0.02
"""A detector whose recall is within this of its false-positive rate is guessing."""
ONE_SEED_ALLOWANCE = 0.2
"""After a single seeded fit, a subset is ``worse`` only if it loses this much beyond the margin."""
FEWEST_ALARMS = 3
"""A false-positive rate can be measured once the benign flows would raise this many alarms at
it."""
FEWEST_ALARMS_IN_BUDGET = 5
"""The same limit under a budget. It is higher, since those flows set both detectors' thresholds."""
MOST_GROWTH = 100
"""The estimate of the flows needed is capped at this many times the present number."""


@dataclass(frozen=True)
class Evidence:
    """The measurements from which a verdict is reached. A change is subset minus baseline."""

    judged: Bounds
    """The change in recall with the subset at ``fpr``. The non-inferiority test is on this."""
    equal: Bounds
    """The change in recall at equal false-positive rates."""
    fpr: float
    """The baseline's false-positive rate plus its margin, or else the budget."""
    recall: float
    """The subset's recall at ``fpr``."""
    attacks: int
    """The number of distinct attacks that were tested."""
    benign: int
    """The number of distinct benign flows that were tested."""
    flows: int
    """The number of distinct rows, training rows included."""
    is_budget: bool = False
    one_seed: bool = False
    """Whether there was only one fit, although the seed changes the result."""
    leaves_out: bool = False
    """Whether each fold leaves out a file or an attack, so that repeats add no evidence."""
    right_class: Bounds | None = None
    """The change in the share of attacks predicted as their own class, if multi-class."""
    shortfall: str = ""
    """How the subset's measured errors are not level with the baseline's, if they are not."""


class Verdict(NamedTuple):
    """The conclusion about one subset."""

    name: str
    """``better``, ``as-good``, ``close``, ``worse`` or ``unclear``; or ``baseline``."""
    reason: str = ""
    """Why the verdict is not a good one, in words."""
    more_flows: float = math.nan
    """About how many more flows would settle an ``unclear`` verdict."""
    is_open: bool = False
    """Whether more fits on the same flows might settle an ``unclear`` verdict."""


def judge(evidence: Evidence, margin: float) -> Verdict:
    """Give the verdict on a subset that may lose up to ``margin`` of recall."""
    verdict = _test_margins(evidence, margin)
    if verdict.name not in GOOD:
        return verdict
    if change := evidence.right_class:
        measure = "the classes' own recall"
        if change.high < -margin:
            return Verdict("worse", f"it loses at least {_points(-change.high)} of {measure}")
        if change.low <= -margin:
            return _inconclusive(replace(evidence, judged=change), margin, measure)
    if evidence.shortfall:
        return Verdict(CLOSE, evidence.shortfall)
    return verdict


def _test_margins(evidence: Evidence, margin: float) -> Verdict:
    """The non-inferiority test: is the loss surely within the margin, surely beyond, or neither?"""
    change = evidence.judged
    for distinct, noun in ((evidence.attacks, "attack"), (evidence.benign, "benign flow")):
        if distinct < FEWEST_ROWS:
            return _unclear(
                evidence, margin, f"only {plural(distinct, f'distinct {noun}')} to test on"
            )
    lacks_benign = evidence.benign < benign_needed(evidence.fpr, evidence.is_budget)
    allowance = ONE_SEED_ALLOWANCE if evidence.one_seed else 0
    if change.high < -margin - allowance and not (lacks_benign and evidence.is_budget):
        return Verdict("worse", f"it loses at least {_points(-change.high)} of recall")
    if lacks_benign:
        return _unclear(evidence, margin, too_few_benign(evidence.benign, evidence.fpr))
    if not evidence.recall - evidence.fpr > CHANCE:
        return Verdict("unclear", "it flags benign flows as readily as attacks; try another model")
    if evidence.one_seed:
        reason = "one fit cannot tell the subset's effect from the seed's, so use --repeats 5"
        return _unclear(evidence, margin, reason)
    # With under 3 ÷ margin attacks, a loss of the margin could go unseen. The subset must then
    # pass at equal false-positive rates, without the help of the allowance.
    if rule_of_three(evidence.attacks) > margin and not evidence.equal.low > -margin:
        cause = f"{plural(evidence.attacks, 'distinct attack')} cannot show so small a loss"
        return _unclear(replace(evidence, judged=evidence.equal), margin, cause)
    if change.low > -margin:
        return Verdict("better" if evidence.equal.low > 0 else "as-good")
    return _inconclusive(evidence, margin, "recall")


def _inconclusive(evidence: Evidence, margin: float, measure: str) -> Verdict:
    """The ``unclear`` verdict for bounds that lie on both sides of the margin.

    It is open to more fits if, once h_fits is gone, the margin could fall outside the bounds. The
    estimate is allowed to move by half of h_fits meanwhile.
    """
    gap, h_rows, h_fits = _gap_and_half_widths(evidence.judged, margin)
    verdict = _unclear(evidence, margin, measure=measure)
    return verdict._replace(is_open=gap + h_fits / 2 > h_rows)


def benign_needed(fpr: float, is_budget: bool) -> int:
    """The fewest distinct benign test flows on which that false-positive rate can be measured."""
    return math.ceil((FEWEST_ALARMS_IN_BUDGET if is_budget else FEWEST_ALARMS) / fpr)


def too_few_benign(distinct: int, fpr: float) -> str:
    """The words for having fewer benign flows than ``benign_needed``."""
    return (
        f"{plural(distinct, 'distinct benign flow')} cannot show a false-positive rate of "
        f"{fpr * 100:.2g}%, being too few"
    )


def _unclear(
    evidence: Evidence, margin: float, cause: str = "", measure: str = "recall"
) -> Verdict:
    """An ``unclear`` verdict that says its cause, the most that may be lost, and the remedy.

    The flows needed assume that the measured change holds, and that the bounds narrow as 1/√n.
    """
    change = evidence.judged
    gap, h_rows, h_fits = _gap_and_half_widths(change, margin)
    if math.isnan(gap):  # nothing was measured
        return Verdict("unclear", cause)
    growth = max(
        (math.hypot(h_rows, h_fits) / max(gap, 1e-9)) ** 2,
        benign_needed(evidence.fpr, evidence.is_budget) / max(evidence.benign, 1),
        FEWEST_ROWS / max(min(evidence.attacks, evidence.benign), 1),
        1.1,
    )
    more = float(f"{evidence.flows * (min(growth, MOST_GROWTH) - 1):.2g}")  # two significant digits
    remedy = f"{'about' if growth < MOST_GROWTH else 'over'} {more:,.0f} more flows would settle it"
    if h_fits > max(2 * h_rows, gap) and not evidence.one_seed:
        more_fits = (
            "more files or attacks to leave out" if evidence.leaves_out else "more --repeats"
        )
        remedy += f", or sooner {more_fits}, as the fits disagree"
    loss = f"it may lose up to {_points(-change.low)} of {measure}" if change.low < 0 else ""
    return Verdict("unclear", "; ".join(filter(None, (cause, loss, remedy))), more)


def _gap_and_half_widths(change: Bounds, margin: float) -> tuple[float, float, float]:
    """The change's distance from the margin, and the half-width of the bound that faces it.

    That half-width is returned in two parts: the one due to the rows, and the one due to the fits.
    """
    if change.value <= -margin:
        half_width = change.high - change.value
        h_fits = change.fit_half_widths[1]
    else:
        half_width = change.value - change.low
        h_fits = change.fit_half_widths[0]
    h_rows = math.sqrt(max(half_width**2 - h_fits**2, 0))
    return abs(change.value + margin), h_rows, h_fits


def _points(share: float) -> str:
    return f"{share * 100:.2f} points"
