"""Defuzzifiers over a stream of parabolic panels, and the calling convention of the row-by-row routes.

Panels come from left to right and are not stored, so memory is fixed. The centroid needs one pass, the others two:

    begin(tally, ...); while another_pass(tally): put(tally, ...) for each panel; then defuzzified(tally)
"""

import math

from numba import types

from fuzzylang.arrays import Array
from fuzzylang.compiler.runtime.functions import T_DRASTIC, T_LUKASIEWICZ, T_NILPOTENT, T_PRODUCT
from fuzzylang.model.parts import DEFUZZIFIERS
from fuzzylang.native import CONSTANT_CODES, CONSTANT_MATRIX, INTEGER, MATRIX, NOTHING, REAL, VECTOR, cached, helper

CENTROID, BISECTOR, MOM, SOM, LOM, SOM_ABS, LOM_ABS = range(len(DEFUZZIFIERS))
# What a tally holds. The first pass finds the area, the moment and the top.
METHOD, PASS, LOW, CLOSE, AREA, MOMENT, TOP, SO_FAR, LOWER, UPPER = range(10)
LAST, LENGTH, MIDDLES, PEAKS, PEAKS_SUM, PEAK, PEAK_HEIGHT, CHOSEN, TALLY = range(10, 19)
_TIE = 1e-9  # Heights this close are equally high.
_ROUNDING = 1e-13


@helper
def begin(tally: Array, method: int, low: float, high: float) -> None:
    for k in range(TALLY):
        tally[k] = 0.0
    tally[METHOD], tally[LOW], tally[CLOSE] = method, low, 1e-4 * (high - low)


@helper
def another_pass(tally: Array) -> bool:
    tally[PASS] += 1.0
    return bool(tally[PASS] == 1.0 or (tally[PASS] == 2.0 and tally[METHOD] != CENTROID and tally[AREA] > 0.0))


@helper
def is_past_the_middle(tally: Array) -> bool:
    """Whether over half the area has been passed, so that the bisector's second pass may stop."""
    return bool(tally[SO_FAR] > 0.501 * tally[AREA])


@helper
def _share(y0: float, middle: float, y1: float, wanted: float) -> float:
    """How far along a panel of width 1 the area reaches what is wanted."""
    if middle == 0.5 * (y0 + y1):  # Under a straight line, the area is a quadratic.
        top = max(y0, y1)
        a, b, share = y0 / top, y1 / top, wanted / top
        t = 2.0 * share / (a + math.sqrt(max(a * a + 2.0 * (b - a) * share, 0.0)))
        return min(t, 1.0) if t > 0.0 else 0.0
    slope, bend = 4.0 * middle - 3.0 * y0 - y1, 2.0 * (y0 + y1) - 4.0 * middle
    t, stride = 0.5, 0.25
    for _ in range(48):
        short = t * (y0 + t * (0.5 * slope + t * bend / 3.0)) < wanted
        t, stride = t + stride if short else t - stride, 0.5 * stride
    return t


@helper
def _is_preferred(tally: Array, x: float, earlier: float) -> bool:
    """Of two points that are equally high, whether the method takes the one on the right."""
    if tally[METHOD] < SOM_ABS:
        return bool(tally[METHOD] == LOM)
    further = abs(x) - abs(earlier)
    return bool((further if tally[METHOD] == LOM_ABS else -further) > 1e-5 * tally[CLOSE])


@helper
def _chosen(tally: Array) -> float:
    """The peak that the method selects among those seen so far."""
    is_latest = tally[PEAKS] <= 1.0 or _is_preferred(tally, tally[PEAK], tally[CHOSEN])
    return float(tally[PEAK] if is_latest else tally[CHOSEN])


@helper
def _note_peak(tally: Array, x: float, y: float) -> None:
    """Record a point of maximum height. Points within CLOSE of each other are one peak, placed at its very top."""
    if tally[PEAKS] == 0.0 or x - tally[LAST] > tally[CLOSE]:
        tally[CHOSEN] = _chosen(tally)
        tally[PEAKS] += 1.0
        tally[PEAKS_SUM] += tally[PEAK]
        tally[PEAK_HEIGHT] = 0.0
    if y > tally[PEAK_HEIGHT] * (1.0 - _ROUNDING if _is_preferred(tally, x, tally[PEAK]) else 1.0 + _ROUNDING):
        tally[PEAK], tally[PEAK_HEIGHT] = x, y
    tally[LAST] = x


@cached(NOTHING(VECTOR, REAL, REAL, REAL, REAL, REAL))
def _revisit(tally: Array, x0: float, x1: float, y0: float, middle: float, y1: float) -> None:
    width = x1 - x0
    if tally[METHOD] == BISECTOR:  # Where a gap divides two equal halves, LOWER and UPPER are its two ends.
        before = tally[SO_FAR]
        tally[SO_FAR] += width * (y0 + 4.0 * middle + y1)
        for side in range(2):
            wanted = tally[AREA] * (0.5 + (2 * side - 1) * _ROUNDING)
            if before < wanted <= tally[SO_FAR]:
                tally[LOWER + side] = x0 + width * _share(y0, middle, y1, (wanted - before) / (6.0 * width))
        return
    top = tally[TOP] * (1.0 - _TIE)
    is_level = min(y0, middle, y1) >= top
    if y0 >= top:
        _note_peak(tally, x0, y0)
    if is_level and x0 < 0.0 < x1 and tally[METHOD] == SOM_ABS:
        _note_peak(tally, 0.0, middle)
    if y1 >= top:
        _note_peak(tally, x1, y1)
    if is_level:
        tally[LENGTH] += width
        tally[MIDDLES] += width * 0.5 * (x0 + x1)


@helper
def put(tally: Array, x0: float, x1: float, y0: float, middle: float, y1: float) -> None:
    if tally[PASS] > 1.0:
        _revisit(tally, x0, x1, y0, middle, y1)
        return
    width, part = x1 - x0, y0 + 4.0 * middle + y1
    tally[AREA] += width * part  # Six times the area, and likewise the moment.
    tally[MOMENT] += width * ((x0 - tally[LOW]) * part + width * (2.0 * middle + y1))
    tally[TOP] = max(tally[TOP], y0, y1)


@helper
def defuzzified(tally: Array) -> float:
    """The defuzzified value after the last pass, or NaN if the set has no area."""
    if not tally[AREA] > 0.0:
        return math.nan
    if tally[METHOD] == CENTROID:
        return float(tally[LOW] + tally[MOMENT] / tally[AREA])
    if tally[METHOD] == BISECTOR:
        return float(0.5 * (tally[LOWER] + tally[UPPER]))
    if tally[METHOD] != MOM:
        return _chosen(tally)
    if tally[LENGTH] > tally[CLOSE]:
        return float(tally[MIDDLES] / tally[LENGTH])
    return float((tally[PEAKS_SUM] + tally[PEAK]) / tally[PEAKS])


# What the defuzzifiers that take a row at a time have in common.
#
# Each takes shapes, activations, settings, space, work, into, first and rows. For the rows from `first` up to `rows`,
# it puts the value, or NaN where nothing fires, in row `into` of `work`. An activation is a row of codes: the row of
# `work` with its strength, its term and its implication.

STRENGTH, TERM, IMPLICATION = range(3)
Settings = tuple[int, int, int, float, float, float]  # Aggregation, method, grid, low, high and step.
Space = tuple[Array, Array, Array, Array]  # Scratch: two vectors and two matrices.
_SETTINGS, _SPACE = types.Tuple([*[INTEGER] * 3, *[REAL] * 3]), types.Tuple([VECTOR, VECTOR, MATRIX, MATRIX])
BY_ROW = NOTHING(CONSTANT_MATRIX, CONSTANT_CODES, _SETTINGS, _SPACE, MATRIX, INTEGER, INTEGER, INTEGER)


@helper
def critical_level(implication: int, strength: float) -> float:
    """The degree at which an implied term has a kink or a jump."""
    if implication in (T_LUKASIEWICZ, T_NILPOTENT):
        return 1.0 - strength
    return -1.0 if implication in (T_PRODUCT, T_DRASTIC) else strength
