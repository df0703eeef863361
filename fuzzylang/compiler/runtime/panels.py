"""Defuzzifiers over panels: an aggregated set as a list of parabolas, from left to right."""

import math

from fuzzylang.arrays import Array
from fuzzylang.model.parts import DEFUZZIFIERS
from fuzzylang.native import INTEGER, MATRIX, REAL, cached, helper

X0, X1, Y0, Y_MIDDLE, Y1, PANEL = range(6)
CENTROID, BISECTOR, MOM, SOM, LOM = range(len(DEFUZZIFIERS))
_TIE = 1e-9  # Heights this close are equally high.
_ROUNDING = 1e-13


@helper
def put(panels: Array, count: int, x0: float, x1: float, y0: float, middle: float, y1: float) -> int:
    """Add a panel if there is room, and count it either way, so that the caller can make room."""
    if count < panels.shape[0]:
        panels[count, X0], panels[count, X1] = x0, x1
        panels[count, Y0], panels[count, Y_MIDDLE], panels[count, Y1] = y0, middle, y1
    return count + 1


@helper
def _area(panels: Array, k: int, t: float) -> float:
    """Of the first share t of a panel."""
    y0, middle, y1 = panels[k, Y0], panels[k, Y_MIDDLE], panels[k, Y1]
    slope, bend = 4.0 * middle - 3.0 * y0 - y1, 2.0 * (y0 + y1) - 4.0 * middle
    return float((panels[k, X1] - panels[k, X0]) * t * (y0 + t * (0.5 * slope + t * bend / 3.0)))


@helper
def _quantile(panels: Array, count: int, wanted: float) -> float:
    k = 0
    while k < count - 1 and _area(panels, k, 1.0) < wanted:
        wanted -= _area(panels, k, 1.0)
        k += 1
    y0, y1, width = panels[k, Y0], panels[k, Y1], panels[k, X1] - panels[k, X0]
    if panels[k, Y_MIDDLE] == 0.5 * (y0 + y1):  # Under a straight line, the area is a quadratic.
        top = max(y0, y1)
        a, b, share = y0 / top, y1 / top, wanted / top / width
        t = 2.0 * share / (a + math.sqrt(max(a * a + 2.0 * (b - a) * share, 0.0)))
        return float(panels[k, X0] + (min(t, 1.0) if t > 0.0 else 0.0) * width)
    t, stride = 0.5, 0.25
    for _ in range(48):
        t, stride = t + stride if _area(panels, k, t) < wanted else t - stride, 0.5 * stride
    return float(panels[k, X0] + t * (panels[k, X1] - panels[k, X0]))


@helper
def _of_maximum(panels: Array, count: int, method: int, close: float) -> float:
    top = 0.0
    for k in range(count):
        top = max(top, panels[k, Y0], panels[k, Y1])
    top *= 1.0 - _TIE
    last = length = moment = 0.0
    peaks, peaks_sum, peak, peak_height = 0, 0.0, 0.0, 0.0  # Points within `close` of each other are one peak.
    for k in range(count):
        for x, y in ((panels[k, X0], panels[k, Y0]), (panels[k, X1], panels[k, Y1])):
            if y >= top:
                if peaks == 0 or x - last > close:
                    if peaks and method == SOM:
                        return peak
                    peaks, peaks_sum, peak_height = peaks + 1, peaks_sum + peak, 0.0
                if y > peak_height * (1.0 - _ROUNDING if method == LOM else 1.0 + _ROUNDING):
                    peak, peak_height = x, y
                last = x
        if min(panels[k, Y0], panels[k, Y_MIDDLE], panels[k, Y1]) >= top:
            length += panels[k, X1] - panels[k, X0]
            moment += (panels[k, X1] - panels[k, X0]) * 0.5 * (panels[k, X0] + panels[k, X1])
    if method != MOM:
        return peak
    return moment / length if length > close else (peaks_sum + peak) / peaks


@cached(REAL(MATRIX, INTEGER, INTEGER, REAL, REAL))
def defuzzified(panels: Array, count: int, method: int, low: float, high: float) -> float:
    """NaN if the set has no area."""
    area = moment = 0.0
    for k in range(count):
        width, part = panels[k, X1] - panels[k, X0], panels[k, Y0] + 4.0 * panels[k, Y_MIDDLE] + panels[k, Y1]
        area += width * part
        moment += width * ((panels[k, X0] - low) * part + width * (2.0 * panels[k, Y_MIDDLE] + panels[k, Y1]))
    if not area > 0.0:
        return math.nan
    if method == CENTROID:
        return low + moment / area
    if method == BISECTOR:  # Where a gap divides two equal halves, this is the middle of the gap.
        half = area / 12.0
        return 0.5 * (_quantile(panels, count, half * (1.0 - 2e-13)) + _quantile(panels, count, half * (1.0 + 2e-13)))
    return _of_maximum(panels, count, method, 1e-4 * (high - low))
