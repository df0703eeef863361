"""Draws of what will be observed on some rows, from several models, in the words and the order of the first."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.data.labels import place
from fuzzylang.data.observations import Observations
from fuzzylang.data.table import fold
from fuzzylang.diagnostics import FuzzylangError, error, number, rows_phrase
from fuzzylang.fitting.cases import Case, Counterpart, counterparts
from fuzzylang.fitting.fit import Fit, posterior_draws
from fuzzylang.fitting.predictive import Predictive, predictive, row_chunks, weighted_draws
from fuzzylang.interpreter.likelihoods import log_density
from fuzzylang.model.expressions import references
from fuzzylang.model.families import COUNTS
from fuzzylang.model.parts import Likelihood, Output


@dataclass(frozen=True)
class Quantity:
    """A number that each row will have. A class is one too: 1 where the row falls in it. Arrays are draws by rows."""

    means: Array
    outcomes: Array


@dataclass(frozen=True)
class Forecast:
    """Of one output."""

    output: Output
    law: Likelihood
    quantities: dict[str, Quantity]  # By word. The output's own value is under "".
    events: dict[str, Array]  # The chances of a zero, and of passing some values.


def has_words(law: Likelihood) -> bool:
    return law.family.has_classes or law.family.is_binary


def has_tails(law: Likelihood) -> bool:
    return not has_words(law) and law.family.tails is not None


def forecasts(
    shares: Mapping[Fit, int], observations: Sequence[Observations], beyond: Sequence[float], rng: np.random.Generator
) -> tuple[list[Forecast], Array]:
    """From so many draws of each fit. Also, for each row, the share of the draws in which rules fire."""
    leader, parts, covered = next(iter(shares)).case, [], []
    for (fit, draws), seen in zip(shares.items(), observations, strict=True):
        made = predictive(fit.case, posterior_draws(fit, draws), seen)
        means = _finite_means(made)
        outcomes, twins = made.observe(rng), counterparts(leader, fit.case)
        assert twins is not None
        parts.append([_forecast(leader, k, made, twin, means, outcomes, beyond) for k, twin in enumerate(twins)])
        covered.append(made.covered)
    return [_mixed(each) for each in zip(*parts, strict=True)], np.concatenate(covered).mean(axis=0)


def _finite_means(made: Predictive) -> Array:
    means, seen = made.means, made.seen
    undefined = ~np.isfinite(means).all(axis=(0, 1))
    if any(law.family.support.is_discrete for _, law in made.model.scored):
        undefined |= (np.abs(means) > 1e18).any(axis=(0, 1))  # NumPy cannot draw such counts.
    if undefined.any():
        message = f"{made.model.name} has no finite prediction in {rows_phrase(seen.rows[undefined].tolist())}"
        raise FuzzylangError(error(message, seen.source, "those inputs are outside what its formula can take"))
    return means


def _forecast(
    leader: Case, k: int, made: Predictive, twin: Counterpart, means: Array, outcomes: Array, beyond: Sequence[float]
) -> Forecast:
    (output, law), (their_output, their_law) = leader.model.scored[k], made.model.scored[twin.index]

    def chance_of(value: int) -> Array:
        return np.asarray(np.exp(log_density(their_law, float(value), made.outputs[twin.index], made.values)))

    if has_words(law):
        size = (their_law.classes or 2) if has_words(their_law) else (law.classes or 2)
        words = _words(output, their_output, twin, size)
        if has_words(their_law):
            chances = np.moveaxis(made.chances(twin.index), -1, 0)
        else:
            chances = np.array([chance_of(code) for code in range(size)])
        found = {word: Quantity(chances[j], 1.0 * (outcomes[twin.index] == j)) for j, word in enumerate(words)}
        return Forecast(output, law, {word: q for word, q in found.items() if word is not None}, {})

    def chance_beyond(value: float) -> Array:
        if their_law.family.tails is None:  # Words, which the leader takes for counts.
            return made.chances(twin.index) @ (np.arange(their_law.classes or 2) > value)
        if twin.mirror is None:
            return made.chance_beyond(twin.index, value)
        return 1 - made.chance_beyond(twin.index, twin.mirror - value)

    events = {"zero": made.zero_chance(twin.index)} if law.zeros is not None or law.family.support == COUNTS else {}
    events |= {f"beyond_{number(value, 15)}": chance_beyond(value) for value in beyond}
    return Forecast(output, law, {"": Quantity(twin.translated(means), twin.translated(outcomes))}, events)


def _words(ours: Output, theirs: Output, twin: Counterpart, size: int) -> list[str | None]:
    """What we call each of their classes. Of a plain yes or no, the yes is "" and the no has no name."""
    columns = {tuple(map(fold, references(output.column))) for output in (ours, theirs)}
    places = [place(word, ours.levels) for word in theirs.levels]
    if len(columns) == 1 and any(k is not None for k in places):
        return [word if k is None else ours.levels[k] for word, k in zip(theirs.levels[:size], places, strict=False)]
    names = dict(enumerate(ours.levels)) or {1: ""}
    return [names.get(int(code)) for code in replace(twin, index=0).translated(np.arange(size, dtype=float)[None])]


def _mixed(parts: Sequence[Forecast]) -> Forecast:
    """A model gives no chance to a word that it does not have."""
    quantities = {}
    for word in dict.fromkeys(word for part in parts for word in part.quantities):
        zeros = (np.zeros(next(iter(part.quantities.values())).means.shape) for part in parts)
        each = [part.quantities.get(word, Quantity(none, none)) for part, none in zip(parts, zeros, strict=True)]
        quantities[word] = Quantity(np.vstack([q.means for q in each]), np.vstack([q.outcomes for q in each]))
    events = {name: np.vstack([part.events[name] for part in parts]) for name in parts[0].events}
    return replace(parts[0], quantities=quantities, events=events)


def mean_chances(fit: Fit, seen: Observations, k: int, draws: int = 400) -> Values:
    """Rows by classes of the k-th scored output, averaged over the posterior."""
    thetas, weights = weighted_draws(fit, draws)
    chunks = row_chunks(len(seen.rows), draws * (fit.case.model.scored[k][1].classes or 2))
    return np.vstack(
        [np.tensordot(weights, predictive(fit.case, thetas, seen.subset(c)).chances(k), 1) for c in chunks]
    )
