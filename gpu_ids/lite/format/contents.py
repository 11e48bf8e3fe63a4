"""A fitted model with all that stands between a file's cells and its answer."""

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

_ENCODED_VALUES = 1 << 23  # at once, however many levels are one-hot encoded


@dataclass(frozen=True)
class Feature:
    name: str
    low: float
    high: float
    median: float
    levels: list[str] | None
    """For a nominal feature, the values seen in training; an empty one stands for missing."""
    benign: float | None = None
    """The benign flows' median, or the code of their commonest value."""
    folds_case: bool = False
    """Whether training merged all values that differ only in letter case, as it once did."""

    def codes(self, names: Sequence[str]) -> np.ndarray:
        """Each name's place among the levels; after the last, if training never saw it."""
        levels, fold = self.levels or [], str.casefold if self.folds_case else value_key(self.name)
        known = {_level_key(level, fold): code for code, level in enumerate(levels)}
        if "-" in known:  # a model whose training kept Zeek's dash for unset as a value
            known.setdefault("", known["-"])
        if is_protocol(self.name):  # 6 is tcp
            names = [_as_known(name, levels) for name in names]
        return np.array([known.get(_level_key(name, fold), len(levels)) for name in names], float)

    def is_far(self, values: np.ndarray) -> np.ndarray:
        """Further outside the training range than that range is wide, or a value never seen."""
        if self.levels is not None:
            return values == len(self.levels)
        width = self.high - self.low
        return (values < self.low - width) | (values > self.high + width)


@dataclass(frozen=True, eq=False)
class LiteContents:
    model: Any
    """A ``Model``, or a ``StoredForest``."""
    features: list[Feature]
    scaling: str
    classes: list[str]
    """The first is benign."""
    threshold: float | None
    """A flow is an attack if its score is above this. None: if its likeliest class is one."""
    about: dict[str, Any]
    projection: Projection | None = None
    sketch: Sketch | None = None
    """Of each feature, and last of the scores. A file of format version 1 has none."""
    node_scores: Sequence[np.ndarray] = ()
    """For each of the model's trees, if it has any: how far each node leans to attack."""

    @cached_property
    def detector(self) -> Detector:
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
        """(m, classes), from (m, features) numbers and codes."""
        if 0 < len(values) <= self.rows_at_once:
            shares = self.detector.score(values)
        else:
            shares = np.concatenate([np.empty((0, len(self.classes))), *self._by_parts(values)])
        default_to_benign(shares)
        return shares

    def flagged(self, shares: np.ndarray) -> np.ndarray:
        if self.threshold is None:
            return shares.argmax(axis=1) > 0
        return 1 - shares[:, 0] > self.threshold

    def called(self, shares: np.ndarray) -> np.ndarray:
        """Each row's class number."""
        return self.flagged(shares) * (1 + shares[:, 1:].argmax(axis=1))

    def _by_parts(self, values: np.ndarray) -> Iterator[np.ndarray]:
        step = self.rows_at_once
        for first in range(0, len(values), step):
            yield self.detector.score(values[first : first + step])


def _as_known(protocol: str, levels: Sequence[str]) -> str:
    return next(
        (level for level in levels if protocol_key(level) == protocol_key(protocol)), protocol
    )


def _level_key(name: str, fold: Callable[[str], str]) -> str:
    """Return a key under which 6.0 and 0x06 are 6, and true is 1."""
    key = {"true": "1", "false": "0"}.get(name.casefold(), name.casefold())
    with suppress(ValueError):
        return repr(float(int(key, 16) if key.startswith("0x") else key.replace(",", ".")))
    return fold(name)
