"""Which lines of a table are labelled flows, and why the others are not."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from gpu_ids.data.cells import names_of
from gpu_ids.data.dataset import SetAside
from gpu_ids.data.labels import label_key, tidy_labels
from gpu_ids.data.parsers import Parsed


def labelled_rows(
    parsed: Parsed, names: Sequence[str], at: int
) -> tuple[pa.Table, pd.Categorical, list[SetAside]]:
    """``at`` is the label's place among the table's columns, whose ``names`` these are."""
    table = parsed.table
    labels = tidy_labels(names_of(table.column(at)))
    is_header = [label_key(name) == label_key(names[at]) for name in labels.categories]
    suspects = np.flatnonzero(np.array([*is_header, True])[labels.codes])
    if not len(suspects) and not parsed.ragged:
        return table, labels, []

    cells = [names_of(column) for column in table.take(suspects).columns]
    empty = np.all([column.isna() for column in cells], axis=0)
    unlabelled = labels.codes[suspects] < 0
    # A class may be named like its column ("Attack"); a header repeats the other names too.
    beside = at - 1 if at else len(cells) - 1
    header = ~unlabelled & cells[beside].isin([names[beside]])
    ragged, blank = np.array(parsed.ragged, int).reshape(-1, 2).T
    lines = np.setdiff1d(np.arange(len(table) + len(ragged)) + 1, ragged)[suspects]
    reasons = {
        "empty": np.append(lines[empty], ragged[blank == 1]),
        "repeated header": lines[header],
        "no label": lines[unlabelled & ~empty],
        "wrong number of cells": ragged[blank == 0],
    }
    keep = np.ones(len(table), bool)
    keep[suspects[unlabelled | header]] = False
    aside = [
        SetAside(why, len(rows), parsed.lines_before + int(rows.min()))
        for why, rows in reasons.items()
        if len(rows)
    ]
    return table.filter(keep), labels[keep].remove_unused_categories(), aside
