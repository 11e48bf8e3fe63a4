"""Ensemble feature selection: five selectors vote on each feature."""

from typing import Any

import numpy as np
from sklearn.base import clone

from gpu_ids.options import whole
from gpu_ids.pipeline.estimator import estimator_fields, option
from gpu_ids.selection.base import DEFAULT_K, Selector, Training

VOTERS = ("correlation", "chi2", "mutual-info", "forest", "lightgbm")


@estimator_fields
class Vote(Selector):
    """The features that at least ``votes`` of five selectors have among their best k.

    ``ballots_`` is (5, d): the choices of correlation, chi2, mutual-info, forest and lightgbm.
    ``scores_`` counts each feature's votes.
    """

    k: int = option(DEFAULT_K, whole())
    votes: int = option(3, whole(len(VOTERS)))
    engine: Any = None
    categorical_features: Any = None
    random_state: Any = 0

    needs = VOTERS
    requires = ("lightgbm",)

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        ballots = []
        for voter in map(clone, self.engine):
            # Each votes as it would have chosen alone, with this seed.
            voter.set_params(k=self.k)
            if voter.seeded:
                voter.set_params(random_state=self.random_state)
            ballots.append(voter.fit_prepared(training).support_)
        self.ballots_ = np.array(ballots)
        votes = self.ballots_.sum(axis=0)
        return votes.astype(float), votes >= self.votes

    def details(self, names: list[str]) -> dict[str, Any]:
        chosen = ([names[j] for j in np.flatnonzero(ballot)] for ballot in self.ballots_)
        return {"ballots": dict(zip(VOTERS, chosen, strict=True))}
