"""Bayesian classifiers on one unscaled feature."""

import warnings
from typing import Any

import numpy as np
from scipy.special import log_expit, logsumexp, softmax

from gpu_ids.errors import AdjustedWarning
from gpu_ids.models.base import Model
from gpu_ids.models.posterior import Posterior, logistic_posterior
from gpu_ids.options import NUMBER, POSITIVE
from gpu_ids.pipeline.estimator import estimator_fields, option
from gpu_ids.threads import ANY_NUMBER, spans

_LARGEST = 1e100  # so that squares stay finite


class _OneFeature(Model):
    """A model of one feature. Given several, it uses the one most correlated with the class."""

    takes_float64 = True

    def _column(self, X: np.ndarray, in_class: np.ndarray) -> tuple[int, float]:
        """The column most correlated with a mask of rows, and that correlation."""
        target = (in_class - in_class.mean()) / (in_class.std() or 1)

        def correlation(column: np.ndarray) -> float:
            values = column.astype(np.float64) / (np.abs(column).max() or 1)
            return float(np.mean(values * target) / values.std()) if np.ptp(values) else 0.0

        found = np.array([correlation(column) for column in X.T])
        # Codes are not amounts, so a nominal column is the last resort.
        j = int(np.argmax(np.abs(found) - self.nominal_))
        if len(found) > 1:
            message = "it takes one feature, and used the one most correlated with the label"
            warnings.warn(message, AdjustedWarning, stacklevel=2)
        return j, found[j]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags


@estimator_fields
class BayesLogistic(_OneFeature):
    """Logistic in one feature t, 1 / (1 + exp(∓k(t − t₀))), averaged over the posterior.

    The priors are k ~ Exponential(``rate``) and t₀ ~ Normal(``mean``, ``sd``). The training rows
    decide the sign. ``posteriors_`` holds one for the attacks, or with more classes one for each.
    """

    rate: float = option(1.0, POSITIVE)
    mean: float = option(40.0, NUMBER)
    sd: float = option(100.0, POSITIVE)
    categorical_features: Any = None

    label = "NumPy posterior on a grid"
    stored = ("columns_", "signs_", "draws_")

    def details(self) -> dict[str, Any]:
        return {"posterior": self.posteriors_[0].summary} if len(self.posteriors_) == 1 else {}

    def _fit(self, X: np.ndarray, y: np.ndarray, classes: int) -> None:
        # With two classes, one curve for the attacks describes both.
        masks = [y == c for c in range(1 if classes == 2 else 0, classes)]
        choices = [self._column(X, in_class) for in_class in masks]
        self.columns_ = np.array([column for column, _ in choices])
        self.signs_ = np.array([-1.0 if correlation < 0 else 1.0 for _, correlation in choices])
        self.posteriors_: list[Posterior] = [
            logistic_posterior(X[:, j], in_class == (sign > 0), self.rate, self.mean, self.sd)
            for j, sign, in_class in zip(self.columns_, self.signs_, masks, strict=True)
        ]
        self.draws_ = np.array([posterior.draws for posterior in self.posteriors_])

    def _predict_proba(self, X: np.ndarray) -> np.ndarray:
        curves = zip(self.columns_, self.signs_, self.draws_, strict=True)
        logs = [_log_share(X[:, j], sign, draws) for j, sign, draws in curves]
        if self.present_.sum() == 2:
            logs.insert(0, _log_share(X[:, self.columns_[0]], -self.signs_[0], self.draws_[0]))
        return softmax(np.column_stack(logs), axis=1)


def _log_share(column: np.ndarray, sign: float, draws: np.ndarray) -> np.ndarray:
    """The log of the logistic curve at each value, summed over the posterior draws of (k, t₀)."""
    values, place = np.unique(column, return_inverse=True)
    parts = (values[part, None] for part in spans(len(values), 1024, ANY_NUMBER))
    logs = [logsumexp(log_expit(sign * draws[0] * (t - draws[1])), axis=1) for t in parts]
    return np.concatenate(logs)[place]


@estimator_fields
class BayesGaussian(_OneFeature):
    """A normal curve for each class on one feature, with equal priors.

    A mean or a deviation that is not given is the training rows' own.
    """

    attack_mean: float | None = option(None, NUMBER)
    attack_sd: float | None = option(None, POSITIVE)
    benign_mean: float | None = option(None, NUMBER)
    benign_sd: float | None = option(None, POSITIVE)
    categorical_features: Any = None

    label = "NumPy Gaussians"
    stored = ("column_", "means_", "deviations_")

    def _fit(self, X: np.ndarray, y: np.ndarray, classes: int) -> None:
        self.column_ = self._column(X, y > 0)[0]
        values = X[:, self.column_].astype(np.float64)
        attack = np.flatnonzero(self.present_) > 0
        self.means_ = np.array([values[y == c].mean() for c in range(classes)])
        self.deviations_ = np.array([values[y == c].std() for c in range(classes)])
        # A small floor keeps a constant class from having a deviation of 0.
        self.deviations_ = np.hypot(self.deviations_, 3e-5 * (values.std() or 1))
        for which, mean, deviation in (
            (attack, self.attack_mean, self.attack_sd),
            (~attack, self.benign_mean, self.benign_sd),
        ):
            if mean is not None:
                self.means_[which] = mean
            if deviation is not None:
                self.deviations_[which] = deviation

    def _predict_proba(self, X: np.ndarray) -> np.ndarray:
        z = np.clip((X[:, [self.column_]] - self.means_) / self.deviations_, -_LARGEST, _LARGEST)
        return softmax(-(z**2) / 2 - np.log(self.deviations_), axis=1)
