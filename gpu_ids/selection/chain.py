"""A chain of selectors, written with ``+`` in a spec."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from gpu_ids.pipeline.estimator import estimator_fields
from gpu_ids.selection.base import Selector, Training


@estimator_fields
class Chain(Selector):
    """Selectors applied in turn, each choosing among the features that the previous one kept.

    ``scores_`` are the last step's, with 0 for features that never reached it.
    """

    steps: Sequence[Selector] = ()
    categorical_features: Any = None

    @property
    def seeded(self) -> bool:
        return any(step.seeded for step in self.steps)

    @property
    def bytes_per_value(self) -> int:  # type: ignore[override]
        return max(step.bytes_per_value for step in self.steps)

    @property
    def needs_attacks(self) -> bool:  # type: ignore[override]
        return any(step.needs_attacks for step in self.steps)

    @property
    def by_name(self) -> bool:
        return self.steps[0].by_name

    def check_names(self, known: Sequence[str]) -> None:
        for step in self.steps:
            step.check_names(known)

    def details(self, names: list[str]) -> dict[str, Any]:
        fitted, offered = self.last_
        return fitted.details([names[j] for j in offered])

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        scores = np.zeros(len(training.names))
        kept = np.arange(len(training.names))
        self.transformer_ = None
        for step in self.steps:
            if self.transformer_:
                raise ValueError(f"{self.transformer_.label} makes new columns, so it must be last")
            if len(kept):
                fitted = clone(step).fit_prepared(training.only(kept))
                self.last_ = (fitted, kept)
                self.transformer_ = fitted.transformer_
                scores[:] = 0
                scores[kept] = fitted.scores_
                kept = kept[fitted.support_]
        return scores, np.isin(np.arange(len(scores)), kept)
