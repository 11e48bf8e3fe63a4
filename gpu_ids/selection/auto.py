"""The ``auto`` selector, which searches for a small subset that is as good as all features."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gpu_ids.judge.rule import Rule
from gpu_ids.models.forest import RandomForest
from gpu_ids.options import FOLDS, FRACTION, ROWS
from gpu_ids.pipeline.estimator import estimator_fields, option
from gpu_ids.selection import subset_test
from gpu_ids.selection.base import Selector, Training
from gpu_ids.selection.cheapest import Passes, cheapest
from gpu_ids.selection.inner import ForestFolds, InnerFolds
from gpu_ids.selection.stepwise import forward_ranking, scores_of_ranking


def _shortest_passing_prefix(passes: Passes, ranked: list[int]) -> int:
    """Find how many of the best features are needed, by doubling and then bisecting."""
    too_few, enough = 0, 1
    while enough < len(ranked) and not passes(frozenset(ranked[:enough])):
        too_few = enough
        enough = min(2 * enough, len(ranked))
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        if passes(frozenset(ranked[:middle])):
            enough = middle
        else:
            too_few = middle
    return enough


@estimator_fields
class Auto(Selector):
    """The smallest subset that is as good as all features, rare attacks included.

    It ranks the features as ``stepwise`` does, and finds the shortest prefix of that ranking that
    passes a non-inferiority test in folds of the training rows. It then drops each feature that can
    be spared. The margins and the false-positive budget default to the study's. If the study has
    costs, the search starts from the cheapest features that pass.
    """

    estimator: Any
    margin: float | None = option(None, FRACTION)
    fpr_margin: float | None = option(None, FRACTION)
    folds: int = option(subset_test.FOLDS, FOLDS)
    sample: int = option(subset_test.SAMPLE, ROWS)
    engine: Any = None
    categorical_features: Any = None
    random_state: Any = 0
    max_fpr: float | None = option(None, FRACTION)

    needs = ("subset-forests",)
    default_model = "random-forest:trees=30"

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(self._seed())
        ranked = forward_ranking(self.engine, training, rng)
        scores = scores_of_ranking(ranked)

        training = replace(training, rule=self._rule(training.rule))
        passes = subset_test.subset_test(
            self._cross_validator(), training, rng, self.folds, self.sample
        )
        if training.costs:
            bought = cheapest(passes, training.costs, ranked)
            ranked = [j for j in ranked if j in bought]
        enough = _shortest_passing_prefix(passes, ranked)
        kept = frozenset(ranked[:enough])
        for j in reversed(ranked[:enough]):
            if len(kept) > 1 and passes(kept - {j}):
                kept -= {j}
        return scores, np.isin(np.arange(len(scores)), list(kept))

    def _rule(self, study_rule: Rule) -> Rule:
        """The study's rule, with any margins or budget from this selector's options."""
        return replace(
            study_rule,
            margin=self.margin or study_rule.margin,
            fpr_margin=self.fpr_margin or study_rule.fpr_margin,
            max_fpr=self.max_fpr or study_rule.max_fpr,
            margins_given=bool(self.margin or self.fpr_margin or study_rule.margins_given),
        )

    def _cross_validator(self) -> subset_test.CrossValidator:
        model = self.estimator
        if isinstance(model, RandomForest):
            return partial(ForestFolds, partial(self.engine, trees=model.trees, depth=model.depth))
        return partial(InnerFolds, model)
