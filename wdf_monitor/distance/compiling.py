"""Compiling an engine's inner loops."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function, **options: Any) -> Function:
    """Compile on first call, releasing the GIL. The result is kept on disk if any cache folder is writable."""
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # a read-only file system, and no NUMBA_CACHE_DIR
        return cast(Function, numba.njit(**options)(function))


def inner(function: Function, **options: object) -> Function:
    """Python must not call the result, and it cannot make arrays.

    That spares compiling a wrapper, and counting references to every array in every call.
    """
    return compiled(function, no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False, **options)


def summing(function: Function) -> Function:
    """As `inner`, but sums may be taken in any order, and so in vector registers."""
    return inner(function, fastmath={"reassoc", "contract"})


def inlined(function: Function) -> Function:
    """Pasted into its one caller. Each level of calls compiles all the levels below it again."""
    return inner(function, inline="always")
