"""The intermediate representation: one row's arithmetic, as a graph of frozen nodes.

Nodes compare by identity, and `passes.sharing` makes equal ones identical. Chains can be as long as a rule base,
so nothing here recurses.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import IntFlag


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

    def __add__(self, other: "Node | float") -> "Node":
        return self if is_constant(other, 0) else lift(other) if is_constant(self, 0) else apply("+", self, other)

    def __sub__(self, other: "Node | float") -> "Node":
        return self if is_constant(other, 0) else apply("-", self, other)

    def __mul__(self, other: "Node | float") -> "Node":
        return self if is_constant(other, 1) else lift(other) if is_constant(self, 1) else apply("*", self, other)

    def __truediv__(self, other: "Node | float") -> "Node":
        return self if is_constant(other, 1) else apply("/", self, other)

    def __neg__(self) -> "Node":
        return apply("neg", self)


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
    """An input, or with `observed` an outcome."""

    index: int
    observed: bool = False

    def own_dependence(self) -> Depends:
        return Depends.DATA


@dataclass(frozen=True, eq=False, repr=False)
class Operation(Node):
    """Arithmetic: one of + - * / neg, or a function of `runtime.operations`."""

    operator: str


@dataclass(frozen=True, eq=False, repr=False)
class Norm(Operation):
    """AND, OR, aggregation or a hedge: a function of `runtime.norms`."""


@dataclass(frozen=True, eq=False, repr=False)
class Membership(Operation):
    """The degree of the first operand in a shape of `runtime.shapes`, whose arguments are the other operands."""


@dataclass(frozen=True)
class Activation:
    """A term of an output, shaped by a strength."""

    term: int
    implication: str


@dataclass(frozen=True, eq=False, repr=False)
class Defuzzify(Node):
    """An output's value, or NaN where nothing fires. Its operands are the strengths, then the terms' arguments."""

    activations: tuple[Activation, ...]
    terms: tuple[tuple[str, int], ...]  # The kind of each shape, and its number of arguments.
    aggregation: str
    method: str
    range: tuple[float, float]
    step: float = 0.0
    grid: int = 0
    hedges: tuple[tuple[str, ...], ...] = ()  # Of each term, if any has some.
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
    """Rules that arrive as data, over the operands as features. `runtime.slots` gives their layout.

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
    """One of the results of its operand."""

    index: int


@dataclass(frozen=True, eq=False, repr=False)
class Offset(Node):
    """The offset of a row's group."""

    def own_dependence(self) -> Depends:
        return Depends.BOTH


@dataclass(frozen=True, eq=False, repr=False)
class Grouped(Node):
    """A log density with its `Offset` integrated out, group by group. The operands are it, the group and the spread."""

    shape: str  # Of the density in the offset: "quadratic", "smooth" with one peak, or "rough".


ZERO, ONE = Constant(0.0), Constant(1.0)


def lift(value: Node | float) -> Node:
    return value if isinstance(value, Node) else Constant(float(value))


def is_constant(given: Node | float, value: float) -> bool:
    return given.value == value if isinstance(given, Constant) else given == value


def apply(operator: str, *operands: Node | float) -> Node:
    return Operation(operator, operands=tuple(map(lift, operands)))


def share(weight: Node, value: Node) -> Node:
    """Their product, which is 0 for a weight of 0 even where the value is infinite or NaN."""
    return weight * value if is_constant(weight, 1) or is_constant(value, 1) else apply("share", weight, value)


def norm(operator: str, first: Node, *rest: Node) -> Node:
    """A t-norm or an s-norm of any number of operands."""
    for operand in rest:
        first = Norm(operator, operands=(first, operand))
    return first


def walk(roots: Iterable[Node], known: Container[Node] = ()) -> Iterator[Node]:
    """Each node that the roots need, once, after its operands. It passes over the known ones and what they need."""
    seen: set[Node] = set()
    stack: list[tuple[Node | None, Iterator[Node]]] = [(None, iter(roots))]
    while stack:
        parent, waiting = stack[-1]
        following = next((operand for operand in waiting if operand not in seen and operand not in known), None)
        if following:
            seen.add(following)
            stack.append((following, iter(following.operands)))
        else:
            stack.pop()
            if parent:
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
        """With the known nodes replaced, and each other one changed after its operands have been."""
        new = dict(known or {})
        for old in walk(self.roots, known or ()):
            operands = tuple(new[operand] for operand in old.operands)
            new[old] = change(old if operands == old.operands else replace(old, operands=operands))
        return Graph(*(tuple(new[root] for root in roots) for roots in vars(self).values()))
