"""Call a kernel's object code without importing Numba, which takes longer than most commands' work.

The code needs only LLVM's linker and two of Numba's extension modules. They are not Numba's public interface, so this
path is taken only with the versions that `numba_version` knows.
"""

import builtins
import ctypes
import functools
import math
import os
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from foreword.jit import llvm
from foreword.jit.code_cache import ObjectCode
from foreword.jit.numba_version import numba_folder, version_source

Function = Callable[..., Any]

_COMPILER_FILES = ("compiler.py", "lowerings.py")
_NO_EFFECT_ON_CODE = ("NUMBA_CACHE_DIR", "NUMBA_DISABLE_JIT", "NUMBA_NUM_THREADS", "NUMBA_THREADING_LAYER")


@functools.cache
def platform() -> str:
    """A digest of the compiler, its settings and the processor, on all of which object code depends."""
    sources = version_source(), *(Path(__file__).with_name(name).read_bytes() for name in _COMPILER_FILES)
    settings = sorted(
        item for item in os.environ.items() if item[0].startswith("NUMBA_") and item[0] not in _NO_EFFECT_ON_CODE
    )
    versions = sys.version, np.__version__, llvm.version()
    return xxhash.xxh3_64_hexdigest(repr([sources, settings, llvm.processor(), versions]).encode())


def _extension(name: str) -> Any:
    spec: Any = PathFinder.find_spec(f"numba.{name}", [os.fspath(numba_folder())])
    if (module := sys.modules.get(spec.name)) is None:
        spec.loader.exec_module(module := module_from_spec(spec))
    return module


@functools.cache
def _prepare_symbols() -> Any:
    """Register the external symbols that kernels refer to. Returns the module that wraps an address as a function."""
    helpers = _extension("_helperlib")
    functions = _extension("_dynfunc")
    symbols = {f"numba_{name}": address for name, address in (helpers.c_helpers | functions.c_helpers).items()}
    symbols |= {f"PyExc_{name}": id(value) for name, value in vars(builtins).items() if name.endswith("Error")}
    symbols |= {name: address for name, address in helpers.c_helpers.items() if hasattr(math, name.removesuffix("f"))}
    llvm.prepare({**symbols, "_Py_NoneStruct": id(None)})
    return functions


def linked(kernel: ObjectCode, name: str) -> Function:
    """Load a kernel's object code into this process, as a function that Python can call."""
    functions = _prepare_symbols()
    if b"__svml" in kernel.code:  # Intel's vector library, which Numba finds and loads where it is installed
        import_module("numba")
    loaded = llvm.LoadedObject(kernel.code)
    environment = functions.Environment(globals())
    ctypes.c_void_p.from_address(loaded.address_of(kernel.environment)).value = id(environment)
    return functions.make_function(sys.modules[__name__], name, "", loaded.address_of(kernel.entry), environment, ())
