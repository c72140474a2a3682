"""Decorators that compile functions with numba on first use.

Kernels cannot allocate memory, so callers pass the output and scratch arrays. Importing numba takes
longer than many jobs, so it is deferred until a kernel is called.
"""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
lazy import numba

lazy from isoroc.kernels.jit.cache import KernelCache
lazy from isoroc.kernels.jit.lowering import register_intrinsics

type Array = NDArray[Any]
type FloatOrArray = float | Array  # A scalar, or one value for each group or point.

# An unsigned index avoids numba's check for a negative index, which matters in the hottest loops.
unsigned = cast(Callable[[int], int], np.uint64)

KERNELS: dict[tuple[str, str], Kernel] = {}  # Keyed by module name and qualified function name.
BEFORE_COMPILE_HOOKS: list[Callable[[], None]] = []  # The next cache miss removes and calls each.

# Without numba's runtime (NRT) there is no reference counting, and much less to compile and load.
_COMMON_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_unregistered_inline_functions: list[Callable[..., object]] = []


def load_numba() -> ModuleType:
    """Import numba now, for example so that a memory measurement includes it."""
    return cast(ModuleType, numba)


def is_numba_loaded() -> bool:
    """Return whether the import of numba has started, without triggering it."""
    return "numba" in sys.modules


def _prepare_compilation() -> None:
    """Run the hooks, and register intrinsics and inline functions. A cache hit skips this."""
    while BEFORE_COMPILE_HOOKS:
        hook = BEFORE_COMPILE_HOOKS.pop()
        hook()
    register_intrinsics()
    register_inline = numba.extending.register_jitable(
        forceinline=True, fastmath=False, **_COMMON_OPTIONS
    )
    while _unregistered_inline_functions:
        register_inline(_unregistered_inline_functions.pop())


class Kernel:
    """A proxy that creates the numba dispatcher of `function` on first use.

    The dispatcher then replaces the proxy in the function's module, so later calls are direct.
    """

    def __init__(self, function: Callable[..., object], options: dict[str, object]) -> None:
        self._function = function
        self._options = options
        # If threads race, each appends a dispatcher and all use the first, so no lock is needed.
        self._dispatchers: list[Any] = []

    def __call__(self, *args: object) -> object:
        """Call the compiled function."""
        return self.dispatcher(*args)

    @property
    def dispatcher(self) -> Any:
        """The numba dispatcher, which is the same object on every thread."""
        if not self._dispatchers:
            self._dispatchers.append(self._build_dispatcher())
            module_globals = self._function.__globals__
            name = self._function.__qualname__
            if module_globals.get(name) is self:
                module_globals[name] = self._dispatchers[0]
        return self._dispatchers[0]

    def _build_dispatcher(self) -> Any:
        dispatcher = numba.njit(nogil=True, **_COMMON_OPTIONS, **self._options)(self._function)
        # numba has no public way to replace a dispatcher's cache.
        dispatcher._cache = KernelCache(self._function, on_miss=_prepare_compilation)
        return dispatcher


def kernel[F: Callable[..., object]](function: F, **options: object) -> F:
    """Compile `function` on first use, cache it on disk, and run it without the GIL.

    `options` are passed to `numba.njit`. The result takes positional arguments only.
    """
    proxy = Kernel(function, options)
    KERNELS[function.__module__, function.__qualname__] = proxy
    return cast(F, proxy)


def summing_kernel[F: Callable[..., object]](function: F) -> F:
    """Compile a kernel whose sums may be reassociated for SIMD. NaN and infinity stay valid."""
    return kernel(function, fastmath={"reassoc"})


def inline[F: Callable[..., object]](function: F) -> F:
    """Let kernels call and inline `function`, which remains a plain Python function."""
    _unregistered_inline_functions.append(function)
    return function
