"""Figures of how a fit's predictions move with its inputs."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fuzzylang.arrays import Array
from fuzzylang.data.observations import Observations
from fuzzylang.diagnostics import number
from fuzzylang.fitting.binding import BoundModel
from fuzzylang.fitting.fit import Fit
from fuzzylang.fitting.new_rows import uncensored
from fuzzylang.fitting.predictive import Predictive, is_swayed
from fuzzylang.model.families import TRIALS
from fuzzylang.model.parts import Output, Variable
from fuzzylang.model.usage import for_prediction
from fuzzylang.reporting.canvas import (
    MOST_DOTS,
    SWAYED,
    colour,
    dashes,
    legend,
    name_ticks,
    panel_grid,
    shortened,
    styled,
)

_MOST_OUTPUTS = 4
_MOST_LINES = 12


@styled
def response_plot(fit: Fit) -> Figure | None:
    """For each output, its mean or its chances over the one or two inputs that move it most."""
    bound = fit.bound
    inputs = [v for v in for_prediction(bound.model).inputs if len(np.unique(bound.observations.known(v.name))) > 1]
    if not inputs:
        return None
    figure, panels = panel_grid(min(len(bound.model.scored), _MOST_OUTPUTS), 2, 4.1, 3.2, 0.6)
    few, dots = fit.predictive(30).thetas, bound.subset(slice(None, None, math.ceil(fit.rows / MOST_DOTS)))
    for k, axes in enumerate(panels):
        reach = {
            v.name: np.ptp(_response(fit, k, few, {v.name: _sweep(fit, v, 9)}).mean(axis=0), axis=0).max()
            for v in inputs
        }
        ranked = sorted(inputs, key=lambda v: -reach[v.name])
        moving = [v for v in ranked if reach[v.name] > 1e-9 * max(reach.values())] or ranked[:1]
        shown = sorted(moving[:2], key=lambda v: bool(v.levels))
        if bound.model.scored[k][1].family.has_classes:
            shown = moving[:1]
            title = _chances(axes, fit, k, shown[0])
        elif len(shown) == 2 and not shown[1].levels:
            title = _surface(axes, fit, k, dots, *shown)
        else:
            title = _curves(axes, fit, k, dots, *shown)
        held = [f"{shortened(v.name, 14)} {_spelt(v, _usual(fit, v))}" for v in moving if v not in shown]
        at = "" if not held else f"\nat {', '.join(held)}" if len(held) <= 2 else "\nother inputs at their usual values"
        axes.set(title=title, xlabel=shortened(shown[0].name) + at)
        if shown[0].levels:
            name_ticks(axes, list(shown[0].levels))
    return figure


def _spelt(variable: Variable, value: float) -> str:
    return shortened(variable.levels[int(value)], 14) if variable.levels else number(value, 3)


def _usual(fit: Fit, variable: Variable) -> float:
    """The value at which an input is held: its median, or its commonest category."""
    known = fit.bound.observations.known(variable.name)
    if not len(known):
        return math.nan
    return float(np.bincount(known.astype(int)).argmax() if variable.unordered else np.sort(known)[len(known) // 2])


def _sweep(fit: Fit, variable: Variable, points: int) -> Array:
    seen = fit.bound.observations.known(variable.name)
    return np.unique(seen) if variable.levels else np.linspace(seen.min(), seen.max(), points)


def _response(fit: Fit, k: int, thetas: Array, varied: dict[str, Array]) -> Array:
    """The k-th output's means or class chances, by draw and row, with other inputs `_usual` and no group offset."""
    size = len(next(iter(varied.values())))
    needed = {variable.name for variable in uncensored(fit.model).inputs}
    usual = {v.name: np.full(size, _usual(fit, v) if v.name in needed else np.nan) for v in fit.model.inputs}
    seen = Observations(fit.bound.observations.source, np.arange(size), usual | varied, are_new=True)
    made = Predictive.at(fit.bound, thetas).on_rows(seen, typical_group=True)
    if fit.model.scored[k][1].family.has_classes:
        return np.asarray(made.scored[k].chances())
    with np.errstate(all="ignore"):
        return np.asarray(made.means[k] / _per(fit.bound.on_rows(seen), fit.model.scored[k][0]))


def _per(bound: BoundModel, output: Output) -> Array:
    """Each row's exposure or trials. A weighted value is a mean already."""
    return bound.sizes(output) / bound.weights(output)


def _quantity(bound: BoundModel, k: int) -> str:
    output, law = bound.model.scored[k]
    if law.family.is_binary:
        return f"Chance of {shortened(output.levels[-1] if output.levels else output.name, 22)}"
    per = "" if (_per(bound, output) == 1).all() else " per trial" if law.family.has(TRIALS) else " per unit"
    return f"Mean {shortened(output.name, 22)}{per}" + (" in a typical group" if law.group else "")


def _band(axes: Axes, variable: Variable, x: Array, draws: Array, k: int, lines: int) -> Any:
    low, high = np.quantile(draws, [0.05, 0.95], axis=0)
    if variable.levels:
        x = x + min(0.08, 0.6 / lines) * (k - (lines - 1) / 2)
        axes.vlines(x, low, high, color=colour(k))
        axes.set_xlim(-0.5, len(variable.levels) - 0.5)
        return axes.plot(x, draws.mean(axis=0), "o", color=colour(k), markersize=4)[0]
    axes.fill_between(x, low, high, color=colour(k), alpha=0.2, linewidth=0)
    return axes.plot(x, draws.mean(axis=0), dashes(k), color=colour(k))[0]


def _chances(axes: Axes, fit: Fit, k: int, variable: Variable) -> str:
    output, x = fit.model.scored[k][0], _sweep(fit, variable, 100)
    chances, words = _response(fit, k, fit.predictive(400).thetas, {variable.name: x}), output.levels[:_MOST_LINES]
    legend(axes, [_band(axes, variable, x, chances[..., c], c, len(words)) for c in range(len(words))], list(words))
    axes.set(ylim=(0, 1.03), ylabel="chance")
    return f"Chances of {shortened(output.name, 22)}, with 90% bands"


def _curves(axes: Axes, fit: Fit, k: int, dots: BoundModel, variable: Variable, by: Variable | None = None) -> str:
    """Plot the mean response along `variable`, with a curve for each level of any `by`. Returns the title."""
    (output, law), x, thetas = fit.model.scored[k], _sweep(fit, variable, 100), fit.predictive(400).thetas
    words: dict[bytes, list[str]] = {}  # Those that share a curve would hide one another.
    means = []
    for code in _sweep(fit, by, 0)[:_MOST_LINES] if by else [0.0]:
        draws = _response(fit, k, thetas, {variable.name: x} | ({by.name: np.full(len(x), code)} if by else {}))
        means += [] if draws.tobytes() in words else [draws]
        words.setdefault(draws.tobytes(), []).append(_spelt(by, code) if by else "mean")
    lines = [_band(axes, variable, x, draws, j, len(means)) for j, draws in enumerate(means)]
    names = [", ".join(alike) for alike in words.values()]
    with np.errstate(all="ignore"):
        seen, y, side = (
            dots.observations.values[variable.name],
            dots.observed[k] / _per(dots, output),
            dots.sides(output),
        )
    # Among mostly zeros, single values only flatten the curve.
    if law.family.is_binary or np.mean(y == 0) <= 0.3:
        axes.plot(seen[side == 0], y[side == 0], ".", color="black", markersize=3.5, alpha=0.5, zorder=1)
        for sign, marker in ((1, "^"), (-1, "v")):
            if (side == sign).any():
                lines += axes.plot(
                    seen[side == sign], y[side == sign], marker, color="black", fillstyle="none", markersize=5
                )
                names.append("censored")
    if len(lines) > 1:
        legend(axes, lines, names, by.name if by else None)
    axes.set_ylabel(shortened(output.name))
    if output.levels:
        axes.set_yticks(range(len(output.levels)), [shortened(word, 8) for word in output.levels])
    return "Mean response" + SWAYED if is_swayed(np.array(means)).any() else _quantity(dots, k) + ", 90% band"


def _surface(axes: Axes, fit: Fit, k: int, dots: BoundModel, first: Variable, second: Variable) -> str:
    across, up = np.meshgrid(_sweep(fit, first, 25), _sweep(fit, second, 25))
    means = _response(fit, k, fit.predictive(100).thetas, {first.name: across.ravel(), second.name: up.ravel()})
    axes.figure.colorbar(
        axes.contourf(across, up, means.mean(axis=0).reshape(across.shape), 8, cmap="cividis"), ax=axes
    )
    seen = [dots.observations.values[variable.name] for variable in (first, second)]
    axes.plot(
        *seen,
        "o",
        color="white",
        markeredgecolor="black",
        markeredgewidth=0.4,
        markersize=3 if dots.rows < 300 else 1.8,
    )
    axes.set_ylabel(shortened(second.name))
    return "Mean response" + SWAYED if is_swayed(means[None]).any() else _quantity(dots, k)
