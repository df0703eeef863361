"""AND, OR and the hedges. Each family of norms has a t-norm, for AND and THEN, and an s-norm, for OR and AGGREGATE."""

from collections.abc import Callable, Sequence
from functools import reduce

from fuzzylang.model.functions import sqrt, where
from fuzzylang.model.ir import DEFINED, Function, Node, Norm, function


def norm(formula: Callable[..., Node]) -> Function:
    """A decorator that defines a norm or a hedge. The formula's name is t_, s_ or hedge_, then its keyword."""
    return function(formula, Norm)


@norm
def t_min(a: Node, b: Node) -> Node:
    return where(a < b, a, b)


@norm
def s_max(a: Node, b: Node) -> Node:
    return where(a > b, a, b)


@norm
def t_product(a: Node, b: Node) -> Node:
    return a * b


@norm
def s_probor(a: Node, b: Node) -> Node:
    return a + b * (1 - a)


@norm
def t_lukasiewicz(a: Node, b: Node) -> Node:
    return s_max(a + b - 1, 0)


@norm
def s_lukasiewicz(a: Node, b: Node) -> Node:
    return t_min(a + b, 1)


@norm
def t_einstein(a: Node, b: Node) -> Node:
    return a * b / (1 + (1 - a) * (1 - b))


@norm
def s_einstein(a: Node, b: Node) -> Node:
    return (a + b) / (1 + a * b)


@norm
def t_hamacher(a: Node, b: Node) -> Node:
    return where(a > 0, a * (b / s_probor(a, b)), 0)


@norm
def s_hamacher(a: Node, b: Node) -> Node:
    only_a = a * (1 - b)
    return where(a < 1, (only_a + b * (1 - a)) / (only_a + (1 - a)), 1)


@norm
def t_drastic(a: Node, b: Node) -> Node:
    return where(s_max(a, b) >= 1, t_min(a, b), 0)


@norm
def s_drastic(a: Node, b: Node) -> Node:
    return where(t_min(a, b) > 0, 1, s_max(a, b))


@norm
def t_nilpotent(a: Node, b: Node) -> Node:
    return where(a + b > 1, t_min(a, b), 0)


@norm
def s_nilpotent(a: Node, b: Node) -> Node:
    return where(a + b < 1, s_max(a, b), 1)


@norm
def s_sum(a: Node, b: Node) -> Node:
    """The unbounded sum. It is only for AGGREGATE, as it may exceed 1."""
    return a + b


@norm
def hedge_not(a: Node) -> Node:
    return s_max(1 - a, 0)


@norm
def hedge_very(a: Node) -> Node:
    return a * a


@norm
def hedge_extremely(a: Node) -> Node:
    return a * a * a


@norm
def hedge_somewhat(a: Node) -> Node:
    return sqrt(a)


@norm
def hedge_indeed(a: Node) -> Node:
    return where(a <= 0.5, 2 * a * a, 1 - 2 * (1 - a) * (1 - a))


@norm
def hedge_seldom(a: Node) -> Node:
    root = sqrt(0.5 * t_min(a, abs(1 - a)))
    return where(a <= 0.5, root, 1 - root)


@norm
def hedge_power(a: Node, exponent: Node) -> Node:
    return where(a > 0, a**exponent, 0)


@norm
def hedge_scaled(a: Node, factor: Node) -> Node:
    return a * factor


NORMS = tuple(name for name, each in DEFINED.items() if each.node_type is Norm)
T_NORMS = tuple(name[2:] for name in NORMS if name.startswith("t_"))
S_NORMS = tuple(name[2:] for name in NORMS if name.startswith("s_") and name != s_sum.name)
DEFAULT_NORMS = {"and": "min", "or": "max", "then": "min"}


def joined(name: str, *operands: Node) -> Node:
    """A t-norm or an s-norm of any number of operands."""
    return reduce(DEFINED[name], operands)


def hedge_parts(hedge: str) -> tuple[str, tuple[float, ...]]:
    """Split a hedge's text, such as `very` or `power(1.5)`, into its word and its number, if it has one."""
    word, _, given = hedge.removesuffix(")").partition("(")
    return word, (float(given),) if given else ()


def hedged(hedges: Sequence[str], degree: Node) -> Node:
    """A degree of membership with the hedges applied, the last one first."""
    for word, numbers in map(hedge_parts, reversed(hedges)):
        degree = DEFINED[f"hedge_{word}"](degree, *numbers)
    return degree
