"""An exported model, as Python users meet it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from gpu_ids.data.dataset import Dataset
from gpu_ids.data.io.batches import FrameStream, Stream, open_sources
from gpu_ids.data.io.piped import Piped
from gpu_ids.data.io.sources import PathLike, find_sources
from gpu_ids.data.layouts.dialects import GENERIC, Dialect, dialect_named
from gpu_ids.errors import InputError
from gpu_ids.inputs import Names, as_columns, as_names, as_paths
from gpu_ids.lite.format.contents import LiteContents
from gpu_ids.lite.format.file import check_holds_no_rows, is_onnx, name_of, to_bytes
from gpu_ids.lite.serve.rows import PlainRows
from gpu_ids.lite.serve.scoring import Scorer
from gpu_ids.results.files import replace_file

NewFlows: TypeAlias = (
    PathLike | Sequence[PathLike] | pd.DataFrame | Dataset | Mapping[str, Any] | np.ndarray
)
STANDARD_INPUT = "-"


class LiteModel:
    """An exported model, as ``export_model`` and ``load_model`` return it.

    Its methods take files, folders, globs, a DataFrame or a ``Dataset``, with or without labels;
    one flow as a dict; or an array whose columns are ``features``.

    Attributes
    ----------
    features, classes : list of str
        The columns that it reads, and what it tells apart. The first class is benign.
    threshold : float or None
        A flow is an attack if its score is above this. None: if its likeliest class is one.
    about : dict
        What it was trained on, and the figures that were measured for it.

    Examples
    --------
    >>> import gpu_ids, pandas as pd
    >>> flows = pd.DataFrame({"bytes": range(100), "label": ["benign"] * 50 + ["dos"] * 50})
    >>> run = gpu_ids.bench(flows, select=[], models="knn")
    >>> lite = gpu_ids.export_model(run, select="all", model="knn", data=flows)
    >>> lite.predict(pd.DataFrame({"bytes": [3, 97]})).tolist()
    [0, 1]
    """

    def __init__(self, lite: LiteContents, include_training_rows: bool = False) -> None:
        self._lite, self._plain = lite, PlainRows(lite)
        self._may_include_rows = include_training_rows
        self.features = [feature.name for feature in lite.features]
        self.classes = lite.classes
        self.threshold = lite.threshold
        self.about = lite.about

    def score(
        self,
        data: NewFlows,
        *,
        label: str | None = None,
        columns: Names = (),
        explain: bool = False,
    ) -> pd.DataFrame:
        """The table that ``gpu-ids score`` writes. ``columns`` are for files with no header.
        ``explain`` adds ``because``: the features that weighed most in each flagged flow."""
        scorer = self.scorer(data, label, columns, explain)
        return pa.concat_tables([scorer.schema.empty_table(), *scorer.tables()]).to_pandas()

    def predict(self, data: NewFlows) -> np.ndarray:
        """1 for each flow that is an attack, else 0."""
        if (values := self._plain.values(data)) is not None:
            return self._lite.flagged(self._lite.shares(values)).astype(np.int64)
        return (self._readable(data).verdict == "attack").to_numpy(np.int64)

    def predict_proba(self, data: NewFlows) -> np.ndarray:
        """(m, 2): the shares of benign, and of attack, which is the score."""
        if (values := self._plain.values(data)) is not None:
            scores = 1 - self._lite.shares(values)[:, 0]
        else:
            scores = self._readable(data).score.to_numpy()
        return np.column_stack([1 - scores, scores])

    def evaluate(
        self, data: NewFlows, *, label: str | None = None, benign: Names = (), attack: Names = ()
    ) -> dict[str, float]:
        """The detection figures of ``results.csv`` on labelled flows, attack against benign."""
        if not (
            figures := self._through(data, label).tally.figures(as_names(benign), as_names(attack))
        ):
            raise InputError("no flow has a label. Name the column with label=.")
        return figures[0]

    def drift(self, data: NewFlows, *, columns: Names = ()) -> pd.DataFrame:
        """A row for each ``feature``: whether it has ``drifted`` from the training flows, how far,
        and the likely ``cause``. ``attrs`` tells of the scores, and of the mix of classes."""
        return self._through(data, None, columns).watch.whole().table()

    def scorer(
        self, data: NewFlows, label: str | None = None, columns: Names = (), explain: bool = False
    ) -> Scorer:
        """Its ``tables()`` gives the scores batch by batch, in constant memory."""
        data = self._plain.frame(data) if isinstance(data, Mapping | np.ndarray) else data
        streams = _streams(data, label, as_columns(columns), self._plain.dialect)
        return Scorer(self._lite, streams, label, explain)

    def save(self, path: PathLike, *, include_training_rows: bool = False) -> Path:
        """Write a new file; as ONNX, if its name ends in ``.onnx``.

        A ``knn``, ``svm`` or ``stacking`` model contains training rows, and is refused unless
        ``include_training_rows`` is given here or was given to ``export_model``.
        """
        file, write = Path(path).expanduser(), to_bytes
        check_new(file)
        if is_onnx(file):
            from gpu_ids.lite.format.to_onnx import to_onnx as write
        elif not (include_training_rows or self._may_include_rows):
            check_holds_no_rows(name_of(self._lite.model))
        replace_file(file, write(self._lite))
        return file

    def _through(self, data: NewFlows, label: str | None, columns: Names = ()) -> Scorer:
        scorer = self.scorer(data, label, columns)
        for _ in scorer.tables():
            pass
        return scorer

    def _readable(self, data: NewFlows) -> pd.DataFrame:
        scored = self.score(data)
        if scored.score.isna().any():
            row = scored.row[scored.score.isna()].iloc[0]
            raise InputError(
                f"row {row} has the wrong number of cells, or a value that is no number. "
                "Mend it, or use score()."
            )
        return scored

    def __repr__(self) -> str:
        return f"<LiteModel: {self.about['model']} on {len(self.features)} features>"


def check_new(file: Path) -> None:
    if file.exists():
        raise InputError(f"{file}: it exists, and is kept. Choose another --out.")


def _streams(
    data: NewFlows, label: str | None, columns: Sequence[str], trained_on: Dialect
) -> list[Stream]:
    if isinstance(data, pd.DataFrame):
        streams: list[Stream] = [FrameStream("DataFrame", data)]
    elif isinstance(data, Dataset):
        frame = data.X.assign(**{data.label_column: data.labels.to_numpy()})
        return [FrameStream(data.name, frame, dialect_named(data.layout))]
    else:
        streams = _files(data, label, columns)
    for stream in streams:
        # A few columns that were cut from a sensor's log no longer show whose they are.
        if stream.dialect is GENERIC and trained_on.unset:
            stream.dialect = trained_on
    return streams


def _files(data: Any, label: str | None, columns: Sequence[str]) -> list[Stream]:
    paths = as_paths(data)
    if STANDARD_INPUT in paths and paths[1:]:
        raise InputError("standard input cannot be mixed with files. Score them one at a time.")
    sources = [Piped()] if STANDARD_INPUT in paths else find_sources(paths)
    return open_sources(sources, label, columns)
