"""Where an exported model draws its line, from the scores of training rows that were held out."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from gpu_ids.errors import InputError
from gpu_ids.evaluation.budget import threshold_for
from gpu_ids.evaluation.classes import LOST
from gpu_ids.evaluation.matched import RISK, unseen_share
from gpu_ids.study_options import Study

DEFAULT = 0.5


class HeldOut(NamedTuple):
    """What models that were fitted to the other rows said of these."""

    labels: np.ndarray
    scores: np.ndarray
    flagged: np.ndarray
    distinct_attacks: int
    distinct_benign: int

    def rates(self, flagged: np.ndarray) -> dict[str, Any]:
        attack = self.labels > 0
        return {
            "rows": len(attack),
            "recall": flagged[attack].mean(),
            "fpr": flagged[~attack].mean(),
        }

    def above(self, thresholds: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The share of those rows that scores above each."""
        return 1 - np.searchsorted(np.sort(self.scores[rows]), thresholds, "right") / rows.sum()


def for_budget(held: HeldOut, max_fpr: float, model: str) -> tuple[float, dict[str, Any]]:
    """The threshold, and the figures there."""
    benign = held.scores[held.labels == 0]
    threshold = threshold_for(benign, held.distinct_benign, max_fpr)
    figures = held.rates(held.scores > threshold)
    if not figures["recall"]:
        raise InputError(
            f"{model} cannot meet --max-fpr {max_fpr:g} and still flag an attack: "
            f"{np.mean(benign >= threshold):.2%} of the benign flows score as high as any. "
            "Allow more, or export another model."
        )
    return threshold, {"max_fpr": max_fpr} | figures


def can_show_margins(held: HeldOut, study: Study) -> bool:
    """With fewer rows, one or two of them would move the threshold."""
    attacks, benign = unseen_share(held.distinct_attacks), unseen_share(held.distinct_benign)
    return attacks <= study.margin and benign <= study.fpr_margin


def within_margins(
    reduced: HeldOut, full: HeldOut, study: Study
) -> tuple[float | None, dict[str, Any]]:
    """A new threshold for a subset, if it needs one and there is one, and the figures to show."""
    default, baseline = reduced.rates(reduced.flagged), full.rates(full.flagged)
    least, most = baseline["recall"] - study.margin, baseline["fpr"] + study.fpr_margin
    figures = {"at_default": default, "all_features": baseline}
    if default["recall"] >= least and default["fpr"] <= most:
        return None, default | figures | {"margins": "kept"}
    thresholds = np.unique(np.append(reduced.scores, 0.0))
    recalls, fprs = (
        reduced.above(thresholds, side) for side in (reduced.labels > 0, reduced.labels == 0)
    )
    fits = (recalls >= least) & (fprs <= most)
    if not fits.any():
        return None, default | figures | {"margins": "none"}

    # Right on a margin, new rows would break it every other time; and all that may be lost could
    # be one small class. So it goes on a little, as far as there is room.
    z = ndtri(1 - RISK)
    wishes = [
        recalls >= least + z * np.sqrt(study.margin / reduced.distinct_attacks),
        fprs <= most - z * np.sqrt(study.fpr_margin / reduced.distinct_benign),
    ]
    for c in np.unique(full.labels[full.labels > 0]):
        rows = full.labels == c
        wishes.append(reduced.above(thresholds, rows) > full.flagged[rows].mean() - LOST)
    for wish in wishes if default["recall"] < least else reversed(wishes[:2]):
        fits = fits & wish if (fits & wish).any() else fits
    threshold = float(thresholds[fits][np.abs(thresholds[fits] - DEFAULT).argmin()])
    return threshold, reduced.rates(reduced.scores > threshold) | figures | {"margins": "moved"}
