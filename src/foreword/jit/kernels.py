"""Kernels: functions that Numba compiles on their first call.

Kernels check no bounds and allocate nothing: the caller validates the input and owns every array.
They name their constants directly, not as attributes of a module, so that the cache can see them.
They compute in int64, since Numba turns a mix of int64 and uint64 into a float, and uint32 sums into uint64.
They see a `str` argument as its UTF-8.
"""

import functools
import threading
from collections.abc import Callable, Hashable, Iterator
from typing import Any, TypeVar, cast

import numpy as np

from foreword.jit.instructions import Pinned, store_value

_Function = TypeVar("_Function", bound=Callable[..., Any])
Function = Callable[..., Any]

AHEAD = 32  # the prefetch distance, in items
FAR_AHEAD = 96  # the same for a loop that does little but wait for memory, and so gets through its items sooner
HASH_MIX = 0x2545F4914F6CDD1D  # for multiplicative hashing, whose high bits are well mixed

_STEPS: dict[Function, dict[type | None, Function]] = {}
"""The overloads of each inlined step, by the class of its first argument. The default is under None."""
_loading = threading.Lock()


def _type_key(value: Any) -> Any:
    """An argument's type, in as much detail as compiled code depends on."""
    if isinstance(value, np.ndarray):
        flags = value.flags
        layout = "C" if flags.c_contiguous else "F" if flags.f_contiguous else "A"
        return value.dtype, value.ndim, layout, flags.writeable, flags.aligned
    if isinstance(value, tuple):
        return type(value), getattr(value, "_fields", None), *map(_type_key, value)
    if isinstance(value, Pinned):
        return Pinned, _type_key(value.value)
    return type(value)


def _dependencies(function: Function, seen: set[Function]) -> Iterator[object]:
    """What a kernel is compiled from: its bytecode, the constants that it names, and the same of its steps."""
    seen.add(function)
    code = function.__code__
    yield code.co_code, code.co_consts, code.co_names, function.__defaults__
    enclosed = (cell.cell_contents for cell in function.__closure__ or ())
    for value in (*map(function.__globals__.get, code.co_names), *enclosed):
        if isinstance(value, int | float | bytes | tuple | type | np.generic):
            yield value
        elif isinstance(value, np.ndarray):
            yield value.dtype, value.tolist()
        elif callable(value):
            for step in _STEPS.get(value, {}).values():
                if step not in seen:
                    yield from _dependencies(step, seen)


def _with_strings_encoded(function: Function, types: tuple[Any, ...]) -> Function:
    """The function, with each argument whose kind is `str` encoded first."""
    return lambda *arguments: function(
        *(str.encode(argument) if kind is str else argument for kind, argument in zip(types, arguments, strict=True))
    )


class _Kernel:
    def __init__(self, function: Function, keeps_gil: bool) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._keeps_gil = keeps_gil
        self._compiled: dict[Hashable, Function] = {}

    def __call__(self, *arguments: Any) -> Any:
        return self.compiled_for(arguments)(*arguments)

    def compiled_for(self, arguments: tuple[Any, ...]) -> Function:
        types = tuple(map(_type_key, arguments))
        if types not in self._compiled:
            with _loading:
                self._compiled[types] = self._compiled.get(types) or self._load(types, arguments)
        return self._compiled[types]

    def _load(self, types: tuple[Any, ...], arguments: tuple[Any, ...]) -> Function:
        """Link cached object code, which is quick, or with an unknown Numba leave all to Numba."""
        from foreword.jit import code_cache, numba_version

        name = self._function.__name__
        key = [types, self._keeps_gil, *_dependencies(self._function, set())]
        if not numba_version.can_link():
            from foreword.jit import compiler

            plain = compiler.numba_function(self._function, code_cache.name_for(name, key), self._keeps_gil, _STEPS)
            return _with_strings_encoded(plain, types) if str in types else plain
        from foreword.jit import linker

        cache_name = code_cache.name_for(name, [linker.platform(), *key]) + ".kernel"
        if (code := code_cache.load(cache_name)) is None:
            from foreword.jit import compiler

            code = compiler.object_code(self._function, arguments, self._keeps_gil, _STEPS)
            code_cache.save(cache_name, code)
        return linker.linked(code, name)


def kernel(function: _Function) -> _Function:
    """Compile on the first call, keep the code on disk, and run without the GIL."""
    return cast(_Function, _Kernel(function, keeps_gil=False))


def gil_kernel(function: _Function) -> _Function:
    """A kernel that holds the GIL, for calls so short that releasing it would take as long as the work."""
    return cast(_Function, _Kernel(function, keeps_gil=True))


def specialized(compiled: _Function, *examples: Any) -> _Function:
    """A kernel's code for arguments of exactly these types. Calling it skips the type dispatch."""
    return cast(_Function, cast(_Kernel, compiled).compiled_for(examples))


@gil_kernel
def _store(array: Any, value: Any) -> int:
    return store_value(array, value)


def pin(value: Any) -> Pinned:
    """Unbox tuples of arrays and numbers once, into one argument that a kernel opens with `unpinned`.

    Unboxing an array costs about as much as a cache miss, which counts where a call does the work of one word.
    """
    stored = np.empty(_store(np.empty(0, np.uint8), value), np.uint8)
    _store(stored, value)
    pinned = Pinned(stored.ctypes.data)
    pinned.value = value
    pinned.stored = stored
    return pinned


def inline(function: _Function) -> _Function:
    """A named step of a kernel, which LLVM inlines."""
    _STEPS[function] = {None: function}
    return function


def variant(step: Function, kind: type) -> Callable[[_Function], _Function]:
    """Overload `step` with the decorated function, for a first argument that is a named tuple of the class `kind`."""

    def register(function: _Function) -> _Function:
        _STEPS[step][kind] = function
        return function

    return register
