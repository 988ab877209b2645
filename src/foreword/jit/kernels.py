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

AHEAD = 32  # items between a prefetch and its use
HASH_MIX = 0x2545F4914F6CDD1D  # a multiplier that spreads a number over the high bits

_STEPS: dict[Function, dict[type | None, Function]] = {}
"""For each step, its code for a first argument that is a named tuple of some class; under None, for any other."""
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


def _ingredients(function: Function, seen: set[Function]) -> Iterator[object]:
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
                    yield from _ingredients(step, seen)


def _with_strings_encoded(function: Function, kinds: tuple[Any, ...]) -> Function:
    """The function, with each argument whose kind is `str` encoded first."""
    return lambda *arguments: function(
        *(str.encode(argument) if kind is str else argument for kind, argument in zip(kinds, arguments, strict=True))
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
        kinds = tuple(map(_type_key, arguments))
        if kinds not in self._compiled:
            with _loading:
                self._compiled[kinds] = self._compiled.get(kinds) or self._load(kinds, arguments)
        return self._compiled[kinds]

    def _load(self, kinds: tuple[Any, ...], arguments: tuple[Any, ...]) -> Function:
        """Link cached object code, which is quick, or with an unknown Numba leave all to Numba."""
        from foreword.jit import code_cache, numba_version

        name = self._function.__name__
        recipe = [kinds, self._keeps_gil, *_ingredients(self._function, set())]
        if not numba_version.can_link():
            from foreword.jit import compiler

            plain = compiler.numba_function(self._function, code_cache.name_for(name, recipe), self._keeps_gil, _STEPS)
            return _with_strings_encoded(plain, kinds) if str in kinds else plain
        from foreword.jit import linker

        cache_name = code_cache.name_for(name, [linker.platform(), *recipe]) + ".kernel"
        if (code := code_cache.load(cache_name)) is None:
            from foreword.jit import compiler

            code = compiler.object_code(self._function, arguments, self._keeps_gil, _STEPS)
            code_cache.save(cache_name, code)
        return linker.linked(linker.ObjectCode(*code), name)


def kernel(function: _Function) -> _Function:
    """Compile on the first call, keep the code on disk, and run without the GIL."""
    return cast(_Function, _Kernel(function, keeps_gil=False))


def brief_kernel(function: _Function) -> _Function:
    """A kernel that keeps the GIL, since letting it go would take as long as the work."""
    return cast(_Function, _Kernel(function, keeps_gil=True))


def unchecked(compiled: _Function, *examples: Any) -> _Function:
    """A kernel's code for arguments of just these types. Calling it skips the look at their types."""
    return cast(_Function, cast(_Kernel, compiled).compiled_for(examples))


@brief_kernel
def _store(array: Any, value: Any) -> int:
    return store_value(array, value)


def pin(value: Any) -> Pinned:
    """Arrays and numbers in tuples, as one argument that a kernel takes at no cost, and opens with `unpinned`.

    Passing an array costs about as much as a cache miss, which counts where a call does the work of one word.
    """
    stored = np.empty(_store(np.empty(0, np.uint8), value), np.uint8)
    _store(stored, value)
    pinned = Pinned(stored.ctypes.data)
    pinned.value = value
    pinned.stored = stored
    return pinned


def inline(function: _Function) -> _Function:
    """A named step of a kernel, which LLVM merges into its caller."""
    _STEPS[function] = {None: function}
    return function


def variant(step: Function, kind: type) -> Callable[[_Function], _Function]:
    """Use the decorated function in place of `step` when the first argument is a named tuple of the class `kind`."""

    def register(function: _Function) -> _Function:
        _STEPS[step][kind] = function
        return function

    return register
