"""The LLVM code of the `instructions` on numbers and arrays. Importing this module registers it with Numba."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, type_callable

from foreword.jit import instructions

Function = Callable[..., Any]

INT = types.int64
ARRAY = None  # as a parameter: any array, which keeps its own type
_I32X8 = ir.VectorType(cgutils.int32_t, 8)
_I32X16 = ir.VectorType(cgutils.int32_t, 16)
_I8X64 = ir.VectorType(cgutils.int8_t, 64)
_BYTES_AHEAD = 2048  # the prefetch distance in a stream of weights


def lowering(intrinsic: Function, result: Any, *parameters: Any) -> Callable[[Function], Function]:
    """Register the decorated function as the LLVM lowering of `intrinsic`, one of `instructions`.

    It is given the IR builder and the arguments, of which each array and its index arrive as one address.
    """

    def signature(*given: Any) -> Any:
        return result(*(declared or actual for declared, actual in zip(parameters, given, strict=True)))

    def register(emit: Function) -> Function:
        def lower(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
            arguments = list(arguments)
            for at in reversed(range(len(parameters))):
                if parameters[at] is ARRAY:
                    array = context.make_array(call.args[at])(context, builder, arguments[at])
                    arguments[at : at + 2] = [builder.gep(array.data, [arguments[at + 1]])]
            value = emit(builder, *arguments)
            return context.get_dummy_value() if result is types.void else value

        type_callable(intrinsic)(lambda context: functools.wraps(intrinsic)(lambda *given: signature(*given)))
        lower_builtin(intrinsic, *[types.Any] * len(parameters))(lower)
        return emit

    return register


@lowering(instructions.prefetch, types.void, ARRAY, INT)
def _prefetch(builder: Any, address: Any) -> None:
    read, keep_in_all_caches, data = (cgutils.int32_t(flag) for flag in (0, 3, 1))
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), read, keep_in_all_caches, data])


@lowering(instructions.load_int64, INT, ARRAY, INT)
def _load_int64(builder: Any, address: Any) -> Any:
    return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)


@lowering(instructions.store_int64, types.void, ARRAY, INT, INT)
def _store_int64(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)


def _shuffled(builder: Any, vector: Any, lanes: Iterable[int]) -> Any:
    mask = list(lanes)
    return builder.shuffle_vector(vector, vector, ir.VectorType(cgutils.int32_t, len(mask))(mask))


def _compare_lanes(relation: str, builder: Any, items: Any, value: Any) -> Any:
    """Compare each item of a vector with one value. The result is an int64 with a bit for each."""
    lanes = items.type.count
    with_value = builder.insert_element(items, value, cgutils.int32_t(0))
    results = builder.icmp_unsigned(relation, items, _shuffled(builder, with_value, [0] * lanes))
    return builder.zext(builder.bitcast(results, ir.IntType(lanes)), ir.IntType(64))


def _compare_x16(relation: str, builder: Any, address: Any, value: Any) -> Any:
    items = builder.load(builder.bitcast(address, _I32X16.as_pointer()), align=4)
    return _compare_lanes(relation, builder, items, value)


lowering(instructions.equal_mask_x16, INT, ARRAY, INT, types.uint32)(functools.partial(_compare_x16, "=="))
lowering(instructions.at_most_mask_x16, INT, ARRAY, INT, types.uint32)(functools.partial(_compare_x16, "<="))


@lowering(instructions.range_mask_x64, INT, ARRAY, INT, types.uint8, types.uint8)
def _range_mask_x64(builder: Any, address: Any, low: Any, high: Any) -> Any:
    items = builder.load(builder.bitcast(address, _I8X64.as_pointer()), align=1)
    return builder.and_(_compare_lanes(">=", builder, items, low), _compare_lanes("<=", builder, items, high))


@lowering(instructions.trailing_zeros, INT, INT)
def _trailing_zeros(builder: Any, value: Any) -> Any:
    return builder.cttz(value, cgutils.false_bit)


@lowering(instructions.popcount, INT, INT)
def _popcount(builder: Any, value: Any) -> Any:
    return builder.ctpop(value)


@lowering(instructions.float_of_bits, types.float32, INT)
def _float_of_bits(builder: Any, value: Any) -> Any:
    return builder.bitcast(builder.trunc(value, cgutils.int32_t), ir.FloatType())


@lowering(instructions.multiply_add, types.float32, types.float32, types.float32, types.float32)
def _multiply_add(builder: Any, factor: Any, other: Any, total: Any) -> Any:
    return builder.fadd(builder.fmul(factor, other, flags=["contract"]), total, flags=["contract", "reassoc", "nsz"])


@lowering(instructions.choose, INT, types.boolean, INT, INT)
def _choose(builder: Any, *arguments: Any) -> Any:
    choice = builder.select(*arguments)
    choice.set_metadata("unpredictable", builder.module.add_metadata([]))
    return choice


def _load_vector(builder: Any, address: Any, offset: Any, lanes: int) -> Any:
    """That many integers, from `offset` items after the address."""
    vector = ir.VectorType(address.type.pointee, lanes)
    return builder.load(builder.bitcast(builder.gep(address, [offset]), vector.as_pointer()), align=1)


@lowering(instructions.dot_products_x32, types.void, *[ARRAY, INT] * 3, INT)
def _dot_products_x32(builder: Any, weights: Any, inputs: Any, sums: Any, pairs: Any) -> None:
    """Each step has the form that LLVM turns into x86's `pmaddwd`, which it does not find in a plain loop."""
    totals = [cgutils.alloca_once_value(builder, _I32X8(None)) for _ in range(4)]
    with cgutils.for_range(builder, pairs) as loop:
        pair = _load_vector(builder, inputs, builder.mul(loop.index, pairs.type(2)), 2)
        factors = builder.sext(_shuffled(builder, pair, [0, 1] * 8), _I32X16)
        line = builder.gep(weights, [builder.mul(loop.index, pairs.type(64))])
        _prefetch(builder, builder.gep(line, [pairs.type(_BYTES_AHEAD)]))
        for quarter, total in enumerate(totals):
            products = builder.mul(
                builder.sext(_load_vector(builder, line, pairs.type(16 * quarter), 16), _I32X16), factors
            )
            added = builder.add(
                _shuffled(builder, products, range(0, 16, 2)), _shuffled(builder, products, range(1, 16, 2))
            )
            builder.store(builder.add(builder.load(total), added), total)
    for quarter, total in enumerate(totals):
        target = builder.bitcast(builder.gep(sums, [pairs.type(8 * quarter)]), _I32X8.as_pointer())
        builder.store(builder.load(total), target, align=4)
