"""Bounds on the values that an expression can take, by interval arithmetic."""

import math
from collections.abc import Mapping
from functools import reduce
from math import inf

from fuzzylang.model.expressions import Apply, Expr, Ref
from fuzzylang.model.parts import AMOUNT, FACTOR, Output
from fuzzylang.model.shapes import SHAPES, Shape

Interval = tuple[float, float]
EVERYTHING: Interval = (-inf, inf)
# All the values that a function takes.
_IMAGES: dict[str, Interval] = {
    **dict.fromkeys(("sin", "cos", "sign"), (-1.0, 1.0)),
    "asin": (-math.pi / 2, math.pi / 2),
    "acos": (0.0, math.pi),
    "atan2": (-math.pi, math.pi),
    "cosh": (1.0, inf),
    "acosh": (0.0, inf),
}


def bounds(expression: Expr, known: Mapping[str, Interval]) -> Interval:
    if isinstance(expression, Ref):
        return known.get(expression.name, EVERYTHING)
    if not isinstance(expression, Apply):
        return expression, expression
    low, high = _apply(expression.operator, [bounds(operand, known) for operand in expression.operands])
    return (low if low == low else -inf), (high if high == high else inf)


def output_bounds(output: Output, known: Mapping[str, Interval]) -> Interval:
    if output.formula is not None:
        parts = [bounds(output.formula, known)]
    elif output.start is not None:
        is_scaled = any(term.change == FACTOR for term in output.terms)
        start = _times(bounds(output.start, known), (0.0, inf) if is_scaled else (1.0, 1.0))
        # Any number of rules may add a share of an amount.
        added = [_times(bounds(t.expression, known), (0.0, inf)) for t in output.terms if t.change == AMOUNT]
        parts = [_apply("+", [start, *added])]
    else:
        values = [term.value for term in output.terms]
        parts = [_shape_bounds(output, v, known) if isinstance(v, Shape) else bounds(v, known) for v in values]
        if output.defuzzifier == "weighted_sum":  # Any number of rules may add a share of each.
            parts = [_times(part, (0.0, inf)) for part in parts]
        parts.append(bounds(output.default, known))
    low, high = min(part[0] for part in parts), max(part[1] for part in parts)
    if output.clamp and output.range:
        least, most = output.range
        return min(max(low, least), most), min(max(high, least), most)
    return low, high


def _shape_bounds(output: Output, shape: Shape, known: Mapping[str, Interval]) -> Interval:
    if not output.is_tsukamoto:
        return output.range or EVERYTHING
    if not SHAPES[shape.kind].reaches_zero:
        return EVERYTHING
    lows, highs = zip(*(bounds(end, known) for end in shape.arguments), strict=True)
    return min(lows), max(highs)


def _apply(operator: str, operands: list[Interval]) -> Interval:
    lows, highs = zip(*operands, strict=True)
    low, high = operands[0]
    match operator:
        case "+":
            return sum(lows), sum(highs)
        case "neg":
            return -high, -low
        case "*":
            return reduce(_times, operands)
        case "/":
            return _times(operands[0], _reciprocal(operands[1]))
        case "^":
            return _power(operands[0], operands[1])
        case "min":
            return min(lows), min(highs)
        case "max":
            return max(lows), max(highs)
        case "abs":
            return max(low, -high, 0.0), max(-low, high)
        case "exp":
            return _exp(low), _exp(high)
        case "log":
            return (math.log(low) if low > 0 else -inf), (math.log(high) if high > 0 else -inf)
        case "log10":
            return (
                _times(_apply("log", operands), (1 / math.log(10),) * 2)
                if low <= 0
                else (math.log10(low), math.log10(high))
            )
        case "sqrt":
            return math.sqrt(max(low, 0.0)), math.sqrt(max(high, 0.0))
        case "floor":
            return (low // 1 if low > -inf else low), (high // 1 if high < inf else high)
        case "atan" | "tanh" | "asinh":
            return getattr(math, operator)(low), getattr(math, operator)(high)
        case "fmod":
            size = _apply("abs", operands[1:])[1]
            return max(min(low, 0.0), -size), min(max(high, 0.0), size)
    return _IMAGES.get(operator, EVERYTHING)


def _exp(value: float) -> float:
    return math.exp(value) if value < 709 else inf


def _times(a: Interval, b: Interval) -> Interval:
    products = [x * y if x and y else 0.0 for x in a for y in b]
    return min(products), max(products)


def _reciprocal(a: Interval) -> Interval:
    low, high = a
    if low < 0 < high:
        return EVERYTHING
    return (1 / high if high else -inf), (1 / low if low else inf)


def _power(base: Interval, exponent: Interval) -> Interval:
    if base[0] < 0:
        if exponent[0] != exponent[1] or exponent[0] % 2 != 0:
            return EVERYTHING
        base = _apply("abs", [base])
    return _apply("exp", [_times(_apply("log", [base]), exponent)])
