"""The hunt for cases that break an EXPECT. It tries them along lines, on which one input moves and the others stay.

An input's position counts its marks: the ends of its range, and each corner or threshold with a point just to either
side. A position thus stays on a learned threshold in every draw, and a narrow band is as likely as a wide one.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.graph.evaluation import evaluate, known_values
from fuzzylang.graph.fuzzy_sets import landmarks, roughly
from fuzzylang.model.expressions import Ref, references
from fuzzylang.model.parts import Condition, Expect, Join, Model, Otherwise, Variable, clauses
from fuzzylang.model.usage import ancestors, for_prediction, inputs_of

Theta = Mapping[str, float]
_MOST_CORNERS, _RANDOM, _KEPT, _AIMED = 10_000, 2000, 32, 4  # Lines.
_PILOTS = 8  # Draws that try every line. The others try the most promising.
_TRIES, _POINTS, _HALVINGS = 64, 40, 40
_MISSING = -1.0


@dataclass(frozen=True)
class Breach:
    """The case that is furthest from an expectation. It breaks it if its `excess` is above 0."""

    excess: float
    case: dict[str, float]
    value: float
    limit: float  # The bound, or the value at `earlier`.
    earlier: float | None  # Where on the line the subject had that value.


def worst_cases(model: Model, expected: Expect, draws: Sequence[Theta]) -> list[Breach]:
    """For each draw of the parameters, the worst case that was found."""
    hunt = _Hunt(model, expected, draws[0])
    lines, kept = hunt.everywhere(), [hunt.at_the_rules()]
    for theta in draws[:_PILOTS]:
        best = lines[:, np.argsort(-hunt.scores(lines, theta), kind="stable")[:_KEPT]]
        kept.append(hunt.climbed(best, theta)[:, : _KEPT // 2])
    lines = np.unique(np.hstack([*kept, lines[:, -2 * _KEPT :]]), axis=1)
    return [hunt.worst(lines, theta) for theta in draws]


def _parts(condition: Condition) -> Sequence[Condition]:
    return condition.operands if isinstance(condition, Join) and condition.connective == "and" else [condition]


class _Hunt:
    """Lines are arrays of positions, as free inputs by lines."""

    def __init__(self, model: Model, expected: Expect, theta: Theta) -> None:
        from fuzzylang.compiler.program import program_of  # Only a model that has expectations needs Numba for them.

        self._model, self._expected, self._theta, self._rng = model, expected, theta, np.random.default_rng(0)
        self._program, self._read = program_of(for_prediction(model)), ancestors(model, [expected.subject])
        inputs = [v for v in model.inputs if v.name in self._read | inputs_of(expected)]
        inputs.sort(key=lambda variable: variable.name != expected.along)
        # Inputs that are worked out from the same columns cannot vary apart.
        self._plain = {v.column.name: v.name for v in reversed(inputs) if isinstance(v.column, Ref)}
        self._tied = [v for v in inputs if self._is_tied(v)]
        self._computed = [
            v for v in (*self._tied, *model.derived) if v.terms and v.name in {*self._read, *inputs_of(expected)}
        ]
        feeding = ancestors(model, (v.name for v in self._computed)) | set(self._plain.values() if self._tied else ())
        free = [v for v in inputs if v not in self._tied]
        self._free = free if expected.along else sorted(free, key=lambda v: (bool(v.levels), v.name not in feeding))
        self._sizes = [len(self._marks(variable, theta)) for variable in self._free]
        is_rough = any(output.is_fuzzy_set and output.name in self._read for output in model.outputs)
        self._tolerance = 2e-6 if is_rough else 1e-11  # Of the subject's size.

    def _is_tied(self, variable: Variable) -> bool:
        is_own = variable.name in (*self._plain.values(), self._expected.along) or bool(variable.levels)
        return not is_own and self._plain.keys() >= set(references(variable.column))

    def _marks(self, variable: Variable, theta: Theta) -> Array:
        if variable.levels:
            return np.arange(len(variable.levels), dtype=float)
        assert variable.range
        (low, high), corners = variable.range, np.array(landmarks(variable, theta), dtype=float)
        is_fixed = not ancestors(self._model, [variable.name]) - {variable.name}
        step = 10.0 ** (math.floor(math.log10(high - low)) - 5)
        marks = np.clip([low, high, *corners, *corners - step, *corners + step], low, high)
        return np.unique(marks) if is_fixed else np.sort(marks)

    def _drawn(self, k: int, shape: tuple[int, ...]) -> Array:
        variable, rng = self._free[k], self._rng
        marks = rng.integers(-variable.optional, self._sizes[k], shape)
        is_between = (rng.random(shape) < 0.4) & (not variable.levels)
        return np.where(is_between, rng.uniform(0, self._sizes[k] - 1, shape), marks)

    def _random(self, lines: int) -> Array:
        return np.array([self._drawn(k, (lines,)) for k in range(len(self._free))]).reshape(-1, lines)

    def everywhere(self) -> Array:
        """Every combination of marks, if they are few enough, and then random lines that meet WHEN."""
        marks = [range(-v.optional, size) for v, size in zip(self._free[1:], self._sizes[1:], strict=True)]
        corners = list(product([0], *marks)) if self._free and math.prod(map(len, marks)) <= _MOST_CORNERS else []
        drawn = self._aimed(self._random(_RANDOM), _parts(self._expected.when))
        return np.hstack([np.transpose(corners), drawn]) if corners else drawn

    def at_the_rules(self) -> Array:
        """A few lines through where each rule fires most."""
        rules = (r for r in self._model.rules if any(c.variable in self._read for c in r.consequents))
        conditions = (rule.condition for rule in rules if not isinstance(rule.condition, Otherwise))
        aims = [(*_parts(condition), *_parts(self._expected.when)) for condition in conditions]
        return np.hstack([self._aimed(self._random(_AIMED), parts) for parts in aims or [()]])

    def _aimed(self, lines: Array, parts: Sequence[Condition]) -> Array:
        """The lines with the inputs of each part drawn again, until as many parts as possible hold."""
        for part in parts:
            read, tries = (
                ancestors(self._model, (c.variable for c in clauses(part))),
                np.repeat(lines[..., None], _TRIES, 2),
            )
            read |= set(self._plain.values()) if any(v.name in read for v in self._tied) else set()
            for k in (k for k, variable in enumerate(self._free) if variable.name in read):
                tries[k, :, 1:] = self._drawn(k, (lines.shape[1], _TRIES - 1))
            evaluation = roughly(self._model, self._cases(self._inputs(tries, self._theta), self._theta))
            held = np.reshape(
                sum(evaluation.of(map(evaluation.nodes.truth, parts)), np.zeros(tries[0].size)), (-1, _TRIES)
            )
            lines = tries[:, np.arange(len(held)), held.argmax(axis=1)]
        return lines

    def climbed(self, lines: Array, theta: Theta) -> Array:
        """The lines, worst first, after each input has been moved wherever that makes them worse."""
        scores = self.scores(lines, theta)
        for k in [*range(1, len(self._free))] * 4:
            moved = lines.copy()
            moved[k] = self._drawn(k, moved[k].shape)
            found = self.scores(moved, theta)
            lines, scores = np.where(found > scores, moved, lines), np.maximum(found, scores)
        return lines[:, np.argsort(-scores, kind="stable")]

    def _inputs(self, positions: Sequence[Array] | Array, theta: Theta) -> list[Array]:
        def value(variable: Variable, at: Array) -> Array:
            marks = self._marks(variable, theta)
            return np.where(at == _MISSING, np.nan, np.interp(at, range(len(marks)), marks))

        return list(map(value, self._free, positions))

    def _cases(self, inputs: Sequence[Array], theta: Theta) -> dict[str, Values]:
        """Every parameter, and every input as a flat array."""
        given = {v.name: x.ravel() for v, x in zip(self._free, np.broadcast_arrays(*inputs), strict=True)}
        columns = {header: given[name] for header, name in self._plain.items() if name in given}
        given |= {variable.name: evaluate(variable.column, columns) for variable in self._tied}
        size = len(next(iter(given.values()), [0]))
        return {v.name: np.full(size, (v.range or [0.0])[0]) for v in self._model.inputs} | given | {**theta}

    def _crossings(self, x: Array, others: Sequence[Array], theta: Theta) -> Iterator[Array]:
        """For each line, points on both sides of where a computed value first passes each of its corners."""
        for variable in self._computed:
            corners = np.array(landmarks(variable, theta), dtype=float)[:, None, None]

            def is_above(at: Array, name: str = variable.name, corners: Array = corners) -> Values:
                evaluation = roughly(self._model, self._cases([at, *others], theta))
                values = np.broadcast_to(evaluation.of([evaluation.nodes.values[name]])[0], at.size)
                return values.reshape(at.shape) > corners

            first = np.abs(np.diff(1 * (sides := is_above(x)))).argmax(axis=2)[..., None]
            low, high, side = x[0][first], x[0][first + 1], np.take_along_axis(sides, first, 2)
            for _ in range(_HALVINGS):
                is_same = is_above(middle := (low + high) / 2) == side
                low, high = np.where(is_same, middle, low), np.where(is_same, high, middle)
            yield from (*low, *high)

    def _along(self, lines: Array, theta: Theta) -> list[Array]:
        """Each free input, as lines by points. The first runs along the line, and the others stay put."""
        if not self._free:
            return []
        axis, last = self._free[0], self._sizes[0] - 1
        steps = np.linspace(0, last, last * (1 if axis.levels else max(_POINTS // last, 2)) + 1)
        x, *others = self._inputs([np.tile(steps, (lines.shape[1], 1)), *lines[1:, :, None]], theta)
        x = np.sort(np.hstack([x, *(() if axis.levels else self._crossings(x, others, theta))]), axis=1)
        tries_missing = axis.optional and not self._expected.along
        return [np.pad(x, ((0, 0), (0, tries_missing)), constant_values=np.nan), *others]

    def _subject(self, cases: dict[str, Values], theta: Theta, size: int) -> Array:
        """The subject's value in each case, or NaN where the expectation does not apply."""
        expected, predicting = self._expected, self._program.model
        vector = np.array([[theta[name] for name in predicting.parameter_names]], dtype=float)
        outputs, _ = self._program.outputs(vector, np.reshape([cases[v.name] for v in predicting.inputs], (-1, size)))
        y = outputs[[output.name for output in predicting.predicted].index(expected.subject), 0]
        evaluation = roughly(self._model, cases)
        is_met = evaluation.of([evaluation.nodes.truth(expected.when)])[0] > 0.5
        for variable in (v for v in self._tied if v.range and not v.clamp):
            is_met = is_met & (np.clip(cases[variable.name], *variable.range or ()) == cases[variable.name])
        return np.where(is_met, y, np.nan)

    def _limits(self, cases: dict[str, Values], y: Array) -> list[tuple[str, Array]]:
        """Each relation that `y` must have, with its limit. For a direction, that is the extreme so far on the line."""
        expected = self._expected
        if expected.along:
            return [(">=", np.fmax.accumulate(y, 1)) if expected.direction > 0 else ("<=", np.fmin.accumulate(y, 1))]
        known = known_values(self._model, {}, cases)
        return [(r, np.broadcast_to(evaluate(e, known), y.size).reshape(y.shape)) for r, e in expected.bounds]

    def _tried(self, lines: Array, theta: Theta) -> tuple[dict[str, Values], Array, Array, Array]:
        """The cases, and as lines by points the subject, its limit, and how far it is past that."""
        inputs = self._along(lines, theta)
        cases, shape = self._cases(inputs, theta), inputs[0].shape if inputs else (1, 1)
        y = self._subject(cases, theta, math.prod(shape)).reshape(shape)
        limits, margin = self._limits(cases, y), self._tolerance * np.nanmax(np.abs(y), initial=0)
        with np.errstate(invalid="ignore"):  # Rounding breaks nothing, and to touch a strict bound does.
            past = [(limit - y) * (1 if r[0] == ">" else -1) + (-margin if r[1:] else 1e-300) for r, limit in limits]
        excess = np.nan_to_num(past, nan=-np.inf, posinf=np.inf, neginf=-np.inf)
        return cases, y, np.choose(excess.argmax(axis=0), [limit for _, limit in limits]), excess.max(axis=0)

    def scores(self, lines: Array, theta: Theta) -> Array:
        return np.broadcast_to(self._tried(lines, theta)[3].max(axis=1), lines.shape[1])

    def worst(self, lines: Array, theta: Theta) -> Breach:
        cases, y, limits, excess = self._tried(lines, theta)
        line, point = divmod(at := int(excess.argmax()), y.shape[1])
        case, earlier = {v.name: float(cases[v.name][at]) for v in (*self._free, *self._tied)}, None
        if self._expected.along and excess[line, point] > 0:
            before = np.flatnonzero(y[line, :point] == limits[line, point])[-1]
            earlier = float(cases[self._expected.along][at - point + before])
        return Breach(float(excess[line, point]), case, float(y[line, point]), float(limits[line, point]), earlier)
