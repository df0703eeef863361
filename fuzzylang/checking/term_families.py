"""What `TERMS a, b, c AS family` stands for."""

from collections.abc import Callable, Sequence

from fuzzylang.checking.context import Context, refuse
from fuzzylang.checking.terms import width_prior
from fuzzylang.diagnostics import suggest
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
    names = list(SHAPES[kind])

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
    low, high = limits
    peaks = draw([(k, "peak") for k in range(n)], Prior("uniform", limits), shapes.CORNER)
    inner = [Shape("triangle", tuple(peaks[k - 1 : k + 2])) for k in range(1, n - 1)]
    return [Shape("trapezoid", (low, low, *peaks[:2])), *inner, Shape("trapezoid", (*peaks[-2:], high, high))]


def _gaussians(n: int, limits: Interval, draw: Draw) -> list[Shape | Expr]:
    centres = draw([(k, "centre") for k in range(n)], Prior("uniform", limits), shapes.CENTRE)
    widths = [draw([(k, "width")], width_prior(limits), shapes.WIDTH)[0] for k in range(n)]
    return [Shape("gaussian", pair) for pair in zip(centres, widths, strict=True)]


def _singletons(n: int, limits: Interval, draw: Draw) -> list[Shape | Expr]:
    return list(draw([(k, "value") for k in range(n)], Prior("uniform", limits), shapes.CENTRE))


FAMILIES: dict[str, Callable[[int, Interval, Draw], list[Shape | Expr]]] = {
    "triangles": lambda *arguments: _with_fixed_feet("triangle", *arguments),
    "trapezoids": lambda *arguments: _with_fixed_feet("trapezoid", *arguments),
    "partition": _partition,
    "gaussians": _gaussians,
    "singletons": _singletons,
}


def listed_terms(context: Context, option: tree.Option, variable: Variable) -> list[Term]:
    names = option.names
    family = option.value if isinstance(option.value, tree.Name) else tree.Name(option.span, "triangles")
    if family.word not in FAMILIES:
        remedy = suggest(family.text, FAMILIES, "the families are")
        raise refuse(f"there is no family of terms called {family.text}", family.span, remedy)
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

    values = FAMILIES[family.word](len(names), variable.range, draw)
    return [Term(name.text, made, name.span) for name, made in zip(names, values, strict=True)]
