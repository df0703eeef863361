"""Nested sampling: our compiled sampler, which explores the posterior for later stages, and a wrapper of nestle."""

import contextlib
import math
import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import nestle
import numpy as np
from numba import types
from scipy import special

from fuzzylang.arrays import Array
from fuzzylang.native import INTEGER, MATRIX, VECTOR, allocating, cached, helper
from fuzzylang.sampling import multistart
from fuzzylang.sampling.interface import IMPOSSIBLE, Control, Data, Evidence, LogDensity, NestedRun, Problem, generator
from fuzzylang.sampling.signatures import DATA, DENSITY, GENERATOR
from fuzzylang.sampling.slices import assign, pick, slice_step, standard_normal
from fuzzylang.sampling.weights import nested_evidence

_LEFT_OVER = math.log(0.02)  # Stop when the live points hold this share of the evidence...
_SHALLOWEST = -8.0  # ...but look this deep in any case, for a peak on a plateau.
_HOPELESS = -60.0  # Give up here if no point has been possible.


@helper
def _log_add(a: float, b: float) -> float:
    return max(a, b) + math.log1p(math.exp(-abs(a - b)))


@helper
def _rank(points: Array, sorted_so_far: int, spare: Array) -> None:
    """Sort the points best first. A row is a point, the deaths before its birth, its log density and a tie-breaker."""
    for k in range(sorted_so_far, points.shape[0]):
        assign(spare, points[k])
        at = k
        while at and (points[at - 1, -2], points[at - 1, -1]) < (spare[-2], spare[-1]):
            for j in range(spare.shape[0]):
                points[at, j] = points[at - 1, j]
            at -= 1
        assign(points[at], spare)


@allocating
def _append(history: Array, length: int, row: Array) -> Array:
    if length == history.shape[0]:
        longer = np.empty((2 * length, history.shape[1]))
        for k in range(length):
            assign(longer[k], history[k])
        history = longer
    assign(history[length], row)
    return history


@cached(
    types.Tuple((MATRIX, INTEGER, INTEGER))(DENSITY, DATA, INTEGER, INTEGER, INTEGER, INTEGER, GENERATOR, VECTOR),
    allocates=True,
)
def _run(
    log_density: LogDensity,
    data: Data,
    dimensions: int,
    live: int,
    kept: int,
    steps: int,
    rng: np.random.Generator,
    stop: Array,
) -> tuple[Array, int, int]:
    """The dead points followed by the last live ones, how many were live, and the number of calls."""
    points, state, spare = np.empty((live, dimensions + 3)), np.empty((2, dimensions)), np.empty(dimensions + 3)
    history, length, calls = np.empty((16 * live, dimensions + 3)), 0, 0
    for k in range(live):
        for j in range(dimensions):
            points[k, j] = state[0, j] = standard_normal(rng)
        points[k, -2] = IMPOSSIBLE if k and stop[0] else log_density(state[0], data)
        points[k, -3], points[k, -1], calls = 0.0, -math.log1p(-rng.random()), calls + 1
    _rank(points, 1, spare)
    log_volume, log_evidence, alive = 0.0, -1e308, live
    while not stop[0]:
        # Remove the worst together, counting the live points down, and only then refill.
        for k in range(live - 1, kept - 1, -1):
            log_evidence = _log_add(log_evidence, points[k, -2] + log_volume - math.log(k + 1.5))
            log_volume -= 1.0 / (k + 1)
            history, length = _append(history, length, points[k]), length + 1
        left_over = -1e308
        for k in range(kept):
            left_over = _log_add(left_over, points[k, -2] + log_volume - math.log(kept))
        alive = kept
        if points[0, -2] <= IMPOSSIBLE:
            if log_volume < _HOPELESS * (1.0 if points[0, -2] > points[kept, -2] else 0.2):
                break
        elif log_volume < _SHALLOWEST and (left_over <= log_evidence + _LEFT_OVER or log_volume < -40.0 * dimensions):
            break
        floor, floor_label = points[kept, -2], points[kept, -1]
        above_floor = np.nextafter(floor, math.inf)
        for k in range(kept, live):
            parent = pick(rng, kept)
            assign(state[0], points[parent, :dimensions])
            log_likelihood, label = points[parent, -2], points[parent, -1]
            for _ in range(steps):
                if stop[0]:
                    break
                least = floor if label > floor_label else above_floor
                log_likelihood, used = slice_step(
                    log_density, data, state, log_likelihood, least, points, kept, parent, rng
                )
                label = -math.log1p(-rng.random()) + (floor_label if log_likelihood == floor else 0.0)
                calls += used
            assign(points[k], state[0])
            points[k, -3], points[k, -2], points[k, -1] = length, log_likelihood, label
        _rank(points, kept, spare)
        alive = live
    for k in range(alive - 1, -1, -1):
        history, length = _append(history, length, points[k]), length + 1
    return history[:length], alive, calls


def nested_run(problem: Problem, live: int, steps: int, rng: np.random.Generator, control: Control) -> Evidence:
    kept = live - live // 4
    data = problem.own_data()
    history, alive, calls = _run(problem.log_density, data, problem.dimensions, live, kept, steps, rng, control.signal)
    live_counts = np.resize(np.arange(live, kept, -1.0), len(history) - alive)
    return nested_evidence(
        NestedRun(history[:, :-3], history[:, -2], history[:, -3].astype(int)), live_counts, alive, calls
    )


# A new point that takes more proposals than this means that the ellipsoids have lost the contour.
_MOST_PROPOSALS = 200_000
_CUBE_EDGE = 7.3  # Beyond this normal score, too few floating-point numbers are left below 1.


class _CutShort(Exception):
    pass


class _WatchedRandomState(np.random.RandomState):
    """A random state that can abort nestle. It is the one hook that every proposal passes, even one rejected unseen."""

    control: Control
    proposals = 0

    def randn(self, *shape: int) -> Any:
        self.proposals += 1
        if self.control.stopped:
            raise _CutShort("it ran out of time")
        if self.proposals > _MOST_PROPOSALS:
            raise _CutShort(f"nestle found no better point in {_MOST_PROPOSALS:,} tries")
        return super().randn(*shape)


@dataclass
class _RecordingLikelihood:
    """The likelihood given to nestle. It records the accepted points, which nestle loses if it is stopped or fails."""

    problem: Problem
    live: int
    labels: np.random.Generator
    state: _WatchedRandomState
    calls: int = 0
    latest: tuple[float, float, Array] | None = None
    accepted: list[tuple[float, float, Array]] = field(default_factory=list)

    def __call__(self, u: Array) -> float:
        point = special.ndtri(np.clip(u, 1e-300, 1 - 2.0**-53))
        value = self.problem.log_density(point, self.problem.data)
        # nestle needs finite values that never tie. A random label splits a plateau without adding a dimension.
        seen = max(value, -1e290) + self.labels.random() * max(1e-9, 1e-11 * abs(value))
        self.calls, self.latest = self.calls + 1, (seen, value, point)
        if self.calls <= self.live:
            self.accepted.append(self.latest)
        return seen

    def accept(self, _: object = None) -> None:
        assert self.latest
        self.accepted.append(self.latest)
        self.state.proposals = 0
        if self.calls > _MOST_PROPOSALS // 10 and all(value == IMPOSSIBLE for _, value, _ in self.accepted):
            raise _CutShort("nestle found no parameters under which the data are possible")


def sample(
    problem: Problem, method: str, live: int, tolerance: float, enlarge: float, seed: int, control: Control
) -> Evidence:
    state = _WatchedRandomState(generator(seed, 0).bit_generator)
    state.control = control
    book, reason = _RecordingLikelihood(replace(problem, data=problem.own_data()), live, generator(seed, 1), state), ""
    options = {"npoints": live, "method": method, "dlogz": tolerance, "enlarge": enlarge}
    control.stage = "sampling"
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            # "Negative h" is rounding in a figure that is worked out again below, after a complete run.
            with contextlib.suppress(RuntimeError):
                nestle.sample(book, np.array, problem.dimensions, rstate=state, callback=book.accept, **options)
            book.accept()
    except _CutShort as cut:
        reason = str(cut)
    except (np.linalg.LinAlgError, ArithmeticError, ValueError) as failure:
        reason = f"nestle could not fit its ellipsoids ({failure})"
    seen, values, points = map(np.array, zip(*book.accepted, strict=True))
    order = np.argsort(seen, kind="stable")  # After the first live points, each birth follows one death.
    run = NestedRun(points[order], values[order], np.maximum(order - live + 1, 0))
    result = nested_evidence(run, np.full(len(points) - live, live), live, book.calls)
    if not reason and not _has_converged(result, live, tolerance):
        reason = "nestle stopped before it had converged"
    if reason:
        return replace(result, status="unfinished", reason=reason)
    if live < 2 * problem.dimensions + 2:
        return replace(result, status="unreliable", reason=f"{live} live points are too few for so many parameters")
    return _with_second_opinion(problem, result, seed, control)


def _has_converged(result: Evidence, live: int, tolerance: float) -> bool:
    in_dead_points = float(result.samples.weights[:-live].sum())
    return result.log_evidence == -math.inf or in_dead_points >= 0.9 * math.exp(-tolerance)


def _with_second_opinion(problem: Problem, result: Evidence, seed: int, control: Control) -> Evidence:
    """Check nestle's result by multistart optimisation, which often finds a mode that nestle lost unawares."""
    rng = generator(seed, 2)
    own = multistart.climb(problem, result.best[None], rng, control)
    starts = np.vstack([*problem.starts, multistart.random_starts(problem, 512, rng)])
    others = multistart.climb(problem, starts, rng, control)
    rival = others.points[others.log_posteriors.argmax()]
    if others.log_posteriors.max() > max(own.log_posteriors[0], IMPOSSIBLE) + 3:
        reason = "nestle missed a region that fits far better than any it sampled"
        return replace(result, best=rival, status="unreliable", reason=reason)
    if result.samples.weights @ (result.samples.points > _CUBE_EDGE).any(axis=1) > 0.01:
        reason = "the data lie further into a prior's tail than nestle can reach; the default sampler goes further"
        return replace(result, status="unreliable", reason=reason)
    return replace(result, best=multistart.most_likely(problem, result.best[None], rng, control)[0])
