"""The NumPy back end: it evaluates nodes on whole arrays, with nothing to compile."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache, lru_cache, partial
from importlib import import_module
from itertools import pairwise

import numpy as np

from fuzzylang.arrays import Values
from fuzzylang.model.expressions import TRIGONOMETRIC
from fuzzylang.model.ir import DEFINED, Constant, Node, Operation, Symbol, walk

Leaves = Callable[[Node, list[Values]], Values]  # Works out any node that is not arithmetic, from its operands.
Steps = list[tuple[Node, set[Node]]]  # Each node, and the values that are no longer needed after it.
MOST_TERMS, NEGLIGIBLE = 2000, 34.0  # Of a series, on each side of its peak; and in nats.


def special(name: str, *operands: Values) -> Values:
    """Call a function of scipy.special. It is imported late: that is slow, and reading a model or table needs none."""
    return getattr(import_module("scipy.special"), name)(*operands)


def _points(x: Values, *numbers: Values) -> Values:
    """A piecewise-linear membership function, constant beyond its end points. A vertical edge takes its top."""
    corners = list(zip(numbers[::2], numbers[1::2], strict=True))
    result = np.where(x < corners[0][0], corners[0][1], np.where(x > corners[-1][0], corners[-1][1], 0.0))
    for (x0, y0), (x1, y1) in pairwise(corners):
        result = np.where((x0 < x) & (x < x1), y0 + (y1 - y0) * ((x - x0) / (x1 - x0)), result)
    for at, height in corners:
        result = np.where(x == at, np.maximum(result, height), result)
    return result


def _log_series(log_term: Callable[..., Values], peak: Values, spread: Values, *given: Values) -> Values:
    """The log of a sum over k from 1, taken outward from its peak. Where its terms change slowly, few are needed."""
    peak, spread, *rest = (np.ravel(each) for each in np.broadcast_arrays(peak, spread, *given))
    middle, step = np.maximum(np.round(peak), 1), np.where(spread > 6, np.floor(spread / 3), 1)
    total = log_term(middle, *rest)
    for stride in (step, -step):
        k, at = middle + stride, np.arange(len(total))
        for _ in range(MOST_TERMS):
            if not len(at := at[k[at] >= 1]):
                break
            term = log_term(k[at], *(each[at] for each in rest))
            total[at], k = np.logaddexp(total[at], term), k + stride
            at = at[term > total[at] - NEGLIGIBLE]
    return (total + np.log(step)).reshape(np.broadcast_shapes(*map(np.shape, given)))


def _log_wright(shape: Values, z: Values) -> Values:
    """The log of the sum over k of exp(k z) / (k! Γ(k shape)), as in the Tweedie density (Dunn and Smyth, 2005)."""

    def log_term(k: Values, shape: Values, z: Values) -> Values:
        return k * z - special("gammaln", k + 1) - special("gammaln", k * shape)

    peak = np.exp((z - shape * np.log(shape)) / (1 + shape))
    return _log_series(log_term, peak, np.sqrt(peak / (1 + shape)), shape, z)


def _compound_tail(y: Values, claims: Values, shape: Values, rate: Values) -> Values:
    """The chance that a Poisson number of gamma amounts comes to more than y."""

    def log_term(k: Values, x: Values, claims: Values, shape: Values) -> Values:
        beyond = np.log(special("gammaincc", k * shape, x))
        return k * np.log(claims) - claims - special("gammaln", k + 1) + beyond

    peak = np.maximum(claims, claims ** (1 / (1 + shape)) * (y * rate / shape) ** (shape / (1 + shape)))
    return np.minimum(np.exp(_log_series(log_term, peak, np.sqrt(peak / (1 + shape)), y * rate, claims, shape)), 1)


PRIMITIVES: dict[str, Callable[..., Values]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "neg": np.negative,
    "<": np.less,
    "<=": np.less_equal,
    "==": np.equal,
    "points": _points,
    "log_wright": _log_wright,
    "compound_tail": _compound_tail,
    **{name: getattr(np, name) for name in ("where", "power", "exp", "expm1", "log", "log10", "log1p", "sqrt")},
    **{name: getattr(np, name) for name in ("fabs", "floor", "fmod", *TRIGONOMETRIC)},
    **{name: partial(special, name) for name in ("erfc", "gammainc", "gammaincc", "betainc", "betaln")},
    # These have formulas, which the libraries do in one pass.
    **dict.fromkeys(("t_min", "least"), np.minimum),
    **dict.fromkeys(("s_max", "most"), np.maximum),
    **{name: partial(special, name) for name in ("expit", "log_expit", "ndtr", "log_ndtr")},
    "log_gamma": partial(special, "gammaln"),
    "log_add": np.logaddexp,
}


def _steps(roots: Sequence[Node], known: Mapping[Node, Values]) -> Steps:
    nodes = list(walk(roots, known))
    last_reader = {operand: node for node in nodes for operand in node.operands} | dict.fromkeys(roots)
    return [(node, {operand for operand in node.operands if last_reader[operand] is node}) for node in nodes]


def _run(steps: Steps, values: dict[Node, Values], leaves: Leaves) -> dict[Node, Values]:
    for node, spent in steps:
        operands = [values[operand] for operand in node.operands]
        if isinstance(node, Operation):
            values[node] = on_arrays(node.operator)(*operands)
        else:
            values[node] = np.float64(node.value) if isinstance(node, Constant) else leaves(node, operands)
        for operand in spent:
            del values[operand]
    return values


def evaluate_nodes(roots: Sequence[Node], leaves: Leaves, known: Mapping[Node, Values] | None = None) -> list[Values]:
    """The values of the roots, which are NaN or infinite where the arithmetic is undefined."""
    with np.errstate(all="ignore"):
        values = _run(_steps(roots, known or {}), dict(known or {}), leaves)
    return [values[root] for root in roots]


@lru_cache(maxsize=256)
def evaluator(*roots: Node) -> Callable[[Mapping[Hashable, Values]], list[Values]]:
    """The roots as a function of their symbols' values, by name. It walks the graph only once."""
    steps = _steps(roots, {})

    def evaluate(given: Mapping[Hashable, Values]) -> list[Values]:
        def symbol(node: Node, _: list[Values]) -> Values:
            assert isinstance(node, Symbol)
            return np.asarray(given[node.name], dtype=float)

        with np.errstate(all="ignore"):
            values = _run(steps, {}, symbol)
        return [values[root] for root in roots]

    return evaluate


@cache
def on_arrays(name: str) -> Callable[..., Values]:
    """The NumPy implementation of a primitive or a defined function."""
    if name in PRIMITIVES:
        return PRIMITIVES[name]
    arguments, body = DEFINED[name].arguments, evaluator(DEFINED[name].body)
    return lambda *operands: body(dict(zip(arguments, operands, strict=True)))[0]


def computed(formula: Callable[..., Node], *operands: Values) -> Values:
    """The value of a formula over nodes, with arrays for its arguments."""
    return evaluator(formula(*map(Symbol, range(len(operands)))))(dict(enumerate(operands)))[0]
