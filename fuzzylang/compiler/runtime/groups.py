"""Integrating out each group's offset (random intercept), by quadrature centred and scaled for that group.

`rows` holds each row's group, the spread, what the density needs, and last the offset that is being tried. The rows of
a group are adjacent. `state` has a row for each group, which ends with its log integrand at each point tried.
"""

import math

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.compiler.runtime.adaptive import highest, log_integral, may_hide_a_peak, quantile
from fuzzylang.native import INTEGER, MATRIX, NOTHING, REAL, cached, helper

GROUP, SPREAD = range(2)
FIRST_ROW, END_ROW, CENTRE, WIDTH, IS_SETTLED, VALUES = range(6)
MOST_STEPS = 30
# The trapezoid rule in t, where the offset is sinh(t) widths from the centre: its step, and its points to each side.
# That is good to about 1e-6 for a bell, and unlike Gauss-Hermite it also follows a skewed or heavy tail.
RULES = {"quadratic": (0.0, 0), "smooth": (0.35, 10), "rough": (0.15, 50)}
_FINE = 0.2  # A smaller step is for an integrand that may have kinks or several peaks.
TOLERANCE = 3e-5  # In a group's log integral. A group that may be further off goes on to `runtime.adaptive`.
HALF_LOG_TWO_PI = math.log(2 * math.pi) / 2


@cached(MATRIX(MATRIX, INTEGER), allocates=True)
def find_groups(rows: Array, points: int) -> Array:
    """The initial `state`: a row for each group, with room for `points` values of the integrand."""
    size, groups = rows.shape[1], 0
    for i in range(size):
        groups += i == 0 or rows[GROUP, i] != rows[GROUP, i - 1]
    state, k = np.empty((groups, VALUES + 3 + points)), -1
    for i in range(size):
        if i == 0 or rows[GROUP, i] != rows[GROUP, i - 1]:
            k += 1
            state[k, FIRST_ROW], state[k, CENTRE], state[k, IS_SETTLED] = i, 0.0, 0.0
            state[k, WIDTH] = rows[SPREAD, 0]
        state[k, END_ROW] = i + 1
    return state


@cached(NOTHING(MATRIX, MATRIX, REAL))
def place(rows: Array, state: Array, widths: float) -> None:
    offsets = rows[rows.shape[0] - 1]
    for k in range(state.shape[0]):
        offset = state[k, CENTRE] + widths * state[k, WIDTH]
        for i in range(int(state[k, FIRST_ROW]), int(state[k, END_ROW])):
            offsets[i] = offset


@cached(NOTHING(MATRIX, MATRIX, MATRIX, INTEGER))
def collect(rows: Array, densities: Array, state: Array, point: int) -> None:
    for k in range(state.shape[0]):
        first = int(state[k, FIRST_ROW])
        total = -0.5 * (rows[rows.shape[0] - 1, first] / rows[SPREAD, 0]) ** 2
        for i in range(first, int(state[k, END_ROW])):
            total += densities[0, i]
        state[k, VALUES + point] = total if total < math.inf else -math.inf


@cached(INTEGER(MATRIX, INTEGER))
def recentre(state: Array, is_quadratic: int) -> int:
    """Move each group to the top of the parabola through its three points. Returns how many have not settled."""
    unsettled = 0
    for k in range(state.shape[0]):
        own = state[k]
        left, middle, right = own[VALUES], own[VALUES + 1], own[VALUES + 2]
        bend = 2.0 * middle - left - right
        step, narrowing = 0.5 * (right - left) / bend, 1.0 / math.sqrt(bend)
        if is_quadratic:
            own[VALUES] = middle + 0.5 * bend * step * step
        elif own[IS_SETTLED] or middle == -math.inf:
            continue
        elif bend == math.inf:  # A point was out of reach.
            step, narrowing = 0.0, 0.25
        elif not bend > 0.0 or abs(step) > 2.0:
            step, narrowing = 2.0 if right > left else -2.0, 1.5
        else:
            narrowing = 0.25 if narrowing < 0.25 else 2.0 if narrowing > 2.0 else narrowing
            own[IS_SETTLED] = abs(step) < 0.4 and 0.6 < narrowing < 1.5
        own[CENTRE], own[WIDTH] = own[CENTRE] + step * own[WIDTH], own[WIDTH] * narrowing
        unsettled += not (is_quadratic or own[IS_SETTLED])
    return unsettled


@helper
def _trapezoid(nodes: Array, step: float, spread: float, tolerance: float) -> float:
    """The log of the trapezoid rule in t, but for the width, or NaN if the nodes do not resolve the integrand."""
    f, top, size = nodes[1], highest(nodes), nodes.shape[1]
    mass, alternating, missed = 0.0, 0.0, 0.0
    for j in range(size):
        weight = math.exp(f[j] - top) * nodes[2, j] if f[j] > top - 40.0 else 0.0
        mass, alternating = mass + weight, weight - alternating
        if j == 0 or j == size - 1:
            missed += weight
        elif step < _FINE and may_hide_a_peak(nodes, j, spread, top):
            return math.nan
        elif weight > 1e-7:
            bend = abs(2.0 * f[j] - f[j - 1] - f[j + 1])  # The rule's error on a bell that bends so is known.
            missed += weight * math.exp(-2.0 * math.pi**2 / bend) if bend > 1.5 else 0.0
    # Every other point alone must nearly agree. For a smooth integrand, the full rule's error is about that squared.
    agrees = abs(alternating) < (10 * tolerance if step < _FINE else math.sqrt(10 * tolerance)) * mass
    return top + math.log(mass * step) if agrees and missed < 3 * tolerance * mass else math.nan


@cached(REAL(MATRIX, REAL, REAL, MATRIX), allocates=True)
def integrate(state: Array, step: float, spread: float, offsets: Array) -> float:
    """The marginal log-likelihood of the groups that the fixed rule can be trusted on, which alone stay settled.

    Unless `offsets` is empty, it has a normal score for each group, which becomes that quantile of its offset.
    """
    total, nodes = 0.0, np.empty((4, state.shape[1] - VALUES - 3))
    for j in range(nodes.shape[1]):
        t = step * (j - nodes.shape[1] // 2)
        nodes[2, j], nodes[3, j] = math.cosh(t), math.sinh(t)
    for k in range(state.shape[0]):
        own = state[k]
        for j in range(nodes.shape[1]):
            nodes[0, j], nodes[1, j] = own[CENTRE] + own[WIDTH] * nodes[3, j], own[VALUES + j]
        value = _trapezoid(nodes, step, spread, TOLERANCE) if step else own[VALUES] + HALF_LOG_TWO_PI
        own[IS_SETTLED] = value == value or not step
        if own[IS_SETTLED]:
            total += value + math.log(own[WIDTH] / spread) - HALF_LOG_TWO_PI
        if own[IS_SETTLED] and offsets.shape[0]:
            score = offsets[0, k]
            offsets[0, k] = quantile(nodes, _level(score)) if step else own[CENTRE] + own[WIDTH] * score
    return total


@cached(REAL(MATRIX, INTEGER, REAL, MATRIX))
def integrate_adapted(nodes: Array, group: int, spread: float, offsets: Array) -> float:
    """As `integrate`, for one group from its adapted nodes."""
    if offsets.shape[0]:
        offsets[0, group] = quantile(nodes, _level(offsets[0, group]))
    return float(log_integral(nodes) - math.log(spread) - HALF_LOG_TWO_PI)


@helper
def _level(score: float) -> float:
    return 0.5 * math.erfc(-score / math.sqrt(2.0))
