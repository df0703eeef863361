"""A candidate's evidence, with its coefficients integrated out by Laplace's method. It is for screening.

Under normal noise it is low by about p² / 4n, for p coefficients and n rows, and otherwise exact.
The terms are fixed, so the output is linear in the coefficients. Each has a standard normal prior in its own unit.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce

import numpy as np
from scipy import special
from scipy.linalg import blas, lapack

from fuzzylang.arrays import Array, Values
from fuzzylang.graph.likelihoods import OutcomeDistribution
from fuzzylang.graph.priors import quantile
from fuzzylang.model.distributions import Prior
from fuzzylang.model.parts import Likelihood, Parameter
from fuzzylang.searching.stage import LOG_PRIOR_OF_NO_RULES
from fuzzylang.searching.values.candidates import SLOPE_SCALES, WEIGHTS, Candidate, Condition, Space, log_prior

_STEP = 0.02  # In normal scores, for differences.


@dataclass(frozen=True)
class Quadratic:
    """The log-likelihood near some outputs, as a weighted least-squares problem."""

    root_weights: Array
    targets: Array  # Times the root weights.


@dataclass(frozen=True, eq=False)
class Noise:
    law: Likelihood
    parameters: tuple[Parameter, ...]
    observed: Array
    sides: Values  # Of censoring.
    inputs: Mapping[str, Values]  # Those that the likelihood reads.
    centre: float  # Of the outputs that might explain the rows,
    spread: float  # and their deviation.

    def by_row(self, outputs: Values, scores: Array) -> Array:
        theta = {p.name: value_at(p.prior, score) for p, score in zip(self.parameters, scores.tolist(), strict=True)}
        distribution = OutcomeDistribution(self.law, outputs, {**self.inputs, **theta})
        return np.asarray(distribution.log_density(self.observed, self.sides))

    def total(self, outputs: Values, scores: Array) -> float:
        """The log-likelihood, plus the log prior of `scores`, the normal scores of the likelihood's parameters."""
        value = float(self.by_row(outputs, scores).sum() - 0.5 * scores @ scores)
        return value if value > -math.inf else -math.inf

    def improved(self, outputs: Values, scores: Array) -> tuple[Array, float, float]:
        """Take a Newton step in each score. Returns the scores, their `total`, and their posterior's log volume."""
        here, log_volume = self.total(outputs, scores), 0.0
        for unit in np.eye(len(scores)):
            below, above = (self.total(outputs, scores + step * unit) for step in (-_STEP, _STEP))
            if not math.isfinite(below + here + above):
                continue
            curvature = max((2 * here - below - above) / _STEP**2, 1.0)
            step = min(max((above - below) / (2 * _STEP) / curvature, -0.5), 0.5)
            if abs(step) * math.sqrt(curvature) > 0.2 and (there := self.total(outputs, scores + step * unit)) > here:
                scores, here = scores + step * unit, there
            log_volume -= 0.5 * math.log(curvature)
        return scores, here, log_volume

    def quadratic(self, outputs: Array, scores: Array) -> Quadratic:
        """Expand the log-likelihood by finite differences, which are wide enough to smooth a kink or long tails."""
        is_smooth = self.law.family.is_log_concave and not self.law.family.has_kink
        step = 0.01 * self.spread if is_smooth else 2 * float(np.median(np.abs(self.observed - outputs))) + 1e-9
        below, here, above = self.by_row(outputs + self._signs * step, scores)
        with np.errstate(all="ignore"):
            slopes, curvatures = (above - below) / (2 * step), (2 * here - below - above) / step**2
        is_usable = np.isfinite(curvatures)
        slopes, curvatures = np.where(is_usable, slopes, 0.0), np.where(is_usable, curvatures, 0.0)
        # A row that is nearly flat must not ask for a step far beyond all the outputs.
        roots = np.sqrt(np.maximum(curvatures, np.abs(slopes) / (4 * self.spread) + 1e-12 / self.spread**2))
        return Quadratic(roots, roots * (outputs - self.centre) + slopes / roots)

    @cached_property
    def _signs(self) -> Array:
        return np.array([[-1.0], [0.0], [1.0]])


@lru_cache(maxsize=64)
def value_at(prior: Prior, score: float) -> float:
    return float(quantile(prior, special.ndtr(min(max(score, -8.0), 8.0))))


PLAIN_SCALE = 2.0  # The prior deviation of a plain value or an intercept, in deviations of the outcome.
_FARTHEST = 0.4  # That a rule's conclusion may be from the output, in deviations of the outcome.
_PENALTY = 0.5  # In nats for each row, for each deviation beyond that.
_MOST_STEPS = 25
_SETTLED = 0.05  # In nats.
_NARROWEST = 0.1  # Of an input's deviation among all rows, as its deviation under one rule.


@dataclass(frozen=True)
class Region:
    """Where a condition holds. A line is centred there, and its slopes are in the units of the inputs' spread there."""

    strengths: Array
    centres: Array
    spreads: Array


@dataclass(frozen=True)
class Scored:
    candidate: Candidate
    log_evidence: float
    log_prior: float
    scores: Array  # Of the likelihood's own parameters.
    outputs: Array
    coefficients: Array
    quadratic: Quadratic | None  # None for classes.
    penalty: float = 0.0  # It steers the search away from rules that would mislead, and is no part of any result.

    @property
    def score(self) -> float:
        return self.log_evidence + self.log_prior - self.penalty


def one_digit(values: Array) -> Array:
    unit = 10 ** np.floor(np.log10(values))
    return np.asarray(np.rint(values / unit) * unit)


def _solved(factor: Array) -> Array:
    return np.asarray(lapack.dtrtrs(factor[:-1, :-1], factor[:-1, -1])[0])


class Scorer:
    def __init__(self, space: Space, columns: Array, noises: Sequence[Noise], with_constant: bool = False) -> None:
        """`columns` is inputs by rows. Only a chain that samples may go to the constant."""
        self._with_constant = with_constant
        self.space, self.columns, self.noises = space, columns, noises
        self._means, self._spreads = columns.mean(axis=1), columns.std(axis=1)
        centred = columns - self._means[:, None]
        self._moments = np.vstack([centred, centred**2])
        room = max(int(2e6 // columns.shape[1]), 64)
        self.region = lru_cache(room)(self._region)
        self._line = lru_cache(room // 4)(self._line_of)

    def log_prior(self, candidate: Candidate) -> float:
        if self._with_constant and len(candidate.rules) == 1 and candidate.rules[0][:2] == ((), ()):
            forms = self.space.classes * len(WEIGHTS) or len(SLOPE_SCALES)
            return LOG_PRIOR_OF_NO_RULES - math.log(forms * self.space.likelihoods)
        return log_prior(self.space, candidate)

    def _region(self, condition: Condition) -> Region:
        degrees = (self.space.scales[scale].degrees(term) for scale, term, _ in condition)
        factors = (1 - degree if clause.negated else degree for clause, degree in zip(condition, degrees, strict=True))
        strengths = reduce(np.multiply, factors) if condition else np.ones(self.columns.shape[1])
        if self.space.classes:
            return Region(strengths, self._means, self._spreads)
        first, second = (self._moments @ strengths / max(strengths.sum(), 1e-9)).reshape(2, -1)
        spreads = one_digit(np.sqrt(np.maximum(second - first**2, (_NARROWEST * self._spreads) ** 2)))
        unit = 10 ** np.floor(np.log10(spreads))
        return Region(strengths, np.rint((self._means + first) / unit) * unit, spreads)

    def _line_of(self, condition: Condition, slopes: tuple[int, ...]) -> Array:
        region, inputs = self.region(condition), list(slopes)
        return np.asarray((self.columns[inputs] - region.centres[inputs, None]) / region.spreads[inputs, None])

    def strengths(self, candidate: Candidate) -> Array:
        """The firing strengths, as rules by rows."""
        fired = np.array([self.region(rule.condition).strengths for rule in candidate.rules])
        if self.space.classes:
            fired[1:] *= np.array([WEIGHTS[rule.weight] for rule in candidate.rules[1:]])[:, None]
        if len(fired) > 1:
            fired[0] -= fired[1:].max(axis=0)
        if self.space.classes:
            fired[0] *= WEIGHTS[candidate.rules[0].weight]
        return fired

    def basis(self, candidate: Candidate, row_weights: Array | float = 1.0) -> Array:
        """The design matrix, as coefficients by rows: each rule's intercept, then its slopes, and a spare row last."""
        fired, rules = self.strengths(candidate), candidate.rules
        fired *= row_weights * (self.noises[candidate.likelihood].spread * PLAIN_SCALE) / fired.sum(axis=0)
        basis, at = np.empty((len(rules) + sum(len(rule.slopes) for rule in rules) + 1, fired.shape[1])), 0
        for rule, share, sloped in zip(
            rules, fired, fired * (SLOPE_SCALES[candidate.slope_scale] / PLAIN_SCALE), strict=True
        ):
            basis[at] = share
            if rule.slopes:
                np.multiply(self._line(rule.condition, rule.slopes), sloped, basis[at + 1 : at + 1 + len(rule.slopes)])
            at += 1 + len(rule.slopes)
        return basis

    def gram(self, candidate: Candidate, quadratic: Quadratic) -> Array:
        """The upper triangle of the coefficients' posterior precision, bordered by the target."""
        basis = self.basis(candidate, quadratic.root_weights)
        basis[-1] = quadratic.targets
        gram = blas.dsyrk(1.0, basis.T, trans=1)
        gram.flat[:: len(gram) + 1] += 1.0
        return np.asarray(gram)

    def near(self, candidate: Candidate, anchor: Scored, floor: float = -math.inf) -> float:
        """A cheap score, up to a constant, with the likelihood's expansion and parameters held at the anchor's.

        The penalty is not computed for a score that is already below `floor`.
        """
        prior = self.log_prior(candidate)
        if prior == -math.inf:
            return prior
        if anchor.quadratic is None:
            return prior + self.noises[0].total(self._class_strengths(candidate), anchor.scores)
        factor, failed = lapack.dpotrf(self.gram(candidate, anchor.quadratic), overwrite_a=True, clean=False)
        if failed:
            return -math.inf
        pivots = factor.diagonal()
        score = prior - float(np.log(pivots[:-1]).sum() + 0.5 * pivots[-1] ** 2)
        return score - self.penalty(candidate, _solved(factor)) if score > floor else score

    def penalty(self, candidate: Candidate, coefficients: Array) -> float:
        """A penalty for each conclusion that is far from the model's output even where its rule is strongest.

        Rules that overlap can fit well with conclusions that cancel out, and then none of them reads true.
        """
        fired, at = self.strengths(candidate), 0
        lines = np.empty_like(fired)
        for rule, line in zip(candidate.rules, lines, strict=True):
            slopes = SLOPE_SCALES[candidate.slope_scale] * coefficients[at + 1 : at + 1 + len(rule.slopes)]
            line[:] = PLAIN_SCALE * coefficients[at] + slopes @ self._line(rule.condition, rule.slopes)
            at += 1 + len(rule.slopes)
        lines -= (fired * lines).sum(axis=0) / fired.sum(axis=0)
        cores = np.square(np.square(fired))
        distances = np.sqrt((cores * lines * lines).sum(axis=1) / (cores.sum(axis=1) + 1e-300))
        return float(np.maximum(distances - _FARTHEST, 0).sum()) * max(_PENALTY * fired.shape[1], 50.0)

    def _class_strengths(self, candidate: Candidate) -> Array:
        totals = np.zeros((self.space.classes, self.columns.shape[1]))
        for rule, strengths in zip(candidate.rules, self.strengths(candidate), strict=True):
            totals[rule.label] += strengths
        return totals.T

    def scored(self, candidate: Candidate, near: Scored | None = None) -> Scored:
        """Score in full by Newton's method, in turn on coefficients and likelihood parameters, starting at `near`."""
        noise, prior = self.noises[candidate.likelihood], self.log_prior(candidate)
        near = near if near and near.candidate.likelihood == candidate.likelihood else None
        scores, best = near.scores if near else np.zeros(len(noise.parameters)), -math.inf
        if self.space.classes:
            outputs = self._class_strengths(candidate)
            for _ in range(_MOST_STEPS):
                before, (scores, best, log_volume) = best, noise.improved(outputs, scores)
                if best - before < _SETTLED:
                    break
            return Scored(candidate, best + log_volume, prior, scores, outputs, np.empty(0), None)
        basis = self.basis(candidate)[:-1]
        coefficients, outputs = np.zeros(len(basis)), np.full(basis.shape[1], noise.centre)
        quadratic = near.quadratic if near and near.quadratic else noise.quadratic(outputs, scores)
        for _ in range(_MOST_STEPS):
            factor, failed = lapack.dpotrf(self.gram(candidate, quadratic))
            if failed:
                return Scored(candidate, -math.inf, prior, scores, outputs, coefficients, quadratic)
            step = _solved(factor) - coefficients
            for _ in range(8):
                trial = coefficients + step
                if noise.total(noise.centre + trial @ basis, scores) - 0.5 * trial @ trial > best - _SETTLED:
                    coefficients = trial
                    break
                step /= 2
            outputs = noise.centre + coefficients @ basis
            scores, total, log_volume = noise.improved(outputs, scores)
            before, best = best, total - 0.5 * float(coefficients @ coefficients)
            quadratic = noise.quadratic(outputs, scores)
            if not best - before >= _SETTLED:
                break
        evidence = best + log_volume - float(np.log(factor.diagonal()[:-1]).sum())
        penalty = self.penalty(candidate, coefficients)
        return Scored(candidate, evidence, prior, scores, outputs, coefficients, quadratic, penalty)


_SHORTLIST = 3  # Of slopes to add and of slopes to drop, for which the prior is worked out.


def _sweep(matrix: Array, k: int) -> None:
    """Goodnight's sweep, which takes column k into the regression, or out of it again."""
    pivot, column = matrix[k, k], matrix[k].copy()
    matrix -= np.outer(column, column / pivot)
    matrix[k] = matrix[:, k] = column / abs(pivot)
    matrix[k, k] = -1 / pivot


def with_best_slopes(scorer: Scorer, candidate: Candidate, quadratic: Quadratic, inputs: tuple[int, ...]) -> Candidate:
    """Stepwise selection among `inputs`, which include those of its lines, by evidence times prior."""
    full = candidate._replace(rules=tuple(rule._replace(slopes=inputs) for rule in candidate.rules))
    matrix = scorer.gram(full, quadratic)
    matrix = np.triu(matrix) + np.triu(matrix, 1).T
    columns = [(r, j) for r in range(len(full.rules)) for j in (None, *inputs)]
    is_slope = np.array([j is not None for _, j in columns])
    for k, (r, j) in enumerate(columns):
        if j is None or j in candidate.rules[r].slopes:
            _sweep(matrix, k)
    prior = log_prior(scorer.space, candidate)
    for _ in range(2 * len(columns)):
        pivots = matrix.diagonal()[:-1]  # Negative for the columns that are in.
        gains = 0.5 * (matrix[-1, :-1] ** 2 / pivots - np.log(np.abs(pivots)))
        options = []
        for side in (pivots > 0, pivots < 0):
            places = np.flatnonzero(side & is_slope)
            for k in places[np.argsort(-gains[places])[:_SHORTLIST]].tolist():
                other = toggled(candidate, *columns[k])
                options.append((gains[k] + log_prior(scorer.space, other), k, other))
        score, k, other = max(options, default=(-math.inf, 0, candidate))
        if not score > prior + 1e-6:
            break
        _sweep(matrix, k)
        candidate, prior = other, log_prior(scorer.space, other)
    return candidate


def toggled(candidate: Candidate, place: int, slope: int | None) -> Candidate:
    """The candidate with a slope added to the line of the rule at `place`, or dropped if it is already there."""
    assert slope is not None
    rules = list(candidate.rules)
    rules[place] = rules[place]._replace(slopes=tuple(sorted({slope}.symmetric_difference(rules[place].slopes))))
    return candidate._replace(rules=tuple(rules))
