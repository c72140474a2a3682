"""LLVM implementations of the intrinsics that `intrinsics.py` declares.

Each `_define_*` function follows the protocol of `numba.extending.intrinsic`. It receives the
numba types of the arguments, and returns a signature and a function that generates the code.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, typeof_impl

from isoroc.kernels.jit import intrinsics
from isoroc.kernels.jit.intrinsics import BYTE_LANES, FLOAT_LANES, KEY_LANES, Intrinsic

# numba and llvmlite have no type annotations.
type Context = Any
type Builder = Any
type NumbaType = Any
type Value = Any

_INT64 = ir.IntType(64)
_FLOAT_VECTOR = ir.VectorType(ir.DoubleType(), FLOAT_LANES)
_KEY_VECTOR = ir.VectorType(_INT64, KEY_LANES)
_BYTE_VECTOR = ir.VectorType(ir.IntType(8), BYTE_LANES)

# The arguments of `llvm.prefetch` that follow the address.
_PREFETCH_FOR_WRITE = 1
_PREFETCH_MAX_LOCALITY = 3
_PREFETCH_DATA_CACHE = 1

_implementations: dict[object, object] = {}  # Maps each declaration to its numba intrinsic.


@cache
def register_intrinsics() -> None:
    """Make numba resolve each `Intrinsic` placeholder to its implementation."""
    typeof_impl.register(Intrinsic, _resolve_intrinsic_type)


def _resolve_intrinsic_type(declaration: Intrinsic, typeof_context: object) -> NumbaType:
    return cpu_target.typing_context.resolve_value_type(_implementations[declaration])


def _implement_intrinsic(declaration: object) -> Callable[[object], object]:
    """Return a decorator that records a definition as the implementation of `declaration`."""

    def record_definition(definition: object) -> object:
        _implementations[declaration] = intrinsic(definition)
        return definition

    return record_definition


def _emit_pointer(
    context: Context,
    builder: Builder,
    array_type: NumbaType,
    array: Value,
    index: Value,
    pointee_type: ir.Type,
) -> Value:
    """Emit the address of `array.flat[index]`, as a pointer to `pointee_type`."""
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), pointee_type.as_pointer())


def _emit_broadcast(builder: Builder, scalar: Value, vector_type: ir.VectorType) -> Value:
    """Emit a vector with `scalar` in every lane."""
    vector = builder.insert_element(vector_type(None), scalar, cgutils.int32_t(0))
    zero_indices = ir.VectorType(cgutils.int32_t, vector_type.count)(None)
    return builder.shuffle_vector(vector, vector, zero_indices)


@_implement_intrinsic(intrinsics.prefetch)
def _define_prefetch(_: Context, array_type: NumbaType, index_type: NumbaType) -> object:
    def emit_code(context: Context, builder: Builder, _: object, args: list[Value]) -> None:
        array, index = args
        pointer = _emit_pointer(context, builder, array_type, array, index, cgutils.int8_t)
        hints = (_PREFETCH_FOR_WRITE, _PREFETCH_MAX_LOCALITY, _PREFETCH_DATA_CACHE)
        operands = [pointer, *map(cgutils.int32_t, hints)]
        function_type = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, operands)

    return numba.void(array_type, index_type), emit_code


@_implement_intrinsic(intrinsics.select)
def _define_select(
    _: Context, condition_type: NumbaType, true_type: NumbaType, false_type: NumbaType
) -> object:
    def emit_code(context: Context, builder: Builder, _: object, args: list[Value]) -> Value:
        result = builder.select(*args)
        # Without this hint, LLVM may convert the instruction back to a branch.
        result.set_metadata("unpredictable", builder.module.add_metadata([]))
        return result

    return numba.int64(numba.boolean, numba.int64, numba.int64), emit_code


@_implement_intrinsic(intrinsics.count_at_least)
def _define_count_at_least(_: Context, values_type: NumbaType, bound_type: NumbaType) -> object:
    def emit_code(context: Context, builder: Builder, _: object, args: list[Value]) -> Value:
        values, bound = args
        start = cgutils.int32_t(0)
        pointer = _emit_pointer(context, builder, values_type, values, start, _FLOAT_VECTOR)
        vector = builder.load(pointer, align=1)
        bounds = _emit_broadcast(builder, bound, _FLOAT_VECTOR)
        is_at_least = builder.fcmp_ordered(">=", vector, bounds)
        mask = builder.bitcast(is_at_least, ir.IntType(FLOAT_LANES))
        return builder.ctpop(builder.zext(mask, _INT64))

    return numba.int64(values_type, numba.float64), emit_code


@_implement_intrinsic(intrinsics.count_leading_at_most)
def _define_count_leading_at_most(
    _: Context, keys_type: NumbaType, start_type: NumbaType, bound_type: NumbaType
) -> object:
    def emit_code(context: Context, builder: Builder, _: object, args: list[Value]) -> Value:
        keys, start, bound = args
        pointer = _emit_pointer(context, builder, keys_type, keys, start, _KEY_VECTOR)
        bounds = _emit_broadcast(builder, bound, _KEY_VECTOR)
        is_above = builder.icmp_signed(">", builder.load(pointer, align=1), bounds)
        mask = builder.bitcast(is_above, ir.IntType(KEY_LANES))
        return builder.zext(builder.cttz(mask, cgutils.false_bit), _INT64)

    return numba.uint64(keys_type, numba.uint64, numba.int64), emit_code


@_implement_intrinsic(intrinsics.fill_sequence)
def _define_fill_sequence(
    _: Context,
    out_type: NumbaType,
    start_type: NumbaType,
    first_type: NumbaType,
    step_type: NumbaType,
) -> object:
    def emit_code(context: Context, builder: Builder, _: object, args: list[Value]) -> None:
        out, start, first, step = args
        is_float = out_type.dtype == numba.float64
        add = builder.fadd if is_float else builder.add
        multiply = builder.fmul if is_float else builder.mul
        vector_type = ir.VectorType(context.get_data_type(out_type.dtype), KEY_LANES)
        lane_indices = vector_type(list(range(KEY_LANES)))
        increments = multiply(_emit_broadcast(builder, step, vector_type), lane_indices)
        sequence = add(_emit_broadcast(builder, first, vector_type), increments)
        pointer = _emit_pointer(context, builder, out_type, out, start, vector_type)
        builder.store(sequence, pointer, align=1)

    return numba.void(out_type, numba.uint64, out_type.dtype, out_type.dtype), emit_code


@_implement_intrinsic(intrinsics.match_byte)
def _define_match_byte(
    _: Context, text_type: NumbaType, start_type: NumbaType, byte_type: NumbaType
) -> object:
    def emit_code(context: Context, builder: Builder, _: object, args: list[Value]) -> Value:
        text, start, byte = args
        pointer = _emit_pointer(context, builder, text_type, text, start, _BYTE_VECTOR)
        pattern = _emit_broadcast(builder, byte, _BYTE_VECTOR)
        is_equal = builder.icmp_unsigned("==", builder.load(pointer, align=1), pattern)
        return builder.bitcast(is_equal, ir.IntType(BYTE_LANES))

    return numba.uint64(text_type, numba.int64, numba.uint8), emit_code


@_implement_intrinsic(intrinsics.copy_vector)
def _define_copy_vector(
    _: Context,
    source_type: NumbaType,
    source_start_type: NumbaType,
    out_type: NumbaType,
    out_start_type: NumbaType,
) -> object:
    def emit_code(context: Context, builder: Builder, _: object, args: list[Value]) -> None:
        source, source_start, out, out_start = args
        source_pointer = _emit_pointer(
            context, builder, source_type, source, source_start, _BYTE_VECTOR
        )
        out_pointer = _emit_pointer(context, builder, out_type, out, out_start, _BYTE_VECTOR)
        builder.store(builder.load(source_pointer, align=1), out_pointer, align=1)

    return numba.void(source_type, numba.int64, out_type, numba.int64), emit_code


@_implement_intrinsic(intrinsics.copy_array)
def _define_copy_array(_: Context, source_type: NumbaType, out_type: NumbaType) -> object:
    def emit_code(context: Context, builder: Builder, _: object, args: list[Value]) -> None:
        source_value, out_value = args
        source = context.make_array(source_type)(context, builder, source_value)
        out = context.make_array(out_type)(context, builder, out_value)
        cgutils.raw_memmove(builder, out.data, source.data, source.nitems, source.itemsize)

    return numba.void(source_type, out_type), emit_code


@_implement_intrinsic(intrinsics.count_trailing_zeros)
def _define_count_trailing_zeros(_: Context, bits_type: NumbaType) -> object:
    def emit_code(context: Context, builder: Builder, _: object, args: list[Value]) -> Value:
        return builder.cttz(*args, cgutils.false_bit)

    return numba.int64(numba.uint64), emit_code
