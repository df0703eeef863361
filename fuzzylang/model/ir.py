"""The intermediate representation: one row's arithmetic, as a graph of frozen nodes.

An `Operation` is either a primitive, which each back end must know, or a `Function`, whose formula is made of
primitives. Nodes compare by identity. Chains can be as long as a rule base, so nothing here recurses.
"""

import inspect
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import IntFlag
from functools import cached_property
from typing import TypeAlias

Operand: TypeAlias = "Node | float"


class Depends(IntFlag):
    NOTHING = 0
    DATA = 1
    THETA = 2
    BOTH = 3


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    operands: tuple["Node", ...] = field(default=(), kw_only=True)
    label: str = field(default="", kw_only=True)  # The user's words for it, for comments.
    depends: Depends = field(default=Depends.NOTHING, init=False)

    def __post_init__(self) -> None:
        found = self.own_dependence().value
        for operand in self.operands:
            found |= operand.depends.value
        object.__setattr__(self, "depends", Depends(found))

    def own_dependence(self) -> Depends:
        return Depends.NOTHING

    @property
    def varies_by_row(self) -> bool:
        return Depends.DATA in self.depends

    def __add__(self, other: Operand) -> "Node":
        return self if is_constant(other, 0) else lift(other) if is_constant(self, 0) else apply("+", self, other)

    def __sub__(self, other: Operand) -> "Node":
        return self if is_constant(other, 0) else apply("-", self, other)

    def __mul__(self, other: Operand) -> "Node":
        return self if is_constant(other, 1) else lift(other) if is_constant(self, 1) else apply("*", self, other)

    def __truediv__(self, other: Operand) -> "Node":
        return self if is_constant(other, 1) else apply("/", self, other)

    def __radd__(self, other: float) -> "Node":
        return lift(other) + self

    def __rsub__(self, other: float) -> "Node":
        return lift(other) - self

    def __rmul__(self, other: float) -> "Node":
        return lift(other) * self

    def __rtruediv__(self, other: float) -> "Node":
        return lift(other) / self

    def __pow__(self, other: Operand) -> "Node":
        return apply("power", self, other)

    def __neg__(self) -> "Node":
        return apply("neg", self)

    def __abs__(self) -> "Node":
        return apply("fabs", self)

    def __lt__(self, other: Operand) -> "Node":
        return Comparison("<", operands=(self, lift(other)))

    def __le__(self, other: Operand) -> "Node":
        return Comparison("<=", operands=(self, lift(other)))

    def __gt__(self, other: Operand) -> "Node":
        return Comparison("<", operands=(lift(other), self))

    def __ge__(self, other: Operand) -> "Node":
        return Comparison("<=", operands=(lift(other), self))


@dataclass(frozen=True, eq=False, repr=False)
class Constant(Node):
    value: float


@dataclass(frozen=True, eq=False, repr=False)
class Parameter(Node):
    index: int

    def own_dependence(self) -> Depends:
        return Depends.THETA


@dataclass(frozen=True, eq=False, repr=False)
class Column(Node):
    """A column of the data: an input or, with `observed`, an outcome."""

    index: int
    observed: bool = False

    def own_dependence(self) -> Depends:
        return Depends.DATA


@dataclass(frozen=True, eq=False, repr=False)
class Symbol(Node):
    """A value that is given by name: an argument of a formula, or an array in NumPy."""

    name: Hashable

    def own_dependence(self) -> Depends:
        return Depends.DATA


@dataclass(frozen=True, eq=False, repr=False)
class Operation(Node):
    operator: str  # A primitive, or a key of DEFINED.


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Operation):
    """A comparison of two values, for use as the first operand of a `where`."""

    def __bool__(self) -> bool:
        raise TypeError("a formula has no value yet to branch on: write where(test, then, otherwise)")


@dataclass(frozen=True, eq=False, repr=False)
class Norm(Operation):
    """AND, OR, aggregation or a hedge."""


@dataclass(frozen=True, eq=False, repr=False)
class Membership(Operation):
    """The degree of the first operand in a shape, whose arguments are the other operands."""


@dataclass(frozen=True)
class Activation:
    """A term of an output, and the implication by which a rule's strength clips or scales it."""

    term: int
    implication: str


@dataclass(frozen=True, eq=False, repr=False)
class Defuzzify(Node):
    """An output's defuzzified value, or NaN if nothing fires. Operands: the strengths, then the terms' arguments."""

    activations: tuple[Activation, ...]
    terms: tuple[tuple[str, int], ...]  # The kind of each shape, and its number of arguments.
    aggregation: str
    method: str
    range: tuple[float, float]
    step: float = 0.0
    grid: int = 0
    hedges: tuple[tuple[str, ...], ...] = ()  # Of each term, if any has some.
    names: tuple[str, ...] = ()  # Of each term.
    # Set by `passes.centroids`: the quickest exact way, if any, and the way that always works.
    shortcut: str = ""
    route: str = ""

    def own_dependence(self) -> Depends:
        return Depends.DATA  # The runtime works on rows, even if all are the same.

    @property
    def strengths(self) -> tuple[Node, ...]:
        return self.operands[: len(self.activations)]

    @property
    def shapes(self) -> list[tuple[str, tuple[Node, ...]]]:
        arguments = iter(self.operands[len(self.activations) :])
        return [(kind, tuple(next(arguments) for _ in range(size))) for kind, size in self.terms]


@dataclass(frozen=True, eq=False, repr=False)
class RuleSlots(Node):
    """Rules supplied at run time, over the operands as features. `runtime.instructions` gives their layout.

    It has `depth` results for each term of the output. With a depth of 1, a term's rules are aggregated.
    """

    norms: tuple[str, str, str]  # For AND, OR and aggregation.
    terms: int
    depth: int
    start: int  # The slots follow the parameters in theta.

    def own_dependence(self) -> Depends:
        return Depends.BOTH


@dataclass(frozen=True, eq=False, repr=False)
class Item(Node):
    """One result of an operand that has several."""

    index: int


@dataclass(frozen=True, eq=False, repr=False)
class Offset(Node):
    """The random intercept of a row's group."""

    def own_dependence(self) -> Depends:
        return Depends.BOTH


@dataclass(frozen=True, eq=False, repr=False)
class Grouped(Node):
    """A log density with its `Offset` integrated out of each group. Operands: the density, the group, the spread."""

    shape: str  # Of the density in the offset: "quadratic", "smooth" with one peak, or "rough".


ZERO, ONE = Constant(0.0), Constant(1.0)


def lift(value: Operand) -> Node:
    return value if isinstance(value, Node) else Constant(float(value))


def is_constant(given: Operand, value: float) -> bool:
    return given.value == value if isinstance(given, Constant) else given == value


def apply(operator: str, *operands: Operand) -> Node:
    return Operation(operator, operands=tuple(map(lift, operands)))


@dataclass(frozen=True, eq=False)
class Function:
    """A named formula. A call to it is one node, which a back end may print as a call or expand."""

    formula: Callable[..., Node]
    node_type: type[Operation]

    @property
    def name(self) -> str:
        return self.formula.__name__

    @cached_property
    def arguments(self) -> tuple[str, ...]:
        return tuple(inspect.signature(self.formula).parameters)

    @cached_property
    def body(self) -> Node:
        """The formula over a `Symbol` for each argument."""
        return self.formula(*map(Symbol, self.arguments))

    def __call__(self, *operands: Operand) -> Node:
        return self.node_type(self.name, operands=tuple(map(lift, operands)))


DEFINED: dict[str, Function] = {}  # Each comes after those that it calls.


def function(formula: Callable[..., Node], node_type: type[Operation] = Operation) -> Function:
    """A decorator that makes a formula known to every back end, under its own name."""
    return DEFINED.setdefault(formula.__name__, Function(formula, node_type))


def walk(roots: Iterable[Node], known: Container[Node] = ()) -> Iterator[Node]:
    """The nodes that the roots need, once each, in topological order. The walk does not enter `known` nodes."""
    seen: set[Node] = set()
    stack: list[tuple[Node | None, Iterator[Node]]] = [(None, iter(roots))]
    while stack:
        parent, waiting = stack[-1]
        following = next((operand for operand in waiting if operand not in seen and operand not in known), None)
        if following is not None:
            seen.add(following)
            stack.append((following, iter(following.operands)))
        else:
            stack.pop()
            if parent is not None:
                yield parent


@dataclass(frozen=True)
class Graph:
    outputs: tuple[Node, ...]
    covered: tuple[Node, ...] = ()  # For each output, 1 where some rule fires and else 0.
    log_densities: tuple[Node, ...] = ()  # Their sum over the rows is the log-likelihood.
    violations: tuple[Node, ...] = ()  # Above 0 where the parameters do not make valid shapes.
    # More terms of the log-likelihood, each a column of counts times something. The counts above 0 come first.
    tallies: tuple[Node, ...] = ()

    @property
    def roots(self) -> tuple[Node, ...]:
        return (*self.outputs, *self.covered, *self.log_densities, *self.violations, *self.tallies)

    def rewritten(
        self, change: Callable[[Node], Node] = lambda node: node, known: Mapping[Node, Node] | None = None
    ) -> "Graph":
        """A copy of the graph with the `known` nodes replaced, and `change` applied bottom-up to the others."""
        new = dict(known or {})
        for old in walk(self.roots, known or ()):
            operands = tuple(new[operand] for operand in old.operands)
            new[old] = change(old if operands == old.operands else replace(old, operands=operands))
        return Graph(*(tuple(new[root] for root in roots) for roots in vars(self).values()))
