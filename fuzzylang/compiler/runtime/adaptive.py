"""Adaptive quadrature over one group's offset, for an integrand with a step, a kink or several peaks.

`nodes` has the offsets in order, and under them the log integrand, which is NaN until it has been worked out. Every
seven, with their ends shared, are a cell of Gander and Gautschi's Lobatto-Kronrod pair. As the ends are nodes, no step
can hide between two cells.
"""

import math

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.native import INTEGER, MATRIX, REAL, VECTOR, cached, helper

_PLACES = np.array([-1, -math.sqrt(2 / 3), -math.sqrt(1 / 5), 0, math.sqrt(1 / 5), math.sqrt(2 / 3), 1]) / 2 + 0.5
_KRONROD = np.array([77, 432, 625, 672, 625, 432, 77]) / 2940
_LOBATTO = np.array([1, 0, 5, 0, 5, 0, 1]) / 12
_MOST_NODES = 6000
_REACH = 1000.0  # In spreads.
_PIECES = 8  # Between two nodes, when a quantile is sought.


@helper
def _lay(nodes: Array, first: int, low: float, high: float) -> None:
    for j in range(7):
        nodes[0, first + j], nodes[1, first + j] = low + (high - low) * _PLACES[j], math.nan


@helper
def highest(nodes: Array) -> float:
    top = -math.inf
    for value in nodes[1]:
        top = value if value > top else top
    return top


@helper
def may_hide_a_peak(nodes: Array, j: int, spread: float, top: float) -> bool:
    """Whether the likelihood alone rises sharply to this node, so that a peak beside it could reach near the top.

    A heavy tail gains about as much each time the distance to its peak is cut to a third.
    """
    here = nodes[1, j] + 0.5 * (nodes[0, j] / spread) ** 2
    left = here - nodes[1, j - 1] - 0.5 * (nodes[0, j - 1] / spread) ** 2
    right = here - nodes[1, j + 1] - 0.5 * (nodes[0, j + 1] / spread) ** 2
    drop = left if left > right else right
    return bool(left > 1e-6 and right > 1e-6 and 1.0 < drop < math.inf and nodes[1, j] + 15.0 * drop > top - 15.0)


@cached(MATRIX(REAL, REAL, REAL), allocates=True)
def first_nodes(centre: float, width: float, spread: float) -> Array:
    """Cells that grow fourfold from the centre outwards."""
    centre, width = (centre, width) if 1e-9 * spread < width < spread and abs(centre) < 1e9 * spread else (0.0, spread)
    cells = int(math.log((abs(centre) + _REACH * spread) / width) / math.log(4.0)) + 1
    nodes, inner, outer = np.empty((2, 12 * cells + 1)), 0.0, 2.0 * width
    for k in range(cells):
        _lay(nodes, 6 * (cells + k), centre + inner, centre + outer)
        _lay(nodes, 6 * (cells - k - 1), centre - outer, centre - inner)
        inner, outer = outer, 4.0 * outer
    return nodes


@cached(MATRIX(MATRIX, INTEGER, INTEGER, MATRIX, INTEGER), allocates=True)
def repeated(rows: Array, first: int, end: int, nodes: Array, has_offsets: int) -> Array:
    """The rows from `first` to `end`, once for each node that has no value yet, with its offset as their last."""
    wanted = 0
    for value in nodes[1]:
        wanted += value != value
    result, at = np.empty((rows.shape[0], wanted * (end - first))), 0
    for j in range(nodes.shape[1]):
        for i in range(first, end if nodes[1, j] != nodes[1, j] else first):
            for k in range(rows.shape[0]):
                result[k, at] = nodes[0, j] if has_offsets and k == rows.shape[0] - 1 else rows[k, i]
            at += 1
    return result


@helper
def _cell(nodes: Array, first: int, top: float) -> tuple[float, float]:
    """A cell's integral relative to exp(top), and the error of the coarser rule."""
    fine, coarse, width = 0.0, 0.0, nodes[0, first + 6] - nodes[0, first]
    for j in range(7):
        if nodes[1, first + j] > top - 40.0:
            value = math.exp(nodes[1, first + j] - top) * width
            fine, coarse = fine + _KRONROD[j] * value, coarse + _LOBATTO[j] * value
    return fine, abs(fine - coarse)


@cached(MATRIX(MATRIX, VECTOR, INTEGER, REAL, REAL), allocates=True)
def refined(nodes: Array, densities: Array, rows: int, spread: float, tolerance: float) -> Array:
    """The nodes with the densities of their `repeated` rows taken in, and every doubtful cell cut in two."""
    size, at = nodes.shape[1], 0
    for j in range(size):
        if nodes[1, j] != nodes[1, j]:
            total = -0.5 * (nodes[0, j] / spread) ** 2
            for i in range(at, at + rows):
                total += densities[i]
            nodes[1, j], at = total if total < math.inf else -math.inf, at + rows
    top, errors, mass, halved = highest(nodes), np.empty(size // 6), 0.0, 0
    if size > _MOST_NODES or top < -1e12:  # Rounding would be all that there is to resolve.
        return nodes
    for k in range(size // 6):
        own, errors[k] = _cell(nodes, 6 * k, top)
        mass += own
    for j in range(1, size - 1):
        if may_hide_a_peak(nodes, j, spread, top):
            errors[(j - 1) // 6] = errors[j // 6] = math.inf
    for k in range(size // 6):
        is_divisible = nodes[0, 6 * k + 1] - nodes[0, 6 * k] > 1e-13 * abs(nodes[0, 6 * k])
        errors[k] = is_divisible and errors[k] > (tolerance + 1e-14 * abs(top)) * mass
        halved += int(errors[k])
    result, at = np.empty((2, size + 6 * halved)), 0
    for k in range(size // 6):
        if errors[k]:
            _lay(result, at, nodes[0, 6 * k], nodes[0, 6 * k + 3])
            _lay(result, at + 6, nodes[0, 6 * k + 3], nodes[0, 6 * k + 6])
        for j in range(0, 7, 3 if errors[k] else 1):
            to = at + (2 * j if errors[k] else j)
            result[0, to], result[1, to] = nodes[0, 6 * k + j], nodes[1, 6 * k + j]
        at += 12 if errors[k] else 6
    return result


@cached(REAL(MATRIX))
def log_integral(nodes: Array) -> float:
    top, mass = highest(nodes), 0.0
    for first in range(0, nodes.shape[1] - 1, 6):
        mass += _cell(nodes, first, top)[0]
    return top + math.log(mass) if mass > 0.0 else top


@cached(REAL(MATRIX, REAL))
def quantile(nodes: Array, level: float) -> float:
    """The offset with this share of the integral below it. Between nodes, the log integrand is taken for a parabola."""
    x, f, top, wanted = nodes[0], nodes[1], highest(nodes), math.inf
    for _ in range(2):  # The first pass finds the total.
        mass = 0.0
        for j in range(len(x) - 1):
            higher, width = f[j] if f[j] > f[j + 1] else f[j + 1], x[j + 1] - x[j]
            if not (higher > top - 25.0 and f[j] + f[j + 1] > -math.inf):
                continue
            # The third point is on the higher side, away from any cliff.
            third, slope = j - 1 if j + 2 == len(x) or (j and f[j] > f[j + 1]) else j + 2, (f[j + 1] - f[j]) / width
            bend = ((f[third] - f[j]) / (x[third] - x[j]) - slope) / (x[third] - x[j + 1])
            for piece in range(_PIECES):
                along = (piece + 0.5) * width / _PIECES
                value = f[j] + along * (slope + bend * (along - width))
                own = math.exp((value if value < higher + 0.1 else higher) - top) * width / _PIECES
                if mass + own >= wanted:
                    return float(x[j] + (piece + (wanted - mass) / own) * width / _PIECES)
                mass += own
        wanted = level * mass
    return 0.0
