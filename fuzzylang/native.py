"""Numba as the kernels and the samplers use it: decorators, a disk cache and a few intrinsics.

Every use of Numba's internals and of llvmlite is in this module.

The cache is our own because Numba's runs stale code when a helper in another file changes, raises
on a truncated file or an unwritable folder, and keeps its files beside the source.
"""

import hashlib
import os
import pickle
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from platform import python_version
from types import FunctionType, SimpleNamespace
from typing import Any, TypeVar, cast

import llvmlite.binding
import numba
import platformdirs
from numba import types
from numba.core import caching, cgutils, codegen, compiler, compiler_lock, serialize
from numba.core.dispatcher import Dispatcher
from numba.core.typing import templates
from numba.extending import intrinsic, lower_builtin

from fuzzylang.diagnostics import FuzzylangError, error
from fuzzylang.files.cache import fetch_checked, keep, keep_checked, mark_used

F = TypeVar("F", bound=Callable[..., Any])

# No fastmath: it would let LLVM assume away the NaNs and infinities that the code tests for.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": False}

REAL, INTEGER, NOTHING = types.float64, types.int64, types.void
VECTOR, MATRIX, INDICES = REAL[::1], REAL[:, ::1], INTEGER[::1]
CONSTANT_VECTOR, CONSTANT_MATRIX = (types.Array(REAL, axes, "C", readonly=True) for axes in (1, 2))
ANY_VECTOR, ANY_MATRIX = (types.Array(REAL, axes, "A", readonly=True) for axes in (1, 2))
CONSTANT_CODES = types.Array(INTEGER, 2, "C", readonly=True)


_SAMPLERS = ("native.py", "sampling")
_KERNELS = (*_SAMPLERS, "model", "graph", "compiler", "searching/words/annealing.py")


@cache
def _build(parts: tuple[str, ...]) -> str:
    """A hash of everything that the machine code depends on."""
    paths = [Path(__file__).parent / part for part in parts]
    processor = llvmlite.binding.get_host_cpu_name(), llvmlite.binding.get_host_cpu_features().flatten()
    settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
    digest = hashlib.sha256(repr((python_version(), numba.__version__, processor, settings)).encode())
    for source in sorted(file for path in paths for file in (path.rglob("*.py") if path.is_dir() else [path])):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


def cache_path(name: str) -> Path:
    """A file's path in the cache. The samplers have their own folder, which outlives a change to the language."""
    root = Path(os.environ.get("FUZZYLANG_CACHE") or platformdirs.user_cache_dir("fuzzylang"))
    return root / _build(_SAMPLERS if name.startswith("fuzzylang.sampling.") else _KERNELS) / name


def store(name: str, content: bytes) -> None:
    """Cache a file whose name identifies its content, unless it is there. A full or read-only disk only costs time."""
    if not mark_used(cache_path(name)):
        keep(cache_path(name), content)


class _Cache(caching.NullCache):  # type: ignore[misc]
    """The disk cache of a function with one signature: a single file, with a checksum in front."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = f"{_symbol(function)}.bin"

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):  # Whatever is wrong with the file, compiling again mends it.
            content = fetch_checked(cache_path(self.name))
            context.refresh()
            return compiler.CompileResult._rebuild(context, *pickle.loads(content))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:
            keep_checked(cache_path(self.name), serialize.dumps(result._reduce()))


class _Unbuilt(codegen.JITCodeLibrary):  # type: ignore[misc]
    """A helper's code, which is optimised and turned into machine code only as part of its callers.

    Numba would do both for every helper, and again for all that it calls, which is a third of a first run's time.
    """

    codegen = SimpleNamespace(set_env=lambda *_: None)  # There is no machine code to hand an environment to.

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _HelperCompiler(compiler.Compiler):  # type: ignore[misc]
    def __init__(self, typing: Any, target: Any, library: Any, *rest: Any) -> None:
        super().__init__(typing, target, _Unbuilt(target.codegen(), "helper"), *rest)


def _internal(function: F, **options: bool) -> F:
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    dispatcher = numba.njit(pipeline_class=_HelperCompiler, **_OPTIONS, **options)(function)
    # To Numba each written number has a type of its own, and it would compile the function again for each.
    dispatcher.get_call_template = lambda given, named: Dispatcher.get_call_template(
        dispatcher, tuple(map(types.unliteral, given)), named
    )
    return cast(F, dispatcher)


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


def cached(signature: Any, first_class: bool = False, allocates: bool = False) -> Callable[[F], F]:
    """A function that is compiled when it is first needed, and whose machine code is kept on disk.

    A first-class one can be passed to compiled code or called from a user's, once it is `ready`.
    Unless it allocates, it counts no references: for a single row, that would cost more than the work.
    """

    def decorate(function: F) -> F:
        dispatcher = numba.njit(no_cfunc_wrapper=not first_class, _nrt=allocates, **_OPTIONS)(function)
        dispatcher._cache, dispatcher.only_signature, dispatcher.is_ready = _Cache(function), signature, False
        return cast(F, dispatcher if first_class else _stand_in(dispatcher, function))

    return decorate


def _symbol(function: Any) -> str:
    return f"{function.__module__}.{function.__name__}"


def _stand_in(dispatcher: Any, function: Any) -> Any:
    """A proxy that compiled code calls by symbol. Otherwise Numba would compile the function again into each caller."""
    signature = dispatcher.only_signature

    @wraps(function)
    def stand_in(*arguments: Any) -> Any:
        return ready(dispatcher)(*arguments)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        kind = context.call_conv.get_function_type(signature.return_type, signature.args)
        declared = cgutils.get_or_insert_function(builder.module, kind, _symbol(function))
        return _call(context, builder, declared, signature, arguments)

    template = templates.make_concrete_template(_symbol(function), stand_in, [signature])
    templates.infer_global(stand_in, types.Function(template))
    lower_builtin(stand_in, *signature.args)(emit)
    vars(stand_in).update(py_func=function, dispatcher=dispatcher)
    return stand_in


def prepare(values: Iterable[Any], seen: set[Any] | None = None) -> None:
    """Make ready the cached functions among the values, and those that any helper among them calls."""
    seen = set() if seen is None else seen
    for value in values:
        dispatcher = vars(value).get("dispatcher", value) if isinstance(value, FunctionType) else value
        if isinstance(dispatcher, Dispatcher) and dispatcher not in seen:
            seen.add(dispatcher)
            if hasattr(dispatcher, "only_signature"):
                ready(dispatcher)
            else:
                prepare(_globals_read(dispatcher), seen)


def _globals_read(dispatcher: Any) -> list[Any]:
    function = dispatcher.py_func
    return [function.__globals__.get(name) for name in function.__code__.co_names if name != function.__name__]


def ready(function: F) -> F:
    """Compile a cached function, or load it from disk, and return it."""
    dispatcher: Any = function
    if dispatcher.is_ready:
        return function
    if numba.config.DISABLE_JIT:
        message = "NUMBA_DISABLE_JIT is set, and fuzzylang's kernels run only as machine code"
        raise FuzzylangError(error(message, None, "unset it, or set it to 0"))
    with compiler_lock.global_compiler_lock:
        if not dispatcher.is_ready:
            prepare(_globals_read(dispatcher))
            usual = sys.getrecursionlimit()
            sys.setrecursionlimit(max(usual, 20_000))  # Numba recurses once for every block of a long function.
            try:
                dispatcher.compile(dispatcher.only_signature)
            finally:
                sys.setrecursionlimit(usual)
            dispatcher.disable_compile()
            llvmlite.binding.add_symbol(_symbol(dispatcher), _address(dispatcher))
            dispatcher.is_ready = True
    return function


def is_cached(name: str) -> bool:
    """Whether the function with this fully qualified name has machine code on disk."""
    return cache_path(f"{name}.bin").exists()


def is_compiled(function: Any) -> bool:
    return function.is_ready or is_cached(_symbol(function))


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


def _add_product(typing: Any, total: Any, a: Any, b: Any) -> Any:
    """total + a * b, in any order and as one instruction."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.fmul(arguments[1], arguments[2], flags=("contract",))
        return builder.fadd(arguments[0], product, flags=("contract", "reassoc"))

    return REAL(REAL, REAL, REAL), emit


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


def _as_writable(typing: Any, array: Any) -> Any:
    """Cast a read-only array to writable, for a function that only reads it but is not declared so."""
    return array.copy(readonly=False)(array), lambda context, builder, _, given: given[0]


as_writable: Callable[[Any], Any] = intrinsic(_as_writable)
reinterpret: Callable[[Any], Any] = intrinsic(_bits)
on_stack: Callable[[int, int], Any] = intrinsic(prefer_literal=True)(_on_stack)
add_up: Callable[[float, float], float] = intrinsic(_add_up)
add_product: Callable[[float, float, float], float] = intrinsic(_add_product)
multiply_add: Callable[[float, float, float], float] = intrinsic(_multiply_add)


def _part(typing: Any, vector: Any, k: Any) -> Any:
    """A view of the k-th matrix in a vector that starts with each matrix's place, height and width."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        memory = context.make_array(VECTOR)(context, builder, arguments[0]).data
        index = builder.gep(memory, [builder.mul(arguments[1], cgutils.intp_t(3))])
        numbers = (builder.load(builder.gep(index, [cgutils.intp_t(j)])) for j in range(3))
        start, height, width = (builder.fptosi(number, cgutils.intp_t) for number in numbers)
        array, strides = (
            context.make_array(MATRIX)(context, builder),
            [builder.mul(width, cgutils.intp_t(8)), cgutils.intp_t(8)],
        )
        data = builder.gep(memory, [start])
        context.populate_array(array, data=data, shape=[height, width], strides=strides, itemsize=8, meminfo=None)
        return array._getvalue()

    return MATRIX(VECTOR, INTEGER), emit


part: Callable[[Any, int], Any] = intrinsic(_part)


def _address(dispatcher: Any) -> int:
    (result,) = dispatcher.overloads.values()
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


def address_of(function: Any) -> int:
    """Where a first-class function's machine code is."""
    return _address(ready(function))


def _call(context: Any, builder: Any, pointer: Any, signature: Any, arguments: Any) -> Any:
    kind = context.call_conv.get_function_type(signature.return_type, signature.args)
    callee = builder.bitcast(pointer, kind.as_pointer())
    return context.call_conv.call_function(builder, callee, signature.return_type, signature.args, arguments)[1]


def caller(signature: Any) -> Callable[[int, tuple[Any, ...]], Any]:
    """For compiled code: a function of an address and a tuple of arguments, which calls what is at the address."""

    def call_at(typing: Any, address: Any, arguments: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, given: Any) -> Any:
            pointer = builder.inttoptr(given[0], cgutils.voidptr_t)
            return _call(context, builder, pointer, signature, cgutils.unpack_tuple(builder, given[1]))

        return signature.return_type(INTEGER, types.Tuple(signature.args)), emit

    return cast(Callable[[int, tuple[Any, ...]], Any], intrinsic(call_at))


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
