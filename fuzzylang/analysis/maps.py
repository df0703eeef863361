"""Response surfaces over one or two fields, with where no rule fires, where rules conflict and where models differ."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from fuzzylang.analysis.fields import Cell, input_values, refusals
from fuzzylang.analysis.trace import NOISE
from fuzzylang.arrays import Array, Values
from fuzzylang.fitting.predictive import Predictive, Response, interval
from fuzzylang.model.parts import Output

_CELLS = 60_000  # Draws times cases in hand at once.
_OUTCOMES = 400
_STRONG = 0.5  # Rules clash if both are stronger than this, and conclude values over half the range apart.


@dataclass(frozen=True)
class Surface:
    """A prediction with its 90% interval and diagnostics for each case. All are NaN for a refused case."""

    value: Array
    error: Array  # Of the value, from its draws.
    low: Array
    high: Array
    silent: Array  # The share of the draws in which no rule fires.
    clash: Array  # The share in which rules contradict each other.
    scatter: Array  # The mean distance of an observation from the middle one.


def grid_cases(axes: Mapping[str, Sequence[Cell]], at: Mapping[str, Cell]) -> dict[str, Sequence[Cell]]:
    """A case for every combination of the axes' values, with the last axis changing fastest."""
    varied = dict(zip(axes, zip(*product(*axes.values()), strict=True), strict=True))
    return {**{key: [value] for key, value in at.items()}, **varied}


def surface(predictive: Predictive, output: Output, word: str | None, given: Mapping[str, Sequence[Cell]]) -> Surface:
    """The surface of the output's expected value, or of the probability of its class `word`."""
    cases, inputs = max(map(len, given.values())), input_values(predictive.model, given)
    refused = np.zeros(cases, bool)
    for where in refusals(predictive.model, inputs).values():
        refused |= where
    # A refused case is worked out as a copy of a sound one, so that it cannot spoil the others.
    sound = np.where(refused, refused.argmin(), np.arange(cases))
    inputs = {name: values[sound] if len(values) > 1 else values for name, values in inputs.items()}
    size = max(_CELLS // predictive.draws, 1)  # Every draw is used, so that a cell says what its case does.
    parts = [np.arange(cases)[start : start + size] for start in range(0, cases, size)]
    given_to = ({name: x[part] if len(x) > 1 else x for name, x in inputs.items()} for part in parts)
    layers = (
        _layers(predictive.approximately(own, len(part)), output, word)
        for own, part in zip(given_to, parts, strict=True)
    )
    return Surface(*np.where(refused, np.nan, np.hstack(list(layers))))


def _layers(response: Response, output: Output, word: str | None) -> Array:
    if word is None:
        draws = response.expected(output)
        value, outcomes = response.source.centre(draws), response.outcomes(output, _OUTCOMES)
        outcomes = draws if outcomes is None else outcomes
        scatter = np.abs(outcomes - np.median(outcomes, axis=0)).mean(axis=0)
    else:
        draws = response.distribution(output).chances()[..., output.words.index(word)]
        value = draws.mean(axis=0)
        scatter = np.sqrt(value * (1 - value))
    silent, clash = (
        (response.fired[output.name] == 0).mean(axis=0),
        np.broadcast_to(_clashes(response, output), draws.shape).mean(0),
    )
    return np.array(
        [value, response.source.error(draws, is_mean=word is not None), *interval(draws), silent, clash, scatter]
    )


def _clashes(response: Response, output: Output) -> Values:
    steps, shape = response.steps, response.fired[output.name].shape
    if not output.has_default or output.defuzzifier == "weighted_sum":  # The terms of a sum are not rivals.
        return False
    if output.is_fuzzy_set:
        node, terms = steps.nodes.fuzzy_sets[output.name], response.source.fuzzy_sets(shape[1])[output.name]
        centres = [terms.centre(name) for name in node.names]
        fired = zip(node.activations, steps.of(node.strengths), strict=True)
        concluded = [("", strength, centres[activation.term]) for activation, strength in fired]
    else:
        concluded = steps.weighed(output.name)
    least, most, lowest, highest = (np.full(shape, sign * np.inf) for sign in (1, -1, 1, -1))
    for _, strength, value in concluded:
        lowest, highest = np.fmin(lowest, value), np.fmax(highest, value)
        strong = np.where(strength > _STRONG, value, np.nan)
        least, most = np.fmin(least, strong), np.fmax(most, strong)
    width = output.range[1] - output.range[0] if output.range else highest.max(axis=1) - lowest.min(axis=1)
    return most - least > (0 if output.unordered else np.reshape(width, (-1, 1)) / 2)


def gaps(ours: Surface, theirs: Surface) -> Array:
    """How far two surfaces differ. A difference that their draws could account for is 0."""
    gap = np.abs(ours.value - theirs.value)
    return np.where(gap <= NOISE * np.hypot(ours.error, theirs.error) + 1e-9 * np.abs(ours.value), 0.0, gap)


def most_telling(ours: Surface, theirs: Surface) -> int | None:
    """The index of the case where two surfaces differ most relative to their predictive scatter. None if they agree."""
    gap = np.nan_to_num(gaps(ours, theirs))
    return int(np.nan_to_num(gap / (np.hypot(ours.scatter, theirs.scatter) + 1e-300)).argmax()) if gap.any() else None
