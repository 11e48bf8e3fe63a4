"""The recommendation that ends a study. These fields are the keys of ``recommendation.json``."""

from dataclasses import dataclass, field

from gpu_ids.judge.rule import ErrorCounts

# The values of ``Recommendation.outcome``.
REDUCE = "reduce"
KEEP_ALL = "keep-all"
NO_DETECTOR = "no-detector"

UNGROUPED = "other"
"""The key in ``Recommendation.needs`` for features that belong to no known group."""

# The values of ``Recommendation.features_from``.
ALL_ROWS = "all training rows"
ONE_FIT = "the most typical fit"


@dataclass(frozen=True)
class Loss:
    """The recall that a subset loses at equal false-positive rates. A negative loss is a gain."""

    recall: float
    at_least: float
    at_most: float
    """``at_least`` and ``at_most`` are one-sided 95% bounds on the loss."""
    at_fpr: float | None
    """The false-positive rate of the comparison. It is None in an old run that compared at the
    threshold 0.5, whose bounds are a two-sided interval."""
    verdict: str
    threshold: str
    """``kept`` if the model's own threshold serves, or ``moved`` if ``export`` sets another."""


@dataclass(frozen=True)
class Saving:
    """One stage's seconds with all features and with the subset, and the share that is saved."""

    full_s: float
    reduced_s: float
    share: float
    low: float | None = None
    high: float | None = None
    """``low`` and ``high`` are the 95% interval of the share, if there is one."""


@dataclass(frozen=True)
class Savings:
    """The time that the recommended subset saves."""

    training: Saving
    scoring: Saving
    """The saving in scoring all of a fold's test rows at once."""
    one_flow: Saving | None
    """The saving in scoring a single flow, if that was measured."""
    select_s: float
    """The seconds that selecting the features took."""
    disturbed: int = 0
    """The number of fits in which other work on the machine slowed either detector."""


@dataclass(frozen=True)
class MeterSaving:
    """The flow meter's speed on one core and its memory, with the subset and with all features."""

    packets_per_s: float
    packets_per_s_full: float
    bytes_per_flow: int
    bytes_per_flow_full: int
    synthetic: bool
    """Whether it was timed on built-in synthetic packets, for want of the user's own."""


@dataclass(frozen=True)
class Cheaper:
    """The smallest ``close`` subset: surely within the margins, but measurably poorer."""

    selection: str
    features: list[str]
    false_alarms: float
    misses: float
    false_alarms_full: float
    misses_full: float
    """The errors of the subset, and of all features, are for one pass over the test rows."""
    class_shortfall: str | None
    """The classes that the subset catches less well, in words."""
    cost: float | None


@dataclass(frozen=True)
class Recommendation:
    """The model and features that a study recommends on one backend, and what to expect."""

    backend: str
    outcome: str
    """``reduce``, ``keep-all`` or ``no-detector``."""
    model: str | None
    selection: str | None
    """The label of the selection, which is ``all`` under ``keep-all``. Under ``no-detector``, both
    it and ``model`` are None."""
    features: list[str]
    features_from: str
    """Where the list of features comes from: ``ALL_ROWS`` or ``ONE_FIT``."""
    recall: float | None
    fpr: float | None
    """``recall`` and ``fpr`` are at the threshold that ``export`` will use."""
    lost: Loss | None
    saved: Savings | None = field(compare=False)
    """``lost`` and ``saved`` are None unless the outcome is ``reduce``."""
    sizes_tried: list[int]
    """The numbers of features that were tried with the chosen model."""
    findings: list[str]
    """The audit's serious findings, and any on shift if the detector is weak or there is none."""
    best_model: str
    """The best model on all features."""
    best_subsets: dict[str, str]
    """Each model's best subset, or the nearest to passing if none is good."""
    needs: dict[str, list[str]] = field(default_factory=dict)
    """The features, grouped by what a sensor must collect for them, if the groups are known."""
    frees: list[str] = field(default_factory=list)
    """The groups that a sensor need no longer collect."""
    cost: float | None = None
    cost_full: float | None = None
    """``cost`` is for collecting these features, and ``cost_full`` for all, by ``--costs``."""
    cheaper: Cheaper | None = None
    weak: bool = False
    """Whether the detector misses too much, or raises too many false alarms, to be called good."""
    precision: float | None = None
    """The share of alarms that would be true at the study's ``attack_share``."""
    export_max_fpr: float | None = None
    """The budget to give ``export``, where the training flows are too few to show the study's."""
    mostly_missed: dict[str, float] | None = None
    """The recall of each class that even all features mostly miss."""
    too_few: list[str] = field(default_factory=list)
    """The other classes with too few flows to tell whether a subset catches them as well."""
    ranks_well: str | None = None
    """A model that may do better at another threshold, if the outcome is ``no-detector``."""
    suspects: dict[str, str] = field(default_factory=dict)
    """The recommended features whose values act like an identifier or a clock, with the reasons."""
    without_suspects: ErrorCounts | None = None
    """The model's errors on the recommended features without the suspects, if any are left."""
    meter: MeterSaving | None = field(default=None, compare=False)
    """The measured saving in the flow meter, if the features are the ones that it computes."""
