"""The decorators of compiled code.

A kernel's annotations are its only signature, so it is compiled once and never per schema. Kernels release
the GIL and cannot allocate: the caller hands them the arrays to fill, which also spares all reference counts.
Every `int` is a signed 64-bit integer; `importer.kernels.raw` has the unsigned operations.
"""

import importlib
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Annotated, Any, ParamSpec, TypeVar, cast, get_origin, get_type_hints

import numba
import numpy as np
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable
from numpy.typing import NDArray

from importer.kernels.cache import cache_folder

# All are C-contiguous. A grid has a row for each column of the table.
Bytes = Annotated[NDArray[np.uint8], types.Array(types.uint8, 1, "C")]
ConstBytes = Annotated[NDArray[np.uint8], types.Array(types.uint8, 1, "C", readonly=True)]
Words = Annotated[NDArray[np.int64], types.Array(types.int64, 1, "C")]
ConstWords = Annotated[NDArray[np.int64], types.Array(types.int64, 1, "C", readonly=True)]
ByteGrid = Annotated[NDArray[np.uint8], types.Array(types.uint8, 2, "C")]
WordGrid = Annotated[NDArray[np.int64], types.Array(types.int64, 2, "C")]

_SCALARS = {int: types.int64, bool: types.boolean, float: types.float64}
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

P = ParamSpec("P")
R = TypeVar("R")


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """A loop that Python calls. Its arguments are scalars, the arrays above, or NamedTuples of those."""
    return cast("Callable[P, R]", _Kernel(function))


def inline(function: Callable[P, R]) -> Callable[P, R]:
    """A small function that kernels call, compiled into each caller."""
    return cast("Callable[P, R]", register_jitable(forceinline=True, **_OPTIONS)(function))


def subroutine(function: Callable[P, R]) -> Callable[P, R]:
    """A larger function that kernels call."""
    return cast("Callable[P, R]", register_jitable(**_OPTIONS)(function))


def compile_module(name: str) -> None:
    for member in vars(importlib.import_module(name)).values():
        if isinstance(member, _Kernel) and member.function.__module__ == name:
            member.compiled  # noqa: B018


class _Kernel:
    """Loads its machine code on the first call, so that a job pays only for the kernels it uses."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self.compiled(*args, **keywords)

    @cached_property
    def compiled(self) -> Any:
        hints = get_type_hints(self.function, include_extras=True)
        signature = tuple(_numba_type(hint) for name, hint in hints.items() if name != "return")
        with global_compiler_lock:
            usual_folder = numba.config.CACHE_DIR
            numba.config.CACHE_DIR = str(cache_folder(self.function.__module__))
            try:
                dispatcher = numba.njit(nogil=True, cache=True, **_OPTIONS)(self.function)
            finally:
                numba.config.CACHE_DIR = usual_folder
            with suppress(AttributeError):
                # Numba would first spend 0.1 s on importing what only its compiler needs.
                dispatcher._cache.load_overload = dispatcher._cache._load_overload
            dispatcher.compile(signature)
        dispatcher.disable_compile()
        return dispatcher


def _numba_type(hint: Any) -> Any:
    if get_origin(hint) is Annotated:
        return hint.__metadata__[0]
    if hint in _SCALARS:
        return _SCALARS[hint]
    members = get_type_hints(hint, include_extras=True).values()
    return types.BaseTuple.from_types([_numba_type(member) for member in members], hint)
