"""Whether the flows that a model scores still look like those that it learned from."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from gpu_ids.errors import InputError, join_truncated
from gpu_ids.evaluation.drift import RISK, Drift, Moved, Reservoir, drift_of
from gpu_ids.lite.format.contents import LiteContents

WINDOW = 2000
"""The fewest flows in a window of a stream."""
NO_SKETCH = "this model's file is of format version 1, so it cannot judge drift; export it again"


@dataclass(frozen=True)
class DriftReport:
    """Some flows, beside the training flows. The last of ``drift.features`` is the score."""

    lite: LiteContents
    drift: Drift
    flows: int
    sample: np.ndarray
    """Some of them: their features, and last their scores."""

    @property
    def moved(self) -> dict[str, Moved]:
        """Worst first."""
        names = [*(feature.name for feature in self.lite.features), "the scores"]
        found = zip(names, self.drift.features, strict=True)
        return dict(
            sorted((each for each in found if each[1].drifted), key=lambda m: -m[1].distance)
        )

    @property
    def warning(self) -> str:
        if not (moved := self.moved):
            return self._unflagged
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
    def _unflagged(self) -> str:
        """Another mix of the classes is no comfort if the model misses its attacks."""
        attacks = 1 - self.drift.mix[0]
        flagged = np.sum(self.sample[:, -1] > (self.lite.threshold or 0.5)) / max(
            len(self.sample), 1
        )
        if not (self.drift.is_remixed and attacks - flagged > 0.5):
            return ""
        return (
            f"these flows look most like a mix with {attacks:.0%} attacks, yet only {flagged:.0%} "
            "are flagged. Check them against labels"
        )

    @property
    def reassurance(self) -> str:
        if self.drift.is_remixed and self.lite.sketch:
            now, before = 1 - self.drift.mix[0], 1 - self.lite.sketch.mix[0]
            return (
                f"none: only the mix of classes differs (about {now:z.0%} attacks, against "
                f"{before:.0%} in training)"
            )
        return "none seen" + (", though so few flows show little" if self.flows < 100 else "")

    def table(self) -> pd.DataFrame:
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
    """Keeps a sample of all the flows, and one of the latest window."""

    def __init__(self, lite: LiteContents) -> None:
        self._lite, self._windows, self._warned = lite, 0, frozenset[str]()
        self._all, self._window = (Reservoir(len(lite.features) + 1) for _ in range(2))
        self.in_windows = False

    def add(self, values: np.ndarray, scores: np.ndarray) -> None:
        for sample in (self._all, self._window) if self.in_windows else (self._all,):
            sample.add(values, scores)

    def whole(self) -> DriftReport:
        # On a stream, the windows have the other half of the risk.
        return self._judged(self._all, RISK / 2 if self.in_windows else RISK)

    def alerts(self) -> Iterator[str]:
        """What the window that has just filled says, if drift has begun, spread or ended."""
        if not self._lite.sketch or self._window.seen < WINDOW:
            return
        self._windows += 1
        seen = self._judged(self._window, RISK / 2 / self._windows / (self._windows + 1))
        where = f"in flows {self._all.seen - seen.flows + 1:,} to {self._all.seen:,}"
        self._window = Reservoir(len(self._lite.features) + 1)
        if seen.moved.keys() - self._warned:
            self._warned |= seen.moved.keys()
            yield f"{where}, {seen.warning}"
        elif self._warned and not seen.moved:
            self._warned = frozenset()
            yield f"{where}, the traffic fits the model again"

    def _judged(self, sample: Reservoir, risk: float) -> DriftReport:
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
