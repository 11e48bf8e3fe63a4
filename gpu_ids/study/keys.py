"""The keys that identify a study's units of work, in its plan and its journal."""

from enum import StrEnum
from typing import NamedTuple

from gpu_ids.results.cells import Configuration
from gpu_ids.study_options import BASELINE


class Kind(StrEnum):
    """What a unit does. Each kind may need the outcomes of the kinds that are listed before it."""

    CLEAN = "clean"
    SELECT = "select"
    RANK = "rank"
    """Rank all the features, so that the search can take the top k for any k."""
    FIT = "fit"
    REFIT = "refit"
    """Fit again, to be timed back to back with the size that the search found."""
    DEPLOY = "deploy"
    """Fit and set the threshold as ``export`` would, and then test."""


class Subject(NamedTuple):
    """A model on some features, on one backend. It is fitted in every fold, and then judged."""

    backend: str
    model: str
    selection: str
    """The label of one of the study's selections, or the name of the search's ranking."""
    size: int = 0
    """The number of features to take from the top of that ranking, or 0 for a selection."""
    columns: tuple[int, ...] = ()
    """A fixed list of columns to use in every fold instead, if it is not empty."""

    @property
    def label(self) -> str:
        return f"{self.selection}:k={self.size}" if self.size else self.selection

    @property
    def configuration(self) -> Configuration:
        return Configuration(self.backend, self.label, self.model)

    @property
    def baseline(self) -> "Subject":
        """The same model on all features."""
        return Subject(self.backend, self.model, BASELINE)

    def key(self, fold: int, kind: Kind = Kind.FIT) -> "Key":
        return Key(kind, fold, *self)


class Key(NamedTuple):
    """The identity of one unit of work. After ``fold``, the fields are those of a ``Subject``."""

    kind: Kind
    fold: int
    backend: str
    model: str = ""
    selection: str = ""
    size: int = 0
    columns: tuple[int, ...] = ()

    @property
    def subject(self) -> Subject:
        return Subject(self.backend, self.model, self.selection, self.size, self.columns)

    @property
    def is_cell(self) -> bool:
        return self.kind in (Kind.FIT, Kind.REFIT)


Job = tuple[Key, ...]
"""Units that run back to back on one worker, so that their times can be compared."""
