"""The emulator finds planted faults, and its warp primitives do what a card's do."""

import re
from itertools import product

import numpy as np
import pytest

from benchmarks.gpu_same import is_same
from tests.emulator import arrays, counting

cuda = pytest.importorskip("numba.cuda")
ALL = 0xFFFFFFFF


def reverse(fault, values, result):
    """Reverses each of two blocks' 64 values through shared memory, unless a fault is asked for."""
    shared, thread = cuda.shared.array(64, np.int64), cuda.threadIdx.x
    if fault != 1 or thread:
        shared[thread + (64 if fault == 2 else 0)] = values[cuda.grid(1) + (fault == 3)]
    if fault == 4:
        cuda.syncwarp(ALL)
    elif fault != 5:
        cuda.syncthreads()
    value = shared[63 - thread]
    if fault == 6 and thread < 32:
        cuda.syncthreads()
    if fault == 7 and thread % 2:
        value = cuda.shfl_sync(ALL, value, 1)
    if fault == 8:
        value = cuda.shfl_sync(0xFFFF, value, 1)
    result[thread if fault == 9 else cuda.grid(1)] = value
    if fault == 10:
        cuda.atomic.add(result, 0, 1)


def primitives(values, result):
    lane = cuda.threadIdx.x % 32
    own = values[cuda.threadIdx.x]
    result[0, cuda.threadIdx.x] = cuda.shfl_sync(ALL, own, 31 - lane)
    result[1, cuda.threadIdx.x] = cuda.ballot_sync(ALL, own > 0) & ALL
    result[2, cuda.threadIdx.x] = cuda.match_any_sync(ALL, own) & ALL


@pytest.fixture(scope="module")
def reversing(compilers):
    return cuda.jit(reverse)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (1, "never set"),
        (2, "out of bounds"),
        (3, "out of bounds"),
        (4, "never set|race"),
        (5, "never set|race"),
        (6, "only some threads"),
        (7, "only some lanes"),
        (8, "partial mask"),
        (9, "race"),
        (10, "race"),
    ],
)
def test_a_planted_fault_is_found(checked_emulator, reversing, fault, words):
    values, result = (checked_emulator.xp.arange(128) for _ in range(2))
    with pytest.raises(AssertionError, match=words):
        reversing[2, 64](fault, values, result)
    reversing[2, 64](0, values, result)
    assert result.tolist() == [*range(63, -1, -1), *range(127, 63, -1)]


def test_warp_primitives(checked_emulator):
    values = np.random.default_rng(0).integers(-2, 3, 64) << 33
    result = checked_emulator.xp.empty((3, 64), np.int64)
    cuda.jit(primitives)[1, 64](checked_emulator.to_device(values), result)
    warps, bits = values.reshape(2, 32), 1 << np.arange(32)
    expected = [
        warps[:, ::-1].ravel(),
        ((warps > 0) @ bits).repeat(32),
        ((warps[:, :, None] == warps[:, None, :]) @ bits).ravel(),
    ]
    np.testing.assert_array_equal(checked_emulator.to_host(result), expected)


@pytest.mark.parametrize(
    ("kernel", "what", "shape"),
    [
        ("nearest_centre", "sums", "many classes"),
        ("count_large", "forest", "many rows"),
        ("mark_even_edges", "forest", "many rows"),
        ("mark_wide_cuts", "intervals", "ragged blocks"),
    ],
)
def test_any_barrier_deleted_from_a_real_kernel_is_noticed(
    checked_emulator, monkeypatch, kernel, what, shape
):
    from tests.emulator import build, launch

    assert is_same(what, shape, False, checked_emulator)
    barrier = re.compile(r'call void @"llvm.nvvm.barrier0"\(\)')
    sources = {key: own for key, own in launch.launched.items() if key[0].__name__ == kernel}
    count = max(len(barrier.findall("\0".join(own.modules))) for own in sources.values())
    assert count >= 2
    for deleted, (key, source) in product(range(count), sources.items()):
        text = "\0".join(source.modules)
        start, stop = list(barrier.finditer(text))[deleted].span()
        faulty = build.Source(source.entry, (text[:start] + text[stop:]).split("\0"))
        monkeypatch.setitem(launch.launched, key, faulty)
        if key == list(sources)[-1]:
            with pytest.raises(launch.KernelFault):
                is_same(what, shape, False, checked_emulator)


def test_transfers_launches_and_syncs_are_counted(emulator):
    with counting() as counts:
        values = emulator.to_device(np.arange(6.0))
        positive = values.reshape(2, 3).T[1:] > 0
        assert int(positive.sum()) == 4
        assert len(values[values > 2]) == 3
    assert (counts["launches"], counts["syncs"], counts["uploaded_bytes"]) == (4, 2, 48)


def test_host_and_card_arrays_do_not_mix(emulator):
    array = arrays.OnCard(np.ones(3))
    for wrong in (lambda: array + np.ones(3), lambda: np.asarray(array)):
        with pytest.raises(TypeError):
            wrong()
