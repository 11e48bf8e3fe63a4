"""CuPy played by NumPy, counting what a card would be asked to do.

Arrays "on the card" refuse to mix with host arrays, as CuPy's do, so a missing transfer fails.
Where CuPy is installed, each call is also bound against its real signature.
"""

import gc
import inspect
import time
import weakref
from collections import Counter
from contextlib import suppress
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np

real_cupy = __import__("cupy") if find_spec("cupy") else None

CARD = "Emulated GPU"
SYNCS = {"flatnonzero": 1, "nonzero": 1, "unique": 1, "bincount": 2, "repeat": 1}
"""Calls that must wait for the card, to learn the size of their result or to check its input."""
ALLOCATIONS = {"empty", "empty_like"}

counts = Counter()
"""Launches, syncs, bytes moved, and the seconds that were spent in playing the card."""
downloads = []
"""The shape of each array that has left the card."""


class OutOfMemoryError(MemoryError):
    pass


class Pool:
    """As CuPy's does, it keeps what is freed, and so looks full to the driver."""

    capacity = 8 << 30

    def __init__(self):
        self._used = self._held = 0
        self._known = set()

    def malloc(self, values):
        if values.base is not None or id(values) in self._known:
            return
        if self._used + values.nbytes > self.capacity:
            gc.collect()  # as CuPy does before it gives up
        if self._used + values.nbytes > self.capacity:
            raise OutOfMemoryError(f"Out of memory allocating {values.nbytes:,} bytes")
        self._known.add(id(values))
        self._used += values.nbytes
        self._held = max(self._held, self._used)
        weakref.finalize(values, self._free, id(values), values.nbytes)

    def _free(self, key, size):
        self._known.remove(key)
        self._used -= size

    def used_bytes(self):
        return self._used

    def total_bytes(self):
        return self._held

    def free_all_blocks(self):
        self._held = self._used


pool = Pool()


def bind(real, *args, **kwargs):
    with suppress(ValueError):  # compiled functions may have no signature to read
        inspect.signature(real).bind(*args, **kwargs)


def inside(value):
    if isinstance(value, np.ndarray):
        raise TypeError("a host array was used on the card")
    if isinstance(value, tuple | list):
        return type(value)(map(inside, value))
    if isinstance(value, slice) and any(
        isinstance(end, OnCard) for end in (value.start, value.stop)
    ):
        raise TypeError("a slice on the card ends at an array, which hides a sync")
    return value.values if isinstance(value, OnCard) else value


def outside(value):
    if isinstance(value, tuple):
        return tuple(map(outside, value))
    return OnCard(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def on_card(function, name=""):
    """Each call counts as one launch, unless it only makes a view or allocates."""

    def call(*args, **kwargs):
        started = time.perf_counter()
        given = inside(args)
        result = function(*given, **{key: inside(value) for key, value in kwargs.items()})
        if name in ALLOCATIONS:  # so that reading what was never written gives a wrong answer
            result.ravel("K").view(np.uint8).fill(0xA5)
        source = getattr(function, "__self__", None)
        source = source if isinstance(source, np.ndarray) else given[0] if given else None
        is_view = (
            isinstance(result, np.ndarray)
            and isinstance(source, np.ndarray)
            and "out" not in kwargs
            and (np.may_share_memory(result, source) or not result.size)
        )
        counts.update(
            launches=int(not is_view and name not in ALLOCATIONS),
            syncs=SYNCS.get(name, 0),
            card_s=time.perf_counter() - started,
        )
        return outside(result)

    return call


def sort_as_cupy(values, axis=-1):
    """Its radix sort of a vector puts a NaN whose sign bit is set first."""
    ordered = np.sort(values, axis)
    if values.dtype.kind != "f" or values.ndim > 1:
        return ordered
    return np.roll(ordered, np.count_nonzero(np.isnan(values) & np.signbit(values)))


class OnCard(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, values):
        self.values = values
        pool.malloc(values)

    def __array__(self, *args, **kwargs):
        raise TypeError("an array on the card was used on the host")

    def __array_ufunc__(self, ufunc, method, *args, **kwargs):
        return on_card(getattr(ufunc, method))(*args, **kwargs)

    def __getattr__(self, name):
        if name.startswith("__") or name == "values":
            raise AttributeError(name)
        getattr(real_cupy.ndarray if real_cupy else np.ndarray, name)
        found = getattr(self.values, name)
        return on_card(found, name) if callable(found) else outside(found)

    def __getitem__(self, key):
        return on_card(self.values.__getitem__, _kind_of_index(key))(key)

    def __setitem__(self, key, value):
        on_card(self.values.__setitem__, _kind_of_index(key))(key, value)

    def __len__(self):
        return len(self.values)

    def __int__(self):
        return int(asnumpy(self))

    def __float__(self):
        return float(asnumpy(self))

    def __bool__(self):
        return bool(asnumpy(self))

    def __reduce__(self):
        return asarray, (asnumpy(self),)

    def tolist(self):
        return asnumpy(self).tolist()

    def item(self):
        return asnumpy(self).item()

    def set(self, host):
        assert (host.shape, host.dtype) == (self.shape, self.dtype)
        self.values[...] = host
        counts.update(syncs=1, uploaded_bytes=host.nbytes)

    def __dlpack__(self, stream=None, **options):
        return self.values.__dlpack__(**options)

    def __dlpack_device__(self):
        return 2, 0  # CUDA, the first card


def _kind_of_index(key):
    parts = key if isinstance(key, tuple) else (key,)
    masked = any(isinstance(part, OnCard) and part.dtype == bool for part in parts)
    return "nonzero" if masked else ""


def asarray(host):
    counts["uploaded_bytes"] += host.nbytes
    counts["pinned_bytes"] += host.nbytes
    return OnCard(host.copy(order="K"))


def asnumpy(array, order="C"):
    counts.update(syncs=1, downloaded_bytes=array.nbytes)
    downloads.append(array.shape)
    return array.values.copy(order)


class Cupy:
    """The module."""

    ndarray = OnCard
    asarray, asnumpy = staticmethod(asarray), staticmethod(asnumpy)
    get_default_memory_pool = staticmethod(lambda: pool)

    def __init__(self):
        self.allocator = pool.malloc
        self.cuda = SimpleNamespace(
            get_allocator=lambda: self.allocator,
            set_allocator=lambda allocator: setattr(self, "allocator", allocator),
            runtime=SimpleNamespace(
                getDevice=lambda: 0,
                getDeviceCount=lambda: 1,
                getDeviceProperties=lambda _: {"name": CARD.encode(), "major": 9, "minor": 0},
                driverGetVersion=lambda: 13_000,
                memGetInfo=lambda: (pool.capacity - pool.total_bytes(), pool.capacity),
                deviceSynchronize=lambda: None,
            ),
        )
        if real_cupy:
            assert set(vars(self.cuda)) <= set(dir(real_cupy.cuda))
            assert set(vars(self.cuda.runtime)) <= set(dir(real_cupy.cuda.runtime))

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        played = sort_as_cupy if name == "sort" else getattr(np, name)
        real = getattr(real_cupy, name) if real_cupy else played

        def call(*args, **kwargs):
            bind(real, *args, **kwargs)
            return on_card(played, name)(*args, **kwargs)

        return call
