"""A study's options, each declared once with its default, its check and its help.

The keywords of ``bench``, the command's flags, the TOML keys and the command that repeats a run all
derive from these fields. This module imports nothing heavy, so that ``--help`` is quick.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields, replace
from typing import Any, Self

from gpu_ids.errors import InputError
from gpu_ids.options import FRACTION, POSITIVE, RATE, SWITCH, TEXT, Option, one_of, whole

BASELINE = "all"
"""The label of the selection that keeps all features, with which every subset is compared."""
DEFAULT_SELECT = ("forest:k=10", "info-gain:k=10", "random:k=10")
DEFAULT_MODELS = ("random-forest", "knn", "kmeans", "som")
BENIGN_SELECT = ("forest:k=10", "uncorrelated", "random:k=10")
BENIGN_MODELS = ("knn", "kmeans", "som", "isolation-forest")
"""``BENIGN_SELECT`` and ``BENIGN_MODELS`` are the defaults under ``benign_only``."""
BENIGN_FPR = 0.01
"""The default false-positive budget of a model that learns from benign rows alone."""
RANKING = "stepwise"
"""The selector that ranks the features for the search."""
MOST_ROUNDS = ((40_000, 8), (100_000, 4), (4_000_000, 2))
"""Pairs of a number of flows and the most rounds for a study up to that size. Larger ones get 1."""
DEFAULT_FOLDS = 5
FEWER_FOLDS = ((300_000, 2), (100_000, 3))
"""Pairs of a number of distinct flows and the default number of folds for more than that."""
SAMPLE_ABOVE = 150_000
"""The number of distinct flows above which the default design takes the two samples below."""
SELECTION_ROWS = 100_000
QUADRATIC_TEST_ROWS = 30_000
RANKED_BY = "f1 accuracy precision recall attack_recall mcc roc_auc pr_auc matched_recall".split()
"""The columns of a summary by which methods can be ranked across data sets."""
RANKED_KINDS = ("method", "selector", "model")
"""What can be ranked across data sets. A method is a model on a selection."""
SCALINGS = ("log", "minmax", "none")
NAME = Option("a name on one line", str, lambda text: bool(text.strip()) and text.isprintable())
SEED = whole(2**32 - 1, least=0)


def option(default: Any, kind: Option, explanation: str, **traits: bool) -> Any:
    """Declare a field of ``Study`` that users may set, with its check and its help text.

    The trait ``recipes`` says that ``reproduce`` takes it too. The trait ``same_work`` says that it
    changes no fit and no test row, so that runs which differ in it can be compared.
    """
    return field(default=default, metadata={"kind": kind, "help": explanation, **traits})


@dataclass(frozen=True)
class PriceList:
    """The contents of a ``--costs`` file."""

    prices: Mapping[str, float]
    """The cost of each feature or group, by the name that the user wrote."""
    members: Mapping[str, str]
    """The group of each feature for which the user named one."""


@dataclass(frozen=True)
class Study:
    """What to compare, and how. A wrong option is refused here, before any work."""

    select: Sequence[str] = (BASELINE,)
    """The labels of the selections, with the baseline first."""
    models: Sequence[str] = ()
    backends: Sequence[str] = ("auto",)
    folds: int | None = option(
        None, whole(1000, least=2), "Cross-validate in this many folds (5; fewer on large data)."
    )
    holdout: float | None = option(
        None, FRACTION, "Test on this share of the rows, instead of in folds."
    )
    has_test: bool = False
    """Whether the user gave separate test flows."""
    split: str | None = option(
        None,
        one_of("time", "file", "attack"),
        "Test on later flows, or on each file or attack family in turn, instead of in folds.",
    )
    draws: int = option(
        0, whole(1000, least=0), "Also fit this many random subsets of each size.", same_work=True
    )
    repeats: int | None = option(
        None,
        whole(1000),
        "Repeat the folds, or the single split, exactly this many times.",
        same_work=True,
    )
    multiclass: bool = option(
        False, SWITCH, "Predict each attack's class, not just attack or benign."
    )
    classes: str | None = option(
        None, TEXT, "Learn each attack 'family', or the classes that this file maps the labels to."
    )
    benign_only: bool = option(False, SWITCH, "Fit on benign rows alone, and flag what differs.")
    scaling: str = option(
        "log", one_of(*SCALINGS), "How values are scaled for distance-based models."
    )
    margin: float = option(0.01, FRACTION, "The recall that a subset may lose.", same_work=True)
    fpr_margin: float = option(
        0.005, FRACTION, "The false-positive rate that a subset may add.", same_work=True
    )
    max_fpr: float | None = option(
        None,
        RATE,
        "Compare at this false-positive rate or ratio, instead of at the baseline's own.",
        same_work=True,
    )
    attack_share: float | None = option(
        None, RATE, "Give the precision to expect at this share of attacks.", same_work=True
    )
    against: str | None = option(
        None,
        TEXT,
        "Also compare each selection with this one, or with its own size of this sweep.",
        same_work=True,
    )
    name: str | None = option(
        None, NAME, "The data set's name in tables and figures.", same_work=True
    )
    costs: str | None = option(
        None, TEXT, "Seek the cheapest features, by this file of costs for features or groups."
    )
    seed: int = option(0, SEED, "Seeds the splits, selectors and models.", recipes=True)
    threads: int | None = option(
        None,
        whole(1024),
        "The threads for every backend (default: all cores).",
        recipes=True,
        same_work=True,
    )
    balance: bool = option(False, SWITCH, "Even out the classes of the training rows.")
    balance_by: str | None = option(
        None, one_of("under", "weights", "smote"), "How to even out the classes (default: under)."
    )
    sample: int | None = option(
        None,
        whole(10**12, least=2),
        "Use a sample of this many rows, with every class.",
        recipes=True,
    )
    sample_seed: int | None = option(
        None, SEED, "Seeds the sample (default: --seed).", recipes=True
    )
    time_limit: float | None = option(
        None,
        POSITIVE,
        "Stop any one fit or selection after this many seconds.",
        recipes=True,
        same_work=True,
    )
    margins_given: bool = False
    """Whether the user gave a margin. The margins then replace the test of level errors."""
    search: bool = False
    """Whether to search for the fewest features, as a study does when no selection is given."""
    extra_rounds: bool = False
    """Whether undecided comparisons get more fits, as they do when ``repeats`` is not given."""
    follows_size: bool = False
    """Whether the folds and the samples follow the size of the data, as they do when the user
    gives no split and no ``repeats``. ``for_size`` then sets them."""
    selection_rows: int | None = None
    """About how many of its training rows a selector is given, if not all."""
    quadratic_test_rows: int | None = None
    """About how many rows, over all folds, test a model whose cost is quadratic, if not all."""
    class_map: Mapping[str, str] | None = None
    """The contents of the ``classes`` file: each label, or pattern, with its class."""
    price_list: PriceList | None = None
    """The contents of the ``costs`` file."""
    only: Sequence[Sequence[str]] = ()
    """A recipe's pairs of selection and model. Only these run, beside each model's baseline."""
    as_published: bool = False
    """Whether to follow a paper's leaks: cleaning and selection see the test rows too, and
    duplicate rows and columns are not looked for."""
    avoided: Mapping[str, Mapping[str, str]] | None = None
    """The stages that the backend chosen by ``auto`` leaves to the next one, each with the reason.
    It is filled in once the flows are known."""

    def __post_init__(self) -> None:
        for name, declared in OPTIONS.items():
            if (value := getattr(self, name)) is not None or declared.default is not None:
                object.__setattr__(self, name, declared.metadata["kind"].check(flag(name), value))
        given = [self.backends] if isinstance(self.backends, str) else self.backends
        if not (isinstance(given, Collection) and len(given)):
            raise InputError(f"--backend must be a name or a list of names, not {given!r}.")
        object.__setattr__(self, "backends", tuple(TEXT.check("--backend", name) for name in given))
        splits = [
            self.folds is not None,
            self.holdout is not None,
            self.split is not None,
            self.has_test,
        ]
        if sum(map(bool, splits)) > 1:
            raise InputError(
                "--folds, --holdout, --test and --split each split the data. Give only one."
            )
        object.__setattr__(self, "multiclass", self.multiclass or bool(self.classes))
        object.__setattr__(self, "balance", self.balance or bool(self.balance_by))
        if self.benign_only and (self.multiclass or self.balance):
            raise InputError(
                "--benign-only learns no attack, so it cannot have --multiclass, --classes or "
                "--balance. Leave those out."
            )
        if self.benign_only and not self.max_fpr:
            object.__setattr__(self, "max_fpr", BENIGN_FPR)

    @property
    def balancing(self) -> str | None:
        """The method by which classes are evened out, or None."""
        return self.balance_by or ("under" if self.balance else None)

    @property
    def single_split(self) -> bool:
        """Whether every fit has the same test rows."""
        return self.holdout is not None or self.has_test or self.split == "time"

    @property
    def leaves_out(self) -> bool:
        """Whether each fold tests one file or attack family. Repeating such folds adds no
        evidence."""
        return self.split in ("file", "attack")

    @property
    def has_random_folds(self) -> bool:
        return not (self.single_split or self.leaves_out)

    @property
    def timed_fits(self) -> int:
        """The number of fits that a configuration's times are a mean of, or as steady as."""
        if self.follows_size:  # where there are fewer folds, their calls are longer
            return DEFAULT_FOLDS
        return (self.folds or 1) * (self.repeats or 1)

    @property
    def leading_backends(self) -> list[str]:
        """The backends in order of preference: as given, but with the reference, scikit-learn,
        last."""
        return sorted(self.backends, key=lambda name: name == "sklearn")

    def rounds_to_check(self, flows: int) -> list[int]:
        """The numbers of rounds after which an undecided comparison is judged."""
        most = next((rounds for limit, rounds in MOST_ROUNDS if flows <= limit), 1)
        return [n for n in (1, 2, 4, 8) if n <= most] if self.extra_rounds else [1]

    @property
    def draw(self) -> tuple[int, int] | None:
        """The size and the seed of the study's sample, if it takes one."""
        seed = self.seed if self.sample_seed is None else self.sample_seed
        return (self.sample, seed) if self.sample else None

    def selections_for(self, model: str) -> list[str]:
        """The labels of the selections that this model is fitted on."""
        if not self.only:
            return list(self.select)
        wanted = {BASELINE, *(selection for selection, paired in self.only if paired == model)}
        return [selection for selection in self.select if selection in wanted]

    def spelt_out(self, backends: Sequence[str], threads: int) -> Self:
        """The same study with every default filled in, for workers with these backends and
        threads."""
        is_designed = self.folds or self.repeats or self.single_split or self.split or self.only
        return replace(
            self,
            backends=tuple(dict.fromkeys(backends)),
            follows_size=self.follows_size or not is_designed,
            folds=None if self.single_split or self.split else self.folds or DEFAULT_FOLDS,
            extra_rounds=self.extra_rounds or not (self.repeats or self.leaves_out or self.only),
            repeats=self.repeats or (5 if self.single_split else 1),
            threads=self.threads or threads,
        )

    def for_size(self, distinct_flows: int) -> Self:
        """The same study with the default design for that many flows, unless the user gave one.

        Every flow is tested once with any number of folds, so on large data more folds and more
        rows for the selectors cost time and add next to no certainty.
        """
        if not self.follows_size:
            return self
        folds = next((k for limit, k in FEWER_FOLDS if distinct_flows > limit), DEFAULT_FOLDS)
        if distinct_flows <= SAMPLE_ABOVE:
            return replace(self, folds=folds)
        # A small budget needs more benign flows before it shows any false alarms.
        tested = max(QUADRATIC_TEST_ROWS, round(30 / (self.max_fpr or 1)))
        return replace(self, folds=folds, selection_rows=SELECTION_ROWS, quadratic_test_rows=tested)


OPTIONS: dict[str, Field[Any]] = {each.name: each for each in fields(Study) if each.metadata}
"""The fields of ``Study`` that a user may set, by name."""
RECIPE_OPTIONS = {name: each for name, each in OPTIONS.items() if each.metadata.get("recipes")}
"""The options that ``reproduce`` takes too."""


def flag(name: str) -> str:
    """The command-line flag for an option's name."""
    return f"--{name.replace('_', '-')}"
