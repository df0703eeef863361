"""Integrating out each group's offset (random intercept), by quadrature centred and scaled for that group.

`rows` holds each row's group, the spread, what the density needs, and last the offset that is being tried. The rows of
a group are adjacent. `state` has a row for each group, which ends with its log integrand at each point tried.
"""

import math

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.native import INTEGER, MATRIX, NOTHING, REAL, cached

GROUP, SPREAD = range(2)
FIRST_ROW, END_ROW, CENTRE, WIDTH, IS_SETTLED, VALUES = range(6)
MOST_STEPS = 30
# The trapezoid rule in t, where the offset is sinh(t) widths from the centre: its step, and its points to each side.
# That is good to about 1e-6 for a bell, and unlike Gauss-Hermite it also follows a skewed or heavy tail.
RULES = {"quadratic": (0.0, 0), "smooth": (0.35, 10), "rough": (0.15, 50)}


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


@cached(REAL(MATRIX, MATRIX, REAL, INTEGER, MATRIX))
def integrate(rows: Array, state: Array, step: float, points: int, moments: Array) -> float:
    """The marginal log-likelihood. Unless it is empty, `moments` gets the mean and sd of each row's offset."""
    total = 0.0
    for k in range(state.shape[0]):
        own, top = state[k], state[k, VALUES]
        mass, first, second = (0.0, 0.0, 0.0) if points else (math.sqrt(2.0 * math.pi), 0.0, math.sqrt(2.0 * math.pi))
        for j in range(points):
            top = own[VALUES + j] if own[VALUES + j] > top else top
        growth, stretch = math.exp(step), math.exp(-step * (points // 2))
        for j in range(points):
            x, weight = 0.5 * (stretch - 1.0 / stretch), 0.5 * (stretch + 1.0 / stretch) * step
            weight *= math.exp(own[VALUES + j] - top)
            mass, first, second, stretch = mass + weight, first + weight * x, second + weight * x * x, stretch * growth
        total += top + math.log(mass * own[WIDTH] / (rows[SPREAD, 0] * math.sqrt(2.0 * math.pi)))
        for i in range(int(own[FIRST_ROW]), int(own[END_ROW]) if moments.shape[0] else 0):
            moments[0, i] = own[CENTRE] + own[WIDTH] * first / mass
            moments[1, i] = own[WIDTH] * math.sqrt(abs(second / mass - (first / mass) ** 2))
    return total
