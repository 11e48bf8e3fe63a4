"""The splits of ``--split``, which test on flows unlike the training flows."""

import numpy as np

from gpu_ids.data.columns.clock import seconds_of
from gpu_ids.data.dataset import Dataset
from gpu_ids.errors import InputError, plural
from gpu_ids.evaluation.splits import assign_parts
from gpu_ids.pipeline.table import Table
from gpu_ids.study_options import Study

PAST = 0.7
"""The share of the flows, earliest first, that a split by time trains on."""
LATER = "later flows"
"""The name of the one fold of a split by time."""
Masks = list[tuple[str, np.ndarray, np.ndarray]]
"""The name, the training mask and the test mask of each fold."""


def by_time(table: Table, data: Dataset, study: Study, seed: int, notes: list[str]) -> Masks:
    """Train on the earlier flows and test on the later. Flows of one moment stay together."""
    if not data.clocks or None in data.clocks:
        raise InputError(
            f"{data.name}: --split time needs a time column, such as Timestamp, in every file. "
            "Add one, or use --split file."
        )
    times = seconds_of([clock for clock in data.clocks if clock])
    if len(times) != len(table.labels):
        raise InputError(f"{data.name}: its rows have changed since it was read. Load it again.")
    times = times[data.places()]
    moments, rows = np.unique(times[~np.isnan(times)], return_counts=True)
    if len(moments) < 2:
        raise InputError(
            f"{data.name}: its times cannot be read, or are all the same. Use --folds."
        )
    last = moments[np.abs(rows.cumsum()[:-1] / rows.sum() - PAST).argmin()]
    past, future = times <= last, times > last
    for period, mask in (("earlier", past), ("later", future)):
        if lacking := _lacking(table, mask, study.benign_only and mask is past):
            raise InputError(
                f"{data.name}: the {period} {mask.mean():.0%} of the flows have no {lacking}, so "
                "--split time cannot judge a detector. Give more days, or use --folds."
            )
    if timeless := int(np.isnan(times).sum()):
        notes.append(f"{plural(timeless, 'row')} with no valid time stayed out of the split")
    return [(LATER, past, future)]


def by_file(table: Table, data: Dataset, study: Study, seed: int, notes: list[str]) -> Masks:
    """Test on each file in turn, and train on the others."""
    file = np.repeat(np.arange(len(data.origins)), [origin.rows for origin in data.origins])
    if len(data.origins) < 2 or len(file) != len(table.labels):
        raise InputError(f"{data.name}: --split file needs several files. Give a folder of days.")
    file = file[data.places()]
    masks = []
    for i, origin in enumerate(data.origins):
        if lacking := _lacking(table, file != i, study.benign_only):
            notes.append(f"{origin.name} is never left out, because no other file has {lacking}")
        else:
            masks.append((origin.name, file != i, file == i))
    if not masks or _lacking(table, np.any([is_test for _, _, is_test in masks], axis=0)):
        raise InputError(
            f"{data.name}: --split file needs benign flows in two files, and attacks in two. "
            "Where a file holds one class, use --split attack."
        )
    return masks


def by_attack(table: Table, data: Dataset, study: Study, seed: int, notes: list[str]) -> Masks:
    """Test on each attack family in turn, with a share of the benign flows; train on the rest."""
    families = list(dict.fromkeys(table.families[1:]))
    if len(families) < 2:
        raise InputError(
            f"{data.name}: --split attack needs two families of attack, and there is only "
            f"{families[0]}. Give flows whose labels name more."
        )
    # An attack is tested in its family's fold, and the benign flows are divided among the folds.
    test_fold = np.array([-1, *map(families.index, table.families[1:])])[table.labels]
    benign = test_fold < 0
    shares = [1 / len(families)] * len(families)
    test_fold[benign] = assign_parts(table.groups[benign], table.labels[benign], shares, seed)
    masks = []
    for i, name in enumerate(families):
        # A test row's copies under other labels do not train either.
        is_train = ~np.isin(table.groups, table.groups[test_fold == i])
        if lacking := _lacking(table, is_train, study.benign_only):
            raise InputError(
                f"{data.name}: without {name}, no {lacking} are left to train on. Use --folds."
            )
        masks.append((name, is_train, test_fold == i))
    return masks


def _lacking(table: Table, rows: np.ndarray, benign_only: bool = False) -> str:
    """What those rows lack for a detector: "attacks", "benign flows", or "" for nothing."""
    attack = table.labels[rows] > 0
    if not (attack.any() or benign_only):
        return "attacks"
    return "benign flows" if attack.all() else ""


SPLITS = {"time": by_time, "file": by_file, "attack": by_attack}
