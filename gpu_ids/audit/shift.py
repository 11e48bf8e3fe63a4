"""Ways in which the test differs from the training rows."""

from collections.abc import Iterator

import numpy as np

from gpu_ids.audit.base import AuditInput, CannotRun, Finding, Part, finding, grade, share
from gpu_ids.data.layouts.dialects import extractor_of
from gpu_ids.errors import join_truncated
from gpu_ids.evaluation.drift import SAMPLE_ROWS, drift_of
from gpu_ids.evaluation.sketch import rows_by_class, sketch_of
from gpu_ids.pipeline.table import Table
from gpu_ids.threads import in_parallel

_REMEDY = "Check that both sides were captured and extracted alike."


def check(flows: AuditInput) -> Finding | None:
    if flows.unlabelled:
        return finding("shift", _without_labels(flows, flows.unlabelled))
    if not flows.split:
        raise CannotRun("there is no test set; give --test")
    return finding("shift", [*_classes(flows, *flows.split), *_columns(flows, *flows.split)])


def _without_labels(flows: AuditInput, table: Table) -> Iterator[Part]:
    """As ``score`` judges drift: another mix of the training classes is none."""
    given, columns = table.given_rows, range(len(table.names))
    sketch = sketch_of(table.columns, *rows_by_class(table.labels[:given]))
    new = table.take(flows.some_of(np.arange(given, len(table.labels)), SAMPLE_ROWS), columns)
    for j in table.levels:
        new[~np.isin(new[:, j], table.columns[j][:given]), j] = len(table.levels[j]) + 1
    unseen = [len(table.levels[j]) + 1 if j in table.levels else None for j in columns]
    found = drift_of(sketch, new, unseen)
    features = zip(table.names, found.features, strict=True)
    if moved := sorted(
        (each for each in features if each[1].drifted), key=lambda m: -m[1].distance
    ):
        listed = join_truncated(
            f"{name} ({each.distance:.2f}; {each.cause})" for name, each in moved
        )
        text = (
            f"In the unlabelled test flows, {len(moved)} of {len(columns)} features are "
            f"distributed as in no mix of the training classes (0 is alike, 1 disjoint): {listed}."
        )
        yield Part(grade(moved[0][1].distance, 0.5, 0), text, _REMEDY, dict(moved))
    elif found.is_remixed:
        text = (
            f"The unlabelled test flows look like another mix of the training classes, with about "
            f"{1 - found.mix[0]:z.0%} attacks."
        )
        yield Part("note", text, "Precision and accuracy will not carry over.")
    if lacking := [name for name in flows.table.names if name not in table.names]:
        yield Part("warning", f"The test flows lack {join_truncated(lacking)}.", _REMEDY, lacking)


def _classes(flows: AuditInput, train: np.ndarray, test: np.ndarray) -> Iterator[Part]:
    table = flows.table
    before, after = (
        np.bincount(table.labels[r], minlength=len(table.class_names)) for r in (train, test)
    )
    new = [c for c in np.argsort(-after, kind="stable") if c and after[c] and not before[c]]
    if new and not flows.benign_only:
        names = join_truncated(f"{table.class_names[c]} ({after[c]:,})" for c in new)
        yield Part(
            "warning",
            f"{share(after[new].sum() / after[1:].sum())} of the test's attacks are of classes "
            f"seen only in the test: {names}.",
            "Expect less recall on those; per_class.csv has it.",
        )
    shares = [flows.attack[rows].mean() for rows in (train, test)]
    if abs(shares[0] - shares[1]) >= 0.2 and not flows.benign_only:
        text = f"Attacks are {share(shares[0])} of training and {share(shares[1])} of the test."
        yield Part("note", text, "Precision and accuracy will not carry over.")
    extractors = sorted({extractor_of(origin.dialect) for origin in flows.origins} - {""})
    if extractors[1:]:
        text = f"The flows were measured by {' and by '.join(extractors)}, whose values differ."
        yield Part("serious", text, _REMEDY)


def _columns(flows: AuditInput, train: np.ndarray, test: np.ndarray) -> Iterator[Part]:
    # Benign flows are compared alone, so that another mix of attacks is not taken for drift.
    table, sides = flows.table, [rows[~flows.attack[rows]] for rows in (train, test)]
    which = "benign flows" if min(map(len, sides)) >= 30 else "flows"
    old, new = map(flows.some_of, sides if which != "flows" else (train, test))

    def compare(j: int) -> tuple[float, float]:
        column = table.column(j)
        a, b = (values[~np.isnan(values)] for values in (column[old], column[new]))
        if not (len(a) and len(b)):
            return float(len(a) != len(b) and max(len(a), len(b)) > 30), 0.0
        if table.nominal[j]:
            counts = [
                np.bincount(v.astype(int), minlength=int(column.max()) + 1) / len(v) for v in (a, b)
            ]
            gap, noise = np.abs(counts[0] - counts[1]).sum() / 2, 2 + np.sqrt(counts[0]).sum() / 2
            return gap * (gap > noise * np.sqrt(1 / len(a) + 1 / len(b))), 0.0
        every = np.unique(np.append(a, b))  # Kolmogorov and Smirnov's distance
        below = [np.searchsorted(np.sort(v), every, side="right") / len(v) for v in (a, b)]
        gap = np.abs(below[0] - below[1]).max()
        low, high = np.nanmin(column[train]), np.nanmax(column[train])
        tested, width = column[test], 10 * (high - low)
        far = np.mean((tested < low - width) | (tested > high + width)) if width else 0.0
        return gap * (gap > 2.5 * np.sqrt(1 / len(a) + 1 / len(b))), far

    gaps, far = np.array(in_parallel(compare, range(len(table.names)))).T
    for values, least, serious, text in (
        (
            gaps,
            0.2,
            0.5,
            f"The {which} are distributed differently (0 is alike, 1 disjoint) in: {{}}.",
        ),
        (
            far,
            0.01,
            0.1,
            "This share of the test rows lies over ten training ranges outside training: {}.",
        ),
    ):
        if moved := [j for j in np.argsort(-values, kind="stable") if values[j] >= least]:
            listed = join_truncated((f"{table.names[j]} ({values[j]:.2f})" for j in moved), 5)
            names = [table.names[j] for j in moved]
            yield Part(grade(values.max(), serious, least), text.format(listed), _REMEDY, names)
