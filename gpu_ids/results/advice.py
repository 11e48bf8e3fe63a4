"""``recommendation.json``, typed. Its keys are these fields."""

from dataclasses import dataclass, field

from gpu_ids.judge.rule import ErrorCounts

REDUCE, KEEP_ALL, NO_DETECTOR = "reduce", "keep-all", "no-detector"
UNGROUPED = "other"
ALL_ROWS, ONE_FIT = "all training rows", "the most typical fit"


@dataclass(frozen=True)
class Loss:
    """Recall that is lost at equal false-positive rates; below 0, it is gained."""

    recall: float
    at_least: float
    at_most: float
    """Each is a one-sided 95% bound."""
    at_fpr: float | None
    """None in a run that compared at the threshold 0.5, where they are a two-sided interval."""
    verdict: str
    threshold: str
    """``kept``, or ``moved`` by ``export``."""


@dataclass(frozen=True)
class Saving:
    """Of one stage, in seconds and as a share with its 95% interval."""

    full_s: float
    reduced_s: float
    share: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Savings:
    training: Saving
    scoring: Saving
    """Of a fold's test rows at once."""
    one_flow: Saving | None
    select_s: float
    disturbed: int = 0
    """The fits in which other work on the machine slowed either side."""


@dataclass(frozen=True)
class Cheaper:
    """The smallest ``close`` subset: surely within the margins, but measurably poorer."""

    selection: str
    features: list[str]
    false_alarms: float
    misses: float
    false_alarms_full: float
    misses_full: float
    """Its errors and those of all features, in one pass over the test rows."""
    class_shortfall: str | None
    """The classes that it catches less well, in words."""
    cost: float | None


@dataclass(frozen=True)
class Recommendation:
    backend: str
    outcome: str
    """``reduce``, ``keep-all`` or ``no-detector``."""
    model: str | None
    selection: str | None
    """``all`` under ``keep-all``. Under ``no-detector`` there is no model, and no selection."""
    features: list[str]
    features_from: str
    recall: float | None
    fpr: float | None
    """At the threshold that ``export`` gives it: 0.5, or one that is set on training rows."""
    lost: Loss | None
    saved: Savings | None = field(compare=False)
    """Both only under ``reduce``."""
    sizes_tried: list[int]
    """Under that model."""
    findings: list[str]
    """The audit's serious ones; any shift too, if the detector is weak or there is none."""
    best_model: str
    """On all features."""
    best_subsets: dict[str, str]
    """For each model that has one, its best subset, or the closest if none is good."""
    needs: dict[str, list[str]] = field(default_factory=dict)
    """The features by what a sensor must collect for them, where the layout's groups are known."""
    frees: list[str] = field(default_factory=list)
    """The groups that only other features need."""
    cost: float | None = None
    cost_full: float | None = None
    """Of collecting the features, and all of them, by the study's ``costs``."""
    cheaper: Cheaper | None = None
    weak: bool = False
    """Whether it misses too many attacks, or raises too many false alarms, to be called good."""
    precision: float | None = None
    """The share of its alarms that would be true at the study's ``attack_share``."""
    export_max_fpr: float | None = None
    """The budget to give ``export``, where the training flows are too few to show the study's."""
    mostly_missed: dict[str, float] | None = None
    """The recall of each class that even all features mostly miss."""
    too_few: list[str] = field(default_factory=list)
    """The other classes with too few flows to tell whether a subset catches them as well."""
    ranks_well: str | None = None
    """Under ``no-detector``: a model that may do better at another threshold."""
    suspects: dict[str, str] = field(default_factory=dict)
    """The recommended features whose values act like an identifier or a clock, with the reasons."""
    without_suspects: ErrorCounts | None = None
    """The errors of the other recommended features, if there are any."""
