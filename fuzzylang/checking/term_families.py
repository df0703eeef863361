"""What `TERMS a, b, c AS family` stands for."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from fuzzylang.checking.context import Context, refuse
from fuzzylang.checking.terms import width_prior
from fuzzylang.checking.values import constant
from fuzzylang.diagnostics import count, number, suggest
from fuzzylang.model import shapes
from fuzzylang.model.distributions import Prior
from fuzzylang.model.expressions import Expr
from fuzzylang.model.intervals import Interval
from fuzzylang.model.parts import Output, Term, Variable
from fuzzylang.model.shapes import SHAPES, Shape
from fuzzylang.syntax import tree

# Makes parameters from one prior, given as (term's number, argument's name), sorted if there are several.
Draw = Callable[[Sequence[tuple[int, str]], Prior, str], list[Expr]]


def _with_fixed_feet(kind: str, n: int, limits: Interval, draw: Draw) -> list[Shape | Expr]:
    low, high = limits
    marks = [low + (high - low) * k / (n - 1) for k in range(n - 1)] + [high]
    names = list(SHAPES[kind].roles)

    def between(k: int, arguments: list[str], least: float, most: float) -> list[Expr]:
        return draw([(k, name) for name in arguments], Prior("uniform", (least, most)), shapes.CORNER)

    first = Shape(kind, (low, low, *between(0, names[2:], low, marks[min(2, n - 1)])))
    inner = [
        Shape(kind, (marks[k - 1], *between(k, names[1:-1], marks[k - 1], marks[k + 1]), marks[k + 1]))
        for k in range(1, n - 1)
    ]
    last = Shape(kind, (*between(n - 1, names[:-2], marks[max(n - 3, 0)], high), high, high))
    return [first, *inner, last]


def _partition(n: int, limits: Interval, draw: Draw) -> list[Shape | Expr]:
    return _through(draw([(k, "peak") for k in range(n)], Prior("uniform", limits), shapes.CORNER), limits)


def _through(peaks: Sequence[Expr], limits: Interval) -> list[Shape | Expr]:
    low, high = limits
    inner = [Shape("triangle", tuple(peaks[k - 1 : k + 2])) for k in range(1, len(peaks) - 1)]
    return [Shape("trapezoid", (low, low, *peaks[:2])), *inner, Shape("trapezoid", (*peaks[-2:], high, high))]


def _gaussians(n: int, limits: Interval, draw: Draw) -> list[Shape | Expr]:
    centres = draw([(k, "centre") for k in range(n)], Prior("uniform", limits), shapes.CENTRE)
    widths = [draw([(k, "width")], width_prior(limits), shapes.WIDTH)[0] for k in range(n)]
    return [Shape("gaussian", pair) for pair in zip(centres, widths, strict=True)]


def _singletons(n: int, limits: Interval, draw: Draw) -> list[Shape | Expr]:
    return list(draw([(k, "value") for k in range(n)], Prior("uniform", limits), shapes.CENTRE))


def _near_marks(family: str, marks: Sequence[float], limits: Interval, draw: Draw) -> list[Shape | Expr]:
    """Each peak lies between the midpoints to its neighbours. An outer one reaches as far outward as inward."""
    middles = [(a + b) / 2 for a, b in pairwise(marks)]
    ends = [max(2 * marks[0] - middles[0], limits[0]), *middles, min(2 * marks[-1] - middles[-1], limits[1])]
    argument, role = ("value", shapes.CENTRE) if family == "singletons" else ("peak", shapes.CORNER)
    peaks = [draw([(k, argument)], Prior("uniform", room), role)[0] for k, room in enumerate(pairwise(ends))]
    return list(peaks) if family == "singletons" else _through(peaks, limits)


FAMILIES: dict[str, Callable[[int, Interval, Draw], list[Shape | Expr]]] = {
    "triangles": lambda *arguments: _with_fixed_feet("triangle", *arguments),
    "trapezoids": lambda *arguments: _with_fixed_feet("trapezoid", *arguments),
    "partition": _partition,
    "gaussians": _gaussians,
    "singletons": _singletons,
}


def checked_marks(context: Context, option: tree.Option, variable: Variable) -> tuple[float, ...]:
    nodes = option.marks
    if not nodes or variable.range is None:
        return ()
    if len(nodes) != len(option.names):
        message = f"{count(len(option.names), 'term')} cannot stand at {count(len(nodes), 'mark')}"
        raise refuse(message, nodes[0].span.to(nodes[-1].span), "give one mark for each term; decimals take a point")
    marks, (low, high) = tuple(constant(context, node, "AT") for node in nodes), variable.range
    for k, (mark, node) in enumerate(zip(marks, nodes, strict=True)):
        if not low <= mark <= high:
            message = f"this mark lies outside the range of {variable.name}, [{number(low)}, {number(high)}]"
            raise refuse(message, node.span, "move the mark, or widen the range")
        if k and mark - marks[k - 1] <= 1e-14 * abs(mark):  # Any nearer, and no number lies between them.
            message = f"this mark is not above {number(marks[k - 1])}, which comes before it"
            raise refuse(message, node.span, "list the terms from low to high, each at a mark of its own")
    return marks


def listed_terms(context: Context, option: tree.Option, variable: Variable) -> list[Term]:
    names = option.names
    usual = tree.Name(option.span, "partition" if option.marks else "triangles")
    family = option.value if isinstance(option.value, tree.Name) else usual
    if family.word not in FAMILIES:
        remedy = suggest(family.text, FAMILIES, "the families are")
        raise refuse(f"there is no family of terms called {family.text}", family.span, remedy)
    if option.marks and family.word not in ("partition", "singletons"):
        raise refuse(f"AT places a partition or singletons, not {family.word}", family.span, "remove either AS or AT")
    if family.word == "singletons" and not isinstance(variable, Output):
        raise refuse("only an output's terms can be singletons", family.span, "for a column of words, use LEVELS")
    if variable.range is None:
        raise refuse(f"TERMS needs the range of {variable.name}", option.span, "add one, as in IN [0, 10]")
    if len(names) < 2:
        raise refuse("TERMS needs at least two terms", names[0].span, "add another, or write a TERM line")

    def draw(places: Sequence[tuple[int, str]], prior: Prior, role: str) -> list[Expr]:
        made = [
            context.add_parameter(f"{variable.name}.{names[k].text}.{argument}", prior, names[k].span, role)
            for k, argument in places
        ]
        if len(made) > 1:
            context.sorted_groups.append(tuple(reference.name for reference in made))
        return list(made)

    if variable.marks:
        values = _near_marks(family.word, variable.marks, variable.range, draw)
    else:
        values = FAMILIES[family.word](len(names), variable.range, draw)
    return [Term(name.text, made, name.span) for name, made in zip(names, values, strict=True)]
