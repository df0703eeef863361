"""nestle's ellipsoidal nested sampling, as the paper used it, with guards around its weak points."""

import contextlib
import math
import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import nestle
import numpy as np
from scipy import special

from fuzzylang.arrays import Array
from fuzzylang.sampling import scouts
from fuzzylang.sampling.interface import IMPOSSIBLE, Control, Evidence, NestedRun, Problem, generator
from fuzzylang.sampling.weights import nested_evidence

# A new point that takes more proposals than this means that the ellipsoids have lost the contour.
_MOST_PROPOSALS = 200_000
_CUBE_EDGE = 7.3  # Beyond this normal score, too few floating-point numbers are left below 1.


class _CutShort(Exception):
    pass


class _WatchedRandomState(np.random.RandomState):
    """Every proposal draws from this, even one that nestle rejects unseen: the one place to stop it."""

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
    """nestle's likelihood. It keeps the accepted points, since nestle loses them if it is stopped or fails."""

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
    """nestle cannot tell when it has lost a mode. Climbs from random starts often can."""
    rng = generator(seed, 2)
    own = scouts.climb(problem, result.best[None], rng, control)
    starts = np.vstack([*problem.starts, scouts.random_starts(problem, 512, rng)])
    others = scouts.climb(problem, starts, rng, control)
    rival = others.points[others.log_posteriors.argmax()]
    if others.log_posteriors.max() > max(own.log_posteriors[0], IMPOSSIBLE) + 3:
        reason = "nestle missed a region that fits far better than any it sampled"
        return replace(result, best=rival, status="unreliable", reason=reason)
    if result.samples.weights @ (result.samples.points > _CUBE_EDGE).any(axis=1) > 0.01:
        reason = "the data lie further into a prior's tail than nestle can reach; the default sampler goes further"
        return replace(result, status="unreliable", reason=reason)
    return replace(result, best=scouts.most_likely(problem, result.best[None], rng, control)[0])
