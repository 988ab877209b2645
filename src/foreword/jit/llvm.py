"""The few functions of llvmlite's C library that load object code.

`llvmlite.binding` wraps the same calls, but importing it takes a tenth of a short command's time. Each Numba requires
one release of llvmlite, so `numba_version` vouches for these signatures too.

The calls do not take llvmlite's lock, which guards its global context: each object gets a context of its own.
"""

import ctypes
import functools
import os
import platform
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import llvmlite.utils

_IS_ARM = platform.machine().lower() in ("arm64", "aarch64")  # there, llvmlite's own memory manager is needed
_OPTIMIZATION_LEVEL = 2


class _Handle(ctypes.c_void_p):
    """A pointer to an object of LLVM. A subclass is not turned into an `int`, which would be passed as 32 bits."""


@functools.cache
def _library() -> ctypes.CDLL:
    """On Windows, importing `llvmlite` has put the DLLs that this one needs on the search path."""
    return ctypes.CDLL(os.fspath(Path(llvmlite.__file__).with_name("binding") / llvmlite.utils.get_library_name()))


def _call(name: str, *arguments: Any, returns: Any = None) -> Any:
    function = _library()[f"LLVMPY_{name}"]
    function.restype = returns
    return function(*arguments)


def _text(name: str) -> bytes:
    """The result of a function that writes a string."""
    text = ctypes.c_char_p()
    _call(name, ctypes.byref(text))
    return text.value or b""


def _created(name: str, *arguments: Any) -> _Handle:
    """The result of a function whose last parameter takes the cause of a failure."""
    cause = ctypes.c_char_p()
    handle: _Handle = _call(name, *arguments, ctypes.byref(cause), returns=_Handle)
    if not handle:
        raise RuntimeError(f"LLVM's {name} failed: {cause.value!r}")
    return handle


def version() -> tuple[int, ...]:
    return tuple(_call("GetVersionInfo", returns=ctypes.c_uint).to_bytes(3, "big"))


def processor() -> tuple[str, str]:
    """The processor's name; and its features, each after a plus or a minus, in the order of their names."""
    features = sorted(_text("GetHostCPUFeatures").decode().split(","), key=lambda feature: feature[1:])
    return _text("GetHostCPUName").decode(), ",".join(features)


def prepare(symbols: Mapping[str, int]) -> None:
    """Set LLVM up for this processor, with the addresses of the external symbols that object code refers to."""
    _call("InitializeNativeTarget")
    for name, address in symbols.items():
        _call("AddSymbol", name.encode(), ctypes.c_void_p(address))


def _target_machine() -> _Handle:
    triple = _text("GetDefaultTargetTriple")
    target = _created("GetTargetFromTriple", triple)
    if os.name == "nt":  # MCJIT loads only ELF objects there
        triple += b"-elf"
    cpu = features = abi = b""
    options = _OPTIMIZATION_LEVEL, b"default", b"jitdefault", False, False  # relocation, code model, print MC, JIT
    machine: _Handle = _call("CreateTargetMachine", target, triple, cpu, features, *options, abi, returns=_Handle)
    return machine


class LoadedObject:
    """Object code in this process's memory, where it stays for good.

    Code from different processes may use one symbol for different things, so each gets an MCJIT engine of its own.
    """

    def __init__(self, code: bytes) -> None:
        context = _call("ContextCreate", False, returns=_Handle)  # only llvmlite 0.44 reads the argument
        module = _created("ParseAssembly", context, b"")
        self._engine = _created("CreateMCJITCompiler", module, _target_machine(), _IS_ARM)
        # An engine must start with a module, and would spend a millisecond on compiling even an empty one.
        _call("RemoveModule", self._engine, module, ctypes.byref(ctypes.c_char_p()))
        object_file = _call("CreateObjectFile", code, ctypes.c_size_t(len(code)), returns=_Handle)
        _call("MCJITAddObjectFile", self._engine, object_file)
        _call("FinalizeObject", self._engine)

    def address_of(self, symbol: str) -> int:
        return int(_call("GetGlobalValueAddress", self._engine, symbol.encode(), returns=ctypes.c_uint64))
