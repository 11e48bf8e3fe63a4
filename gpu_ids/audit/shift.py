"""Check for distribution shift: ways in which the test flows differ from the training flows."""

from collections.abc import Iterator

import numpy as np

from gpu_ids.audit.base import (
    AuditInput,
    CannotRun,
    Finding,
    Observation,
    combine,
    percent,
    severity_for,
)
from gpu_ids.errors import join_truncated
from gpu_ids.evaluation.drift import SAMPLE_ROWS, drift_of
from gpu_ids.evaluation.sketch import rows_by_class, sketch_of
from gpu_ids.pipeline.table import Table
from gpu_ids.threads import in_parallel

_REMEDY = "Check that the training and test flows were captured and extracted alike."


def check(flows: AuditInput) -> Finding | None:
    if flows.unlabelled:
        return combine("shift", _drift_without_labels(flows, flows.unlabelled))
    if not flows.split:
        raise CannotRun("there is no test set; give --test")
    train, test = flows.split
    observations = [*_class_shift(flows, train, test), *_feature_shift(flows, train, test)]
    return combine("shift", observations)


def _drift_without_labels(flows: AuditInput, table: Table) -> Iterator[Observation]:
    """Test unlabelled flows for drift, as ``gpu-ids score`` does.

    A different mix of the training classes does not count as drift.
    """
    training_rows = table.given_rows
    columns = range(len(table.names))
    sketch = sketch_of(table.columns, *rows_by_class(table.labels[:training_rows]))
    new = table.take(
        flows.subsample(np.arange(training_rows, len(table.labels)), SAMPLE_ROWS), columns
    )
    for j in table.levels:  # the categories that training lacks all get one new code
        new[~np.isin(new[:, j], table.columns[j][:training_rows]), j] = len(table.levels[j]) + 1
    unseen = [len(table.levels[j]) + 1 if j in table.levels else None for j in columns]
    found = drift_of(sketch, new, unseen)
    features = zip(table.names, found.features, strict=True)
    drifted = {name: drift for name, drift in features if drift.drifted}
    if drifted:
        moved = sorted(drifted, key=lambda name: -drifted[name].distance)
        listed = join_truncated(
            f"{name} ({drifted[name].distance:.2f}; {drifted[name].cause})" for name in moved
        )
        text = (
            f"In the unlabelled test flows, {len(moved)} of {len(columns)} features are "
            f"distributed as in no mix of the training classes (0 is alike, 1 disjoint): {listed}."
        )
        yield Observation(severity_for(drifted[moved[0]].distance, 0.5, 0), text, _REMEDY, moved)
    elif found.is_remixed:
        text = (
            f"The unlabelled test flows look like another mix of the training classes, with about "
            f"{1 - found.mix[0]:z.0%} attacks."
        )
        yield Observation("note", text, "Precision and accuracy will not carry over.")
    if lacking := [name for name in flows.table.names if name not in table.names]:
        yield Observation(
            "warning", f"The test flows lack {join_truncated(lacking)}.", _REMEDY, lacking
        )


def _class_shift(flows: AuditInput, train: np.ndarray, test: np.ndarray) -> Iterator[Observation]:
    """Report attacks that only the test has, a different attack share, and different extractors."""
    table = flows.table
    train_counts = np.bincount(table.labels[train], minlength=len(table.class_names))
    test_counts = np.bincount(table.labels[test], minlength=len(table.class_names))
    largest_first = np.argsort(-test_counts, kind="stable")
    new = [
        c for c in largest_first if c > 0 and test_counts[c] and not train_counts[c]
    ]  # class 0 is benign
    if new and not flows.benign_only:
        names = join_truncated(f"{table.class_names[c]} ({test_counts[c]:,})" for c in new)
        yield Observation(
            "warning",
            f"{percent(test_counts[new].sum() / test_counts[1:].sum())} of the test's attacks "
            f"are of classes seen only in the test: {names}.",
            "Expect less recall on those; per_class.csv has it.",
        )
    shares = [flows.attack[rows].mean() for rows in (train, test)]
    if abs(shares[0] - shares[1]) >= 0.2 and not flows.benign_only:
        text = f"Attacks are {percent(shares[0])} of training and {percent(shares[1])} of the test."
        yield Observation("note", text, "Precision and accuracy will not carry over.")
    extractors = sorted({origin.extractor for origin in flows.origins} - {""})
    if len(extractors) > 1:
        text = f"The flows were measured by {' and by '.join(extractors)}, whose values differ."
        yield Observation("serious", text, _REMEDY)


def _feature_shift(flows: AuditInput, train: np.ndarray, test: np.ndarray) -> Iterator[Observation]:
    """Report the features whose distribution, or whose range, differs in the test."""
    table = flows.table
    # Benign flows are compared alone, so that another mix of attacks is not taken for drift.
    compared = "benign flows"
    train_rows = train[~flows.attack[train]]
    test_rows = test[~flows.attack[test]]
    if min(len(train_rows), len(test_rows)) < 30:
        compared = "flows"
        train_rows, test_rows = train, test
    train_rows = flows.subsample(train_rows)
    test_rows = flows.subsample(test_rows)

    def compare(j: int) -> tuple[float, float]:
        """Return a feature's distance between the samples, and its share of far-out test rows."""
        column = table.column(j)
        old = _without_nan(column[train_rows])
        new = _without_nan(column[test_rows])
        if len(old) == 0 or len(new) == 0:  # empty in one and filled in the other is disjoint
            return float(max(len(old), len(new)) > 30), 0.0
        if table.nominal[j]:
            return _total_variation(old, new, int(column.max()) + 1), 0.0
        return _kolmogorov_smirnov(old, new), _share_far_outside(column[train], column[test])

    def report(
        values: np.ndarray, warning: float, serious: float, heading: str
    ) -> Iterator[Observation]:
        shifted = [j for j in np.argsort(-values, kind="stable") if values[j] >= warning]
        if shifted:
            listed = join_truncated((f"{table.names[j]} ({values[j]:.2f})" for j in shifted), 5)
            names = [table.names[j] for j in shifted]
            severity = severity_for(values.max(), serious, warning)
            yield Observation(severity, f"{heading}: {listed}.", _REMEDY, names)

    distances, far_shares = np.array(in_parallel(compare, range(len(table.names)))).T
    heading = f"The {compared} are distributed differently (0 is alike, 1 disjoint) in"
    yield from report(distances, warning=0.2, serious=0.5, heading=heading)
    heading = "This share of the test rows lies over ten training ranges outside training"
    yield from report(far_shares, warning=0.01, serious=0.1, heading=heading)


def _without_nan(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]


def _total_variation(old: np.ndarray, new: np.ndarray, categories: int) -> float:
    """Return the total variation distance, sum(|p - q|) / 2, or 0 if sampling noise explains it."""
    p = np.bincount(old.astype(int), minlength=categories) / len(old)
    q = np.bincount(new.astype(int), minlength=categories) / len(new)
    distance = np.abs(p - q).sum() / 2
    noise = (2 + np.sqrt(p).sum() / 2) * np.sqrt(1 / len(old) + 1 / len(new))
    return distance if distance > noise else 0.0


def _kolmogorov_smirnov(old: np.ndarray, new: np.ndarray) -> float:
    """Return the Kolmogorov-Smirnov distance, max|F - G|, or 0 if sampling noise explains it."""
    points = np.unique(np.append(old, new))
    old_cdf = np.searchsorted(np.sort(old), points, side="right") / len(old)
    new_cdf = np.searchsorted(np.sort(new), points, side="right") / len(new)
    distance = np.abs(old_cdf - new_cdf).max()
    noise = 2.5 * np.sqrt(1 / len(old) + 1 / len(new))
    return distance if distance > noise else 0.0


def _share_far_outside(train: np.ndarray, test: np.ndarray) -> float:
    """Return the share of test values outside the training range by over ten times its width."""
    low, high = np.nanmin(train), np.nanmax(train)
    margin = 10 * (high - low)
    if not margin:
        return 0.0
    return float(np.mean((test < low - margin) | (test > high + margin)))
