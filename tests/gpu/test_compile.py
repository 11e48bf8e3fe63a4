"""Every CUDA kernel compiles for three generations of card, with no GPU present."""

import importlib
import pkgutil
import re
import subprocess
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest

import gpu_ids.kernels.cuda
from tests.conftest import lacking
from tests.helpers import python

SIGNATURES = {
    "nearest_centre": "f4[:, ::1], f4[:, ::1], i4[::1], f4[::1]",
    "sum_by_centre": "f4[:, ::1], i4[::1], i8, f4[:, :, ::1]",
    "assign_and_sum": "f4[:, ::1], f4[:, ::1], i8, f4[:, :, ::1]",
    "encode": "f4[::1], f4[::1], u1[::1]",
    "count_classes": "i8[::1], i8[::1], i4[::1], i4[:, ::1]",
    "least_entropy": "i8[:, ::1], i8[::1], i8[:, ::1], i8[::1]",
    "lowest_cut": "i8[:, ::1], i8[::1], i8[:, ::1], i8[::1], i8[::1]",
    "bootstrap": "u8[::1], i8[:, ::1]",
    "find_cuts": "u1[:, ::1], i8, i8[::1], i8, i8[::1], i8[:, ::1], "
    "u8[::1], i8, f4[:, ::1], i8[:, ::1]",
    "partition": "u1[:, ::1], i8, i8[::1], i8[:, ::1], i8[::1], i8[::1], i4[:, :, ::1]",
    "vote": "f4[:, ::1], i8[:, ::1], i4[::1], f4[::1], i4[::1], i8[:, ::1], i8[:, ::1]",
    "search": "f4[:, ::1], i8, f4[:, ::1], f8[:, :, ::1], i8[:, :, ::1]",
    "merge": "f8[:, :, ::1], i8[:, :, ::1]",
}
SETTLE_IN_FLOAT64 = {"search", "merge"}


@pytest.fixture(scope="module")
def ptxas():
    spec = find_spec("numba_cuda") and find_spec("nvidia")
    folders = spec.submodule_search_locations if spec else ()
    found = [path for folder in folders for path in Path(folder).glob("cu13/bin/ptxas")]
    return found[0] if found else lacking("numba-cuda and ptxas, from the dev extra")


def kernels(device=False):
    """Every ``cuda.jit`` kernel in the package, or every device function."""
    package, found = gpu_ids.kernels.cuda, {}
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        for name, value in vars(importlib.import_module(module.name)).items():
            if hasattr(value, "forall") and bool(value.targetoptions.get("device")) == device:
                found[name] = value
    return found


def compile_ptx(name, capability):
    from numba import cuda

    with pytest.MonkeyPatch.context() as patch:
        card = SimpleNamespace(compute_capability=capability)
        patch.setattr("numba.cuda.dispatcher.get_current_device", lambda: card)
        signature = f"void({SIGNATURES[name]})"
        return cuda.compile_ptx(kernels()[name].py_func, signature, cc=capability)[0]


def test_no_kernel_is_left_unchecked(ptxas):
    assert kernels().keys() == SIGNATURES.keys()


@pytest.mark.parametrize("capability", [(7, 5), (8, 0), (9, 0)], ids=str)
@pytest.mark.parametrize("name", SIGNATURES)
def test_a_kernel_assembles_in_registers_and_in_float32(ptxas, tmp_path, name, capability):
    ptx = compile_ptx(name, capability)
    (tmp_path / "kernel.ptx").write_text(ptx)
    command = [ptxas, "-v", "-arch=sm_{}{}".format(*capability), "kernel.ptx"]
    report = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, check=True
    ).stderr
    assert set(re.findall(r"(\d+) bytes (?:spill|stack frame)", report)) == {"0"}, report
    assert (".f64" in ptx) == (name in SETTLE_IN_FLOAT64)
    assert not re.search(r"\.(approx|full)\.(ftz\.)?f32", ptx)  # the CPU could not repeat those


def test_the_knn_search_uses_float64_only_to_settle_nominated_rows(ptxas, monkeypatch):
    from numba import cuda, float32

    def skip(train, first_row, first, nominated, queries, q, distances, neighbours):
        neighbours[0, q] = nominated
        return float32(queries[0, q])

    monkeypatch.setattr("gpu_ids.kernels.cuda.knn.settle", cuda.jit(device=True)(skip))
    ptx = compile_ptx("search", (9, 0))
    assert "fma.rn.f32" in ptx and ".f64" not in ptx


def test_kernels_compile_without_row_stack_as_under_numpy_2_5(ptxas):
    script = (
        "import numpy; vars(numpy).pop('row_stack', None)\n"
        "from tests.gpu.test_compile import compile_ptx\n"
        "print(compile_ptx('nearest_centre', (8, 0)))"
    )
    done = python("-c", script)
    assert ".entry" in done.stdout, done.stderr
