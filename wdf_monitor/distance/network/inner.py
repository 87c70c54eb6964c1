"""Compiling the functions that only compiled code calls."""

from wdf_monitor.distance.compiling import Function, compiled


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
