"""Is a subset as good as all features? Judged on recall and false positives, never on F1."""

from dataclasses import dataclass

from gpu_ids.errors import plural
from gpu_ids.evaluation.intervals import Interval

FEWEST_ROWS = 10
"""With fewer distinct test rows of a class, its rate decides nothing."""
CHANCE = 0.02
"""A detector whose recall is within this of its false-positive rate is guessing."""
LUCK = 0.2
"""Where one seed was tried, only a loss this far beyond its margin is called."""


@dataclass(frozen=True)
class Evidence:
    """One rate's change, turned so that a positive number is a loss."""

    rate: str
    loss: Interval
    margin: float
    rows: str
    distinct: int


def judge(
    recall: Interval,
    fpr: Interval,
    *,
    margin: float,
    fpr_margin: float,
    attacks: int,
    benign: int,
    skill: float,
    one_seed: bool = False,
    repeats_help: bool = True,
) -> tuple[str, str]:
    """The verdict and, unless it is good, the reason.

    ``recall`` and ``fpr`` are reduced minus full; ``attacks`` and ``benign`` count distinct test
    rows; ``skill`` is the reduced detector's recall minus its false-positive rate.
    """
    lost = Interval(-recall.value, -recall.high, -recall.low)
    both = (
        Evidence("recall", lost, margin, "attack", attacks),
        Evidence("the false-positive rate", fpr, fpr_margin, "benign flow", benign),
    )
    for e in both:
        if e.distinct >= FEWEST_ROWS and e.loss.low > e.margin + LUCK * one_seed:
            return "worse", f"{e.rate} is worse by more than its margin"
    for e in both:
        if e.distinct < FEWEST_ROWS:
            return (
                "unclear",
                f"only {plural(e.distinct, f'distinct {e.rows}')} to test on; add more",
            )
    if not skill > CHANCE:
        return "unclear", "it flags benign flows as readily as attacks; try another model"
    if one_seed:
        return "unclear", "one fit cannot tell the subset from the seed's luck; use --repeats 5"
    for e in both:
        if not e.loss.high < e.margin:
            return "unclear", _what_would_settle(e, repeats_help)
    return "better" if any(e.loss.high < 0 for e in both) else "as-good", ""


def _what_would_settle(e: Evidence, repeats_help: bool) -> str:
    doubt = f"{e.rate} may be worse by up to {e.loss.high:.2%}, against a margin of {e.margin:.2%}"
    if not e.margin > 1 - 0.025 ** (1 / e.distinct):
        return f"{doubt}; {e.distinct:,} distinct {e.rows}s are too few for that margin"
    more = (
        f"more {e.rows}s, more --repeats" if repeats_help else "more files or attacks to leave out"
    )
    return f"{doubt}; {more} or a wider margin would settle it"
