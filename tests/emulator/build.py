"""From a kernel to the LLVM IR that numba-cuda hands to NVVM, and from that to CPU code."""

import ctypes
import hashlib
import inspect
import itertools
import json
import os
import re
import subprocess
from functools import cache
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch

import llvmlite.binding as llvm
from numba.cuda import codegen, dispatcher

HERE = Path(__file__).parent
REGISTERS = ("tid", "ntid", "ctaid", "nctaid")
SYNC_WARP, SHUFFLE, BALLOT, MATCH = range(1, 5)
READ, WRITE, ATOMIC = range(3)
DECLARATIONS = """
declare i32 @emulator_register(i32, i32) nounwind willreturn memory(none)
declare void @emulator_barrier(i32)
declare i32 @emulator_warp(i32, i32, i32, i64, i32)
declare void @emulator_access(ptr, i32)
@emulator_float64_operations = external global i64

define private {i32, i1} @shuffle(i32 %site, i32 %mask, i32 %bits, i32 %lane) alwaysinline {
  %value = zext i32 %bits to i64
  %found = call i32 @emulator_warp(i32 %site, i32 SHUFFLE, i32 %mask, i64 %value, i32 %lane)
  %pair = insertvalue {i32, i1} {i32 0, i1 true}, i32 %found, 0
  ret {i32, i1} %pair
}
define private {i32, i1} @ballot(i32 %site, i32 %mask, i1 %vote) alwaysinline {
  %value = zext i1 %vote to i64
  %found = call i32 @emulator_warp(i32 %site, i32 BALLOT, i32 %mask, i64 %value, i32 0)
  %pair = insertvalue {i32, i1} zeroinitializer, i32 %found, 0
  ret {i32, i1} %pair
}
define private void @count_float64() alwaysinline {
  %before = load i64, ptr @emulator_float64_operations
  %after = add i64 %before, 1
  store i64 %after, ptr @emulator_float64_operations
  ret void
}
""".replace("SHUFFLE", str(SHUFFLE)).replace("BALLOT", str(BALLOT))
# NVVM's intrinsics, and what stands for them. SITE numbers the places where threads wait.
REWRITES = {
    r'call void @"llvm.nvvm.barrier0"\(\)': "call void @emulator_barrier(i32 SITE)",
    r'call void @"llvm.nvvm.bar.warp.sync"\((.*)\)': (
        rf"call i32 @emulator_warp(i32 SITE, i32 {SYNC_WARP}, \1, i64 0, i32 0)"
    ),
    r'@"llvm.nvvm.shfl.sync.i32"\((i32 \S+), i32 0, (.*), i32 31\)': r"@shuffle(i32 SITE, \1, \2)",
    r'@"llvm.nvvm.vote.sync"\((i32 \S+), i32 3, (.*)\)': r"@ballot(i32 SITE, \1, \2)",
    r'= call i32 @"llvm.nvvm.match.any.sync.i64"\((.*)\)': (
        rf"= call i32 @emulator_warp(i32 SITE, i32 {MATCH}, \1, i32 0)"
    ),
    r'call double @"llvm.nvvm.atomic.load.add.f64.p0f64"\((.*)\)': r"atomicrmw fadd \1 monotonic",
    r'(.*= (?:f(?:add|sub|mul|div) double|call double @"llvm.fma).*)': (
        r"call void @count_float64()\n\1"
    ),
    **{
        rf'= call i32 @"llvm.nvvm.read.ptx.sreg.{name}.{axis}"\(\)': (
            f"= call i32 @emulator_register(i32 {i}, i32 {j})"
        )
        for i, name in enumerate(REGISTERS)
        for j, axis in enumerate("xyz")
    },
}
SHARED = re.compile(r'^@"(.+)" = addrspace\(3\) global (\[(\d+) x (\w+)\]) undef', re.M)
BYTES = {"i8": 1, "i32": 4, "float": 4, "i64": 8, "double": 8}
ACCESSES = {
    READ: re.compile(r"= load .*, ptr (%[^\s,]+|@_cudapy_smem\w+|getelementptr .*\))"),
    WRITE: re.compile(r"^\s+store .*, ptr (%[^\s,]+|@_cudapy_smem\w+|getelementptr .*\)), align"),
    ATOMIC: re.compile(r"= (?:atomicrmw \w+|cmpxchg) ptr (%[^\s,]+)"),
}


class Source(NamedTuple):
    entry: str
    modules: list[str]


class Compiled(NamedTuple):
    engine: llvm.ExecutionEngine
    address: int
    shared: list[tuple[int, int]]
    """Where each shared array starts and stops."""


def cached(name, ingredients, make):
    """The path of a file that ``make`` writes, unless it has for these ingredients."""
    digest = hashlib.sha256(repr(ingredients).encode()).hexdigest()[:16]
    path = HERE / "__pycache__" / digest / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        make(draft := path.with_suffix(f".{os.getpid()}"))
        draft.replace(path)
    return path


def shared_library(source, name):
    def make(path):
        options = ["-O2", "-shared", "-fPIC", f"-Wl,-soname,{name}"]
        subprocess.run(["g++", *options, "-o", path, HERE / source], check=True)

    return cached(name, (HERE / source).read_bytes(), make)


@cache
def runtime():
    path = str(shared_library("runtime.cpp", "libemulator.so"))
    llvm.load_library_permanently(path)
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return ctypes.CDLL(path)


def source_of(kernel, types):
    """What numba-cuda compiles the kernel to. It needs no card, nor NVVM."""
    function = kernel.py_func

    def make(path):
        card = SimpleNamespace(compute_capability=(9, 0))
        with (
            patch.object(dispatcher, "get_current_device", lambda: card),
            patch.object(codegen.CUDACodeLibrary, "get_asm_str", lambda *_: ""),
        ):
            compiled = dispatcher._Kernel(function, types)
        path.write_text(json.dumps([compiled.entry_name, compiled._codelibrary.llvm_strs]))

    # The qualified name of one of our kernels has a digest of all that is compiled into it.
    ingredients = (
        function.__qualname__,
        Path(inspect.getfile(function)).read_bytes(),
        [cell.cell_contents for cell in function.__closure__ or ()],
        list(map(str, types)),
        version("numba"),
        version("numba-cuda"),
    )
    return Source(*json.loads(cached("kernel.json", ingredients, make).read_text()))


def for_the_cpu(source, checked):
    runtime()
    sites = itertools.count(1)
    module, *others = (llvm.parse_assembly(_rewritten(text, sites)) for text in source.modules)
    for other in others:
        module.link_in(other)
    machine = llvm.Target.from_default_triple().create_target_machine(
        cpu=llvm.get_host_cpu_name(), features=llvm.get_host_cpu_features().flatten()
    )
    parameters = [str(own.type) for own in module.get_function(source.entry).arguments]
    if checked:  # before optimising, so that every access in the source is seen
        module = llvm.parse_assembly(_with_checks(str(module)))
    module.link_in(llvm.parse_assembly(_entry(source.entry, parameters)))
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    options = llvm.create_pipeline_tuning_options(speed_level=1 if checked else 2)
    options.slp_vectorization = not checked
    passes = llvm.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    if unknown := [own.name for own in module.functions if _is_unknown(own)]:
        raise NotImplementedError(f"the emulator lacks {unknown}")

    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    shared = [
        (start := engine.get_global_value_address(name), start + int(count) * BYTES[kind])
        for text in source.modules
        for name, _, count, kind in SHARED.findall(text)
    ]
    return Compiled(engine, engine.get_function_address("entry"), shared)


def _is_unknown(function):
    name = function.name
    if name.startswith("llvm."):
        return name.startswith("llvm.nvvm")
    return function.is_declaration and not hasattr(runtime(), name)


def _rewritten(text, sites):
    text = re.sub(r'^(target |!|@"llvm.used"|attributes ).*$|, !\w+ !\d+', "", text, flags=re.M)
    # A gap follows each shared array, so that an overrun does not land in the next.
    text = SHARED.sub(r'@"\1" = global {\2, [256 x i8]} zeroinitializer', text)
    text = re.sub(r" ?addrspace\(\d\)", "", text).replace("addrspacecast", "bitcast")
    text = re.sub(r'"__nv_f(min|max)f"', r'"llvm.\1num.f32"', text)
    lines = text.splitlines()
    for i, line in enumerate(lines):
        if "double" in line or "llvm.nvvm" in line:
            for pattern, replacement in REWRITES.items():
                line = re.sub(pattern, replacement, line)
            lines[i] = line.replace("SITE", str(next(sites)))
    return "\n".join(lines) + DECLARATIONS


def _with_checks(text):
    lines, private = [], set()
    for line in text.splitlines():
        if line.startswith("define"):
            private.clear()
        private.update(re.findall(r"^\s+(%\S+) = alloca", line))
        for access, pattern in ACCESSES.items():
            if (found := pattern.search(line)) and found[1] not in private:
                lines.append(f"  call void @emulator_access(ptr {found[1]}, i32 {access})")
        lines.append(line)
    return "\n".join(lines)


def _entry(name, parameters):
    """``entry`` unpacks an array of pointers to the parameters, and calls the kernel."""
    loads = "".join(
        f"%slot{i} = getelementptr ptr, ptr %given, i64 {i}\n"
        f"%pointer{i} = load ptr, ptr %slot{i}\n%value{i} = load {kind}, ptr %pointer{i}\n"
        for i, kind in enumerate(parameters)
    )
    values = ", ".join(f"{kind} %value{i}" for i, kind in enumerate(parameters))
    return (
        f'declare void @"{name}"({", ".join(parameters)})\n'
        f'define void @entry(ptr %given) {{\n{loads}call void @"{name}"({values}) noinline\n'
        "ret void\n}"
    )
