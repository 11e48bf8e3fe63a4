"""What a lite model holds: the fitted model, its preprocessing and its threshold."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gpu_ids.data.columns.synonyms import is_protocol, protocol_key, value_key
from gpu_ids.evaluation.sketch import Sketch
from gpu_ids.pipeline.cleaning import Column, Profile
from gpu_ids.pipeline.detector import Detector
from gpu_ids.pipeline.encoding import Projection
from gpu_ids.pipeline.shares import default_to_benign

_ENCODED_VALUES = 1 << 23
"""The most values to encode at once. One-hot encoding can make a few rows very wide."""


@dataclass(frozen=True)
class Feature:
    """One input column, with the range and the median of its training values."""

    name: str
    low: float
    high: float
    median: float
    levels: list[str] | None
    """A nominal feature's training values, with "" for missing. None for a numeric feature."""
    benign: float | None = None
    """The typical benign value: the median, or the code of the commonest nominal value."""
    folds_case: bool = False
    """Whether letter case is ignored in all values, as in model files before version 3."""

    def codes(self, names: Sequence[str]) -> np.ndarray:
        """Return each name's index in ``levels``, or ``len(levels)`` if training never saw it."""
        levels = self.levels or []
        fold = str.casefold if self.folds_case else value_key(self.name)
        known = {_level_key(level, fold): code for code, level in enumerate(levels)}
        if "-" in known:  # a model whose training kept Zeek's dash for unset as a value
            known.setdefault("", known["-"])
        if is_protocol(self.name):  # a protocol may be given by name or by number: tcp is 6
            names = [_level_of_protocol(name, levels) for name in names]
        return np.array([known.get(_level_key(name, fold), len(levels)) for name in names], float)

    def is_far(self, values: np.ndarray) -> np.ndarray:
        """Mark unseen nominal values, and numbers over one range's width outside the range."""
        if self.levels is not None:
            return values == len(self.levels)
        width = self.high - self.low
        return (values < self.low - width) | (values > self.high + width)


@dataclass(frozen=True, eq=False)
class LiteContents:
    """Everything that a model file stores, and the predictions that follow from it."""

    model: Any
    """The fitted ``Model``, or a ``StoredForest``."""
    features: list[Feature]
    scaling: str
    classes: list[str]
    """The names of the classes. The first is benign."""
    threshold: float | None
    """A flow is an attack if its score is above this. With None, the likeliest class decides."""
    about: dict[str, Any]
    """What the model was trained on, and the figures that were measured for it."""
    projection: Projection | None = None
    sketch: Sketch | None = None
    """The training distribution of each feature, and last that of the scores.

    Drift is measured against it. A file of format version 1 has none.
    """
    node_scores: Sequence[np.ndarray] = ()
    """How strongly each node favours an attack, in an array for each of the model's trees."""

    @cached_property
    def detector(self) -> Detector:
        """The model joined with its preprocessing."""
        columns = [
            Column(
                Profile(feature.low, feature.high, feature.median, 0),
                None if feature.levels is None else np.arange(len(feature.levels)),
            )
            for feature in self.features
        ]
        return Detector(self.model, columns, self.scaling, self.projection)

    @cached_property
    def rows_at_once(self) -> int:
        return max(1, _ENCODED_VALUES // int(self.detector.encoding.places[-1]))

    def shares(self, values: np.ndarray) -> np.ndarray:
        """Return (rows, classes) probabilities for (rows, features) numbers and codes."""
        if 0 < len(values) <= self.rows_at_once:
            shares = self.detector.score(values)
        else:
            shares = np.concatenate(
                [np.empty((0, len(self.classes))), *self._shares_in_batches(values)]
            )
        default_to_benign(shares)
        return shares

    def flagged(self, shares: np.ndarray) -> np.ndarray:
        """Return whether each row is predicted to be an attack, given its probabilities."""
        if self.threshold is None:
            return shares.argmax(axis=1) > 0
        return 1 - shares[:, 0] > self.threshold

    def predicted_classes(self, shares: np.ndarray) -> np.ndarray:
        """Return each row's predicted class: 0 unless flagged, else the likeliest attack."""
        return self.flagged(shares) * (1 + shares[:, 1:].argmax(axis=1))

    def _shares_in_batches(self, values: np.ndarray) -> Iterator[np.ndarray]:
        step = self.rows_at_once
        for first in range(0, len(values), step):
            yield self.detector.score(values[first : first + step])


def _level_of_protocol(protocol: str, levels: Sequence[str]) -> str:
    """Return the level that names the same protocol, or the name itself if none does."""
    return next(
        (level for level in levels if protocol_key(level) == protocol_key(protocol)), protocol
    )


def _level_key(name: str, fold: Callable[[str], str]) -> str:
    """Return a key under which 6.0 and 0x06 are 6, and true is 1."""
    key = {"true": "1", "false": "0"}.get(name.casefold(), name.casefold())
    with suppress(ValueError):
        return repr(float(int(key, 16) if key.startswith("0x") else key.replace(",", ".")))
    return fold(name)
