"""A detector: the encoding, an optional transformer and the model, from raw columns to scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gpu_ids.device import HOST, Array, Device
from gpu_ids.pipeline.cleaning import Column
from gpu_ids.pipeline.encoding import Encoding, encode_with_numpy
from gpu_ids.pipeline.resident import encode_on_card

if TYPE_CHECKING:
    from gpu_ids.models.base import Model


def encode_on(device: Device, raw: Any, encoding: Encoding) -> Array:
    """Fill, encode and scale raw rows on the device where the model will read them."""
    if device is HOST:
        return encode_with_numpy(raw, encoding)
    return encode_on_card(raw, encoding, device)


@dataclass(eq=False)
class Detector:
    """A model with its preprocessing. Each step is a separate call, so that it can be timed."""

    model: "Model"
    columns: Sequence[Column]
    """What cleaning learned of the kept columns."""
    scaling: str
    transformer: Any = None
    """An optional step such as PCA between the encoding and the model, fitted separately."""

    @cached_property
    def encoding(self) -> Encoding:
        return (self.transformer or self.model).encoding(self.columns, self.scaling)

    @cached_property
    def device(self) -> Device:
        """The device that encodes raw rows, chosen so that they are transferred at most once."""
        return HOST if self.transformer else self.model.device()

    @property
    def nominal(self) -> np.ndarray:
        return np.array([column.levels is not None for column in self.columns])

    def fit_transformer(self, raw: Any, y: np.ndarray) -> None:
        self.transformer.fit_encoded(encode_with_numpy(raw, self.encoding), y)

    def encode(self, raw: Any) -> Array:
        """Convert raw (n, kept) numbers and codes to the model's input, on the model's device."""
        X = encode_on(self.device, raw, self.encoding)
        if self.transformer:
            X = self.model.device().place(self.model.clip_and_cast(self.transformer.apply(X)))
        return X

    def fit(self, X: Array, y: np.ndarray, classes: int, weights: np.ndarray | None = None) -> Self:
        """Fit the model to encoded rows and class numbers, with optional weights for the
        classes."""
        self.model.fit_prepared(X, y, classes, self.nominal_in(X), weights)
        return self

    def nominal_in(self, X: Array) -> np.ndarray:
        """A mask of the model's nominal input columns. A transformer's output has none."""
        return np.zeros(X.shape[1], bool) if self.transformer else self.nominal

    def score(self, raw: Any) -> np.ndarray:
        """The (m, classes) class probabilities of raw rows. An unclassified row has all zeros."""
        return self.model.predict_prepared(self.encode(raw))
