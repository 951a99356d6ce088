"""Import umap-learn so that it compiles only what a layout calls, and keeps that for the next process.

Left alone, it and pynndescent spend minutes at import on functions with declared signatures, most of which we never
call. And a loop takes several times as long to compile if it is parallel, which pays only in the optimiser's epochs.
"""

from collections.abc import Callable
from functools import cache, partial
from threading import Lock
from typing import Any

from workbench.jit.portable_numba import announce, numba

PACKAGES = ("umap", "pynndescent")
PIECES = 18  # for the progress bar: a dozen functions are compiled, of which the last takes as long as six

_njit = numba.njit
_importing = Lock()
announce("UMAP", PIECES, *PACKAGES)


def load_umap() -> Any:
    """Import and return the module `umap.umap_`. Any thread may call this."""
    with _importing:
        return _load()


@cache
def _load() -> Any:
    numba.njit = _sparing_njit
    try:
        from umap import umap_
    finally:
        numba.njit = _njit
    return umap_


def _sparing_njit(first: Any = None, **options: Any) -> Any:
    """Stand in for `numba.njit` during the import. Its first argument is a function, or else any signatures."""
    if hasattr(first, "__code__"):
        return _dispatcher(None, options, first)
    return partial(_dispatcher, first, options)


def _dispatcher(signatures: Any, options: dict[str, Any], function: Callable[..., Any]) -> Any:
    """Make one of UMAP's functions compile lazily, into the cache, and in parallel only if it runs an epoch."""
    if function.__module__.partition(".")[0] not in PACKAGES:
        return _njit(signatures, **options)(function)
    is_parallel = options.get("parallel", False) and function.__name__.endswith("_epoch")
    dispatcher = _njit(**options | {"parallel": is_parallel, "cache": True})(function)
    if signatures is not None:
        _compile_when_called(dispatcher, signatures if isinstance(signatures, list) else [signatures])
    return dispatcher


def _compile_when_called(dispatcher: Any, signatures: list[Any]) -> None:
    """Compile the declared signatures at the first call. Some functions count on them to cast their results."""

    def compile_declared(_: object) -> Any:
        del dispatcher.compile
        entries = [dispatcher.compile(signature) for signature in signatures]
        dispatcher.disable_compile()
        return dispatcher if len(entries) > 1 else entries[0]

    dispatcher.compile = compile_declared
