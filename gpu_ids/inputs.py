"""Turn the flows that a caller gives, as paths, a frame or a ``Dataset``, into data sets."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self, TypeAlias

import numpy as np
import pandas as pd

from gpu_ids.data.dataset import Dataset
from gpu_ids.data.io.batches import FrameStream, Stream, check_rules_apply, open_sources
from gpu_ids.data.io.frames import on_host, with_label_column
from gpu_ids.data.io.sources import PathLike, as_paths, find_sources
from gpu_ids.data.loading.load import check_named_columns, open_files, read_all
from gpu_ids.data.loading.reader import Reader
from gpu_ids.datasets.synthetic import synthetic_flows
from gpu_ids.errors import InputError
from gpu_ids.reading_options import ReadingOptions

DEMO_ROWS = 10_000
DEMO_NAME = "built-in synthetic flows"


class ArrowFrame(Protocol):
    """A table of Polars, PyArrow, cuDF or any other library that can hand its rows to Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Flows: TypeAlias = PathLike | Sequence[PathLike] | pd.DataFrame | ArrowFrame | np.ndarray
Names = str | Sequence[str]
Opened: TypeAlias = Dataset | list[Reader]
"""A data set that is already in memory, or a reader for each table that is still to be read."""


@dataclass(frozen=True, eq=False)
class Inputs:
    """A call's training flows and optional test flows, with the options for reading them."""

    data: Dataset | Flows | None
    """The training flows. None stands for the built-in synthetic flows."""
    test: Dataset | Flows | None = None
    choices: ReadingOptions = field(default_factory=ReadingOptions)

    @classmethod
    def from_keywords(cls, data: Any, test: Any, keywords: Mapping[str, Any]) -> Self:
        """Collect a call's inputs. ``label`` is a column's name, or the labels themselves."""
        label = keywords.get("label")
        if getattr(label, "ndim", None) or (
            isinstance(label, Sized) and not isinstance(label, str)
        ):
            data, name = with_label_column(data, label)
            keywords = {**keywords, "label": name}
        return cls(data, test, ReadingOptions.from_keywords(keywords))

    def opened(self) -> tuple[Opened, Opened | None]:
        """Open the training flows and the test flows, reading no more than their headers."""
        choices = self.choices
        if isinstance(self.data, Dataset):
            if choices != ReadingOptions():
                raise InputError(
                    "the data is already loaded. Give label, benign and the like to load()."
                )
            choices = self.data.choices
        if self.data is None and self.test is not None:
            raise InputError("--test was given without training data. Name the training file too.")
        data = _open(self.data, choices)
        readers = [] if isinstance(data, Dataset) else data
        extractors = [reader.stream.dialect.extractor for reader in readers]
        beside = data.extractors if isinstance(data, Dataset) else extractors
        test = None if self.test is None else _open(self.test, choices, beside)
        if readers:
            readers = readers + (test if isinstance(test, list) else [])
            check_rules_apply((reader.stream for reader in readers), choices)
        return data, test

    def read(
        self, data: Opened, test: Opened | None, draw: tuple[int, int] | None
    ) -> tuple[Dataset, Dataset | None]:
        """Read what ``opened`` returned.

        ``draw`` is the size and the seed of a sample to take from the training flows, if any.
        """
        if isinstance(data, list):
            sample_size, seed = draw or (None, 0)
            data = read_all(data, sample_size, seed)
            check_named_columns(data, self.choices)
        elif draw and draw not in data.samples:
            data = data.sample(*draw)
        if isinstance(test, list):
            test = read_all(test, like=data)
        return data, test

    def load(self, draw: tuple[int, int] | None = None) -> tuple[Dataset, Dataset | None]:
        """Open and read the flows in one step."""
        data, test = self.opened()
        return self.read(data, test, draw)


def read_unlabelled(flows: Flows, like: Dataset) -> Dataset:
    """Read flows that have no labels, with the features of ``like``.

    A ``Dataset`` must have labels, so every flow gets the placeholder "benign".
    """
    choices = replace(
        like.choices, label=None, benign=(), attack=(), label_from_name=True, label_rules=None
    )
    flows = on_host(flows)
    if isinstance(flows, pd.DataFrame):
        streams: list[Stream] = [FrameStream("DataFrame", flows)]
    else:
        streams = open_sources(find_sources(as_paths(flows)), choices, like.extractors)
    return read_all([Reader(stream, choices, one_label="benign") for stream in streams], like=like)


def _open(
    data: Dataset | Flows | None, choices: ReadingOptions, beside: Sequence[str] = ()
) -> Opened:
    """Open some flows. Captures are measured to suit the extractors named in ``beside``."""
    data = on_host(data)
    is_in_memory = data is None or isinstance(data, pd.DataFrame)
    if is_in_memory and (choices.label_from_name or choices.columns):
        raise InputError(
            "--label-from-name and --columns are for files. Name some, or leave them out."
        )
    if data is None:
        return [Reader(FrameStream(DEMO_NAME, synthetic_flows(DEMO_ROWS)), choices)]
    if isinstance(data, pd.DataFrame):
        return [Reader(FrameStream("DataFrame", data), choices)]
    return data if isinstance(data, Dataset) else open_files(as_paths(data), choices, beside)
