"""A Gibbs sampler over sets of adjustments. Each step draws one clause from all that there are, given the rest.

The logarithms of the factors add up, so where the log-likelihood is taken as quadratic they integrate out, and a
clause's Bayes factor follows from sums over the bins.
"""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import linalg

from fuzzylang.arrays import Array, Values
from fuzzylang.checking.changes import UNSTATED
from fuzzylang.sampling.interface import Control, generator
from fuzzylang.sampling.weights import normalised
from fuzzylang.searching.changes.bins import Bins, Condition
from fuzzylang.searching.changes.probes import Probes, moved
from fuzzylang.searching.values.scoring import Noise

Candidate = tuple[Condition, ...]  # Sorted. The overall factor is in every candidate, and is not listed.
Site = tuple[Candidate, Condition, bool]  # The other rules, the clauses that stay, and whether the rule goes as a pair.
_STEP, _NEWTON_STEPS, _REPORTED, _MOST_STATES = 0.01, 3, 4, 100


@dataclass(frozen=True, eq=False)
class Context:
    """Everything that a task needs, so that it can run on any machine."""

    bins: Bins
    noise: Noise
    start: Array
    has_odds: bool
    probes: Sequence[Probes]
    max_rules: int  # Beside the overall factor.
    max_clauses: int
    seed: int

    def log_prior(self, sizes: Sequence[int]) -> float:
        """Of a set of rules with so many clauses each, apart from the choice of those clauses."""
        rules = math.lgamma(len(sizes) + 1) - (len(sizes) + 1) * math.log(2)
        lengths = (math.lgamma(size + 1) - size * math.log(2) - math.log1p(-(2.0**-self.max_clauses)) for size in sizes)
        return rules + sum(lengths)

    def prior_of(self, candidate: Candidate) -> float:
        return self.log_prior(list(map(len, candidate))) + sum(
            self.bins.log_priors[list(own)].sum() for own in candidate
        )

    def basis(self, candidate: Candidate, codes: Values | None = None) -> Array:
        return np.array([self.bins.strength(condition, codes) for condition in ((), *candidate)])


def derivatives(noise: Noise, outputs: Array, has_odds: bool, scores: Array) -> tuple[Array, Array]:
    """Each row's slope and curvature in the logarithm of a factor. Under a kink or long tails, Fisher's curvature."""
    below, here, above = noise.by_row(moved(outputs, np.array([[-_STEP], [0.0], [_STEP]]), has_odds), scores)
    with np.errstate(all="ignore"):
        slopes, curvatures = np.nan_to_num(
            [(above - below) / (2 * _STEP), (2 * here - below - above) / _STEP**2], posinf=0, neginf=0
        )
    if noise.law.family.has_kink or (curvatures < -1e-6).any():
        shape = outputs**2 if noise.law.family.link == "identity" and not has_odds else np.ones(len(outputs))
        curvatures = shape * (slopes @ slopes) / shape.sum()
    return slopes, np.maximum(curvatures, 0)


class Chain:
    """The log-likelihood is expanded where the `anchor` fits best, as rows' `targets` * x - `weights` * x² / 2."""

    def __init__(self, context: Context, anchor: Candidate, scores: Sequence[float], stream: int) -> None:
        self.context, self.scores, self._rng = context, np.array(scores), generator(context.seed, 14, stream)
        self.scan = lru_cache(8)(self._scan)
        logs = np.zeros(len(context.start))
        for step in range(_NEWTON_STEPS):
            outputs = moved(context.start, logs, context.has_odds)
            self.scores = context.noise.improved(outputs, self.scores)[0] if step == _NEWTON_STEPS - 1 else self.scores
            slopes, self._weights = derivatives(context.noise, outputs, context.has_odds, self.scores)
            self._targets, basis = slopes + self._weights * logs, context.basis(anchor)
            logs += np.clip(self.fitted(basis)[0] @ basis - logs, -1.5, 1.5)

    def fitted(self, basis: Array) -> tuple[Array, Array]:
        """The logarithms of the factors at the mode, and the Cholesky factor of their precision."""
        root = np.linalg.cholesky((basis * self._weights) @ basis.T + np.eye(len(basis)) / UNSTATED**2)
        return linalg.cho_solve((root, True), basis @ self._targets), np.asarray(root, float)

    def evidence(self, candidate: Candidate, is_exact: bool = False) -> float:
        """The log evidence by Laplace's method, up to a constant."""
        context, basis = self.context, self.context.basis(candidate)
        sizes, root = self.fitted(basis)
        occam = float(np.log(UNSTATED * root.diagonal()).sum())
        if not is_exact:
            return float(sizes @ (basis @ self._targets)) / 2 - occam
        fit = context.noise.total(moved(context.start, sizes @ basis, context.has_odds), self.scores)
        return max(fit - float(sizes @ sizes) / (2 * UNSTATED**2) - occam, -1e300)

    def _scan(self, others: Candidate, parent: Condition) -> Array:
        """For each clause, its log prior plus the log Bayes factor of adding a rule of it and the `parent`."""
        bins, basis, strength = self.context.bins, self.context.basis(others), self.context.bins.strength(parent)
        (sizes, root), weights = self.fitted(basis), self._weights * strength
        misses = (self._targets - self._weights * (sizes @ basis)) * strength
        sums, squares = bins.sums(np.vstack([misses, np.linalg.inv(root) @ basis * weights]), weights * strength)
        precisions = np.maximum(squares - np.einsum("ij,ij->i", sums[:, 1:], sums[:, 1:]), 0) + UNSTATED**-2
        return np.asarray(bins.log_priors + (sums[:, 0] ** 2 / precisions - np.log(UNSTATED**2 * precisions)) / 2)

    def keeps_expectations(self, candidate: Candidate) -> bool:
        if not (self.context.probes and candidate):
            return True
        sizes = self.fitted(self.context.basis(candidate))[0]
        return all(each.allow(sizes @ self.context.basis(candidate, each.codes)) for each in self.context.probes)

    def sites(self, candidate: Candidate) -> Iterator[Site]:
        """Where a clause may come, go or change. An interaction may come or go whole, as its halves can be weak."""
        context = self.context
        for k, rule in enumerate(candidate):
            others = candidate[:k] + candidate[k + 1 :]
            parents = [rule[:j] + rule[j + 1 :] for j in range(len(rule))]
            yield from ((others, parent, False) for parent in [*parents, rule][: context.max_clauses])
            yield from ((others, parent, True) for parent in parents if len(rule) == 2)
        if len(candidate) < context.max_rules:
            yield from ((candidate, (), is_pair) for is_pair in (False, True)[: context.max_clauses])

    def _weight(self, candidate: Candidate, is_greedy: bool) -> float:
        """The prior of its sizes, over its number of sites: choosing one is part of a step."""
        sites = 1 if is_greedy else sum(1 for _ in self.sites(candidate))
        return self.context.log_prior(list(map(len, candidate))) - math.log(sites)

    def step(self, candidate: Candidate, site: Site, is_greedy: bool = False) -> Candidate:
        (others, parent, is_pair), bins = site, self.context.bins
        without, gain = others, 0.0
        if is_pair:  # The first clause is an auxiliary variable, drawn by its worth alone.
            chances = normalised(self.scan(others, ()))[0]
            parent = parent or (int(self._rng.choice(len(chances), p=chances)),)
            gain = math.log(chances[parent[0]] + 1e-300) - bins.log_priors[parent[0]]
        elif parent:
            without = tuple(sorted((*others, parent)))
            gain = self.evidence(without) - self.evidence(others)
        options = self.scan(others, parent) + self._weight((*others, (*parent, -1)), is_greedy)
        options[list(parent)] = -np.inf
        options = np.append(options, gain + self._weight(without, is_greedy) if without or not is_greedy else -np.inf)
        for _ in bins.tops:
            k = int(options.argmax() if is_greedy else self._rng.choice(len(options), p=normalised(options)[0]))
            drawn = without if k == len(bins.clauses) else tuple(sorted((*others, tuple(sorted((*parent, k))))))
            if drawn == candidate or self.keeps_expectations(drawn):
                return drawn
            if drawn is without:
                break
            options[:-1][bins.owners == bins.owners[k]] = -np.inf  # Its neighbours would break it too.
        return candidate

    def walk(self, candidate: Candidate) -> Candidate:
        sites = list(self.sites(candidate))
        return self.step(candidate, sites[self._rng.integers(len(sites))])

    def found(self, candidates: Sequence[Candidate]) -> list[dict[str, Any]]:
        return [{"rules": candidate, "evidence": self.evidence(candidate, is_exact=True)} for candidate in candidates]


def sample(
    context: Context, start: Candidate, scores: Sequence[float], steps: int, stream: int, control: Control, _: Executor
) -> dict[str, Any] | None:
    """Run a chain. Returns some of its states, the best of them, and where the likelihood's own parameters got to."""
    control.stage = "exploring"
    chain, states = Chain(context, start, scores, stream), [start]
    for _step in range(steps):
        if control.stopped:
            return None
        states.append(chain.walk(states[-1]))
    states = states[:: -math.ceil(steps / _MOST_STATES)][::-1]
    tried = sorted({*states} - {()}) or [((int(chain.scan((), ()).argmax()),),)]
    tried.sort(key=lambda candidate: -chain.evidence(candidate) - context.prior_of(candidate))
    best = {inputs_by_rule(context.bins, candidate): candidate for candidate in reversed(tried)}
    chosen = [candidate for candidate in tried if candidate in best.values()][:_REPORTED]
    return {"found": chain.found(chosen), "states": states, "scores": chain.scores.tolist()}


def polish(
    context: Context, candidate: Candidate, scores: Sequence[float], control: Control, _: Executor
) -> dict[str, Any]:
    """Put the best clause in the place of each, or none. Returns the result with its factors' logarithms and errors."""
    control.stage = "refining"
    chain, done = Chain(context, candidate, scores, 0), set[Site]()
    for _step in range(4 * sum(map(len, candidate))):
        whole = {(candidate[:k] + candidate[k + 1 :], rule, False) for k, rule in enumerate(candidate)}
        open_sites = [s for s in chain.sites(candidate) if not s[2] and s[0] != candidate and s not in whole | done]
        if not open_sites:
            break
        done.add(site := min(open_sites, key=lambda site: sum(site[1] == other[1] for other in done)))
        candidate = chain.step(candidate, site, is_greedy=True)
    sizes, root = chain.fitted(context.basis(candidate))
    errors = np.linalg.norm(np.linalg.inv(root), axis=0)
    return {"rules": candidate, "sizes": sizes.tolist(), "errors": errors.tolist()}


def inputs_by_rule(bins: Bins, candidate: Candidate) -> frozenset[frozenset[int]]:
    return frozenset(frozenset(bins.owners[list(rule)].tolist()) for rule in candidate)


def from_json(rules: Sequence[Sequence[int]]) -> Candidate:
    return tuple(map(tuple, rules))
