"""A SIMD vector of sixteen float32 *lanes* as a Numba type, and a few bit operations.

LLVM vectorises simple loops by itself, but will not keep a tile of sums in registers. With this
type a kernel can, and LLVM maps it onto whatever the processor has (AVX-512, AVX2, NEON). Offsets
count elements from the start of a contiguous array, and are not checked.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from gpu_ids.kernels.cpu.jit import inline

LANES = 16
_INT = ir.IntType(32)
_VECTOR = ir.VectorType(ir.FloatType(), LANES)

Lanes = Any
"""Sixteen float32 values, inside a kernel."""


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_lanes = _LanesType()


def _operation(result: Any, *operands: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn ``emit(builder, *values)`` into an intrinsic. An array arrives as its address."""

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = [
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else context.cast(builder, value, kind, wanted)
                for value, kind, wanted in zip(
                    cgutils.unpack_tuple(builder, packed[0]),
                    signature.args[0],
                    operands,
                    strict=True,
                )
            ]
            return emit(builder, *values) or context.get_dummy_value()

        def resolve(_: Any, *given: Any) -> Any:
            return result(types.StarArgTuple.from_types(given)), generate

        resolve.__name__, resolve.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(resolve)

    return define


def _llvm(builder: Any, name: str, result: Any, *values: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values, **flags)


def _address(builder: Any, data: Any, offset: Any, vector: Any) -> Any:
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


def _bits(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(flags.type.count)), ir.IntType(64))


@_operation(_lanes, types.Array, types.intp)
def load(builder: Any, data: Any, offset: Any) -> Any:
    return builder.load(_address(builder, data, offset, _VECTOR), align=4)


@_operation(types.void, types.Array, types.intp, _lanes)
def store(builder: Any, data: Any, offset: Any, value: Any) -> None:
    builder.store(value, _address(builder, data, offset, _VECTOR), align=4)


@_operation(_lanes, types.float32)
def splat(builder: Any, value: Any) -> Any:
    """A vector with ``value`` in every lane."""
    first = builder.insert_element(_VECTOR(ir.Undefined), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, LANES)(None))


@_operation(_lanes, types.float32)
def count_from(builder: Any, start: Any) -> Any:
    """The vector ``start``, ``start + 1``, ..., ``start + 15``."""
    first = builder.insert_element(_VECTOR(ir.Undefined), start, _INT(0))
    every = builder.shuffle_vector(first, first, ir.VectorType(_INT, LANES)(None))
    return builder.fadd(every, _VECTOR([float(lane) for lane in range(LANES)]))


@_operation(_lanes, _lanes, _lanes, _lanes)
def add_squared_diff(builder: Any, total: Any, a: Any, b: Any) -> Any:
    """Compute ``total + (a - b)²`` in each lane."""
    gap = builder.fsub(a, b)
    return _llvm(builder, f"llvm.fmuladd.v{LANES}f32", _VECTOR, gap, gap, total)


@_operation(_lanes, _lanes, _lanes, _lanes)
def add_product(builder: Any, total: Any, a: Any, b: Any) -> Any:
    """Compute ``total + a * b`` in each lane."""
    return _llvm(builder, f"llvm.fmuladd.v{LANES}f32", _VECTOR, a, b, total)


@_operation(_lanes, _lanes, _lanes, _lanes, _lanes)
def where_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Choose ``then`` in the lanes where ``a < b``, and ``otherwise`` in the rest."""
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


@_operation(types.float32, _lanes)
def lane_sum(builder: Any, value: Any) -> Any:
    name = f"llvm.vector.reduce.fadd.v{LANES}f32"
    zero = ir.FloatType()(0)
    return _llvm(builder, name, ir.FloatType(), zero, value, fastmath=("reassoc", "nsz"))


@_operation(types.float32, _lanes)
def lane_min(builder: Any, value: Any) -> Any:
    name = f"llvm.vector.reduce.fmin.v{LANES}f32"
    return _llvm(builder, name, ir.FloatType(), value, fastmath=("nnan", "nsz"))


@_operation(types.int64, _lanes, _lanes)
def at_most(builder: Any, a: Any, b: Any) -> Any:
    """A bit for each lane in which ``a <= b``."""
    return _bits(builder, builder.fcmp_ordered("<=", a, b))


@_operation(types.int64, types.Array, types.intp)
def nonzero_bits(builder: Any, data: Any, offset: Any) -> Any:
    """A bit for each of 64 int32 values that is not zero."""
    vector = ir.VectorType(_INT, 64)
    values = builder.load(_address(builder, data, offset, vector), align=4)
    return _bits(builder, builder.icmp_signed("!=", values, vector(None)))


@_operation(types.int64, types.int64)
def lowest_bit(builder: Any, bits: Any) -> Any:
    """The position of the lowest set bit."""
    return builder.cttz(bits, ir.IntType(1)(1))


@_operation(types.void, types.Array, types.intp)
def prefetch(builder: Any, data: Any, offset: Any) -> None:
    """Start bringing the cache line at ``offset`` from memory."""
    address = _address(builder, data, offset, ir.IntType(8))
    _llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))


@inline
def fetch_row(row: np.ndarray) -> None:
    """Prefetch a whole row of 32-bit values."""
    for j in range(0, len(row) + LANES - 1, LANES):
        prefetch(row, j)


@_operation(types.intp, types.intp)
def opaque(builder: Any, value: Any) -> Any:
    """Return ``value``, hidden from the optimiser, so that a loop on it is not unrolled."""
    return builder.asm(ir.FunctionType(value.type, [value.type]), "", "=r,0", [value], False)
