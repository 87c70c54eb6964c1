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
