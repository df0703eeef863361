"""Matplotlib figures of rankings and fits. They do not touch pyplot's global state."""

import functools
import io
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar, cast

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fuzzylang.arrays import Array
from fuzzylang.comparison.figures import evidence
from fuzzylang.comparison.ranking import Ranking
from fuzzylang.data.observations import Observations
from fuzzylang.diagnostics.layout import printable
from fuzzylang.fitting.fit import Fit, posterior_draws, weighted_quantiles
from fuzzylang.fitting.predictive import checked_means, fitted_means, is_swayed, predictive
from fuzzylang.interpreter.expressions import evaluate
from fuzzylang.interpreter.priors import draw
from fuzzylang.interpreter.shapes import membership
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import Model, Term, Variable
from fuzzylang.model.shapes import CENTRE, CORNER, END, MISSING, WIDTH, Shape, roles
from fuzzylang.model.usage import for_prediction
from fuzzylang.reporting import standings

F = TypeVar("F", bound=Callable[..., Any])

_COLOURS = ("#0072b2", "#009e73", "#d55e00", "#cc79a7", "#e69f00", "#56b4e9")  # Told apart by the colour-blind.
_GREY = "#777777"
_MOST_PANELS = 24
_MOST_DOTS = 1000
_SWAYED = " (a few draws decide some means)"
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # A $ in a name is a dollar.
    "text.usetex": False,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.fonttype": "none",
}


def _styled(function: F) -> F:
    @functools.wraps(function)
    def run(*arguments: Any) -> Any:
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):
            return function(*arguments)

    return cast(F, run)


class Plot(Figure):
    """A figure that a notebook shows even where pyplot was never imported."""

    def _repr_svg_(self) -> str:
        return svg(self, "notebook")


@_styled
def svg(figure: Figure, salt: str) -> str:
    """The same text each time. `salt` keeps the ids of figures on one page apart."""
    text = io.StringIO()
    with matplotlib.rc_context({"svg.hashsalt": salt}):
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return text.getvalue()[text.getvalue().index("<svg") :]


def _label(text: str, most: int = 30) -> str:
    return printable(text if len(text) <= most else f"...{text[3 - most :]}")


def _panels(number: int, across: int, width: float, height: float) -> tuple[Figure, list[Axes]]:
    """Margins are fixed, because Matplotlib's own layout would double the time."""
    across, down = min(across, number), math.ceil(number / across)
    figure = Plot((width * across, height * down))
    left, bottom, top = (0.75, 0.5, 0.28) if height > 1.5 else (0.2, 0.3, 0.28)
    panels = []
    for k in range(number):
        x, y = k % across * width + left, (down - 1 - k // across) * height + bottom
        box = (
            x / width / across,
            y / height / down,
            (1 - (left + 0.15) / width) / across,
            (1 - (bottom + top) / height) / down,
        )
        panels.append(figure.add_axes(box))
        panels[-1].locator_params(nbins=4 if height > 1.5 else 3)
    return figure, panels


@_styled
def ranking_plot(ranking: Ranking) -> Figure:
    everything = (*ranking.models, *ranking.baselines)
    fits = [fit for fit in everything if math.isfinite(fit.log_bayes_factor) or not fit.has_estimate]
    figure = Plot((8, 0.9 + 0.3 * len(fits)), layout="constrained")
    axes = figure.add_subplot()
    axes.axvspan(-1, 1, color="#eeeeee")
    for k, fit in enumerate(fits):
        if not fit.has_estimate:
            continue
        colour = _GREY if fit in ranking.baselines else _COLOURS[0] if fit.status == "ok" else _COLOURS[2]
        axes.errorbar(
            fit.log_bayes_factor,
            -k,
            xerr=min(2 * fit.log_evidence_error, 1e6),
            fmt="o",
            color=colour,
            capsize=3,
            markersize=4,
        )
    axes.set_yticks(
        -np.arange(len(fits)), [_label(fit.name) + (" baseline" if fit in ranking.baselines else "") for fit in fits]
    )
    figures = [f"{evidence(fit)} ({standings.probability(ranking, fit)})".removesuffix(" (-)") for fit in fits]
    right = axes.secondary_yaxis("right")
    right.set_yticks(-np.arange(len(fits)), figures)
    axes.set_xscale("symlog", linthresh=10)
    factors = [0.0, *(fit.log_bayes_factor for fit in fits if fit.has_estimate)]
    axes.set_xlim(1.3 * min(factors) - 2, 1.3 * max(factors) + 2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(
        ylim=(0.5 - len(fits), 0.5),
        xlabel="ln Z less the leader's, with two errors; the grey band is too close to call",
    )
    return figure


@_styled
def observed_plot(fit: Fit) -> Figure:
    case = fit.case.subset(slice(None, None, math.ceil(fit.rows / _MOST_DOTS)))
    figure, panels = _panels(len(case.model.scored), 2, 3.9, 3.2)
    means, swayed = checked_means(fit, case.observations)
    caveat = _SWAYED if swayed.any() else ""
    for axes, (output, law), y, mean in zip(panels, case.model.scored, case.observed, means, strict=True):
        name = _label(output.name)
        if law.family.is_binary:
            bins = [rows for rows in np.array_split(np.argsort(mean), int(np.clip(len(y) // 15, 2, 10))) if len(rows)]
            x, share, sizes = np.array([(mean[rows].mean(), y[rows].mean(), len(rows)) for rows in bins]).T
            axes.errorbar(x, share, np.sqrt(x * (1 - x) / sizes), fmt="o", color=_COLOURS[0], capsize=2)
            axes.set(xlabel=f"predicted chance{caveat}", ylabel="share observed", title=f"Calibration of {name}")
        else:
            axes.plot(mean, y, "o", color=_COLOURS[0], markersize=3.5, alpha=0.7)
            axes.set(xlabel=f"predicted{caveat}", ylabel="observed", title=name)
        axes.plot(*[[min(y.min(), mean.min()), max(y.max(), mean.max())]] * 2, color=_GREY, linewidth=0.8)
    return figure


def _extent(variable: Variable, seen: Mapping[str, Array], theta: Mapping[str, Array]) -> tuple[float, float]:
    """The variable's range, or else that of its observed values, or else that of its terms."""
    values = seen.get(variable.name, np.empty(0))
    values = values[~np.isnan(values)] if np.isfinite(values).any() else _term_places(variable, theta)
    low, high = variable.range or (float(values.min()), float(values.max()))
    return (low, high) if low < high else (low - 1, high + 1)


def _term_places(variable: Variable, theta: Mapping[str, Array]) -> Array:
    places, widths = list[float](), [0.0]
    for term in _drawable(variable, theta):
        shape = term.value if isinstance(term.value, Shape) else Shape("singleton", (term.value,))
        for role, argument in zip(roles(shape.kind, len(shape.arguments)).values(), shape.arguments, strict=True):
            if role in (CORNER, END, CENTRE):
                places.extend(np.quantile(evaluate(argument, theta), [0.05, 0.95]))
            elif role == WIDTH:
                widths.append(float(np.median(evaluate(argument, theta))))
    margin = max(3 * max(widths), 0.1 * np.ptp(places))
    return np.array([min(places) - margin, max(places) + margin])


def _term(axes: Axes, variable: Variable, term: Term, x: Array, theta: dict[str, Array], colour: str) -> Any:
    if isinstance(term.value, Shape) and term.value.kind != "singleton":
        degrees = membership(variable, term.value, {name: values[:, None] for name, values in theta.items()})(x)
        low, high = np.quantile(np.atleast_2d(degrees), [0.05, 0.95], axis=0)
        middle = membership(variable, term.value, {name: np.median(values) for name, values in theta.items()})(x)
        axes.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
        return axes.plot(x, middle, color=colour)[0]
    place = term.value.arguments[0] if isinstance(term.value, Shape) else term.value
    low, middle, high = np.quantile(evaluate(place, theta), [0.05, 0.5, 0.95])
    axes.fill_between([low, high], 0, 1, color=colour, alpha=0.2, linewidth=0)
    return axes.plot([middle, middle], [0, 1], color=colour)[0]


@_styled
def terms_plot(fit: Fit) -> Figure | None:
    """Each variable's terms before and after fitting."""
    stages = {
        "before": draw(fit.case.model, 200, np.random.default_rng(0)),
        "after": dict(zip(fit.samples, posterior_draws(fit, 200).T, strict=True)),
    }
    return _terms_figure(fit.case.model, stages, fit.case.observations.values)


@_styled
def prior_terms_plot(model: Model) -> Figure | None:
    return _terms_figure(model, {"prior": draw(model, 200, np.random.default_rng(0))}, {})


def _terms_figure(model: Model, stages: dict[str, dict[str, Array]], seen: Mapping[str, Array]) -> Figure | None:
    """A panel for each variable and each set of draws: the terms at their median parameters, and a 90% band."""
    last = list(stages.values())[-1]
    variables = [v for v in (*model.inputs, *model.predicted) if _drawable(v, last)][: _MOST_PANELS // 2]
    if not variables:
        return None
    figure, panels = _panels(len(stages) * len(variables), len(stages), 4.0, 1.3)
    for k, variable in enumerate(variables):
        terms, x = _drawable(variable, last), np.linspace(*_extent(variable, seen, last), 81)
        for axes, (stage, theta) in zip(panels[len(stages) * k :], stages.items(), strict=False):
            lines = [_term(axes, variable, term, x, theta, _COLOURS[j % len(_COLOURS)]) for j, term in enumerate(terms)]
            axes.set(ylim=(0, 1.05), yticks=[])
            axes.set_title(f"{_label(variable.name, 22)}, {stage}", loc="left", y=1.0)
        names = [_label(term.name, 14 if term.anonymous else 8) for term in terms[:4]]
        axes.legend(
            lines[:4],
            names,
            loc="lower right",
            bbox_to_anchor=(1.04, 0.92),
            ncols=4,
            frameon=False,
            fontsize=7,
            handlelength=1,
            columnspacing=0.8,
            handletextpad=0.3,
        )
    return figure


def _drawable(variable: Variable, theta: Mapping[str, Array]) -> list[Term]:
    """Its shapes, and those of its conclusions that depend on no input."""
    terms = [term for term in variable.terms[:30] if term.value != MISSING]
    return [t for t in terms if isinstance(t.value, Shape) or theta.keys() >= set(references(t.value))]


def _at(fit: Fit, varied: dict[str, Array]) -> Observations:
    """Rows with these inputs, and the others at their medians."""
    seen, size = fit.case.observations, len(next(iter(varied.values())))
    medians = {name: np.full(size, np.sort(x)[len(seen.known(name)) // 2]) for name, x in seen.values.items()}
    return replace(seen, rows=np.arange(size), values=medians | varied)


def _sweep(fit: Fit, variable: Variable, points: int) -> Array:
    seen = fit.case.observations.known(variable.name)
    return np.unique(seen) if variable.levels else np.linspace(seen.min(), seen.max(), points)


@_styled
def response_plot(fit: Fit) -> Figure | None:
    """A curve for one input; for more, a surface over the two that move the prediction most."""
    case = fit.case
    inputs = [v for v in for_prediction(case.model).inputs if len(np.unique(case.observations.known(v.name))) > 1]
    if not inputs:
        return None
    inputs.sort(key=lambda v: -np.ptp(fitted_means(fit, _at(fit, {v.name: _sweep(fit, v, 9)}), 30)[0]))
    figure, (axes,) = _panels(1, 1, 4.1, 3.2)
    outcome = _label(case.model.scored[0][0].name)
    dots = case.subset(slice(None, None, math.ceil(fit.rows / _MOST_DOTS)))
    seen: Sequence[Array] = [dots.observations.values[variable.name] for variable in inputs]
    if len(inputs) == 1:
        x = _sweep(fit, inputs[0], 100)
        means = predictive(case, posterior_draws(fit, 400), _at(fit, {inputs[0].name: x})).means[0]
        axes.fill_between(x, *np.quantile(means, [0.05, 0.95], axis=0), color=_COLOURS[0], alpha=0.2, linewidth=0)
        axes.plot(x, means.mean(axis=0), color=_COLOURS[0])
        axes.plot(seen[0], dots.observed[0], ".", color="black", markersize=4)
        title = "Mean response" + (_SWAYED if is_swayed(means[None]).any() else ", with a 90% band")
        axes.set(xlabel=_label(inputs[0].name), ylabel=outcome, title=title)
        return figure
    across, up = np.meshgrid(*(_sweep(fit, variable, 25) for variable in inputs[:2]))
    grid = _at(fit, {inputs[0].name: across.ravel(), inputs[1].name: up.ravel()})
    (surface, *_), swayed = checked_means(fit, grid, 100)
    figure.colorbar(axes.contourf(across, up, surface.reshape(across.shape), 8, cmap="cividis"))
    axes.plot(seen[0], seen[1], "o", color="white", markeredgecolor="black", markeredgewidth=0.4, markersize=3)
    title = f"Mean {outcome}" + (", others at their medians" if len(inputs) > 2 else "")
    across_label = _label(inputs[0].name) + (_SWAYED if swayed.any() else "")
    axes.set(xlabel=across_label, ylabel=_label(inputs[1].name), title=title)
    return figure


@_styled
def posterior_plot(fit: Fit) -> Figure | None:
    names = list(fit.parameters)[:_MOST_PANELS]
    if not names:
        return None
    figure, panels = _panels(len(names), 5, 1.6, 1.1)
    for axes, name in zip(panels, names, strict=True):
        limits = tuple(weighted_quantiles(fit.samples[name], fit.weights, [0.002, 0.998]))
        axes.stairs(*np.histogram(fit.samples[name], 24, limits, weights=fit.weights), fill=True, color=_COLOURS[0])
        axes.set_title(_label(name, 24), fontsize=7.5, y=1.0)
        axes.tick_params(labelsize=7)
        axes.yaxis.set_visible(False)
        axes.spines.left.set_visible(False)
    return figure


OF_A_FIT: dict[str, Callable[[Fit], Figure | None]] = {
    "observed": observed_plot,
    "terms": terms_plot,
    "response": response_plot,
    "posterior": posterior_plot,
}
