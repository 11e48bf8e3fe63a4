"""Frames and arrays of other libraries give the same flows as a pandas DataFrame."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import gpu_ids
from tests.helpers import planted

FRAMES = {
    "pyarrow": pa.Table.from_pandas,
    "pyarrow with a stored index": lambda flows: pa.Table.from_pandas(
        flows.set_axis(flows.noise0.rank().to_numpy())
    ),
    "batch": pa.RecordBatch.from_pandas,
    "polars": pl.from_pandas,
    "polars categories": lambda flows: pl.from_pandas(flows).cast(
        {"proto": pl.Categorical, "label": pl.Categorical}
    ),
}


@pytest.fixture(scope="module")
def flows():
    flows = planted(300)
    flows.loc[::17, ["rate", "proto"]] = None
    return flows


@pytest.fixture(scope="module")
def lite(flows):
    run = gpu_ids.bench(pl.from_pandas(flows), select=[], models="decision-tree", folds=2)
    return gpu_ids.export_model(run, select="all", model="decision-tree", data=flows)


@pytest.mark.parametrize("convert", FRAMES.values(), ids=FRAMES)
def test_an_arrow_frame_is_read_and_scored_like_a_data_frame(convert, flows, lite):
    expected, data = gpu_ids.load(flows), gpu_ids.load(convert(flows))
    pd.testing.assert_frame_equal(data.X, expected.X, check_categorical=False)
    assert list(data.labels) == list(flows.label)
    assert (lite.predict(convert(flows)) == lite.predict(flows)).all()
    pd.testing.assert_frame_equal(lite.score(convert(flows)), lite.score(flows))


@pytest.mark.parametrize("convert", [np.asarray, list, pl.Series, pa.array, pd.Series])
def test_an_array_takes_its_labels_apart(convert, flows):
    X = flows[["bytes", "rate"]].to_numpy()
    is_attack = (flows.label != "benign").to_numpy()
    for labels in (flows.label.tolist(), is_attack.astype(int).tolist()):
        data = gpu_ids.load(X, label=convert(labels))
        assert list(data.X) == ["x0", "x1"] and (data.y == is_attack).all()
        np.testing.assert_array_equal(data.X, X)


def test_labels_given_apart_do_not_overwrite_a_column(flows):
    data = gpu_ids.load(flows, label=flows.label.to_numpy() != "benign")
    assert "label" not in data.X and data.y.sum() == (flows.label != "benign").sum()


@pytest.mark.parametrize(
    ("data", "label", "message"),
    [
        (np.zeros((4, 2)), [0, 1, 1], "one label for each flow"),
        (np.zeros((4, 2)), None, "give its labels as label="),
        ("flows.csv", [0, 1], "must name a column"),
        (pl.Series([1, 2]), None, "is not a table"),
    ],
)
def test_what_is_no_table_of_labelled_flows_is_refused(data, label, message):
    with pytest.raises(gpu_ids.InputError, match=message):
        gpu_ids.load(data, label=label)
