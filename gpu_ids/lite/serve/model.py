"""``LiteModel``: the Python interface of an exported model."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from gpu_ids.data.dataset import Dataset
from gpu_ids.data.io.batches import FrameStream, Stream, check_rules_apply, open_sources
from gpu_ids.data.io.frames import on_host
from gpu_ids.data.io.output import check_new
from gpu_ids.data.io.piped import sources_or_input
from gpu_ids.data.io.sources import PathLike, as_paths
from gpu_ids.data.layouts.dialects import GENERIC, Dialect, dialect_named
from gpu_ids.errors import InputError
from gpu_ids.inputs import Flows, Names
from gpu_ids.lite.format.contents import LiteContents
from gpu_ids.lite.format.file import check_holds_no_rows, is_onnx, name_of, read_model, to_bytes
from gpu_ids.lite.serve.rows import PlainRows
from gpu_ids.lite.serve.scoring import Scorer
from gpu_ids.reading_options import ReadingOptions, as_names
from gpu_ids.results.files import replace_file

NewFlows: TypeAlias = Flows | Dataset | Mapping[str, Any]


class LiteModel:
    """An exported model, as ``export_model`` and ``load_model`` return it.

    Its methods take flow files, packet captures, folders, globs, a ``Dataset`` or a frame of
    pandas, Polars, PyArrow or cuDF, with or without labels; one flow as a dict; or an array whose
    columns are ``features``.

    Attributes
    ----------
    features, classes : list of str
        The columns that it reads, and what it tells apart. The first class is benign.
    threshold : float or None
        A flow is an attack if its score is above this. With None, the likeliest class decides.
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
        self._lite = lite
        self._plain = PlainRows(lite)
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
        """Return the table that ``gpu-ids score`` writes, with a row for each flow.

        ``columns`` names the columns of files with no header. ``explain`` adds the column
        ``because``: the features that weighed most in each flagged flow.
        """
        scorer = self.scorer(data, label, columns, explain)
        return pa.concat_tables([scorer.schema.empty_table(), *scorer.tables()]).to_pandas()

    def predict(self, data: NewFlows) -> np.ndarray:
        """Return 1 for each flow that is predicted to be an attack, and 0 for the others."""
        if (values := self._plain.values(data)) is not None:
            return self._lite.flagged(self._lite.shares(values)).astype(np.int64)
        return (self._score_or_raise(data).verdict == "attack").to_numpy(np.int64)

    def predict_proba(self, data: NewFlows) -> np.ndarray:
        """Return (rows, 2) probabilities: benign, and attack, which is the score."""
        if (values := self._plain.values(data)) is not None:
            scores = 1 - self._lite.shares(values)[:, 0]
        else:
            scores = self._score_or_raise(data).score.to_numpy()
        return np.column_stack([1 - scores, scores])

    def evaluate(
        self,
        data: NewFlows,
        *,
        label: str | None = None,
        benign: Names = (),
        attack: Names = (),
        label_rules: PathLike | None = None,
    ) -> dict[str, float]:
        """Return the detection metrics of ``results.csv`` on labelled flows, as two classes.

        The flows of captures get their labels from the file ``label_rules``.
        """
        tally = _score_all(self.scorer(data, label, label_rules=label_rules)).tally
        figures = tally.figures(as_names(benign), as_names(attack))
        if not figures:
            raise InputError("no flow has a label. Name the column with label=.")
        return figures[0]

    def drift(self, data: NewFlows, *, columns: Names = ()) -> pd.DataFrame:
        """Compare the flows with the training flows, in a row for each ``feature``.

        The table says whether it has ``drifted``, how far, and the likely ``cause``. Its ``attrs``
        describe the scores and the mix of classes.
        """
        return _score_all(self.scorer(data, columns=columns)).watch.whole().table()

    def scorer(
        self,
        data: NewFlows,
        label: str | None = None,
        columns: Names = (),
        explain: bool = False,
        label_rules: PathLike | None = None,
    ) -> Scorer:
        """Return a ``Scorer``, whose ``tables()`` yields scores in batches, in constant memory."""
        data = on_host(data)
        data = self._plain.frame(data) if isinstance(data, Mapping | np.ndarray) else data
        choices = ReadingOptions.from_keywords(
            {"label": label, "columns": columns, "label_rules": label_rules}
        )
        streams = _open_streams(data, choices, self._plain.dialect, self.about["extractors"])
        check_rules_apply(streams, choices)
        return Scorer(self._lite, streams, label, explain)

    def save(self, path: PathLike, *, include_training_rows: bool = False) -> Path:
        """Write a new file; as ONNX, if its name ends in ``.onnx``.

        A ``knn``, ``svm`` or ``stacking`` model contains training rows, and is refused unless
        ``include_training_rows`` is given here or was given to ``export_model``.
        """
        file = Path(path).expanduser()
        check_new(file)
        if is_onnx(file):
            from gpu_ids.lite.format.to_onnx import to_onnx

            replace_file(file, to_onnx(self._lite))
            return file
        if not (include_training_rows or self._may_include_rows):
            check_holds_no_rows(name_of(self._lite.model))
        replace_file(file, to_bytes(self._lite))
        return file

    def _score_or_raise(self, data: NewFlows) -> pd.DataFrame:
        """Score the flows for a caller that has no way to mark one as unreadable."""
        scored = self.score(data)
        if scored.score.isna().any():
            row = scored.row[scored.score.isna()].iloc[0]
            raise InputError(
                f"row {row} has the wrong number of cells, or a value that is no number. "
                "Mend it, or use score()."
            )
        return scored

    def __reduce__(self) -> tuple[Any, ...]:
        # Caches and compiled indexes cannot be pickled, so the model travels as its file's bytes.
        return _unpickle, (to_bytes(self._lite), self._may_include_rows)

    def __repr__(self) -> str:
        return f"<LiteModel: {self.about['model']} on {len(self.features)} features>"


def _score_all(scorer: Scorer) -> Scorer:
    """Score every flow, and return the scorer for the counts that it gathered."""
    for _ in scorer.tables():
        pass
    return scorer


def _unpickle(contents: bytes, include_training_rows: bool) -> LiteModel:
    return LiteModel(read_model(io.BytesIO(contents), "the pickled model"), include_training_rows)


def _open_streams(
    data: NewFlows, choices: ReadingOptions, trained_on: Dialect, extractors: list[str]
) -> list[Stream]:
    if isinstance(data, pd.DataFrame):
        streams: list[Stream] = [FrameStream("DataFrame", data)]
    elif isinstance(data, Dataset):
        frame = data.X.assign(**{data.label_column: data.labels.to_numpy()})
        return [FrameStream(data.name, frame, dialect_named(data.layout))]
    else:
        sources = sources_or_input(as_paths(data), captures_first=bool(choices.label_rules))
        streams = open_sources(sources, choices, beside=extractors)
    for stream in streams:
        # Columns cut from a sensor's log no longer show its layout, so assume the training one.
        if stream.dialect is GENERIC and trained_on.unset:
            stream.dialect = trained_on
    return streams
