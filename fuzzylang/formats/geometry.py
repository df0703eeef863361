"""The geometry of fixed shapes: their corners, complements, extents, and equivalent simpler shapes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from fuzzylang.model.shapes import CENTRE, CORNER, END, roles

Points = list[tuple[float, float]]
_OUTLINES = {"triangle": (0, 1, 0), "trapezoid": (0, 1, 1, 0), "rectangle": (0, 1, 1, 0), "singleton": (0, 1, 0)}


@dataclass(frozen=True)
class FixedShape:
    """A shape whose arguments are plain numbers."""

    kind: str
    numbers: tuple[float, ...]

    def of_role(self, *wanted: str) -> list[float]:
        pairs = zip(roles(self.kind, len(self.numbers)).values(), self.numbers, strict=True)
        return [number for role, number in pairs if role in wanted]


def outline(shape: FixedShape) -> Points | None:
    """The corners and their degrees, if the sides are straight."""
    kind, numbers = shape.kind, shape.numbers
    if kind == "points":
        return list(zip(numbers[::2], numbers[1::2], strict=True))
    if kind == "ramp":
        return sorted(zip(numbers, (0.0, 1.0), strict=True))
    if kind not in _OUTLINES:
        return None
    corners = [x for x in numbers for _ in range(len(_OUTLINES[kind]) // len(numbers))]
    return [(x, float(degree)) for x, degree in zip(corners, _OUTLINES[kind], strict=True)]


def simplest(points: Sequence[tuple[float, float]]) -> FixedShape:
    """The shape that a person would write for these points."""
    kept = [point for point in points if math.isfinite(point[0])]  # From a foot at infinity, a side is level.
    if len(kept) < 2:
        kept = [(0.0, 1.0), (1.0, 1.0)] if not kept else kept * 2
    while len(kept) > 2 and kept[0][1] == kept[1][1]:
        del kept[0]
    while len(kept) > 2 and kept[-1][1] == kept[-2][1]:
        del kept[-1]
    corners, degrees = zip(*kept, strict=True)
    if degrees in ((0, 1), (1, 0)) and corners[0] < corners[1]:
        return FixedShape("ramp", corners[:: 1 if degrees[1] else -1])
    kind = next((kind for kind, heights in _OUTLINES.items() if heights == degrees), None)
    return (
        FixedShape(kind, corners) if kind else FixedShape("points", tuple(number for point in kept for number in point))
    )


def rises(shape: FixedShape) -> bool:
    return all(a <= b for a, b in pairwise(shape.of_role(CORNER)))


def uncrossed(shape: FixedShape) -> FixedShape:
    """A trapezoid whose sides cross below 1, which MATLAB allows, as points. Any other shape is unchanged."""
    if shape.kind != "trapezoid":
        return shape
    a, b, c, d = shape.numbers
    if not (a <= b > c <= d and a < d):
        return shape
    top = (d - a) / ((b - a) + (d - c))
    return FixedShape("points", (a, 0.0, min(a + top * (b - a), d), top, d, 0.0))


def complement(shape: FixedShape) -> FixedShape | None:
    if points := outline(shape):
        return simplest([(x, 1 - degree) for x, degree in points])
    if shape.kind == "sigmoid":
        return FixedShape("sigmoid", (shape.numbers[0], -shape.numbers[1]))
    opposite = {"s_shape": "z_shape", "z_shape": "s_shape"}.get(shape.kind)
    return FixedShape(opposite, shape.numbers) if opposite else None


def with_edges(points: Points, choose: Callable[[Points], int], limits: tuple[float, float] | None) -> Points:
    """Tools differ on the degree exactly on a vertical edge. `choose` gives the one of its points that is to count.

    The others move a hair aside, so that all tools agree. An edge outside the limits is left alone.
    """
    result: Points = []
    for x, group in groupby(points, key=lambda point: point[0]):
        edge = list(group)
        if len({degree for _, degree in edge}) == 1 or (limits and not limits[0] <= x <= limits[1]):
            result += edge
            continue
        gaps = [abs(other - x) for other, _ in points if other != x]
        hair = min([10.0 ** (math.floor(math.log10(max([abs(x), *gaps]) or 1.0)) - 9), *(gap / 4 for gap in gaps)])
        kept = choose(edge)
        before, after = (float(f"{x + side * hair:.15g}") for side in (-1, 1))
        result += [(before, edge[0][1])] if edge[0][1] != edge[kept][1] else []
        result += [edge[kept], *([(after, edge[-1][1])] if edge[-1][1] != edge[kept][1] else [])]
    return result


def highest(edge: Points) -> int:
    """The index of a vertical edge's highest point, whose degree is the one that fuzzylang gives on the edge."""
    return max(range(len(edge)), key=lambda k: edge[k][1])


def extent(shape: FixedShape) -> tuple[float, float]:
    """Where jFuzzyLogic takes a term to begin and end."""
    places, numbers = shape.of_role(CORNER, END, CENTRE), shape.numbers
    reach = [0.0]
    if shape.kind.startswith("gaussian"):
        reach = [4 * width for width in numbers[1::2]]
    elif shape.kind.startswith("sigmoid"):
        reach = [9 / abs(slope) if slope else 0.0 for slope in numbers[1::2]]
    elif shape.kind == "bell":
        reach = [numbers[1] * 999 ** min(0.5 / numbers[2], 10)]
    elif shape.kind in ("cosine", "spike"):
        reach = [numbers[1] / 2]
    return min(places) - reach[0], max(places) + reach[-1]
