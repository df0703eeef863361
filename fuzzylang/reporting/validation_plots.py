"""Figures of predictions against outcomes, in the form that suits each family."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fuzzylang.analysis.adjustments import Review
from fuzzylang.analysis.calibration import Band, Calibration, Measure
from fuzzylang.analysis.validation import own_calibration
from fuzzylang.arrays import Values
from fuzzylang.fitting.fit import Fit
from fuzzylang.reporting.canvas import (
    COLOURS,
    GREY,
    MOST_DOTS,
    SWAYED,
    colour,
    legend,
    name_ticks,
    panel_grid,
    shortened,
    styled,
)

_MOST_PANELS = 12
_FEW_ROWS = 60
_MOST_MEASURES = 6  # In one panel.


@styled
def observed_plot(fit: Fit) -> Figure | None:
    """A panel for each output: its values against their predictions, or a summary where single values say little."""
    found = {each.output: each for each in own_calibration(fit)}
    bound = fit.bound.subset(slice(None, None, math.ceil(fit.rows / MOST_DOTS)))
    figure, panels = panel_grid(len(bound.model.scored), 2, 3.9, 3.2)
    means, swayed = fit.weighted(400).means(bound.observations)
    caveat = SWAYED if swayed.any() else ""
    for axes, (output, law), y, mean in zip(panels, bound.model.scored, bound.observed, means, strict=True):
        each = found.get(output.name)
        if each and each.survival:
            _survival(axes, each)
        elif each and each.kind == "classes":
            _confusion(axes, each)
        elif each and (each.kind in ("binary", "censored") or law.has_zeros or law.ends or np.mean(y == 0) > 0.3):
            _calibration(axes, each, each.measures[:1], caveat)
        else:
            axes.plot(mean, y, "o", color=COLOURS[0], markersize=3.5, alpha=0.7)
            _diagonal(axes, [*y[~np.isnan(y)], *mean[~np.isnan(y)]])
            title = shortened(output.name) + (", with each group's offset" if law.group else "")
            axes.set(xlabel=f"predicted{caveat}", ylabel="observed", title=title)
            if output.levels:
                axes.set_yticks(range(len(output.levels)), [shortened(word, 8) for word in output.levels])
    return figure


@styled
def validation_plot(calibrated: Sequence[Calibration]) -> Figure | None:
    """Actual against expected by band of prediction, beside the survival curves or the confusion table."""
    drawings: list[Callable[[Axes], None]] = []
    for each in calibrated:
        drawings += [partial(_calibration, each=each, measures=measures) for measures in _together(each)]
        drawings += [partial(_survival, each=each)] if each.survival else []
        drawings += [partial(_confusion, each=each)] if each.confusion else []
    return _drawn(drawings, 2, 3.9, 3.0, 0.5)


@styled
def inputs_plot(calibrated: Sequence[Calibration]) -> Figure | None:
    """Actual against expected by each input."""
    drawings = [
        partial(_by_input, each=each, measures=measures, name=name)
        for each in calibrated
        for measures in _together(each)
        for name in measures[0].by_input
    ]
    return _drawn(drawings, 2, 3.9, 2.4, 0.8)


@styled
def double_lift_plot(found: Review) -> Figure:
    """Actual and adjusted figures over the start's, in bands of how far the rules move the rows."""
    figure, (axes,) = panel_grid(1, 1, 6.4, 3.0, 0.6)
    starts, x = np.array([old.expected for old, _ in found.by_change]), np.arange(len(found.by_change))
    actual, low, high, adjusted = (
        np.array([(b.actual, b.low, b.high, b.expected) for _, b in found.by_change]).T / starts
    )
    axes.vlines(x, low, high, color="black", linewidth=0.9)
    lines = [
        *axes.plot(x, actual, "o", color="black", markersize=4),
        *axes.plot(x, adjusted, "-_", color=COLOURS[0], markersize=12),
        axes.axhline(1, color=GREY, linestyle="--", linewidth=1),
    ]
    legend(axes, lines, ["actual, 90% interval", "adjusted", "the start"])
    name_ticks(axes, [band.label for band, _ in found.by_change], 70)
    axes.set(xlabel="how far the rules move the band's middle row", ylabel="÷ the start", title=shortened(found.output))
    return figure


def _together(each: Calibration) -> list[list[Measure]]:
    """An output's measures, grouped by panel. Classes share one panel, and other measures have one each."""
    return [each.measures[:_MOST_MEASURES]] if each.kind == "classes" else [[measure] for measure in each.measures]


def _drawn(
    drawings: Sequence[Callable[[Axes], None]], across: int, width: float, height: float, bottom: float
) -> Figure | None:
    if not drawings:
        return None
    figure, panels = panel_grid(min(len(drawings), _MOST_PANELS), across, width, height, bottom)
    for axes, draw_on in zip(panels, drawings, strict=False):
        draw_on(axes)
    return figure


def _diagonal(axes: Axes, values: Sequence[float]) -> None:
    if finite := [value for value in values if math.isfinite(value)]:
        axes.plot(*[[min(finite), max(finite)]] * 2, color=GREY, linewidth=0.8, zorder=1)


def _actuals(axes: Axes, x: Values, bands: Sequence[Band], shade: str) -> Any:
    actual, low, high = np.array([(band.actual, band.low, band.high) for band in bands]).T
    axes.vlines(x, low, high, color=shade, linewidth=0.9)
    return axes.plot(x, actual, "o", color=shade, markersize=3.5)[0]


def _named(axes: Axes, each: Calibration, measures: Sequence[Measure], dots: list[Any]) -> str:
    """The name of the quantity in a panel. For classes, it also adds a legend."""
    if each.kind != "classes":
        return shortened(measures[0].name)
    legend(axes, dots, list(each.classes[: len(measures)]))
    return "share"


def _calibration(axes: Axes, each: Calibration, measures: Sequence[Measure], caveat: str = "") -> None:
    dots = [
        _actuals(axes, [b.expected for b in m.by_prediction], m.by_prediction, colour(k))
        for k, m in enumerate(measures)
    ]
    _diagonal(axes, [value for m in measures for b in m.by_prediction for value in (b.actual, b.expected)])
    what = _named(axes, each, measures, dots)
    axes.set(
        xlabel=f"expected{caveat}", ylabel="actual, with a 90% interval", title=f"{shortened(each.output, 22)}: {what}"
    )


def _by_input(axes: Axes, each: Calibration, measures: Sequence[Measure], name: str) -> None:
    dots = []
    for k, measure in enumerate(measures):
        bands = measure.by_input[name]
        x = np.arange(len(bands)) + 0.08 * (k - (len(measures) - 1) / 2)
        dots.append(_actuals(axes, x, bands, colour(k)))
        shade = colour(k) if len(measures) > 1 else "black"
        axes.plot(x, [band.expected for band in bands], "_", color=shade, markersize=14 if len(measures) == 1 else 9)
    name_ticks(axes, [band.label for band in bands])
    what = _named(axes, each, measures, dots)
    axes.set(xlim=(-0.5, len(bands) - 0.5), xlabel=shortened(name), title=f"{shortened(each.output, 22)}: {what}")
    axes.set_ylabel("actual •  expected –")


def _survival(axes: Axes, each: Calibration) -> None:
    curves, lines = each.survival[1:] or each.survival, []
    # The curves are known at a few times only. Where many rows end between them, steps would lag behind.
    step: Any = "post" if each.rows <= _FEW_ROWS else None
    for k, curve in enumerate(curves):
        axes.fill_between(curve.times, curve.low, curve.high, step=step, color=colour(k), alpha=0.15, linewidth=0)
        lines += axes.plot(
            curve.times, curve.actual, drawstyle="steps-post" if step else "default", color=colour(k), linewidth=1.2
        )
        axes.plot(curve.times, curve.expected, "--", color=colour(k), linewidth=1.2)
    if len(curves) > 1:
        legend(axes, lines, [curve.label for curve in curves], "predicted mean")
    title = "Kaplan–Meier (solid) and the model (dashed)"
    axes.set(xlabel=shortened(each.output), ylabel="share above", ylim=(0, 1.03), title=title)


def _confusion(axes: Axes, each: Calibration) -> None:
    counts, words = np.array(each.confusion), list(each.classes)
    places = np.arange(len(words) + 1) - 0.5
    axes.pcolormesh(places, places, counts, cmap="Blues", vmin=0, vmax=1.6 * counts.max(), rasterized=len(words) > 20)
    for (row, column), number in np.ndenumerate(counts if len(words) <= 12 else counts[:0]):
        axes.text(column, row, f"{number:,}", ha="center", va="center", fontsize=8 if len(words) < 7 else 6)
    name_ticks(axes, words)
    axes.set_yticks(range(len(words)), [shortened(word, 10) for word in words], fontsize=7)
    axes.invert_yaxis()
    axes.set(xlabel="likeliest", title=f"{shortened(each.output, 22)}: rows by actual class")
