import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpu_ids
from gpu_ids.kernels import reference
from gpu_ids.kernels.cpu import intervals

BACKENDS = ["sklearn", "cpu"]
WEKA_NOMINAL = ["land", "logged_in", "is_host_login", "is_guest_login"]


@given(n=st.integers(1, 900), classes=st.integers(1, 6), values=st.integers(1, 200))
def test_the_kernel_cuts_where_numpy_does(n, classes, values):
    rng = np.random.default_rng(n)
    column = rng.integers(values, size=n).astype(float)
    y = np.where(rng.random(n) < 0.2, rng.integers(classes, size=n), column // 7 % classes).astype(
        int
    )
    (ours,), (theirs,) = (
        m.mdl_intervals(column[:, None], [False], y, classes) for m in (intervals, reference)
    )
    np.testing.assert_array_equal(ours[0], theirs[0])
    np.testing.assert_array_equal(ours[1], theirs[1])


@pytest.mark.parametrize("backend", BACKENDS)
def test_nsl_kdd_scores_and_cuts_are_wekas(shared, nsl_kdd, backend):
    data = nsl_kdd[0]
    scores = pd.read_csv(shared / "weka/nslkdd-scores.csv", index_col=0).loc[data.X.columns]
    for spec, column in (("info-gain", "info_gain"), ("chi2", "chi_squared")):
        selector = gpu_ids.make_selector(spec, backend=backend, categorical_features=WEKA_NOMINAL)
        np.testing.assert_allclose(
            selector.fit(data.X, data.y).scores_, scores[column], 1e-9, 1e-11
        )
    cuts = pd.read_csv(shared / "weka/nslkdd-cutpoints.csv", index_col=0, dtype=str).cuts.fillna("")
    assert len(cuts) == 34
    for name, theirs in cuts.items():
        ours = selector.cut_points_[data.X.columns.get_loc(name)]
        np.testing.assert_allclose(ours, np.array(theirs.split(), float), rtol=1e-12)


@pytest.mark.parametrize("backend", BACKENDS)
def test_friday_scores_and_subsets_are_wekas(shared, backend):
    data = gpu_ids.load(shared / "data/cicids2017/friday-ddos-5000.csv", keep="Fwd Header Length.1")
    rows = pd.read_csv(shared / "weka/friday-rows.csv").row - 1
    X, y = data.X.fillna(data.X.max()).iloc[rows], data.y[rows]
    scores = pd.read_csv(shared / "weka/friday-scores.csv", index_col=0).loc[X.columns]
    subsets = pd.read_csv(shared / "weka/friday-subsets.csv", index_col=0).attributes
    for spec, column, name in (
        ("info-gain", "info_gain", "infogain"),
        ("chi2", "chi_squared", "chi"),
    ):
        selector = gpu_ids.make_selector(f"{spec}:min=0.5", backend=backend).fit(X, y)
        np.testing.assert_allclose(selector.scores_, scores[column], 1e-9, 1e-11)
        assert set(selector.get_feature_names_out()) == set(subsets[name].split(";"))
