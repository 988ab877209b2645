"""Compile a kernel to object code, or to a Numba dispatcher. Only this module and `lowerings` import Numba."""

import functools
import logging
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any

import numba
from numba.core import cgutils, types
from numba.core.compiler import Compiler
from numba.extending import (
    NativeValue,
    box,
    lower_builtin,
    models,
    overload,
    register_model,
    type_callable,
    typeof_impl,
    unbox,
)

from foreword.errors import ForewordError
from foreword.jit import instructions, numba_version
from foreword.jit.code_cache import ObjectCode
from foreword.jit.lowerings import ARRAY, INT, lowering

Function = Callable[..., Any]
Steps = Mapping[Function, Mapping[type | None, Function]]

# Without Numba's runtime, passing an array to a step costs no atomic reference count. The option is private, so it is
# given only to a Numba that has it.
_FAST = {"_nrt": False, "no_cfunc_wrapper": True}
_KNOWN_OPTIONS = getattr(getattr(numba.core, "cpu", None), "CPUTargetOptions", None)
_OPTIONS = {"error_model": "numpy"} | {name: value for name, value in _FAST.items() if hasattr(_KNOWN_OPTIONS, name)}
_known_steps: set[Function] = set()
_compiled_steps: dict[tuple[Function, tuple[Any, ...]], Any] = {}


class _BytesType(types.Type):  # type: ignore[misc]
    """An address and a size, which become a `bytes` object on their way to Python."""


@register_model(_BytesType)
class _BytesModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, [("address", types.voidptr), ("size", INT)])


@box(_BytesType)  # type: ignore[untyped-decorator]
def _box_bytes(_: Any, value: Any, boxing: Any) -> Any:
    return boxing.pyapi.bytes_from_string_and_size(*(boxing.builder.extract_value(value, at) for at in (0, 1)))


@lowering(instructions.bytes_of, _BytesType("foreword_bytes"), ARRAY, INT, INT)
def _bytes_of(builder: Any, address: Any, size: Any) -> Any:
    return cgutils.make_anonymous_struct(builder, [builder.bitcast(address, cgutils.voidptr_t), size])


class _BytesArgument(types.Bytes):  # type: ignore[misc]
    """`bytes`, taken without the buffer protocol, which costs as much as a short kernel's work."""


class _StrArgument(types.Bytes):  # type: ignore[misc]
    """A `str`, taken as its UTF-8."""


_ARGUMENT_TYPES: dict[type, Any] = {
    bytes: _BytesArgument(types.uint8, 1, "C"),
    str: _StrArgument(types.uint8, 1, "C"),
}
register_model(_BytesArgument)(models.ArrayModel)
register_model(_StrArgument)(models.ArrayModel)


def _as_array(numba_type: Any, unboxing: Any, succeeded: Any, address: Any, size: Any) -> Any:
    array = unboxing.context.make_array(numba_type)(unboxing.context, unboxing.builder)
    one = unboxing.context.get_constant(types.intp, 1)
    unboxing.context.populate_array(array, data=address, shape=[size], strides=[one], itemsize=one, meminfo=None)
    return NativeValue(array._getvalue(), is_error=unboxing.builder.not_(succeeded))


@unbox(_BytesArgument)  # type: ignore[untyped-decorator]
def _unbox_bytes(numba_type: Any, value: Any, unboxing: Any) -> Any:
    fields = [cgutils.alloca_once(unboxing.builder, kind) for kind in (cgutils.voidptr_t, cgutils.intp_t)]
    succeeded = unboxing.pyapi.bytes_as_string_and_size(value, *fields)
    return _as_array(numba_type, unboxing, succeeded, *map(unboxing.builder.load, fields))


@unbox(_StrArgument)  # type: ignore[untyped-decorator]
def _unbox_str(numba_type: Any, value: Any, unboxing: Any) -> Any:
    return _as_array(numba_type, unboxing, *unboxing.pyapi.string_as_string_and_size(value))


class _PinnedType(types.Type):  # type: ignore[misc]
    def __init__(self, value_type: Any) -> None:
        self.value_type = value_type
        super().__init__(f"foreword_pinned({value_type})")


register_model(_PinnedType)(models.OpaqueModel)


@typeof_impl.register(instructions.Pinned)  # type: ignore[untyped-decorator]
def _typeof_pinned(pinned: instructions.Pinned, _: Any) -> Any:
    if "numba_type" not in vars(pinned):  # Numba's own functions ask on each call
        vars(pinned)["numba_type"] = _PinnedType(numba.typeof(pinned.value))
    return vars(pinned)["numba_type"]


@unbox(_PinnedType)  # type: ignore[untyped-decorator]
def _unbox_pinned(_: Any, pinned: Any, unboxing: Any) -> Any:
    return NativeValue(unboxing.pyapi.long_as_voidptr(pinned))


type_callable(instructions.unpinned)(lambda context: lambda pinned: pinned.value_type)
type_callable(instructions.store_value)(lambda context: lambda array, value: INT)


@lower_builtin(instructions.unpinned, _PinnedType)  # type: ignore[untyped-decorator]
def _unpinned(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
    address = builder.bitcast(arguments[0], context.get_data_type(call.return_type).as_pointer())
    value = context.unpack_value(builder, call.return_type, address, align=1)
    if context.enable_nrt:
        context.nrt.incref(builder, call.return_type, value)
    return value


@lower_builtin(instructions.store_value, types.Array, types.Any)  # type: ignore[untyped-decorator]
def _store_value(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
    array = context.make_array(call.args[0])(context, builder, arguments[0])
    layout = context.get_data_type(call.args[1])
    size = context.get_constant(INT, context.get_abi_sizeof(layout))
    with builder.if_then(builder.icmp_signed(">=", array.nitems, size)):
        context.pack_value(builder, call.args[1], arguments[1], builder.bitcast(array.data, layout.as_pointer()), 1)
        if context.enable_nrt:
            context.nrt.incref(builder, call.args[1], arguments[1])
    return size


class _StepCompiler(Compiler):  # type: ignore[misc]
    """Compiles a step once for its argument types. Numba would do so again for each kind of caller."""

    def compile_extra(self, step: Function) -> Any:
        key = step, tuple(self.state.args)
        if key not in _compiled_steps:
            _compiled_steps[key] = super().compile_extra(step)
        return _compiled_steps[key]._replace(metadata={})  # each dispatcher writes its own timings there


def _register_step(step: Function, variants: Mapping[type | None, Function]) -> None:
    def pick(first: Any, *rest: Any) -> Function:
        return variants.get(getattr(first, "instance_class", None), step)

    options: dict[str, Any] = {"forceinline": True, **_OPTIONS}
    if numba_version.can_link():
        options["pipeline_class"] = _StepCompiler
    overload(step, jit_options=options, strict=False)(pick)
    _known_steps.add(step)


@functools.cache
def _announce() -> None:
    logging.getLogger("foreword").info("compiling for this processor: a few seconds, once for each kind of work")


def _prepare(steps: Steps) -> None:
    if numba.config.DISABLE_JIT:
        raise ForewordError("NUMBA_DISABLE_JIT is set, and Foreword's kernels must be compiled; unset it for one run")
    for step in set(steps) - _known_steps:
        _register_step(step, steps[step])


def object_code(kernel: Function, examples: tuple[Any, ...], keeps_gil: bool, steps: Steps) -> ObjectCode:
    """Compile a kernel for arguments like `examples`."""
    _prepare(steps)
    _announce()
    dispatcher = numba.njit(nogil=not keeps_gil, **_OPTIONS)(kernel)
    signature = tuple(_ARGUMENT_TYPES.get(type(example)) or numba.typeof(example) for example in examples)
    dispatcher.compile(signature)
    result = dispatcher.overloads[signature]
    _, _, (code, _) = result.library.serialize_using_object_code()
    return ObjectCode(result.fndesc.llvm_cpython_wrapper_name, result.fndesc.env_name, code)


def numba_function(kernel: Function, cache_name: str, keeps_gil: bool, steps: Steps) -> Function:
    """The kernel as `numba.njit(cache=True)` makes it.

    Numba caches it under `cache_name`, since its own cache would not notice a change to a step in another module.
    """
    _prepare(steps)
    named = FunctionType(kernel.__code__, kernel.__globals__, kernel.__name__, kernel.__defaults__, kernel.__closure__)
    named.__qualname__ = cache_name
    compile_with = functools.partial(numba.njit, nogil=not keeps_gil, **_OPTIONS)
    try:
        return compile_with(cache=True)(named)
    except RuntimeError:  # there is no folder that Numba can write to
        return compile_with()(named)
