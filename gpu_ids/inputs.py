"""Flows in any of the forms that a caller may give them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import pandas as pd

from gpu_ids.data.dataset import Choices, Dataset
from gpu_ids.data.io.batches import FrameStream, Stream, open_sources
from gpu_ids.data.io.sources import PathLike, find_sources
from gpu_ids.data.loading.load import check_named_columns, open_files, read_all
from gpu_ids.data.loading.reader import Reader
from gpu_ids.datasets.synthetic import synthetic_flows
from gpu_ids.errors import InputError
from gpu_ids.options import SWITCH, TEXT

DEMO_ROWS = 10_000
DEMO_NAME = "built-in synthetic flows"
Flows: TypeAlias = PathLike | Sequence[PathLike] | pd.DataFrame
Names = str | Sequence[str]
Opened: TypeAlias = Dataset | list[Reader]


@dataclass(frozen=True, eq=False)
class Inputs:
    data: Dataset | Flows | None
    """None stands for the built-in synthetic flows."""
    test: Dataset | Flows | None = None
    choices: Choices = field(default_factory=Choices)

    def opened(self) -> tuple[Opened, Opened | None]:
        """Nothing is read beyond the headers."""
        choices = self.choices
        if isinstance(self.data, Dataset):
            if choices != Choices():
                raise InputError(
                    "the data is already loaded. Give label, benign and the like to load()."
                )
            choices = self.data.choices
        if self.data is None and self.test is not None:
            raise InputError("--test was given without training data. Name the training file too.")
        return _open(self.data, choices), None if self.test is None else _open(self.test, choices)

    def read(
        self, data: Opened, test: Opened | None, draw: tuple[int, int] | None
    ) -> tuple[Dataset, Dataset | None]:
        """``draw`` is the rows and the seed of a sample of the data."""
        if isinstance(data, list):
            data = read_all(data, *draw or ())
            check_named_columns(data, self.choices)
        elif draw and draw not in data.samples:
            data = data.sample(*draw)
        return data, read_all(test, like=data) if isinstance(test, list) else test

    def load(self, draw: tuple[int, int] | None = None) -> tuple[Dataset, Dataset | None]:
        return self.read(*self.opened(), draw)


def read_unlabelled(flows: Flows, like: Dataset) -> Dataset:
    """With the features of ``like``. Every flow is called benign, which says nothing of it."""
    choices = replace(like.choices, label=None, benign=(), attack=(), label_from_name=True)
    if isinstance(flows, pd.DataFrame):
        streams: list[Stream] = [FrameStream("DataFrame", flows)]
    else:
        streams = open_sources(find_sources(as_paths(flows)), None, choices.columns)
    return read_all([Reader(stream, choices, one_label="benign") for stream in streams], like=like)


def as_choices(given: Mapping[str, Any]) -> Choices:
    """From a function's arguments, among which are the fields of ``Choices``."""

    label = given["label"]
    from_name = SWITCH.check("--label-from-name", given["label_from_name"])
    if from_name and label is not None:
        raise InputError("--label and --label-from-name each give the class. Give only one.")
    return Choices(
        None if label is None else TEXT.check("--label", label),
        **{key: as_names(given[key]) for key in ("benign", "keep", "drop", "attack", "nominal")},
        columns=as_columns(given["columns"]),
        label_from_name=from_name,
    )


def as_names(given: Any) -> tuple[str, ...]:
    return tuple(map(str, given if pd.api.types.is_list_like(given) else [given]))


def as_columns(given: Any) -> tuple[str, ...]:
    """A list of names, or one text with commas between them."""
    names = as_names(given)
    return tuple(name.strip() for name in (names[0].split(",") if len(names) == 1 else names))


def as_paths(data: Any) -> list[PathLike]:
    paths = list(data) if isinstance(data, Iterable) and not isinstance(data, str) else [data]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError(
            f"flows cannot be read from this {type(data).__name__}. Give files, folders, globs "
            "or one DataFrame with a label column."
        )
    return paths


def _open(data: Dataset | Flows | None, choices: Choices) -> Opened:
    if (data is None or isinstance(data, pd.DataFrame)) and (
        choices.label_from_name or choices.columns
    ):
        raise InputError(
            "--label-from-name and --columns are for files. Name some, or leave them out."
        )
    if data is None:
        return [Reader(FrameStream(DEMO_NAME, synthetic_flows(DEMO_ROWS)), choices)]
    if isinstance(data, pd.DataFrame):
        return [Reader(FrameStream("DataFrame", data), choices)]
    return data if isinstance(data, Dataset) else open_files(as_paths(data), choices)
