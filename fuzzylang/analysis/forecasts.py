"""Draws of what will be observed on some rows, from several models, in the words and the order of the first."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fuzzylang.analysis.outcome_kinds import Quantity
from fuzzylang.arrays import Array, Values
from fuzzylang.data.labels import place
from fuzzylang.data.observations import Observations
from fuzzylang.data.table import fold
from fuzzylang.diagnostics import FuzzylangError, error, number, rows_phrase
from fuzzylang.fitting.cases import Case, Counterpart, counterparts
from fuzzylang.fitting.predictive import Predictive, Response
from fuzzylang.model.expressions import references
from fuzzylang.model.families import COUNTS
from fuzzylang.model.parts import Likelihood, Output


@dataclass(frozen=True)
class Forecast:
    """Of one output."""

    output: Output
    law: Likelihood
    quantities: dict[str, Quantity]  # By word. The output's own value is under "".
    events: dict[str, Array]  # The chances of a zero, and of passing some values.


def has_tails(law: Likelihood) -> bool:
    return not law.family.has_words and law.family.log_tail is not None


def forecasts(
    models: Sequence[Predictive],
    observations: Sequence[Observations],
    beyond: Sequence[float],
    rng: np.random.Generator,
) -> tuple[list[Forecast], Array]:
    """Also, for each row, the share of the draws in which rules fire."""
    leader, parts, covered = models[0].fitted, [], []
    for predictive, seen in zip(models, observations, strict=True):
        assert leader and predictive.fitted
        made = predictive.on_rows(seen)
        means = _finite_means(made)
        outcomes, twins = made.sample(rng), counterparts(leader, predictive.fitted)
        assert twins is not None
        parts.append([_forecast(leader, k, made, twin, means, outcomes, beyond) for k, twin in enumerate(twins)])
        covered.append(made.covered)
    return [_mixed(each) for each in zip(*parts, strict=True)], np.concatenate(covered).mean(axis=0)


def _finite_means(made: Response) -> Array:
    means, seen = made.means, made.seen
    undefined = ~np.isfinite(means).all(axis=(0, 1))
    if any(law.family.support.is_discrete for _, law in made.model.scored):
        undefined |= (np.abs(means) > 1e18).any(axis=(0, 1))  # NumPy cannot draw such counts.
    if undefined.any():
        message = f"{made.model.name} has no finite prediction in {rows_phrase(seen.rows[undefined].tolist())}"
        raise FuzzylangError(error(message, seen.source, "those inputs are outside what its formula can take"))
    return means


def _forecast(
    leader: Case, k: int, made: Response, twin: Counterpart, means: Array, outcomes: Array, beyond: Sequence[float]
) -> Forecast:
    (output, law), (their_output, their_law) = leader.model.scored[k], made.model.scored[twin.index]
    theirs = made.scored[twin.index]
    if law.family.has_words:
        size = (their_law if their_law.family.has_words else law).classes or 2
        words = _words(output, their_output, twin, size)
        if their_law.family.has_words:
            chances = np.moveaxis(theirs.chances(), -1, 0)
        else:
            chances = np.array([theirs.chance_of(code) for code in range(size)])
        found = {word: Quantity(chances[j], 1.0 * (outcomes[twin.index] == j)) for j, word in enumerate(words)}
        return Forecast(output, law, {word: q for word, q in found.items() if word is not None}, {})

    def chance_beyond(value: float) -> Values:
        return theirs.chance_beyond(value) if twin.mirror is None else 1 - theirs.chance_beyond(twin.mirror - value)

    events = {"zero": theirs.chance_of(0)} if law.zeros is not None or law.family.support == COUNTS else {}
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
