"""The shapes that a term may have, and what makes each one valid."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from fuzzylang.model.expressions import Apply, Expr

# An argument's role settles what `?` means in its place, and which values it may take.
# Corners must rise from left to right; the two ends of a slope may come in either order.
CORNER, END, CENTRE, WIDTH = "corner", "end", "centre", "width"
POSITIVE, DEGREE, FREE = "positive", "degree", "free"

_FOUR_CORNERS = dict.fromkeys(("left", "top_left", "top_right", "right"), CORNER)
_TWO_CORNERS = dict.fromkeys(("left", "right"), CORNER)
_TWO_SIGMOIDS = {"left_centre": CENTRE, "left_slope": FREE, "right_centre": CENTRE, "right_slope": FREE}

SHAPES: dict[str, dict[str, str]] = {
    "triangle": dict.fromkeys(("left", "peak", "right"), CORNER),
    "trapezoid": _FOUR_CORNERS,
    "rectangle": _TWO_CORNERS,
    "singleton": {"value": CENTRE},
    "ramp": {"zero_at": END, "one_at": END},
    "points": {},  # Any number of (x, degree) pairs: see `roles`.
    "gaussian": {"centre": CENTRE, "width": WIDTH},
    "gaussian_product": {"left_centre": CENTRE, "left_width": WIDTH, "right_centre": CENTRE, "right_width": WIDTH},
    "bell": {"centre": CENTRE, "width": WIDTH, "slope": POSITIVE},
    "sigmoid": {"centre": CENTRE, "slope": FREE},
    "sigmoid_difference": _TWO_SIGMOIDS,
    "sigmoid_product": _TWO_SIGMOIDS,
    "s_shape": _TWO_CORNERS,
    "z_shape": _TWO_CORNERS,
    "pi_shape": _FOUR_CORNERS,
    "cosine": {"centre": CENTRE, "width": WIDTH},
    "spike": {"centre": CENTRE, "width": WIDTH},
    "concave": {"half_at": END, "one_at": END},
    "arc": {"zero_at": END, "one_at": END},
    "semi_ellipse": _TWO_CORNERS,
}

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
# Shapes that only rise or only fall, and so have one place for each degree.
MONOTONE = ("ramp", "s_shape", "z_shape", "sigmoid", "concave", "arc")
FULL_STRENGTH = 1 - 1e-6  # Above this, the place of a strength on a sigmoid is taken to be infinitely far.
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
    """The corners from left to right, with their degrees, if the sides are straight and the corners are in order."""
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
        return SHAPES[kind] if kind in SHAPES else PHRASES[kind]
    pairs = (((f"x{k}", CORNER), (f"degree{k}", DEGREE)) for k in range(1, arguments // 2 + 1))
    return dict(item for pair in pairs for item in pair)


def orderings(shape: Shape) -> Iterator[tuple[Expr, Expr]]:
    """The pairs (a, b) for which a <= b makes this a shape."""
    parts = list(zip(roles(shape.kind, len(shape.arguments)).values(), shape.arguments, strict=True))
    yield from pairwise(argument for role, argument in parts if role == CORNER)
    for role, argument in parts:
        if role in (WIDTH, POSITIVE, DEGREE):
            yield 0.0, argument
        if role == DEGREE:
            yield argument, 1.0
