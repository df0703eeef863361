"""The language's formulas as Numba functions, each generated when first imported, and the opcodes of tables."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from fuzzylang.compiler.runtime import elementary
from fuzzylang.graph.printing import Printer, indented
from fuzzylang.model import shapes  # noqa: F401  (It defines functions.)
from fuzzylang.model.expressions import TRIGONOMETRIC
from fuzzylang.model.ir import DEFINED, Constant, Node, Symbol, apply
from fuzzylang.model.norms import NORMS
from fuzzylang.native import helper, inlined, special_function

PRIMITIVES = {
    "where": "({1} if {0} else {2})",
    "power": "math.pow({}, {})",
    "fabs": "abs({})",
    "floor": "np.floor({})",
    "fmod": "np.fmod({}, {})",
    **{name: f"math.{name}({{}})" for name in ("sqrt", "log10", "expm1", "erfc", *TRIGONOMETRIC)},
    "atan2": "math.atan2({}, {})",
}
# Our own exp and log vectorise. Outside a loop over rows, the C library's are quicker to compile.
SCALARS = {name: f"math.{name}({{}})" for name in ("exp", "log", "log1p")}
_SPECIAL = {"gammainc": 2, "gammaincc": 2, "betainc": 3, "betaln": 2}


def literal(value: float) -> str:
    if not math.isfinite(value):
        return "math.nan" if math.isnan(value) else "math.inf" if value > 0 else "-math.inf"
    return repr(float(value))


def _leaf(node: Node) -> str:
    assert isinstance(node, Constant | Symbol)
    return literal(node.value) if isinstance(node, Constant) else str(node.name)


class Definition:
    """The source of a Numba function, built from nodes over symbols."""

    def __init__(self, name: str, arguments: Iterable[str], **helpers: Any) -> None:
        self._name, self._lines, self._scope = name, [f"def {name}({', '.join(arguments)}):"], helpers

    def add(self, roots: Sequence[Node], form: str, test: str = "", primitives: dict[str, str] = PRIMITIVES) -> None:
        """Append lines that compute the roots, then `form` filled with their values; under `if test`, if given."""
        printer = Printer(roots, primitives, _leaf)
        assignments, results = printer.body()
        lines = [*(f"{name} = {code}" for name, code in assignments), *form.format(*results).split("\n")]
        self._lines += indented([f"if {test}:", *indented(lines)] if test else lines)
        self._scope |= {name: __getattr__(name) for name in printer.called}

    def compiled(self, decorator: Callable[[Any], Any] = helper) -> Any:
        source, scope = "\n".join(self._lines), {"__name__": __name__, "math": math, "np": np, **self._scope}
        exec(source, scope)
        scope[self._name].source = source  # For exports.
        return decorator(scope[self._name])


def __getattr__(name: str) -> Callable[..., float]:
    if name in DEFINED:
        definition = Definition(name, DEFINED[name].arguments)
        definition.add([DEFINED[name].body], "return {}")
        found = definition.compiled(inlined)
    elif name in _SPECIAL:
        definition = Definition(
            name, arguments := "abc"[: _SPECIAL[name]], special=special_function(name, len(arguments))
        )
        definition.add([], f"return special({', '.join(arguments)}, 0)")
        found = definition.compiled()
    elif name in (*SCALARS, "mills_ratio", "log_wright"):
        found = getattr(elementary, name)
    else:
        raise AttributeError(name)
    return globals().setdefault(name, found)  # type: ignore[no-any-return]


# Tables name an operation by its place here: the norms and hedges, and then the rest that `runtime.instructions` does.
_OTHERS = {"neg": 1, "where": 3, **dict.fromkeys(("+", "-", "*", "/", "<", "<=", "==", "power", "fmod"), 2)}
_OTHERS |= dict.fromkeys(("exp", "log", "log10", "log1p", "sqrt", "fabs", "floor", *TRIGONOMETRIC), 1) | {"atan2": 2}
_FUNCTIONS = ("weigh", "if_positive", "least", "most", "clamp", "between", "is_number", "sign")
OPERATIONS = (*NORMS, *_OTHERS, *_FUNCTIONS, "load", "fill", "scale", "membership")
T_MIN, T_PRODUCT, T_LUKASIEWICZ, T_DRASTIC, T_NILPOTENT = (
    OPERATIONS.index(f"t_{name}") for name in ("min", "product", "lukasiewicz", "drastic", "nilpotent")
)
S_MAX, S_SUM, S_LUKASIEWICZ, S_NILPOTENT = (
    OPERATIONS.index(f"s_{name}") for name in ("max", "sum", "lukasiewicz", "nilpotent")
)


def _by_code(name: str, arguments: str, operations: Sequence[str]) -> Callable[..., float]:
    """Generate a function that applies the operation with a given opcode. It ignores surplus operands."""
    definition = Definition(name, ["code", *arguments])
    for each in operations:
        operands = map(Symbol, arguments[: _OTHERS.get(each) or len(DEFINED[each].arguments)])
        test = f"code == {OPERATIONS.index(each)}" if each != operations[-1] else ""
        definition.add([apply(each, *operands)], "return 1.0 * ({})", test, PRIMITIVES | SCALARS)
    return definition.compiled(helper if len(arguments) > 2 else inlined)  # type: ignore[no-any-return]


_COMMON_FIRST = sorted(NORMS, key=lambda name: name not in ("t_min", "s_max", "t_product", "s_sum"))
operate = _by_code("operate", "ab", [name for name in _COMMON_FIRST if not name.startswith("hedge")])
hedge = _by_code("hedge", "ab", [name for name in NORMS if name.startswith("hedge")])
any_operation = _by_code("any_operation", "abc", (*NORMS, *_OTHERS, *_FUNCTIONS))
