"""The one place that configures Numba.

Kernels check no bounds and allocate nothing: the caller validates the input and owns every array.
They compute in int64, since Numba turns a mix of int64 and uint64 into a float, and uint32 sums into uint64.
"""

import functools
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils, event, types
from numba.extending import intrinsic, overload

from foreword.runtime.codecache import STEP_MODULES, CodeCache

_Function = TypeVar("_Function", bound=Callable[..., Any])

AHEAD = 32  # items between a prefetch and its use

# Without Numba's runtime, passing an array to a helper costs no atomic reference count.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def _cached(function: _Function, options: dict[str, Any]) -> _Function:
    compiled = numba.njit(**options)(function)
    with suppress(RuntimeError):  # neither the install nor the user's cache folder is writable
        compiled._cache = CodeCache(function)
    return cast(_Function, compiled)


def kernel(function: _Function) -> _Function:
    """Compile on the first call, keep the code on disk, and run without the GIL."""
    return _cached(function, _OPTIONS)


def brief_kernel(function: _Function) -> _Function:
    """One that keeps the GIL, since letting it go would take as long as the work."""
    return _cached(function, _OPTIONS | {"nogil": False})


def unchecked(compiled: _Function, *examples: Any) -> _Function:
    """A kernel's code for arguments of just these types. Calling it skips the look at their types."""
    return cast(_Function, cast(Any, compiled).compile(tuple(map(numba.typeof, examples))))


def inline(function: _Function) -> _Function:
    """A named step of a kernel, which LLVM merges into its caller."""
    STEP_MODULES.add(function.__module__)
    return cast(_Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def _compile_for(step: Callable[..., Any], kind: type | None, function: _Function) -> _Function:
    def pick(first: Any, *rest: Any) -> _Function | None:
        return function if getattr(first, "instance_class", None) is kind else None

    STEP_MODULES.add(function.__module__)
    overload(step, jit_options={"forceinline": True, **_OPTIONS}, strict=False)(pick)
    return function


def generic(step: _Function) -> _Function:
    """An inlined step whose first argument is an array, or else a named tuple for which it has a `variant`."""
    return _compile_for(step, None, step)


def variant(step: Callable[..., Any], kind: type) -> Callable[[_Function], _Function]:
    return functools.partial(_compile_for, step, kind)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("foreword."):
            _announce_compiling()

    def on_end(self, ended: Any) -> None:
        """Numba requires this method; the notice needs only the start."""


@functools.cache
def _announce_compiling() -> None:
    logging.getLogger("foreword").info("compiling for this processor: a few seconds, on the first run only")


event.register("numba:compile", _CompileNotice())


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The address of `array[index]`, for an intrinsic called with (array, index)."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
        read, keep_in_all_caches, data = (cgutils.int32_t(flag) for flag in (0, 3, 1))
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, read, keep_in_all_caches, data])
        return context.get_dummy_value()

    return types.void(array, types.int64), generate


def _load_eight(typing_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(pointer, ir.IntType(64).as_pointer()), align=1)

    return types.int64(array, types.int64), generate


def _store_eight(typing_context: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _address(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(pointer, ir.IntType(64).as_pointer()), align=1)
        return context.get_dummy_value()

    return types.void(array, types.int64, types.int64), generate


def _match_sixteen(typing_context: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(cgutils.int32_t, 16)
        pointer = builder.bitcast(_address(context, builder, signature, arguments), vector.as_pointer())
        one = builder.insert_element(vector(None), arguments[2], cgutils.int32_t(0))
        equal = builder.icmp_unsigned(
            "==", builder.load(pointer, align=4), builder.shuffle_vector(one, one, vector(None))
        )
        return builder.zext(builder.bitcast(equal, ir.IntType(16)), ir.IntType(64))

    return types.int64(array, types.int64, types.uint32), generate


def _trailing_zeros(typing_context: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.int64), generate


def _float_of_bits(typing_context: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(builder.trunc(arguments[0], cgutils.int32_t), ir.FloatType())

    return types.float32(types.int64), generate


def _choose(typing_context: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        choice = builder.select(*arguments)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return types.int64(types.boolean, types.int64, types.int64), generate


single: Callable[[Any], float] = numba.float32
signed: Callable[[Any], int] = numba.int64
word_id: Callable[[Any], int] = numba.uint32
unsigned: Callable[[Any], int] = numba.uint64
"""As an index, it spares the test for counting from the end."""
prefetch: Callable[[Any, Any], None] = intrinsic(_prefetch)
"""Start loading `array[index]` into the cache. Any index is safe."""
load_eight: Callable[[Any, Any], int] = intrinsic(_load_eight)
"""The eight bytes from `array[index]` on, as a little-endian int64."""
store_eight: Callable[[Any, Any, Any], None] = intrinsic(_store_eight)
"""The reverse of `load_eight`."""
match_sixteen: Callable[[Any, Any, Any], int] = intrinsic(_match_sixteen)
"""Bit i says whether `array[index + i] == value`, for sixteen uint32s in one vector comparison."""
trailing_zeros: Callable[[Any], int] = intrinsic(_trailing_zeros)
float_of_bits: Callable[[Any], float] = intrinsic(_float_of_bits)
"""The float32 that a number's lowest 32 bits spell."""

choose: Callable[[Any, Any, Any], int] = intrinsic(_choose)
"""`if_true if condition else if_false` with no branch, for a condition that the processor cannot guess."""
