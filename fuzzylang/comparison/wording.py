"""A term's shape in plain English, worked out from its degrees, so that every shape reads alike."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.diagnostics import listing, number
from fuzzylang.model.intervals import Interval
from fuzzylang.model.shapes import SHAPES

Degrees = Callable[[Values], Values]

_EXACT, _NEARLY = 1e-12, 0.05  # How near to 0 or to 1 counts as there.


def rounded(values: Sequence[float], width: float) -> list[str]:
    """To two digits, or to about a hundredth of the width if that is finer, and so that they still differ."""
    values = [0.0 if abs(value) < 1e-5 * width else value for value in values]
    unit = math.floor(math.log10(width / 30)) if width > 0 else -math.inf
    needed = [min(max(math.floor(math.log10(abs(value))) + 1 - unit, 2), 12) if value else 2 for value in values]
    for extra in range(4):
        texts = [number(value, int(digits) + extra) for value, digits in zip(values, needed, strict=True)]
        if len(set(texts)) >= len(set(values)):
            break
    return texts


def of_levels(degrees: Degrees, levels: Sequence[str]) -> str:
    pairs = list(zip(levels, degrees(np.arange(len(levels), dtype=float)), strict=True))
    fully = [level for level, degree in pairs if degree >= 1 - _NEARLY]
    partly = [f"{level} ({degree:.2f})" for level, degree in pairs if _NEARLY < degree < 1 - _NEARLY]
    if not partly:
        return f"only {listing(fully, 'and')}" if fully else "none of its levels"
    return ", ".join(f"{how} {listing(found, 'and')}" for how, found in (("fully", fully), ("partly", partly)) if found)


def of_shape(kind: str, degrees: Degrees, extent: Interval, places: Sequence[float]) -> str:
    """`places` are its corners and centres, which a grid alone would miss."""
    top = [sum(places) / 2] if kind == "semi_ellipse" else []
    marks = np.unique(np.clip([*extent, *places, *top], *extent))
    x = np.unique([np.linspace(a, b, 200) for a, b in pairwise(marks)])
    foot = _EXACT if SHAPES[kind].reaches_zero else _NEARLY
    found = degrees(x)
    height = float(found.max())
    if height <= foot:
        return "nowhere from {} to {}".format(*rounded(extent, extent[1] - extent[0]))
    if not SHAPES[kind].reaches_one and height >= 1 - _NEARLY:
        how, tops = "fully", _stretches(degrees, x, 1 - _NEARLY)
    else:
        how = "fully" if height >= 0.995 else f"at most {height:.2f}"
        tops = _stretches(degrees, x, height - _EXACT)
    humps = [
        _hump(stretch, [top for top in tops if stretch[0] <= (top[0] + top[1]) / 2 <= stretch[1]], how, extent)
        for stretch in _stretches(degrees, x, foot)
    ]
    return ", and again ".join(humps)


def _stretches(degrees: Degrees, x: Array, least: float) -> list[Interval]:
    """Where the degree is at least so much."""

    def edge(inside: int, outside: int) -> float:
        if not 0 <= outside < len(x):
            return float(x[inside])
        finer = np.linspace(x[inside], x[outside], 1000)
        k = int(np.argmin(degrees(finer) >= least))
        # A corner is on the grid, and is where a foot ends although its degree is 0.
        return float(finer[-1] if k == len(finer) - 1 else finer[0] if k <= 1 else finer[k])

    changes = np.flatnonzero(np.diff(np.r_[False, degrees(x) >= least, False]))
    return [(edge(start, start - 1), edge(stop - 1, stop)) for start, stop in changes.reshape(-1, 2)]


def _hump(stretch: Interval, tops: Sequence[Interval], how: str, extent: Interval) -> str:
    width = extent[1] - extent[0]
    # A smooth peak is level to rounding over a sliver, which is one point.
    tops = [((a + b) / 2,) * 2 if b - a < 1e-5 * width else (a, b) for a, b in tops]
    values = [*stretch, *(end for top in tops for end in top)]
    text = dict(zip(values, rounded(values, width), strict=True))

    def span(start: float, end: float) -> str:
        if start == end:
            return f"at {text[start]}"
        if start == extent[0]:
            return "everywhere" if end == extent[1] else f"at {text[end]} and below"
        return f"at {text[start]} and above" if end == extent[1] else f"from {text[start]} to {text[end]}"

    peaks = f"{how} {listing((span(*top) for top in tops), 'and')}" if tops else "only in part"
    start, end = stretch
    if len(tops) == 1 and np.allclose(tops[0], stretch, rtol=0, atol=1e-5 * width):
        return f"{peaks}{'' if stretch == extent else ', and not otherwise'}"
    is_low, is_high = (bool(tops) and tops[k][k] == extent[k] for k in (0, -1))
    if is_low and is_high:
        return peaks
    if is_low or is_high:
        return f"up to about {text[end]}, {peaks}" if is_low else f"from about {text[start]}, {peaks}"
    return f"from about {text[start]} to {text[end]}, {peaks}"
