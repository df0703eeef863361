"""Terms as rows of a table: their degrees, and the knots at which to cut an output's range.

A table of shapes has a row for each term: its kind, the number of its arguments, then the arguments, padded to four.
For `runtime.quadrature`, hedges may follow in the order in which they act, each as its code and its number.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.compiler.runtime.functions import OPERATIONS, Definition, clamp, s_max, t_min, trapezoid
from fuzzylang.model.ir import DEFINED, Symbol
from fuzzylang.model.norms import hedge_parts
from fuzzylang.model.shapes import SHAPES, STRAIGHT, knots
from fuzzylang.native import helper, inlined

T = TypeVar("T")

KINDS = (*STRAIGHT, *(kind for kind in SHAPES if kind not in STRAIGHT))
TRIANGLE, TRAPEZOID, RECTANGLE, SINGLETON, RAMP, POINTS = map(KINDS.index, STRAIGHT)
GAUSSIAN, BELL, SIGMOID, COSINE = map(KINDS.index, ("gaussian", "bell", "sigmoid", "cosine"))
WITH_SUMMITS = sum(1 << code for code, kind in enumerate(KINDS) if SHAPES[kind].has_summits)


def shape_table(
    shapes: Sequence[tuple[str, Sequence[T]]], number: Callable[[float], T], hedged: Sequence[Sequence[str]] = ()
) -> list[list[T]]:
    """The table of shapes, from each one's kind and arguments. `number` turns a plain number into a cell."""
    rows = [
        [number(KINDS.index(kind)), number(len(arguments)), *arguments, *[number(0.0)] * (4 - len(arguments))]
        for kind, arguments in shapes
    ]
    for row, given in zip(rows, hedged, strict=False):
        for word, numbers in map(hedge_parts, reversed(given)):
            row += [number(OPERATIONS.index(f"hedge_{word}")), number(sum(numbers))]
    width = max(map(len, rows), default=0)
    return [row + [number(0.0)] * (width - len(row)) for row in rows]


@helper
def points(x: float, shapes: Array, term: int) -> float:
    last = int(shapes[term, 1])
    result = shapes[term, 3] if x < shapes[term, 2] else shapes[term, last + 1] if x > shapes[term, last] else 0.0
    for k in range(2, last + 1, 2):
        at, height = shapes[term, k], shapes[term, k + 1]
        if x == at:
            result = s_max(result, height)
        elif k < last and at < x < shapes[term, k + 2]:
            result = height + (shapes[term, k + 3] - height) * ((x - at) / (shapes[term, k + 2] - at))
    return float(result)


@helper
def corners(shapes: Array, term: int, low: float, high: float) -> tuple[float, float, float, float]:
    """A trapezoid that equals this shape between low and high."""
    kind, a, b, c = shapes[term, 0], shapes[term, 2], shapes[term, 3], shapes[term, 4]
    if kind == TRIANGLE:
        return a, b, b, c
    if kind == TRAPEZOID:
        return a, b, c, shapes[term, 5]
    if kind == RECTANGLE:
        return a, a, b, b
    if kind == SINGLETON:
        return a, a, a, a
    return (a, b, s_max(b, high), s_max(b, high)) if a < b else (t_min(b, low), t_min(b, low), b, a)


def _arguments(kind: str) -> list[Symbol]:
    return [Symbol(f"shapes[term, {2 + k}]") for k in range(len(SHAPES[kind].roles))]


def _curved_degree() -> Any:
    definition = Definition("curved_degree", ["shapes", "term", "x"])
    for code, kind in list(enumerate(KINDS))[POINTS + 1 :]:
        test = f"shapes[term, 0] == {code}" if kind != KINDS[-1] else ""
        definition.add([DEFINED[kind](Symbol("x"), *_arguments(kind))], "return {}", test)
    return definition.compiled(inlined)


curved_degree = _curved_degree()


@helper
def degree(shapes: Array, term: int, x: float) -> float:
    if shapes[term, 0] < POINTS:
        a, b, c, d = corners(shapes, term, x, x)
        return trapezoid(x, a, b, c, d)
    return points(x, shapes, term) if shapes[term, 0] == POINTS else float(curved_degree(shapes, term, x))


@helper
def insert(edges: Array, count: int, x: float) -> int:
    """Add x to the rising `edges` if it is new and lies between the first and the last."""
    if not edges[0] < x < edges[count - 1] or count == edges.shape[0]:
        return count
    at = count - 1
    while edges[at - 1] > x:
        at -= 1
    if edges[at - 1] == x:
        return count
    for k in range(count, at, -1):
        edges[k] = edges[k - 1]
    edges[at] = x
    return count + 1


@helper
def around(edges: Array, count: int, centre: float, scale: float, doublings: int) -> int:
    count, distance = insert(edges, count, centre), scale
    for _ in range(doublings):
        if distance > max(centre - edges[0], edges[count - 1] - centre):
            break
        count = insert(edges, insert(edges, count, centre - distance), centre + distance)
        distance *= 2.0
    return count


def _curved_knots() -> Any:
    definition = Definition("curved_knots", ["shapes", "term", "edges", "count"], around=around)
    for code, kind in list(enumerate(KINDS))[POINTS + 1 :]:
        own = knots(kind, _arguments(kind))
        form = "\n".join(f"count = around(edges, count, {{}}, {{}}, {each.doublings})" for each in own)
        definition.add([node for each in own for node in (each.centre, each.scale)], form, f"shapes[term, 0] == {code}")
    definition.add([], "return count")
    return definition.compiled()


curved_knots = _curved_knots()


@helper
def term_knots(shapes: Array, term: int, edges: Array, count: int) -> int:
    """Add a term's knots, which are laid at its own scale so that it cannot hide between them."""
    if shapes[term, 0] > POINTS:
        return int(curved_knots(shapes, term, edges, count))
    for k in range(0, int(shapes[term, 1]), 2 if shapes[term, 0] == POINTS else 1):
        count = insert(edges, count, shapes[term, 2 + k])
    return count


@helper
def steps(low: float, high: float, step: float) -> float:
    return float(np.ceil((high - low) / step - 1e-9))


@helper
def step_cell(x: float, low: float, high: float, step: float) -> tuple[float, float, float]:
    """The points of STEP's grid on either side of x, and how far along x is."""
    last = steps(low, high, step) - 1.0
    k = clamp(np.floor((x - low) * (1.0 / step)), 0.0, last)
    left, right = low + k * step, low + (k + 1.0) * step if k < last else high
    return left, right, clamp((x - left) / (right - left), 0.0, 1.0)
