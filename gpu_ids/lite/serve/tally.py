"""Detection figures for labelled flows that are scored in batches, in constant memory."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from gpu_ids.data.columns.growing import MAX_NAMES
from gpu_ids.data.labels.values import benign_rows, is_benign_name, is_undecided, label_key
from gpu_ids.errors import InputError
from gpu_ids.evaluation.metrics import Calls, figures_of
from gpu_ids.lite.format.contents import LiteContents

STEPS = 10_000
"""For the areas under curves, scores are rounded to this many."""


class Tally:
    """Counts by label, so that which labels are benign can be decided once all are known."""

    def __init__(self, lite: LiteContents) -> None:
        self._lite = lite
        self.undecided = 0
        """The flows that ``figures`` left out, since their labels name no side."""
        self._names: dict[str, str] = {}
        self._counts: dict[str, np.ndarray] = {}
        """By rounded score, and last the rows that were flagged."""
        self._classes: dict[str, np.ndarray] = {}
        """The rows, and those flagged, of each class that a second label finds in label 1."""

    def add(self, labels: pd.Categorical, scores: np.ndarray, called: np.ndarray) -> None:
        steps = np.rint(scores.clip(0, 1) * STEPS).astype(np.int64)
        for code, name in enumerate(labels.categories):
            key = label_key(name)
            if len(self._names) > MAX_NAMES:
                return
            of_label = labels.codes == code
            counts = np.bincount(steps[of_label], minlength=STEPS + 2)
            counts[-1] = np.count_nonzero(called[of_label])
            self._names.setdefault(key, name)
            self._counts[key] = self._counts.get(key, 0) + counts

    def add_classes(
        self, classes: pd.Categorical, labels: pd.Categorical, called: np.ndarray
    ) -> None:
        attacks = np.asarray(labels == "1")
        found = pd.Series(called[attacks] > 0).groupby(classes[attacks], observed=True)
        for name, *counts in found.agg(["size", "sum"]).itertuples():
            if len(self._classes) <= MAX_NAMES:
                self._classes[name] = self._classes.get(name, 0) + np.array(counts)

    def figures(
        self, benign: Sequence[str] = (), attack: Sequence[str] = ()
    ) -> tuple[dict[str, float], pd.DataFrame] | None:
        """The metrics, attack against benign, and each label's share flagged; or None."""
        counts = {key: tallied for key, tallied in self._counts.items() if tallied.any()}
        known = *benign, *attack, *self._lite.about["benign"], *self._lite.about["attacks"]
        is_open = is_undecided(pd.Categorical(list(counts)), known)
        self.undecided = sum(
            int(counts.pop(key)[:-1].sum()) for key in list(compress(counts, is_open))
        )
        if not counts:
            return None
        if (
            self._classes
            and not benign
            and is_benign_name(pd.Categorical(list(self._classes))).all()
        ):
            benign, self._classes = ["1"], {}  # the text label says that 1 is benign here
        if len(self._names) > MAX_NAMES:
            raise InputError(f"the label has over {MAX_NAMES:,} values. Name another with --label.")
        names, table = [self._names[key] for key in counts], np.array(list(counts.values()))
        is_benign, rows, flagged = (
            self._benign(names, benign, attack),
            table[:, :-1].sum(axis=1),
            table[:, -1],
        )
        sides = is_benign, ~is_benign
        confusion = np.array(
            [[(rows - flagged)[side].sum(), flagged[side].sum()] for side in sides]
        )
        used = table[:, :-1].any(axis=0)
        benign_above, attacks_above = (
            table[side, :-1].sum(axis=0)[used][::-1].cumsum().astype(float) for side in sides
        )
        by_label = list(zip(names, is_benign, rows, flagged / rows, strict=True))
        finer = [(name, False, size, hit / size) for name, (size, hit) in self._classes.items()]
        whole = ("1", False, sum(tallied[2] for tallied in finer))
        by_label = [
            tallied for row in by_label for tallied in (finer if row[:3] == whole else [row])
        ]
        frame = pd.DataFrame(by_label, columns=["label", "benign", "rows", "flagged"])
        return figures_of(Calls(confusion, attacks_above, benign_above, False)), frame

    def _benign(self, names: list[str], named: Sequence[str], attack: Sequence[str]) -> np.ndarray:
        about, labels = self._lite.about, pd.Categorical(names)
        was_benign, was_attack = (
            np.isin(list(map(label_key, names)), list(map(label_key, about[side])))
            for side in ("benign", "attacks")
        )
        try:
            found = benign_rows("the flows", "label", labels, named, attack)
        except InputError:
            if (
                named
                or attack
                or not (was_benign.any() or was_attack.all() or names in (["1"], ["0"]))
            ):
                raise InputError(
                    f"the benign label cannot be told among: {', '.join(names[:20])}. "
                    "Name it with --benign VALUE."
                ) from None
            found = np.array(names) == "0"
        return found if named or attack else (found & ~was_attack) | was_benign
