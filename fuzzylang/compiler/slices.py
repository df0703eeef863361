"""The centroid of fixed terms as a sum of horizontal slices, worked out before any code is written."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fuzzylang.compiler.draft import shape_rows
from fuzzylang.compiler.plans import Plan
from fuzzylang.model.expressions import references
from fuzzylang.model.usage import term_expressions


@dataclass(frozen=True)
class Slice:
    """It is filled as high as the weakest of some activations reaches."""

    activations: tuple[int, ...]
    # Its start and depth, then the coefficients of t and t^2 in its area, and of t, t^2 and t^3 in its moment.
    numbers: tuple[float, ...]
    power: int = 0  # Above 0, the level gives way to its `gaussian_integral` of this power.


def fixed_pieces(plan: Plan) -> list[list[float]] | None:
    """The pieces of the level cuts, where they are few and no parameter moves them."""
    output = plan.output
    assert output.range
    if not plan.shortcut or any(references(*term_expressions(output.terms))):
        return None
    from fuzzylang.compiler.runtime import level_cuts  # Importing it compiles it.

    if len(output.terms) > level_cuts.MOST_TERMS:
        return None
    pieces = np.empty((level_cuts.MOST_PIECES, level_cuts.PIECE))
    count = level_cuts.cut(np.array(shape_rows(output)), *output.range, int(output.aggregation == "max"), pieces)
    return pieces[:count].tolist() if count > 0 else None


def fixed_slices(plan: Plan) -> list[Slice]:
    return [part for piece in fixed_pieces(plan) or () for part in _slices(plan, piece)]


def _powers(s: float, gaussian: bool) -> tuple[float, float, float]:
    """The integrals of 1, s and s^2 over the levels from 0 up to this s. `runtime.level_cuts` explains s."""
    if not gaussian:
        return s, s**2 / 2, s**3 / 3
    level = math.exp(-0.5 * s * s)
    return level, s * level - math.sqrt(math.pi / 2) * math.erfc(-s * math.sqrt(0.5)), level * (s * s + 2)


def _slices(plan: Plan, piece: Sequence[float]) -> Iterator[Slice]:
    first, last, others, start, end, w0, w1, m0, m1, m2 = piece
    members = int(others) | 1 << int(first) | 1 << int(last)
    inside = tuple(k for k, activation in enumerate(plan.activations) if members >> activation.term & 1)
    if len({plan.activations[k].term for k in inside}) < members.bit_count():
        return  # No rule concludes one of these terms; another output only reads it.
    is_gaussian = plan.shortcut == "gaussians"
    starts, ends = _powers(start, is_gaussian), _powers(end, is_gaussian)
    depths = [b - a for a, b in zip(starts, ends, strict=True)]
    for group in [inside] if plan.output.aggregation == "max" else [(k,) for k in inside]:
        if plan.activations[group[0]].implication == "product":
            area, moment = w0 * depths[0] + w1 * depths[1], m0 * depths[0] + m1 * depths[1] + m2 * depths[2]
            yield Slice(group, (0.0, 1.0, area, 0.0, moment, 0.0, 0.0))
        elif is_gaussian:
            yield Slice(group, (starts[0], depths[0], w0, 0.0, m0, 0.0, 0.0))
            yield Slice(group, (-starts[1], -depths[1], -w1, 0.0, -m1, 0.0, 0.0), 1)
            yield Slice(group, (starts[2], depths[2], 0.0, 0.0, m2, 0.0, 0.0), 2)
        else:
            moments = m0 + start * (m1 + start * m2), m1 / 2 + start * m2, m2 / 3
            yield Slice(group, (start, end - start, w0 + start * w1, w1 / 2, *moments))
