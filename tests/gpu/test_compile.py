"""Every CUDA kernel, with the types that it is launched with, through NVIDIA's own tools."""

import importlib
import json
import pkgutil
import re
import subprocess
from collections import Counter
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import pytest

from benchmarks.gpu_same import CASES, COMPARISONS, is_same
from gpu_ids.backends import BACKENDS
from tests.conftest import lacking
from tests.emulator import emulated
from tests.helpers import python

USES_FLOAT64 = {
    "gather",  # the table's values
    "count_classes",
    "mark_even_edges",  # square roots of counts
    "mark_wide_cuts",  # entropies
    "mark_narrow_cuts",
    "finish_level",  # gains and shares
    "rank_exactly",
    "rank_crowded",
}


def kernel_names():
    """Of the functions in the package that are made kernels, as its source says."""
    package = importlib.import_module("gpu_ids.kernels.cuda")
    modules = pkgutil.iter_modules(package.__path__)
    source = "".join(Path(package.__path__[0], f"{own.name}.py").read_text() for own in modules)
    found = re.findall(r"@(?:kernel|cuda\.jit).*\ndef (\w+)|return kernel\((\w+)\)", source)
    return {"".join(names) for names in found}


@pytest.fixture(scope="module")
def tools():
    spec = find_spec("numba_cuda") and find_spec("nvidia")
    folders = spec.submodule_search_locations if spec else ()
    found = [path.parent for folder in folders for path in Path(folder).glob("cu13/bin/nvdisasm")]
    return found[0] if found else lacking("numba-cuda, ptxas and nvdisasm, from the dev extra")


@pytest.fixture(scope="module")
def sources(compilers):
    """By the kernel's name, its source for each set of types in the comparisons."""
    from tests.emulator.launch import launched

    launched.clear()
    with emulated() as card:
        assert BACKENDS["cuda"].obstacle() is None
        for what, (shape, streamed) in product(COMPARISONS, CASES):
            is_same(what, shape, streamed, card)
    return [(kernel.__name__, source) for (kernel, _), source in launched.items()]


def assemble(source, capability, tools, folder):
    """The PTX, and what ptxas reports of it."""
    from numba.cuda.cudadrv import nvvm

    ptx = nvvm.compile_ir(source.modules, arch=f"compute_{capability}", opt=3).decode().strip("\0")
    (folder / "kernel.ptx").write_text(ptx)
    command = [tools / "ptxas", "-v", f"-arch=sm_{capability}", "kernel.ptx", "-o", "kernel.cubin"]
    return ptx, subprocess.run(
        command, cwd=folder, capture_output=True, text=True, check=True
    ).stderr


def test_the_comparisons_launch_every_kernel(sources):
    assert {name for name, _ in sources} == kernel_names() and len(sources) > 20


@pytest.mark.parametrize("capability", [75, 80, 90])
def test_kernels_assemble_in_registers_and_in_float32(sources, tools, tmp_path, capability):
    from gpu_ids.kernels.cuda.sizes import CHOICES

    for name, source in sources:
        ptx, report = assemble(source, capability, tools, tmp_path)
        assert set(re.findall(r"(\d+) bytes (?:spill|stack frame)", report)) == {"0"}, report
        threads = max(
            CHOICES[
                "column_threads" if name in ("mark_wide_cuts", "mark_even_edges") else "threads"
            ]
        )
        assert int(re.search(r"Used (\d+) registers", report)[1]) * threads <= 1 << 16, report
        assert (".f64" in ptx) == (name in USES_FLOAT64), name
        # The CPU could not repeat approximate results.
        assert not re.search(r"\.(approx|full)\.(ftz\.)?f32", ptx), name


def test_distance_loops_are_mostly_arithmetic(sources, tools, tmp_path):
    """With ``pytest -s`` it prints the instruction counts that the manual gives."""
    for name, source in (own for own in sources if own[0] in ("nearest_centre", "search")):
        assemble(source, 90, tools, tmp_path)
        listing = subprocess.check_output([tools / "nvdisasm", "-c", tmp_path / "kernel.cubin"])
        loops = (
            Counter(re.findall(r"\*/\s+(?:@!?U?P\d+ )?([A-Z]\w*)", block))
            for block in re.split(r"\n\.L_x_\d+:", listing.decode())
        )
        loop = max(loops, key=lambda own: own["FFMA"])
        print(name, loop["FADD"] + loop["FFMA"], "of", loop.total(), dict(loop))
        assert loop["FADD"] + loop["FFMA"] >= 0.7 * loop.total(), (name, loop)


def test_the_real_launch_path_on_a_stub_driver(tools, compilers, tmp_path):
    """Also with NumPy 2.5's lack of ``row_stack``; and a second process compiles nothing."""
    from tests.emulator.build import shared_library

    script = (
        "from tests.emulator.driver import main\n"
        "import numpy; vars(numpy).pop('row_stack', None); main()"
    )
    folder = str(shared_library("driver.cpp", "libcuda.so.1").parent)
    for compiled in (kernel_names(), {"number_threads"}):
        done = python("-c", script, LD_LIBRARY_PATH=folder, NUMBA_CACHE_DIR=str(tmp_path))
        assert done.returncode == 0, done.stderr
        found = json.loads(done.stdout)
        assert found["same"] and found["obstacle"] is None
        assert set(found["launched"]) == kernel_names() and set(found["compiled"]) == compiled
