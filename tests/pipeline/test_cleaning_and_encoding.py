import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

from gpu_ids.device import HOST
from gpu_ids.pipeline.cleaning import clean
from gpu_ids.pipeline.detector import encode_on
from gpu_ids.pipeline.encoding import Encoding


def learn(X, nominal):
    return clean(np.array(X, float, order="F"), nominal)


def encode(X, cleaning, scaling):
    encoding = Encoding(cleaning.columns, scaling, bool(scaling))
    return encode_on(HOST, np.asfortranarray(X, float), encoding)


@given(n=st.integers(30, 3000), scaling=st.sampled_from(["log", "minmax", "none"]))
def test_encoding_is_scikit_learns_fitted_on_training_rows(n, scaling):
    rng = np.random.default_rng(n)
    numbers = rng.lognormal(0, 4, (2 * n, 3)) * rng.choice([-1, 1, 1], (2 * n, 3))
    numbers[rng.random(numbers.shape) < 0.1] = np.nan
    codes = np.append(rng.choice([1, 3, 4], n), rng.integers(8, size=n))[:, None]
    X = np.hstack([numbers[:, :1], codes, numbers[:, 1:]])
    expected = SimpleImputer(strategy="median").fit(numbers[:n]).transform(numbers)
    if scaling == "log":
        expected = np.sign(expected) * np.log1p(abs(expected))
    if scaling != "none":
        expected = MinMaxScaler().fit(expected[:n]).transform(expected)
    hot = (
        OneHotEncoder(handle_unknown="ignore", sparse_output=False).fit(codes[:n]).transform(codes)
    )
    expected = np.hstack([expected[:, :1], hot / np.sqrt(2), expected[:, 1:]])
    ours = encode(X, learn(X[:n], [False, True, False, False]), scaling)
    np.testing.assert_allclose(ours, expected, rtol=1e-6, atol=1e-6)


def test_trees_see_codes_and_unscaled_values_that_fit_float32():
    cleaning = learn([[5, 10], [2, 30]], [True, False])
    ours = encode([[2, np.nan], [5, 1e300], [3, -7], [99, 0]], cleaning, None)
    np.testing.assert_array_equal(ours, [[0, 20], [1, np.finfo(np.float32).max], [-1, -7], [-1, 0]])


@given(
    values=st.sampled_from([[1], [0, 1], [64, 64, 128], [0, 0, 0, 1e-4], [2e9], [-3, 0, 0, 0, 9]]),
    blank=st.floats(0.1, 0.7),
)
def test_a_blank_stays_apart_from_a_median_that_other_rows_hold(values, blank):
    rng = np.random.default_rng(0)
    X = np.resize(np.array(values, float), (601, 1))
    X[is_blank := rng.random(601) < blank] = np.nan
    cleaning = learn(X, [False])
    seen = encode(X, cleaning, None)[:, 0]
    assert cleaning.useful([0]) == [0] and not set(seen[is_blank]) & set(seen[~is_blank])


def test_constant_and_duplicated_columns_are_found():
    nan = np.nan
    X = np.array(
        [[1, 2, 3], [7, 7, 7], [1, nan, 3], [3, 2, 1], [nan] * 3, [nan, 4, 4], [1, 2, 3]]
    ).T
    cleaning = learn(X, [False] * 6 + [True])
    assert cleaning.useful(range(7)) == [0, 3, 5, 6]  # 4 or blank is no constant
    assert cleaning.useful([2, 1]) == [2]  # a copy stands in when its original is not asked for
