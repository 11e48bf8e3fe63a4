"""Load flows, and audit them."""

import os
from collections.abc import Sequence
from typing import Any, TypeAlias

import pandas as pd

from gpu_ids.audit import Audit, run_audit
from gpu_ids.audit.base import Subject
from gpu_ids.data.batches import FrameStream
from gpu_ids.data.dataset import Choices, Dataset
from gpu_ids.data.load import check_named_columns, open_files, read_all
from gpu_ids.data.sheet import Reader
from gpu_ids.data.sources import PathLike
from gpu_ids.data.synthetic import synthetic_flows
from gpu_ids.harness.study import Study
from gpu_ids.prepare.table import build_table

DEMO_ROWS = 10_000
DEMO_NAME = "built-in synthetic flows"
Flows: TypeAlias = PathLike | Sequence[PathLike] | pd.DataFrame
Names = str | Sequence[str]


def load(
    data: Flows,
    *more: PathLike,
    label: str | None = None,
    benign: Names = (),
    keep: Names = (),
    drop: Names = (),
    sample: int | None = None,
    seed: int = 0,
) -> Dataset:
    """Read labelled flows from files, folders, globs or a DataFrame.

    ``label`` names the label column and ``benign`` its benign values, where they cannot be told.
    ``keep`` brings back columns that are left out by their names, and ``drop`` leaves out others.
    ``sample`` draws that many rows, with every class, and holds no more than those in memory.
    """
    Study(sample=sample, seed=seed)  # refuses a wrong one
    choices = as_choices(label, benign, keep, drop)
    readers = open_flows([*_paths(data), *more] if more else data, choices)
    dataset = read_all(readers, sample, seed)
    check_named_columns(dataset, choices)
    return dataset


def audit_flows(data: Dataset | Flows, *, test: Dataset | Flows | None = None) -> Audit:
    """What could mislead in these flows: ``findings``, the most serious first."""
    dataset = data if isinstance(data, Dataset) else load(data)
    if test is not None and not isinstance(test, Dataset):
        test = read_all(open_flows(test, dataset.choices))
    return run_audit(Subject(dataset, test, build_table(dataset, test)))


def as_choices(label: str | None, *lists: Any) -> Choices:
    listed = (given if pd.api.types.is_list_like(given) else [given] for given in lists)
    benign, keep, drop = (tuple(map(str, names)) for names in listed)
    return Choices(label, benign, keep, drop)


def open_flows(data: Flows | None, choices: Choices) -> list[Reader]:
    """With no data, the built-in synthetic flows."""
    if data is None:
        return [Reader(FrameStream(DEMO_NAME, synthetic_flows(DEMO_ROWS)), choices)]
    if isinstance(data, pd.DataFrame):
        return [Reader(FrameStream("DataFrame", data), choices)]
    return open_files(_paths(data), choices)


def _paths(data: Flows) -> list[PathLike]:
    return [data] if isinstance(data, str | os.PathLike) else list(data)
