import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

import gpu_ids
from gpu_ids.datasets.synthetic import INFORMATIVE, REDUNDANT, synthetic_flows, write_flows


@pytest.fixture(scope="module")
def data():
    return gpu_ids.load(synthetic_flows(12_000))


def test_the_header_is_cicflowmeters(shared):
    real = pd.read_csv(shared / "data/cicflowmeter/java-v4-2023.csv")
    assert list(synthetic_flows(1)) == list(real)


def test_the_flows_are_dirty(data):
    assert 0.05 < data.X.duplicated().mean() < 0.15
    assert data.X.T.duplicated().sum() > 3 and (data.X.nunique() == 1).any()
    assert data.X["Flow Duration"].max() > 500 * data.X["Flow Duration"].median()
    assert data.origins[0].infinite and data.labels.value_counts().min() < 100


def test_only_the_stated_columns_tell_the_class_and_not_perfectly(data):
    rows = np.flatnonzero(~data.X.duplicated())
    train, test = rows[::2], rows[1::2]

    def auc(X):
        model = HistGradientBoostingClassifier(max_iter=40).fit(X.iloc[train], data.y[train])
        return roc_auc_score(data.y[test], model.predict_proba(X.iloc[test])[:, 1])

    assert 0.98 < auc(data.X[list(INFORMATIVE)]) < 0.9999
    assert abs(auc(data.X.drop(columns=[*INFORMATIVE, *REDUNDANT])) - 0.5) < 0.03


@pytest.mark.parametrize("name", ["correlation", "chi2", "info-gain", "forest"])
def test_selectors_rank_the_telling_columns_first(data, name):
    selector = gpu_ids.make_selector(f"{name}:k=5").fit(data.X.fillna(0), data.y)
    assert set(selector.get_feature_names_out()) <= {*INFORMATIVE, *REDUNDANT}


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet"])
def test_a_file_holds_the_same_flows_and_says_that_they_are_synthetic(tmp_path, name):
    write_flows(tmp_path / name, 700, seed=2)
    stored = gpu_ids.load(tmp_path / name)
    pd.testing.assert_frame_equal(stored.X, gpu_ids.load(synthetic_flows(700, seed=2)).X)
    assert stored.synthetic
    assert not stored.X.equals(gpu_ids.load(synthetic_flows(700, seed=3)).X)
