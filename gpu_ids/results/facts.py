"""The facts of a run: its options, data, folds and machine. These fields are ``run.json``'s
keys."""

from dataclasses import dataclass, field
from typing import Any

from gpu_ids.audit.base import Finding
from gpu_ids.candidates import Description
from gpu_ids.data.dataset import Origin
from gpu_ids.reading_options import ReadingOptions
from gpu_ids.results.advice import Recommendation
from gpu_ids.study_options import Study

FORMAT_VERSION = 1


@dataclass(frozen=True)
class DataFacts:
    """A description of the training data, or of the test file."""

    name: str
    files: list[Origin]
    rows: int
    distinct_rows: int
    attacks: int
    label: str
    """The name of the label column."""
    benign: list[str]
    """The labels that count as benign."""
    classes: dict[str, int]
    options: ReadingOptions
    excluded: dict[str, str]
    """The reason why each excluded column is not a feature."""
    fingerprint: str | None
    samples: tuple[tuple[int, int], ...]
    """The size and the seed of each sample that was drawn, in order."""


@dataclass(frozen=True)
class FoldFacts:
    """One fold's seed, and counts of its test rows."""

    fold: int
    name: str
    seed: int
    test_rows: int
    distinct_test_rows: int
    test_rows_in_training: int


@dataclass(frozen=True)
class CleaningFacts:
    """What cleaning found in one fold, on one backend."""

    backend: str
    fold: int
    implementation: str
    constant: list[str]
    duplicated: dict[str, str]
    """Each duplicated column, with the earlier column that it equals."""
    filled: dict[str, int]
    """The number of missing values that were filled in each column."""
    unseen: dict[str, int]
    """The number of test values of each nominal column that training never saw."""
    clean_s: float


@dataclass(frozen=True)
class Hardware:
    """The machine that a study ran on, with the device of each backend."""

    cpu: str
    cores: int | None
    system: str
    devices: dict[str, str]
    workers: dict[str, Any] = field(default_factory=dict)
    """The same fields for each worker of a cluster."""


@dataclass(frozen=True)
class AuditFacts:
    """What the audit of the data found, and which checks it ran."""

    findings: list[Finding]
    checks: dict[str, str]


@dataclass(frozen=True)
class RecipeFacts:
    """The paper that a recipe reproduces, and how this run departs from it."""

    name: str
    paper: str
    papers_data: bool
    """Whether the flows are the paper's own data."""
    data: str
    departures: list[str]
    items: dict[str, list[str]]
    """The selection and the model of each item in the paper's results."""
    tables: list[str]


@dataclass(frozen=True)
class SearchFacts:
    """The outcome of the search for the fewest features. A size is a number of features."""

    backend: str
    model: str
    sizes: list[int]
    """The sizes that were tried, from the largest down."""
    as_good_from: int | None
    """The smallest size that is as good, among those from ``within_margins_from`` up."""
    worse_at: int | None
    """The largest size that is surely worse than all features."""
    selection: str | None
    """The label of the smallest good size for which a list of features passed its check."""
    within_margins_from: int | None = None
    """This size and every larger one that was tried is surely within the margins."""
    features: list[str] = field(default_factory=list)
    """The list of features for ``selection``."""


@dataclass(frozen=True)
class Facts:
    """Everything that is recorded about a run, apart from its tables. See docs/run-folder.md."""

    format_version: int
    state: str
    """``running``, ``finished`` or ``interrupted``."""
    started: str
    ended: str | None
    synthetic: bool
    study: Study
    selections: dict[str, Description]
    models: dict[str, Description]
    data: DataFacts
    test: DataFacts | None
    features: list[str]
    fingerprint: str | None
    """A digest of the data and the test file together."""
    nominal: list[str]
    test_rows_in_training: int
    folds: list[FoldFacts]
    cleaning: list[CleaningFacts]
    notes: list[str]
    threads: int
    versions: dict[str, str]
    read_s: float
    compile_s: float
    upload_s: float
    audit: AuditFacts
    hardware: Hardware
    recommendations: list[Recommendation]
    """A recommendation for each backend that has a result on all features."""
    most_rounds: int | None = None
    """The most rounds that a comparison could get. None in old runs, which compared at 0.5."""
    untimed_cells: int = 0
    search: SearchFacts | None = None
    recipe: RecipeFacts | None = None
    wall_s: float | None = None
    phases: dict[str, float] = field(default_factory=dict)
    """The seconds spent in each phase. They add up to ``wall_s``."""
    needs: dict[str, str] = field(default_factory=dict)
    """Each feature's group, where it is known: what a sensor must collect for that feature."""
    training_benign: int | None = None
    """The number of distinct benign flows on which ``export`` can set a threshold."""

    @property
    def found(self) -> list[tuple[str, str]]:
        """The selection and model that a search added to the study, if any."""
        search = self.search
        if not (search and search.selection) or search.selection in self.study.select:
            return []
        return [(search.selection, search.model)]

    @property
    def parts(self) -> list[DataFacts]:
        """The data, followed by the test file if there is one."""
        return [self.data, self.test] if self.test else [self.data]

    @property
    def files(self) -> list[Origin]:
        return [file for part in self.parts for file in part.files]
