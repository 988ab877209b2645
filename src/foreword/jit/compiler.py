"""The one module that imports Numba. It turns a kernel into object code."""

import functools
import logging
from collections.abc import Callable, Mapping
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, overload, type_callable

from foreword.errors import ForewordError
from foreword.jit import instructions
from foreword.jit.linker import Function, ObjectCode

# Without Numba's runtime, passing an array to a step costs no atomic reference count.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_INT = types.int64
_ARRAY = None  # as a parameter: any array, which keeps its own type
_SIXTEEN = ir.VectorType(cgutils.int32_t, 16)
_known_steps: set[Function] = set()


def _instruction(meaning: Function, result: Any, *parameters: Any) -> Callable[[Function], None]:
    """The decorated function takes LLVM's builder and the arguments, with one address for an array and its index."""

    def signature(*given: Any) -> Any:
        return result(*(wanted or own for wanted, own in zip(parameters, given, strict=True)))

    def register(emit: Function) -> None:
        def lower(context: Any, builder: Any, called: Any, arguments: Any) -> Any:
            if parameters[0] is _ARRAY:
                array = context.make_array(called.args[0])(context, builder, arguments[0])
                arguments = builder.gep(array.data, [arguments[1]]), *arguments[2:]
            value = emit(builder, *arguments)
            return context.get_dummy_value() if result is types.void else value

        type_callable(meaning)(lambda context: functools.wraps(meaning)(lambda *given: signature(*given)))
        lower_builtin(meaning, *[types.Any] * len(parameters))(lower)

    return register


@_instruction(instructions.prefetch, types.void, _ARRAY, _INT)
def _prefetch(builder: Any, address: Any) -> None:
    read, keep_in_all_caches, data = (cgutils.int32_t(flag) for flag in (0, 3, 1))
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), read, keep_in_all_caches, data])


@_instruction(instructions.load_eight, _INT, _ARRAY, _INT)
def _load_eight(builder: Any, address: Any) -> Any:
    return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)


@_instruction(instructions.store_eight, types.void, _ARRAY, _INT, _INT)
def _store_eight(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)


def _compare_sixteen(relation: str, builder: Any, address: Any, value: Any) -> Any:
    items = builder.load(builder.bitcast(address, _SIXTEEN.as_pointer()), align=4)
    zeros = _SIXTEEN([0] * 16)
    in_first_lane = builder.insert_element(zeros, value, cgutils.int32_t(0))
    results = builder.icmp_unsigned(relation, items, builder.shuffle_vector(in_first_lane, in_first_lane, zeros))
    return builder.zext(builder.bitcast(results, ir.IntType(16)), ir.IntType(64))


_instruction(instructions.sixteen_equal, _INT, _ARRAY, _INT, types.uint32)(functools.partial(_compare_sixteen, "=="))
_instruction(instructions.sixteen_up_to, _INT, _ARRAY, _INT, types.uint32)(functools.partial(_compare_sixteen, "<="))


@_instruction(instructions.trailing_zeros, _INT, _INT)
def _trailing_zeros(builder: Any, value: Any) -> Any:
    return builder.cttz(value, cgutils.false_bit)


@_instruction(instructions.float_of_bits, types.float32, _INT)
def _float_of_bits(builder: Any, value: Any) -> Any:
    return builder.bitcast(builder.trunc(value, cgutils.int32_t), ir.FloatType())


@_instruction(instructions.choose, _INT, types.boolean, _INT, _INT)
def _choose(builder: Any, *arguments: Any) -> Any:
    choice = builder.select(*arguments)
    choice.set_metadata("unpredictable", builder.module.add_metadata([]))
    return choice


def _teach(step: Function, variants: Mapping[type | None, Function]) -> None:
    def pick(first: Any, *rest: Any) -> Function:
        return variants.get(getattr(first, "instance_class", None), step)

    overload(step, jit_options={"forceinline": True, **_OPTIONS}, strict=False)(pick)
    _known_steps.add(step)


@functools.cache
def _announce() -> None:
    logging.getLogger("foreword").info("compiling for this processor: a few seconds, once for each kind of work")


def compiled(
    kernel: Function, examples: tuple[Any, ...], keeps_gil: bool, steps: Mapping[Function, Mapping[Any, Function]]
) -> ObjectCode:
    if numba.config.DISABLE_JIT:
        raise ForewordError("NUMBA_DISABLE_JIT is set, and Foreword's kernels must be compiled; unset it for one run")
    _announce()
    for step in set(steps) - _known_steps:
        _teach(step, steps[step])
    dispatcher, signature = numba.njit(nogil=not keeps_gil, **_OPTIONS)(kernel), tuple(map(numba.typeof, examples))
    dispatcher.compile(signature)
    result = dispatcher.overloads[signature]
    _, _, (code, _) = result.library.serialize_using_object_code()
    return ObjectCode(result.fndesc.llvm_cpython_wrapper_name, result.fndesc.env_name, code)
