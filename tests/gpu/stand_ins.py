"""CuPy, cuDF and cuML played by NumPy, pandas and scikit-learn, behind the real signatures.

Each call is bound against the installed library, so a wrong name or argument fails. Arrays "on
the card" refuse to mix with host arrays, as CuPy's do, so a missing transfer fails too. None of
this shows that the real libraries give the same answers on a GPU.
"""

import gc
import inspect
import weakref
from contextlib import suppress
from types import SimpleNamespace

import cudf
import cuml.ensemble
import cuml.linear_model
import cuml.neighbors
import cuml.svm
import cupy
import numba
import numpy as np
import pandas as pd
import pyarrow as pa
from numba.core.sigutils import normalize_signature
from numba.cuda.simulator.kernel import FakeCUDAKernel
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from gpu_ids.kernels.cuda.simulator import share_memory_safely
from tests.gpu.test_compile import SIGNATURES

share_memory_safely()

CARD = "Stand-in GPU"
downloads = []
"""The shape of each array that has left the card."""
allocated = {}
capacity = 8 << 30
"""Bytes on the card, beyond which an allocation fails as CuPy's does."""


def bind(real, *args, **kwargs):
    with suppress(ValueError):  # compiled functions may have no signature to read
        inspect.signature(real).bind(*args, **kwargs)


def inside(value):
    if isinstance(value, np.ndarray):
        raise TypeError("a host array was used on the card")
    if isinstance(value, tuple | list):
        return type(value)(map(inside, value))
    return value.values if isinstance(value, OnCard) else value


def outside(value):
    if isinstance(value, tuple):
        return tuple(map(outside, value))
    return OnCard(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def on_card(function):
    def call(*args, **kwargs):
        return outside(function(*inside(args), **{k: inside(v) for k, v in kwargs.items()}))

    return call


class OnCard(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, values):
        self.values = values
        if values.base is None and id(values) not in allocated:
            if sum(allocated.values()) + values.nbytes > capacity:
                gc.collect()  # as CuPy does before it gives up
            if sum(allocated.values()) + values.nbytes > capacity:
                raise cupy.cuda.memory.OutOfMemoryError(values.nbytes, sum(allocated.values()))
            allocated[id(values)] = values.nbytes
            weakref.finalize(values, allocated.pop, id(values))

    def __array__(self, *args, **kwargs):
        raise TypeError("an array on the card was used on the host")

    def __array_ufunc__(self, ufunc, method, *args, **kwargs):
        return on_card(getattr(ufunc, method))(*args, **kwargs)

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        getattr(cupy.ndarray, name)
        found = getattr(self.values, name)
        return on_card(found) if callable(found) else outside(found)

    def __getitem__(self, key):
        return outside(self.values[inside(key)])

    def __setitem__(self, key, value):
        self.values[inside(key)] = inside(value)

    def __len__(self):
        return len(self.values)

    def __int__(self):
        return int(self.values)

    def __bool__(self):
        return bool(self.values)


class Cupy:
    ndarray = OnCard
    cuda = SimpleNamespace(
        runtime=SimpleNamespace(
            **{
                real.__name__: answer
                for real, answer in {
                    cupy.cuda.runtime.getDevice: lambda: 0,
                    cupy.cuda.runtime.getDeviceProperties: lambda _: {"name": CARD.encode()},
                    cupy.cuda.runtime.memGetInfo: lambda: (8 << 30, 8 << 30),
                    cupy.cuda.runtime.deviceSynchronize: lambda: None,
                }.items()
            }
        )
    )

    def asarray(self, host):
        return OnCard(host.copy(order="K"))

    def asnumpy(self, array, order):
        downloads.append(array.shape)
        return array.values.copy(order)

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        real = getattr(cupy, name)

        def call(*args, **kwargs):
            bind(real, *args, **kwargs)
            return on_card(getattr(np, name))(*args, **kwargs)

        return call


class Kernel(FakeCUDAKernel):
    def __call__(self, *args):
        if self._device:
            return super().__call__(*args)
        # What is launched must be what test_compile.py has compiled.
        compiled, _ = normalize_signature(f"void({SIGNATURES[self.fn.__name__]})")
        assert tuple(map(numba.typeof, inside(args))) == compiled, self.fn.__name__
        return super().__call__(*inside(args))


class Frame:
    """A cuDF frame or series."""

    def __init__(self, value):
        self.value = value
        self.real = cudf.DataFrame if isinstance(value, pd.DataFrame) else cudf.Series

    def __len__(self):
        return len(self.value)

    def __rsub__(self, number):
        bind(self.real.__rsub__, self, number)
        return Frame(number - self.value)

    def to_arrow(self, **kwargs):
        bind(self.real.to_arrow, self, **kwargs)
        return pa.Table.from_pandas(self.value, **kwargs)

    def __getattr__(self, name):
        def call(*args, **kwargs):
            bind(getattr(self.real, name), self, *args, **kwargs)
            result = getattr(self.value, name)(*args, **kwargs)
            return Frame(result) if isinstance(result, pd.DataFrame | pd.Series) else result

        return call


def read_csv(file, **kwargs):
    bind(cudf.read_csv, file, **kwargs)
    assert "\r" not in file.getvalue() and not file.getvalue().startswith("\ufeff")
    return Frame(pd.read_csv(file, float_precision="round_trip", low_memory=False, **kwargs))


class FrameOfArray(Frame):
    def __init__(self, array, **kwargs):
        bind(cudf.DataFrame, array, **kwargs)
        assert kwargs["nan_as_null"], "cuDF skips nulls, not NaN"
        super().__init__(pd.DataFrame(inside(array)))


class Classifier:
    def __init__(self, real, played):
        assert real.output_type == "cupy"
        self.real, self.played = real, played

    def fit(self, X, y, *weights):
        bind(self.real.fit, X, y, *weights)
        assert (X.dtype, y.dtype) == (np.float32, np.int32)
        self.played.fit(*inside((X, y, *weights)))
        self.feature_importances_ = getattr(
            self.played, "feature_importances_", None
        )  # on the host
        return self

    def as_sklearn(self):
        bind(self.real.as_sklearn)
        return self.played

    def __getattr__(self, name):
        if name not in ("coef_", "intercept_", "support_", "dual_coef_"):
            raise AttributeError(name)
        assert any(name in vars(kind) for kind in type(self.real).__mro__)
        return OnCard(getattr(self.played, name))

    def predict_proba(self, X):
        bind(self.real.predict_proba, X)
        return OnCard(self.played.predict_proba(inside(X)).astype(np.float32))


def forest(**options):
    assert "max_depth" in options and options["random_state"]
    real = REAL_FOREST(**options)
    shared = ("n_estimators", "max_depth", "max_features", "random_state")
    played = RandomForestClassifier(**{name: options[name] for name in shared})
    return Classifier(real, played)


def neighbours(**options):
    played = KNeighborsClassifier(options["n_neighbors"], algorithm=options["algorithm"])
    return Classifier(REAL_NEIGHBOURS(**options), played)


def played_by(real, played):
    def make(**options):
        shared = {name: value for name, value in options.items() if name != "output_type"}
        return Classifier(real(**options), played(**shared))

    return make


REAL_FOREST = cuml.ensemble.RandomForestClassifier
REAL_NEIGHBOURS = cuml.neighbors.KNeighborsClassifier
MODULES = {
    "cupy": Cupy(),
    "cudf": SimpleNamespace(
        read_csv=read_csv,
        DataFrame=FrameOfArray,
        Series=Frame,
        Index=Frame,
    ),
    "cuml.ensemble": SimpleNamespace(RandomForestClassifier=forest),
    "cuml.linear_model": SimpleNamespace(
        LogisticRegression=played_by(cuml.linear_model.LogisticRegression, LogisticRegression)
    ),
    "cuml.svm": SimpleNamespace(SVC=played_by(cuml.svm.SVC, SVC)),
    "cuml.neighbors": SimpleNamespace(KNeighborsClassifier=neighbours),
}
