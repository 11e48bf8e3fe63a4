"""``run.json``, typed. Its keys are these fields."""

from dataclasses import dataclass, field
from typing import Any

from gpu_ids.audit.base import Finding
from gpu_ids.candidates import Description
from gpu_ids.data.dataset import Choices, Origin
from gpu_ids.results.advice import Recommendation
from gpu_ids.study_options import Study

FORMAT_VERSION = 1


@dataclass(frozen=True)
class DataFacts:
    name: str
    files: list[Origin]
    rows: int
    distinct_rows: int
    attacks: int
    label: str
    benign: list[str]
    classes: dict[str, int]
    options: Choices
    excluded: dict[str, str]
    fingerprint: str | None
    samples: tuple[tuple[int, int], ...]
    """The rows and the seed of each sample that was drawn, in order."""


@dataclass(frozen=True)
class FoldFacts:
    fold: int
    name: str
    seed: int
    test_rows: int
    distinct_test_rows: int
    test_rows_in_training: int


@dataclass(frozen=True)
class CleaningFacts:
    backend: str
    fold: int
    implementation: str
    constant: list[str]
    duplicated: dict[str, str]
    filled: dict[str, int]
    unseen: dict[str, int]
    clean_s: float


@dataclass(frozen=True)
class Hardware:
    cpu: str
    cores: int | None
    system: str
    devices: dict[str, str]
    workers: dict[str, Any] = field(default_factory=dict)
    """On a cluster, the same for each worker."""


@dataclass(frozen=True)
class AuditFacts:
    findings: list[Finding]
    checks: dict[str, str]


@dataclass(frozen=True)
class RecipeFacts:
    name: str
    paper: str
    papers_data: bool
    data: str
    departures: list[str]
    items: dict[str, list[str]]
    """Each one's selection and model."""
    tables: list[str]


@dataclass(frozen=True)
class SearchFacts:
    backend: str
    model: str
    sizes: list[int]
    """As they were tried."""
    as_good_from: int | None
    """The smallest size that is as good, among those from ``within_margins_from`` up."""
    worse_at: int | None
    selection: str | None
    """The smallest good size that has a list to recommend."""
    within_margins_from: int | None = None
    """This size and every larger one that was tried is surely within the margins."""
    features: list[str] = field(default_factory=list)
    """The list of the size that was found."""


@dataclass(frozen=True)
class Facts:
    format_version: int
    state: str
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
    """Of the data and the test together."""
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
    """One for each backend that has a result on all features."""
    most_rounds: int | None = None
    """That a comparison could have. None in a run whose verdicts compared at the threshold 0.5."""
    untimed_cells: int = 0
    search: SearchFacts | None = None
    recipe: RecipeFacts | None = None
    wall_s: float | None = None
    phases: dict[str, float] = field(default_factory=dict)
    """In seconds, which add up to ``wall_s``."""
    needs: dict[str, str] = field(default_factory=dict)
    """Where it is known, each feature's group: what a sensor must collect for it."""
    training_benign: int | None = None
    """The distinct benign flows on which ``export`` can set a threshold."""

    @property
    def found(self) -> list[tuple[str, str]]:
        """The selection and model that a search added to the study, if any."""
        search = self.search
        if not (search and search.selection) or search.selection in self.study.select:
            return []
        return [(search.selection, search.model)]

    @property
    def parts(self) -> list[DataFacts]:
        return [self.data, self.test] if self.test else [self.data]

    @property
    def files(self) -> list[Origin]:
        return [file for part in self.parts for file in part.files]
