"""Membership functions: the shapes that a term may have, their formulas, knots and conditions for validity."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from fuzzylang.model.expressions import Apply, Expr
from fuzzylang.model.functions import clamp, cos, equal, exp, if_positive, log, sqrt, where
from fuzzylang.model.ir import ZERO, Function, Membership, Node, function
from fuzzylang.model.norms import hedge_seldom, s_max, t_min

# An argument's role settles what `?` means in its place, and which values it may take.
# Corners must rise from left to right; the two ends of a slope may come in either order.
CORNER, END, CENTRE, WIDTH = "corner", "end", "centre", "width"
POSITIVE, DEGREE, FREE = "positive", "degree", "free"

_FULL_STRENGTH = 1 - 1e-6  # Above this, the place of a strength on a sigmoid is taken to be infinitely far.


@dataclass(frozen=True)
class Knots:
    """Breakpoints for quadrature: a centre and, on each side, points at `scale` times 1, 2, 4 ..., `doublings` many."""

    centre: Node
    scale: Node = ZERO
    doublings: int = 0


ENDLESS = 56  # Doublings that cross any range, for a shape with long tails.


@dataclass(frozen=True)
class ShapeKind:
    """The properties of a kind of membership function, other than its formula."""

    roles: dict[str, str]  # By argument.
    knots: Callable[..., list[Knots]] | None = None  # From its arguments, where the default knots will not do.
    has_summits: bool = False  # It may peak between its knots.
    # For a shape that only rises or only falls: where it reaches a degree. Of (degree, *arguments, low, high).
    place: Callable[..., Node] | None = None
    is_hump: bool = False  # Its middle is the mean of its corners and centres.
    reaches_zero: bool = True
    reaches_one: bool = True


SHAPES: dict[str, ShapeKind] = {}


def shape(*given_roles: str, **facts: Any) -> Callable[[Callable[..., Node]], Function]:
    """A decorator that adds a shape to the language. The formula takes x, and then an argument for each role."""

    def define(formula: Callable[..., Node]) -> Function:
        degree = function(formula, Membership)
        SHAPES[degree.name] = ShapeKind(dict(zip(degree.arguments[1:], given_roles, strict=True)), **facts)
        return degree

    return define


def _sigmoid_knots(*given: Node) -> list[Knots]:
    return [Knots(centre, 1 / abs(slope), ENDLESS) for centre, slope in zip(given[::2], given[1::2], strict=True)]


def _sigmoid_place(w: Node, centre: Node, slope: Node, low: Node, high: Node) -> Node:
    return if_positive(w - _FULL_STRENGTH, if_positive(slope, high, low), centre + log(w / (1 - w)) / slope)


@shape(CORNER, CORNER, CORNER, is_hump=True)
def triangle(x: Node, left: Node, peak: Node, right: Node) -> Node:
    return _straight_sides(x, left, peak, peak, right)


@shape(CORNER, CORNER, CORNER, CORNER, is_hump=True)
def trapezoid(x: Node, left: Node, top_left: Node, top_right: Node, right: Node) -> Node:
    return _straight_sides(x, left, top_left, top_right, right)


def _straight_sides(x: Node, left: Node, top_left: Node, top_right: Node, right: Node) -> Node:
    # The reciprocals do not depend on x, so they are hoisted out of the loop over rows.
    rising, falling = (x - left) * (1 / (top_left - left)), (right - x) * (1 / (right - top_right))
    return s_max(t_min(where(x < top_left, rising, 1), where(x > top_right, falling, 1)), 0)


@shape(CORNER, CORNER, is_hump=True)
def rectangle(x: Node, left: Node, right: Node) -> Node:
    return where(left <= x, where(x <= right, 1, 0), 0)


@shape(CENTRE, is_hump=True)
def singleton(x: Node, value: Node) -> Node:
    return where(equal(x, value), 1, 0)


@shape(END, END, place=lambda w, zero_at, one_at, *_: zero_at + (one_at - zero_at) * w)
def ramp(x: Node, zero_at: Node, one_at: Node) -> Node:
    return where(equal(x, one_at), 1, clamp((x - zero_at) / (one_at - zero_at), 0, 1))


SHAPES["points"] = ShapeKind({})  # Any number of (x, degree) pairs, so it is a primitive.


@shape(CENTRE, WIDTH, knots=lambda centre, width: [Knots(centre, width, 7)], is_hump=True, reaches_zero=False)
def gaussian(x: Node, centre: Node, width: Node) -> Node:
    z = (x - centre) * (1 / width)
    return exp(-0.5 * z * z)


@shape(
    *(CENTRE, WIDTH) * 2,
    knots=lambda a, s, b, t: [Knots(a, s, 7), Knots(b, t, 7)],
    has_summits=True,
    is_hump=True,
    reaches_zero=False,
)
def gaussian_product(x: Node, left_centre: Node, left_width: Node, right_centre: Node, right_width: Node) -> Node:
    left = gaussian(t_min(x, left_centre), left_centre, left_width)
    return left * gaussian(s_max(x, right_centre), right_centre, right_width)


@shape(
    *(CENTRE, WIDTH, POSITIVE),
    knots=lambda centre, width, _: [Knots(centre, 0.5 * width, ENDLESS)],
    is_hump=True,
    reaches_zero=False,
    reaches_one=False,
)
def bell(x: Node, centre: Node, width: Node, slope: Node) -> Node:
    return 1 / (1 + exp(2 * slope * log(abs(x - centre) / width)))


@shape(CENTRE, FREE, knots=_sigmoid_knots, place=_sigmoid_place, reaches_zero=False, reaches_one=False)
def sigmoid(x: Node, centre: Node, slope: Node) -> Node:
    return 1 / (1 + exp(slope * (centre - x)))


@shape(
    *(CENTRE, FREE) * 2,
    # Where the two are equal, their distance has a kink.
    knots=lambda a, s, b, t: [*_sigmoid_knots(a, s, b, t), Knots(where(equal(s, t), a, (s * a - t * b) / (s - t)))],
    has_summits=True,
    reaches_zero=False,
    reaches_one=False,
)
def sigmoid_difference(x: Node, left_centre: Node, left_slope: Node, right_centre: Node, right_slope: Node) -> Node:
    return abs(sigmoid(x, left_centre, left_slope) - sigmoid(x, right_centre, right_slope))


@shape(*(CENTRE, FREE) * 2, knots=_sigmoid_knots, has_summits=True, reaches_zero=False, reaches_one=False)
def sigmoid_product(x: Node, left_centre: Node, left_slope: Node, right_centre: Node, right_slope: Node) -> Node:
    return sigmoid(x, left_centre, left_slope) * sigmoid(x, right_centre, right_slope)


@shape(CORNER, CORNER, place=lambda w, left, right, *_: left + (right - left) * hedge_seldom(w))
def s_shape(x: Node, left: Node, right: Node) -> Node:
    t = where(x < right, s_max((x - left) * (1 / (right - left)), 0), 1)
    return where(t < 0.5, 2 * t * t, 1 - 2 * (1 - t) * (1 - t))


@shape(CORNER, CORNER, place=lambda w, left, right, *_: right + (left - right) * hedge_seldom(w))
def z_shape(x: Node, left: Node, right: Node) -> Node:
    return s_shape(-x, -right, -left)


@shape(CORNER, CORNER, CORNER, CORNER, is_hump=True)
def pi_shape(x: Node, left: Node, top_left: Node, top_right: Node, right: Node) -> Node:
    return s_shape(x, left, top_left) * z_shape(x, top_right, right)


@shape(CENTRE, WIDTH, knots=lambda centre, width: [Knots(centre, 0.25 * width, 2)], is_hump=True)
def cosine(x: Node, centre: Node, width: Node) -> Node:
    turn = (x - centre) / width
    return where(abs(turn) < 0.5, 0.5 * (1 + cos(2 * math.pi * turn)), 0)


@shape(
    CENTRE, WIDTH, knots=lambda centre, width: [Knots(centre, 0.1 * width, ENDLESS)], is_hump=True, reaches_zero=False
)
def spike(x: Node, centre: Node, width: Node) -> Node:
    return exp(abs(x - centre) * (-10 / width))


@shape(
    *(END, END),
    knots=lambda half_at, one_at: [Knots(one_at, abs(one_at - half_at), ENDLESS)],
    # It stays finite where the rule is silent.
    place=lambda w, half_at, one_at, *_: half_at + (one_at - half_at) * (2 - 1 / s_max(w, 1e-200)),
    reaches_zero=False,
)
def concave(x: Node, half_at: Node, one_at: Node) -> Node:
    run = one_at - half_at
    return where((one_at - x) * run > 0, run / (run + one_at - x), 1)


@shape(END, END, place=lambda w, zero_at, one_at, *_: zero_at + (one_at - zero_at) * (1 - sqrt(1 - w * w)))
def arc(x: Node, zero_at: Node, one_at: Node) -> Node:
    along = ramp(x, zero_at, one_at)
    return sqrt(along * (2 - along))


@shape(CORNER, CORNER, is_hump=True)
def semi_ellipse(x: Node, left: Node, right: Node) -> Node:
    along = triangle(x, left, 0.5 * (left + right), right)
    return sqrt(along * (2 - along))


# The terms that a condition makes for itself, as in x > 4. No TERM line can have them.
PHRASES: dict[str, dict[str, str]] = {
    **{relation: {"threshold": CENTRE} for relation in ("<", "<=", ">", ">=")},
    "between": dict.fromkeys(("low", "high"), CORNER),
    "about": {"centre": CENTRE, "width": WIDTH},
    "missing": {},
}
CRISP = tuple(kind for kind in PHRASES if kind != "about")  # STEP leaves these exact.

# Shapes whose sides are straight and whose cut at any level is one interval.
TRAPEZOIDAL = ("triangle", "trapezoid", "rectangle", "singleton", "ramp")
STRAIGHT = (*TRAPEZOIDAL, "points")
_DEGREES = {"triangle": (0.0, 1.0, 0.0), **dict.fromkeys(("trapezoid", "rectangle"), (0.0, 1.0, 1.0, 0.0))}


@dataclass(frozen=True)
class Shape:
    kind: str
    arguments: tuple[Expr, ...]
    hedges: tuple[str, ...] = ()  # Of a conclusion such as y IS NOT VERY high, from left to right.


MISSING = Shape("missing", ())


def plain(shape: Shape) -> Shape:
    """ABOUT and BETWEEN as the ordinary shapes that they stand for."""
    if shape.kind != "about":
        return Shape("rectangle", shape.arguments) if shape.kind == "between" else shape
    centre, width = shape.arguments
    if isinstance(centre, float) and isinstance(width, float):
        return Shape("triangle", (centre - width, centre, centre + width))
    return Shape("triangle", (Apply("+", (centre, Apply("neg", (width,)))), centre, Apply("+", (centre, width))))


def outline(shape: Shape) -> list[tuple[Expr, Expr]] | None:
    """A piecewise-linear shape's corners as (x, degree), from left to right. None if curved or of unknown order."""
    kind, arguments = shape.kind, shape.arguments
    if kind == "points":
        return list(zip(arguments[::2], arguments[1::2], strict=True))
    if kind not in _DEGREES:
        return None
    corners = [x for x in arguments for _ in range(len(_DEGREES[kind]) // len(arguments))]
    return list(zip(corners, _DEGREES[kind], strict=True))


def roles(kind: str, arguments: int) -> dict[str, str]:
    """Each argument's name and role."""
    if kind != "points":
        return SHAPES[kind].roles if kind in SHAPES else PHRASES[kind]
    pairs = (((f"x{k}", CORNER), (f"degree{k}", DEGREE)) for k in range(1, arguments // 2 + 1))
    return dict(item for pair in pairs for item in pair)


def monotone_shapes() -> list[str]:
    return [name for name, kind in SHAPES.items() if kind.place]


def knots(kind: str, arguments: Sequence[Node]) -> list[Knots]:
    """A shape's quadrature knots. By default: corners, the middle of each curved side, and centres with widths."""
    if own := SHAPES[kind].knots:
        return own(*arguments)
    parts = list(zip(roles(kind, len(arguments)).values(), arguments, strict=True))
    corners = [x for role, x in parts if role in (CORNER, END, CENTRE)]
    sides = () if kind in STRAIGHT else zip(corners[::2], corners[1::2], strict=False)
    around = [Knots(x, width, ENDLESS) for (_, x), (role, width) in pairwise(parts) if role == WIDTH]
    return [*map(Knots, corners), *(Knots(0.5 * (a + b)) for a, b in sides), *around]


def orderings(shape: Shape) -> Iterator[tuple[Expr, Expr]]:
    """The pairs (a, b) that must satisfy a <= b for the shape to be valid."""
    parts = list(zip(roles(shape.kind, len(shape.arguments)).values(), shape.arguments, strict=True))
    yield from pairwise(argument for role, argument in parts if role == CORNER)
    for role, argument in parts:
        if role in (WIDTH, POSITIVE, DEGREE):
            yield 0.0, argument
        if role == DEGREE:
            yield argument, 1.0
