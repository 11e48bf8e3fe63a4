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
}


@pytest.fixture(scope="module")
def ptxas():
    spec = find_spec("numba_cuda") and find_spec("nvidia")
    folders = spec.submodule_search_locations if spec else ()
    found = [path for folder in folders for path in Path(folder).glob("cu13/bin/ptxas")]
    return found[0] if found else lacking("numba-cuda and ptxas, from the dev extra")


def kernels():
    """Every ``cuda.jit`` function in the package that is not a device function."""
    package, found = gpu_ids.kernels.cuda, {}
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        for name, value in vars(importlib.import_module(module.name)).items():
            if hasattr(value, "forall") and not getattr(value, "targetoptions", {}).get("device"):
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
    assert ".f64" not in ptx


def test_kernels_compile_without_row_stack_as_under_numpy_2_5(ptxas):
    script = (
        "import numpy; vars(numpy).pop('row_stack', None)\n"
        "from tests.gpu.test_compile import compile_ptx\n"
        "print(compile_ptx('nearest_centre', (8, 0)))"
    )
    done = python("-c", script)
    assert ".entry" in done.stdout, done.stderr
