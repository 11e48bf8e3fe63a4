"""Detect drift: flows being scored that no longer look like the training flows."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from gpu_ids.errors import InputError, join_truncated
from gpu_ids.evaluation.drift import RISK, Drift, FeatureDrift, Reservoir, drift_of
from gpu_ids.lite.format.contents import LiteContents

WINDOW = 2000
"""The minimum number of flows in each window of a stream that is tested for drift."""
NO_SKETCH = "this model's file is of format version 1, so it cannot judge drift; export it again"


@dataclass(frozen=True)
class DriftReport:
    """A comparison of some scored flows with the training flows.

    The last entry of ``drift.features`` is for the scores.
    """

    lite: LiteContents
    drift: Drift
    flows: int
    sample: np.ndarray
    """A random sample of the scored flows: their features, and last their score."""

    @property
    def moved(self) -> dict[str, FeatureDrift]:
        """The features that have drifted, by name, the worst first."""
        names = [*(feature.name for feature in self.lite.features), "the scores"]
        features = zip(names, self.drift.features, strict=True)
        drifted = [(name, moved) for name, moved in features if moved.drifted]
        return dict(sorted(drifted, key=lambda item: -item[1].distance))

    @property
    def warning(self) -> str:
        """A sentence on what has drifted, or an empty string if there is nothing to fear."""
        if not (moved := self.moved):
            return self._unflagged_attacks_warning
        count = sum(each.drifted for each in self.drift.features[:-1])
        listed = join_truncated((f"{name} ({each.cause})" for name, each in moved.items()), 8)
        what = f"{count} of {len(self.lite.features)} features have" if count else "the scores have"
        doubt = ", though it learned no attack, and a flood of them would look alike"
        return (
            f"{what} drifted from the training flows: {listed}. The model's figures may not hold "
            f"here{'' if self.drift.mix[1:].size else doubt}. Check the extractor and its units, "
            "or train on flows from this source"
        )

    @property
    def _unflagged_attacks_warning(self) -> str:
        """A warning if the flows look like attacks that the model does not flag."""
        attacks = 1 - self.drift.mix[0]
        scores = self.sample[:, -1]
        flagged = np.sum(scores > (self.lite.threshold or 0.5)) / max(len(scores), 1)
        if not (self.drift.is_remixed and attacks - flagged > 0.5):
            return ""
        return (
            f"these flows look most like a mix with {attacks:.0%} attacks, yet only {flagged:.0%} "
            "are flagged. Check them against labels"
        )

    @property
    def reassurance(self) -> str:
        """The text to show when there is no warning."""
        if self.drift.is_remixed and self.lite.sketch:
            now, before = 1 - self.drift.mix[0], 1 - self.lite.sketch.mix[0]
            return (
                f"none: only the mix of classes differs (about {now:z.0%} attacks, against "
                f"{before:.0%} in training)"
            )
        return "none seen" + (", though so few flows show little" if self.flows < 100 else "")

    def table(self) -> pd.DataFrame:
        """Return the table of ``LiteModel.drift``, with a row for each feature."""
        *features, score = self.drift.features
        frame = pd.DataFrame(map(asdict, features))
        frame.insert(0, "feature", [feature.name for feature in self.lite.features])
        is_numeric = [feature.levels is None for feature in self.lite.features]
        frame["median"] = pd.DataFrame(self.sample[:, :-1]).median().where(is_numeric)
        frame["training_median"] = pd.Series(f.median for f in self.lite.features).where(is_numeric)
        frame.attrs = {
            "flows": self.flows,
            "scores_drifted": score.drifted,
            "mix_changed": self.drift.is_remixed,
            "attack_share": float(1 - self.drift.mix[0]),
        }
        return frame


class DriftMonitor:
    """Tests scored flows for drift, from one sample of them all and one of the latest window."""

    def __init__(self, lite: LiteContents) -> None:
        self._lite = lite
        self._windows = 0
        self._warned = frozenset[str]()
        self._all = Reservoir(len(lite.features) + 1)
        self._window = Reservoir(len(lite.features) + 1)
        self.in_windows = False
        """Whether each window is tested as it fills, as on a live stream."""

    def add(self, values: np.ndarray, scores: np.ndarray) -> None:
        self._all.add(values, scores)
        if self.in_windows:
            self._window.add(values, scores)

    def whole(self) -> DriftReport:
        """Compare all the flows so far with the training flows."""
        # On a stream, the other half of the error rate is spent on the windows.
        return self._report(self._all, RISK / 2 if self.in_windows else RISK)

    def alerts(self) -> Iterator[str]:
        """Test the window if it is full, and yield a message if drift began, spread or ended."""
        if not self._lite.sketch or self._window.seen < WINDOW:
            return
        self._windows += 1
        # Alpha spending: window n gets 1 / (n (n + 1)) of that half, and these shares sum to 1.
        report = self._report(self._window, RISK / 2 / self._windows / (self._windows + 1))
        where = f"in flows {self._all.seen - report.flows + 1:,} to {self._all.seen:,}"
        self._window = Reservoir(len(self._lite.features) + 1)
        if report.moved.keys() - self._warned:
            self._warned |= report.moved.keys()
            yield f"{where}, {report.warning}"
        elif self._warned and not report.moved:
            self._warned = frozenset()
            yield f"{where}, the traffic fits the model again"

    def _report(self, sample: Reservoir, risk: float) -> DriftReport:
        lite = self._lite
        if not lite.sketch:
            raise InputError(f"{NO_SKETCH}.")
        unseen = [None if f.levels is None else len(f.levels) for f in lite.features]
        return DriftReport(
            lite,
            drift_of(lite.sketch, sample.rows, [*unseen, None], risk),
            sample.seen,
            sample.rows,
        )
