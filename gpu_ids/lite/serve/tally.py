"""Detection figures for labelled flows that are scored in batches, in constant memory."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from gpu_ids.data.columns.growing import MAX_NAMES
from gpu_ids.data.labels.keys import label_key
from gpu_ids.data.labels.values import benign_rows, is_benign_name, is_undecided
from gpu_ids.errors import InputError
from gpu_ids.evaluation.metrics import Confusion, figures_of
from gpu_ids.lite.format.contents import LiteContents

SCORE_STEPS = 10_000
"""Scores are rounded to this many steps between 0 and 1, for the areas under curves."""


class Tally:
    """Counts of scored flows by label. Which labels are benign is decided once all are known."""

    def __init__(self, lite: LiteContents) -> None:
        self._lite = lite
        self.undecided = 0
        """The flows that ``figures`` left out, since their label is neither benign nor attack."""
        self._names: dict[str, str] = {}
        self._counts: dict[str, np.ndarray] = {}
        """Each label's histogram of rounded scores, followed by its number of flagged flows."""
        self._classes: dict[str, np.ndarray] = {}
        """The rows, and those flagged, of each class that a second label names within label 1."""

    def add(self, labels: pd.Categorical, scores: np.ndarray, predicted: np.ndarray) -> None:
        """Count a batch of flows, given each one's label, score and predicted class."""
        steps = np.rint(scores.clip(0, 1) * SCORE_STEPS).astype(np.int64)
        for code, name in enumerate(labels.categories):
            key = label_key(name)
            if len(self._names) > MAX_NAMES:
                return
            of_label = labels.codes == code
            counts = np.bincount(steps[of_label], minlength=SCORE_STEPS + 2)
            counts[-1] = np.count_nonzero(predicted[of_label])
            self._names.setdefault(key, name)
            self._counts[key] = self._counts.get(key, 0) + counts

    def add_classes(
        self, classes: pd.Categorical, labels: pd.Categorical, predicted: np.ndarray
    ) -> None:
        """Count the flows labelled 1 by the class that a second label gives them."""
        attacks = np.asarray(labels == "1")
        found = pd.Series(predicted[attacks] > 0).groupby(classes[attacks], observed=True)
        for name, *counts in found.agg(["size", "sum"]).itertuples():
            if len(self._classes) <= MAX_NAMES:
                self._classes[name] = self._classes.get(name, 0) + np.array(counts)

    def figures(
        self, benign: Sequence[str] = (), attack: Sequence[str] = ()
    ) -> tuple[dict[str, float], pd.DataFrame] | None:
        """Return the two-class metrics, and each label's share flagged; None if no flow has a
        label.

        ``benign`` and ``attack`` are labels that the user has declared to be so.
        """
        counts = {key: tallied for key, tallied in self._counts.items() if tallied.any()}
        known = [*benign, *attack, *self._lite.about["benign"], *self._lite.about["attacks"]]
        undecided = list(compress(counts, is_undecided(pd.Categorical(list(counts)), known)))
        self.undecided = 0
        for key in undecided:
            self.undecided += int(counts.pop(key)[:-1].sum())
        if not counts:
            return None
        if (
            self._classes
            and not benign
            and is_benign_name(pd.Categorical(list(self._classes))).all()
        ):
            benign = ["1"]  # the text label says that 1 is benign here
            self._classes = {}
        if len(self._names) > MAX_NAMES:
            raise InputError(f"the label has over {MAX_NAMES:,} values. Name another with --label.")
        names = [self._names[key] for key in counts]
        table = np.array(list(counts.values()))
        histograms, flagged = table[:, :-1], table[:, -1]
        rows = histograms.sum(axis=1)
        is_benign = self._benign_mask(names, benign, attack)
        confusion = np.array(
            [
                [(rows - flagged)[mask].sum(), flagged[mask].sum()]
                for mask in (is_benign, ~is_benign)
            ]
        )
        # The points of the ROC curve: how many flows reach each score, from the highest down.
        descending = histograms[:, histograms.any(axis=0)][:, ::-1]
        benign_above = descending[is_benign].sum(axis=0).cumsum().astype(float)
        attacks_above = descending[~is_benign].sum(axis=0).cumsum().astype(float)

        by_class = [(name, False, size, hit / size) for name, (size, hit) in self._classes.items()]
        classified = sum(size for size, _ in self._classes.values())
        by_label = []
        for name, label_is_benign, size, hits in zip(names, is_benign, rows, flagged, strict=True):
            if name == "1" and not label_is_benign and size == classified:
                by_label.extend(by_class)
            else:
                by_label.append((name, label_is_benign, size, hits / size))
        frame = pd.DataFrame(by_label, columns=["label", "benign", "rows", "flagged"])
        return figures_of(Confusion(confusion, attacks_above, benign_above, False)), frame

    def _benign_mask(
        self, names: list[str], named: Sequence[str], attack: Sequence[str]
    ) -> np.ndarray:
        """Mark the benign labels: by the user's word, else by training, else by their names."""
        labels = pd.Categorical(names)
        keys = [label_key(name) for name in names]
        was_benign = np.isin(keys, [label_key(name) for name in self._lite.about["benign"]])
        was_attack = np.isin(keys, [label_key(name) for name in self._lite.about["attacks"]])
        try:
            found = benign_rows("the flows", "label", labels, named, attack)
        except InputError:
            is_clear = was_benign.any() or was_attack.all() or names in (["1"], ["0"])
            if named or attack or not is_clear:
                raise InputError(
                    f"the benign label cannot be told among: {', '.join(names[:20])}. "
                    "Name it with --benign VALUE."
                ) from None
            found = np.array(names) == "0"
        return found if named or attack else (found & ~was_attack) | was_benign
