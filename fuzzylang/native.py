"""Numba as the kernels and the samplers use it: decorators, a disk cache and a few intrinsics.

Every use of Numba's internals and of llvmlite is in this module.

The cache is our own because Numba's runs stale code when a helper in another file changes, raises
on a truncated file or an unwritable folder, and keeps its files beside the source.
"""

import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from platform import python_version
from typing import Any, TypeVar, cast

import llvmlite.binding
import numba
import platformdirs
from numba import types
from numba.core import caching, cgutils, compiler, compiler_lock, serialize
from numba.extending import intrinsic

from fuzzylang.diagnostics import FuzzylangError, error
from fuzzylang.files.writing import write_atomically

F = TypeVar("F", bound=Callable[..., Any])

# No fastmath: it would let LLVM assume away the NaNs and infinities that the code tests for.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": False}

REAL, INTEGER, NOTHING = types.float64, types.int64, types.void
VECTOR, MATRIX, INDICES = REAL[::1], REAL[:, ::1], INTEGER[::1]
CONSTANT_MATRIX = types.Array(REAL, 2, "C", readonly=True)
ANY_VECTOR, ANY_MATRIX = (types.Array(REAL, axes, "A", readonly=True) for axes in (1, 2))
CONSTANT_CODES = types.Array(INTEGER, 2, "C", readonly=True)


@cache
def _build() -> str:
    """A name for everything that the machine code depends on."""
    here = Path(__file__).parent
    sources = [f for part in ("compiler", "model", "sampling") for f in (here / part).rglob("*.py")]
    sources += [Path(__file__), here / "searching" / "annealing.py"]
    processor = llvmlite.binding.get_host_cpu_name(), llvmlite.binding.get_host_cpu_features().flatten()
    settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
    digest = hashlib.sha256(repr((python_version(), numba.__version__, processor, settings)).encode())
    for source in sorted(sources):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


def cache_folder() -> Path:
    return Path(os.environ.get("FUZZYLANG_CACHE") or platformdirs.user_cache_dir("fuzzylang")) / _build()


def store(name: str, content: bytes) -> None:
    """Keep a file in the cache, if that can be done: a full or read-only disk only costs time."""
    with suppress(OSError, FuzzylangError):
        cache_folder().mkdir(parents=True, exist_ok=True, mode=0o700)
        write_atomically(cache_folder() / name, content)


class _Cache(caching.NullCache):  # type: ignore[misc]
    """One file for a function, which has one signature, with a checksum in front."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = f"{function.__module__}.{function.__name__}.bin"

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):  # Whatever is wrong with the file, compiling again mends it.
            content = (cache_folder() / self.name).read_bytes()
            if hashlib.sha256(content[32:]).digest() == content[:32]:
                context.refresh()
                return compiler.CompileResult._rebuild(context, *pickle.loads(content[32:]))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:
            content = serialize.dumps(result._reduce())
            store(self.name, hashlib.sha256(content).digest() + content)


def _internal(function: F, **options: bool) -> F:
    return cast(F, numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS, **options)(function))


def helper(function: F) -> F:
    """A function that is compiled into each of its callers. It only borrows arrays, so it counts no references."""
    return _internal(function, _nrt=False)


def allocating(function: F) -> F:
    """A helper that makes arrays of its own."""
    return _internal(function, _nrt=True)


def inlined(function: F) -> F:
    """A helper that is too long for LLVM to inline unasked, in a loop that must vectorise."""
    return _internal(function, _nrt=False, forceinline=True)


def spliced(function: F) -> F:
    """A helper whose loops are optimised only in its caller, where LLVM knows which arrays are on the stack."""
    return cast(F, numba.njit(inline="always", **_OPTIONS)(function))


def cached(signature: Any, lazy: bool = False, allocates: bool = False) -> Callable[[F], F]:
    """A function whose machine code is kept on disk. A lazy one waits for `ready`.

    Unless it allocates, it counts no references: for a single row, that would cost more than the work.
    """

    def decorate(function: F) -> F:
        dispatcher = numba.njit(no_cfunc_wrapper=not lazy, _nrt=allocates, **_OPTIONS)(function)
        dispatcher._cache, dispatcher.only_signature = _Cache(function), signature
        return cast(F, dispatcher if lazy else ready(dispatcher))

    return decorate


def ready(function: F) -> F:
    """The cached function, compiled or loaded."""
    if numba.config.DISABLE_JIT:
        message = "NUMBA_DISABLE_JIT is set, and fuzzylang's kernels run only as machine code"
        raise FuzzylangError(error(message, None, "unset it, or set it to 0"))
    dispatcher: Any = function
    with compiler_lock.global_compiler_lock:
        if not dispatcher.signatures:
            usual = sys.getrecursionlimit()
            sys.setrecursionlimit(max(usual, 20_000))  # Numba recurses once for every block of a long function.
            try:
                dispatcher.compile(dispatcher.only_signature)
            finally:
                sys.setrecursionlimit(usual)
            dispatcher.disable_compile()
    return function


def is_cached(name: str) -> bool:
    """By the function's full name."""
    return (cache_folder() / f"{name}.bin").exists()


def is_compiled(function: Any) -> bool:
    return bool(getattr(function, "signatures", ())) or is_cached(f"{function.__module__}.{function.__name__}")


def _on_stack(typing: Any, rows: Any, columns: Any) -> Any:
    """A matrix of constant size that lives until its function returns. Nothing is allocated."""
    if not (isinstance(rows, types.IntegerLiteral) and isinstance(columns, types.IntegerLiteral)):
        return None
    height, width = rows.literal_value, columns.literal_value

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        memory = cgutils.alloca_once(builder, context.get_data_type(REAL), size=max(height * width, 1))
        memory.align = 32
        array = context.make_array(MATRIX)(context, builder)
        shape, strides = ([context.get_constant(types.intp, n) for n in ns] for ns in ((height, width), (8 * width, 8)))
        context.populate_array(array, data=memory, shape=shape, strides=strides, itemsize=8, meminfo=None)
        return array._getvalue()

    return MATRIX(rows, columns), emit


def _add_up(typing: Any, total: Any, term: Any) -> Any:
    """total + term, in any order: that lets LLVM vectorise a sum over rows."""
    return REAL(REAL, REAL), lambda context, builder, _, arguments: builder.fadd(*arguments, flags=("reassoc",))


def _multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, as one instruction where the processor has it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.fmul(arguments[0], arguments[1], flags=("contract",))
        return builder.fadd(product, arguments[2], flags=("contract",))

    return REAL(REAL, REAL, REAL), emit


def _bits(typing: Any, x: Any) -> Any:
    """The integer with the same bits as a float, or the reverse."""
    result = INTEGER if x == REAL else REAL
    return result(x), lambda context, builder, _, given: builder.bitcast(given[0], context.get_value_type(result))


reinterpret: Callable[[Any], Any] = intrinsic(_bits)
on_stack: Callable[[int, int], Any] = intrinsic(prefer_literal=True)(_on_stack)
add_up: Callable[[float, float], float] = intrinsic(_add_up)
multiply_add: Callable[[float, float, float], float] = intrinsic(_multiply_add)


def special_function(name: str, arguments: int) -> Callable[..., float]:
    """A function of scipy.special, for compiled code. Cython gives each a last argument, which is 0."""
    from scipy.special import cython_special

    wanted = f'"double ({"double, " * arguments}int __pyx_skip_dispatch)"'
    exported = cython_special.__pyx_capi__.items()
    symbol = next(k for k, v in exported if wanted in repr(v) and k.removeprefix("__pyx_fuse_").lstrip("0123") == name)
    address = numba.extending.get_cython_function_address(cython_special.__name__, symbol)
    llvmlite.binding.add_symbol(f"fuzzylang_{name}", address)
    return cast(
        Callable[..., float], types.ExternalFunction(f"fuzzylang_{name}", REAL(*[REAL] * arguments, types.intc))
    )
