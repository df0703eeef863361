"""Plots of a ranking, of the evidence as rows arrive, and of a fit's membership functions and parameters."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fuzzylang.analysis.sequence import EvidenceSequence
from fuzzylang.arrays import Array
from fuzzylang.comparison.number_format import evidence, percent
from fuzzylang.comparison.ranking import Ranking
from fuzzylang.fitting.fit import Fit, weighted_quantiles
from fuzzylang.graph.evaluation import evaluate, membership
from fuzzylang.graph.priors import draw
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import Model, Term, Variable
from fuzzylang.model.shapes import CENTRE, CORNER, END, MISSING, WIDTH, Shape, roles
from fuzzylang.reporting.canvas import (
    COLOURS,
    GREY,
    Plot,
    colour,
    dashes,
    legend,
    panel_grid,
    shortened,
    styled,
)
from fuzzylang.reporting.response_plots import response_plot
from fuzzylang.reporting.validation_plots import inputs_plot, observed_plot, validation_plot

_MOST_PANELS = 24
_LINEAR = 10  # A scale of ln Z is linear this far from 0...
_BENDS = 30  # ...and all the way, unless it must reach beyond this.


@styled
def ranking_plot(ranking: Ranking) -> Figure:
    everything = (*ranking.models, *ranking.baselines)
    fits = [fit for fit in everything if math.isfinite(fit.log_bayes_factor) or not fit.has_estimate]
    figure = Plot((8, 1.0 + 0.3 * len(fits)), layout="constrained")
    axes = figure.add_subplot()
    axes.axvspan(-1, 1, color="#eeeeee")
    for k, fit in enumerate(fits):
        if not fit.has_estimate:
            continue
        shade = GREY if fit in ranking.baselines else COLOURS[0] if fit.status == "ok" else COLOURS[2]
        axes.errorbar(
            fit.log_bayes_factor,
            -k,
            xerr=min(2 * fit.log_evidence_error, 1e6),
            fmt="o",
            color=shade,
            capsize=3,
            markersize=4,
        )
    axes.set_yticks(
        -np.arange(len(fits)), [shortened(fit.name) + (" baseline" if fit in ranking.baselines else "") for fit in fits]
    )
    figures = [f"{evidence(fit)} ({percent(fit.probability)})".removesuffix(" (-)") for fit in fits]
    right = axes.secondary_yaxis("right")
    right.set_yticks(-np.arange(len(fits)), figures)
    factors = [0.0, *(fit.log_bayes_factor for fit in fits if fit.has_estimate)]
    reach = max(map(abs, factors))
    if reach > _BENDS:
        axes.set_xscale("symlog", linthresh=_LINEAR)
        axes.set_xticks(_round_ticks(np.array(factors)))
        for edge in (-_LINEAR, _LINEAR):
            axes.axvline(edge, color=GREY, linestyle=":", linewidth=0.8)
    axes.set_xlim(1.3 * min(factors) - 2, 1.3 * max(factors) + 2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(
        ylim=(0.5 - len(fits), 0.5),
        xlabel="ln Z less the leader's, with two errors; the grey band is too close to call" + _scale_note(reach),
    )
    return figure


def _round_ticks(values: Array) -> list[float]:
    """For a scale that is linear near 0 and logarithmic beyond."""
    decades = math.ceil(math.log10(np.abs(values).max() / _LINEAR))
    steps = (1, 2, 5) if decades <= 1 else (1, 3) if decades <= 3 else (1,)
    sizes = [
        _LINEAR / 2,
        *(_LINEAR * step * 10.0**k for k in range(0, decades + 1, 1 + decades // 7) for step in steps),
    ]
    return [
        0.0,
        *(tick for size in sizes for tick in (-size, size) if 1.3 * values.min() <= tick <= 1.3 * values.max()),
    ]


def _scale_note(reach: float) -> str:
    return f"\nthe scale is linear within ±{_LINEAR}, and logarithmic beyond the dotted line" if reach > _BENDS else ""


@styled
def sequence_plot(sequence: EvidenceSequence) -> Figure:
    """Each model against the one that ends with the highest evidence, above a strip that shows who led."""
    names, evidences = list(sequence.log_evidences), np.array(list(sequence.log_evidences.values()))
    rows, winner = np.array(sequence.rows), int(evidences[:, -1].argmax())
    behind = evidences - evidences[winner]
    figure = Plot((8, 3.8), layout="constrained")
    axes, strip = figure.subplots(2, sharex=True, height_ratios=(14, 1))
    axes.axhspan(-1, 1, color="#eeeeee")
    lines = []
    for k, values in enumerate(behind):
        known = np.isfinite(values)
        lines += axes.plot(
            rows[known], values[known], dashes(k), color=colour(k), marker="" if known.sum() > 30 else "."
        )
    reach = float(np.abs(behind[np.isfinite(behind)]).max())
    if reach > _BENDS:
        axes.set_yscale("symlog", linthresh=_LINEAR, linscale=2)
        axes.set_yticks(_round_ticks(behind[np.isfinite(behind)]))
        axes.yaxis.set_major_formatter("{x:g}")
        for edge in (edge for edge in (-_LINEAR, _LINEAR) if (behind / edge > 1).any()):
            axes.axhline(edge, color=GREY, linestyle=":", linewidth=0.8)
    legend(axes, lines, names)
    axes.set(ylabel=f"ln Z less that of {shortened(names[winner], 22)}")
    axes.set_title("The highest line leads; the grey band is too close to call" + _scale_note(reach), loc="left")
    led = [(row, name) for row, name in zip(sequence.rows, sequence.leaders, strict=True) if name is not None]
    starts = np.array([led[0][0], *(row for row, _ in led[:-1])])
    shades = [colour(names.index(name)) for _, name in led]
    strip.barh(0, np.array([row for row, _ in led]) - starts, left=starts, color=shades, linewidth=0, snap=False)
    ticks = np.unique(np.linspace(0, len(rows) - 1, 6).round().astype(int))
    strip.set_xticks(rows[ticks], [f"{shortened(sequence.values[k], 19)}\n{rows[k]:,} rows" for k in ticks])
    strip.set_yticks([0], ["leader"])
    strip.set_xlabel(shortened(sequence.column))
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


def _term(axes: Axes, variable: Variable, term: Term, x: Array, theta: Mapping[str, Array], shade: str) -> Any:
    if isinstance(term.value, Shape) and term.value.kind != "singleton":
        degrees = membership(variable, term.value, {name: values[:, None] for name, values in theta.items()})(x)
        low, high = np.quantile(np.atleast_2d(degrees), [0.05, 0.95], axis=0)
        middle = membership(variable, term.value, {name: np.median(values) for name, values in theta.items()})(x)
        axes.fill_between(x, low, high, color=shade, alpha=0.2, linewidth=0)
        return axes.plot(x, middle, color=shade)[0]
    place = term.value.arguments[0] if isinstance(term.value, Shape) else term.value
    low, middle, high = np.quantile(evaluate(place, theta), [0.05, 0.5, 0.95])
    axes.fill_between([low, high], 0, 1, color=shade, alpha=0.2, linewidth=0)
    return axes.plot([middle, middle], [0, 1], color=shade)[0]


@styled
def terms_plot(fit: Fit) -> Figure | None:
    """Each variable's terms before and after fitting."""
    stages = {
        "before": draw(fit.model, 200, np.random.default_rng(0)),
        "after": fit.predictive(200).theta,
    }
    return _terms_figure(fit.model, stages, fit.bound.observations.values)


@styled
def prior_terms_plot(model: Model) -> Figure | None:
    return _terms_figure(model, {"prior": draw(model, 200, np.random.default_rng(0))}, {})


def _terms_figure(model: Model, stages: Mapping[str, Mapping[str, Array]], seen: Mapping[str, Array]) -> Figure | None:
    """A panel for each variable and each set of draws: the terms at their median parameters, and a 90% band."""
    last = list(stages.values())[-1]
    variables = [v for v in (*model.inputs, *model.predicted) if _drawable(v, last) and not _is_words(v)]
    variables = variables[: _MOST_PANELS // 2]
    if not variables:
        return None
    links = {output.name: f" ({law.link})" for output, law in model.scored if law.link != "identity"}
    figure, panels = panel_grid(len(stages) * len(variables), len(stages), 4.0, 1.3)
    for k, variable in enumerate(variables):
        terms, x = _drawable(variable, last), np.linspace(*_extent(variable, seen, last), 81)
        for axes, (stage, theta) in zip(panels[len(stages) * k :], stages.items(), strict=False):
            lines = [_term(axes, variable, term, x, theta, colour(j)) for j, term in enumerate(terms)]
            axes.set(ylim=(0, 1.05), yticks=[])
            if variable.levels and variable in model.inputs:
                axes.set_xticks(range(len(variable.levels)), [shortened(word, 10) for word in variable.levels])
            axes.set_title(f"{shortened(variable.name, 22)}{links.get(variable.name, '')}, {stage}", loc="left", y=1.0)
        names = [shortened(term.name, 14 if term.anonymous else 8) for term in terms[:4]]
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


def _is_words(variable: Variable) -> bool:
    """Whether the variable's terms only name its levels or categories, so that there is no shape to plot."""
    return variable.unordered or (
        bool(variable.levels) and all(t.anonymous or t.name in variable.levels for t in variable.terms)
    )


def _drawable(variable: Variable, theta: Mapping[str, Array]) -> list[Term]:
    """The variable's terms that can be plotted: membership functions, and conclusions that depend on no input."""
    terms = [term for term in variable.terms[:30] if term.value != MISSING]
    return [t for t in terms if isinstance(t.value, Shape) or theta.keys() >= set(references(t.value))]


@styled
def posterior_plot(fit: Fit) -> Figure | None:
    names = list(fit.parameters)[:_MOST_PANELS]
    if not names:
        return None
    figure, panels = panel_grid(len(names), 5, 1.6, 1.1)
    for axes, name in zip(panels, names, strict=True):
        limits = tuple(weighted_quantiles(fit.samples[name], fit.weights, [0.002, 0.998]))
        axes.stairs(*np.histogram(fit.samples[name], 24, limits, weights=fit.weights), fill=True, color=COLOURS[0])
        axes.set_title(shortened(name, 24), fontsize=7.5, y=1.0)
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
OF_CALIBRATIONS = {"validation": validation_plot, "inputs": inputs_plot}
