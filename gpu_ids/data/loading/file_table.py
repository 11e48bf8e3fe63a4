"""The contents of one table once it has been read, before it is joined with the others."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from gpu_ids.data.cells import drop_unused_names, join_names
from gpu_ids.data.columns.clock import Clock
from gpu_ids.data.columns.growing import ColumnBuilder
from gpu_ids.data.dataset import Origin
from gpu_ids.data.labels.keys import label_key


@dataclass
class Labels:
    """The label columns of some rows."""

    name: str
    """The name of the main label column."""
    main: pd.Categorical
    others: dict[str, pd.Categorical]
    """The second labels, by key: further columns that may name a class."""


@dataclass
class FileTable:
    """The labels and the features of one table. Its dicts are indexed by column key."""

    origin: Origin
    labels: Labels
    names: dict[str, str]
    """The file's own name for each column."""
    features: dict[str, ColumnBuilder]
    excluded: dict[str, str]
    """The reason that each other column is not a feature."""
    clock: Clock | None


def join_labels(parts: list[Labels]) -> Labels:
    """Concatenate the labels of batches or tables, keeping the second labels that all have."""

    def joined(columns: Iterator[pd.Categorical]) -> pd.Categorical:
        return drop_unused_names(join_names(columns, label_key))

    others = {
        key: joined(part.others[key] for part in parts)
        for key in parts[0].others
        if all(key in part.others for part in parts)
    }
    return Labels(parts[0].name, joined(part.main for part in parts), others)
