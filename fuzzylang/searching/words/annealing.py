"""Markov chains over rules and parameters together, compiled once for all models.

Every term has its parameters whether or not a rule uses it, so a rule can come or go in a single step.
A row of `slots` is a rule: its term, 1 for OR, its number of features (0 if the slot is empty), its features.
"""

import math

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.compiler.runtime.arrays import copy
from fuzzylang.native import INDICES, INTEGER, MATRIX, NOTHING, REAL, VECTOR, cached, helper
from fuzzylang.sampling.interface import Data, LogDensity
from fuzzylang.sampling.signatures import DATA, DENSITY, GENERATOR
from fuzzylang.sampling.slices import assign, pick, standard_normal

TERM, IS_OR, SIZE, FEATURES = range(4)
_LOG_BIRTH = math.log(0.5)  # The odds that a slot is filled. Idle rules are tolerated: they lead to useful ones.
_COOLING_SHARE = 0.8  # The share of the steps that is spent cooling.


@helper
def _is_valid(rule: Array, owners: Values) -> bool:
    for a in range(FEATURES, FEATURES + int(rule[SIZE])):
        for b in range(FEATURES, a):
            if rule[a] == rule[b] or (not rule[IS_OR] and owners[int(rule[a])] == owners[int(rule[b])]):
                return False
    return True


@helper
def _swap_terms(slots: Array, kept: int, owners: Values, literals: int, terms: int, rng: np.random.Generator) -> None:
    """Exchange two terms of one variable in every rule, which small steps could hardly do."""
    of_output = rng.random() < 0.3
    a = pick(rng, terms if of_output else literals)
    b = pick(rng, terms) if of_output else min(a + 1 + pick(rng, 2), literals - 1)
    for k in range(kept, slots.shape[0] if of_output or owners[a] == owners[b] else 0):
        for j in range(TERM if of_output else FEATURES, TERM + 1 if of_output else FEATURES + int(slots[k, SIZE])):
            if slots[k, FEATURES] < literals and (slots[k, j] == a or slots[k, j] == b):
                slots[k, j] = a + b - slots[k, j]


@helper
def _propose(slots: Array, kept: int, owners: Values, literals: int, terms: int, rng: np.random.Generator) -> float:
    """Change a rule at random. Returns the log prior ratio plus the log Hastings ratio, or -inf if it is invalid."""
    rule, choice = slots[kept + pick(rng, slots.shape[0] - kept)], rng.random()
    size, most = int(rule[SIZE]), slots.shape[1] - FEATURES
    if size and choice < 0.2:
        rule[SIZE] = 0.0
        return -_LOG_BIRTH + math.log(5.0)
    if size == 0 or choice < 0.3:
        feature = pick(rng, owners.shape[0])
        rule[TERM], rule[IS_OR], rule[SIZE], rule[FEATURES] = pick(rng, terms), pick(rng, 2), 1.0, feature
        if feature >= literals:  # For a whole rule, `owners` holds its conclusion.
            rule[TERM], copies = owners[feature], 0
            for k in range(slots.shape[0]):
                copies += 1 if slots[k, SIZE] and slots[k, FEATURES] == feature else 0
            if copies > 1:
                return -math.inf
        while feature < literals and rule[SIZE] < most and rng.random() < 0.5:
            rule[FEATURES + int(rule[SIZE])] = pick(rng, literals)
            rule[SIZE] += 1.0
        return -math.inf if not _is_valid(rule, owners) else 0.0 if size else _LOG_BIRTH - math.log(5.0)
    at, ratio = FEATURES + pick(rng, size), 0.0
    if rule[FEATURES] >= literals:
        return -math.inf
    if choice < 0.55:
        rule[at] = pick(rng, literals)
    elif choice < 0.7:
        if size == most:
            return -math.inf
        rule[IS_OR] = pick(rng, 2) if size == 1 else rule[IS_OR]
        rule[FEATURES + size], rule[SIZE], ratio = pick(rng, literals), size + 1, math.log(0.5)
    elif choice < 0.85:
        if size == 1:
            return -math.inf
        rule[at], rule[SIZE], ratio = rule[FEATURES + size - 1], size - 1, math.log(2.0)
    elif choice < 0.93:
        rule[TERM] = pick(rng, terms)
    elif choice < 0.97:
        rule[IS_OR] = 1.0 - rule[IS_OR]
    else:
        _swap_terms(slots, kept, owners, literals, terms, rng)
    return ratio if _is_valid(rule, owners) else -math.inf


@helper
def _mark_live(slots: Array, needs: Array, features: int, live: Array) -> None:
    """Make `live` positive for the parameters that the rules use.

    `needs` has a row of parameters for each feature, then for each term, and last those that are always used.
    """
    assign(live, needs[-1])
    for k in range(slots.shape[0]):
        for j in range(int(slots[k, SIZE]) + 1 if slots[k, SIZE] else 0):
            row = int(slots[k, FEATURES + j]) if j < slots[k, SIZE] else features + int(slots[k, TERM])
            for p in range(live.shape[0]):
                live[p] += needs[row, p]


@cached(
    NOTHING(DENSITY, DATA, *[MATRIX] * 2, INDICES, *[INTEGER] * 3, REAL, VECTOR, MATRIX, GENERATOR, VECTOR),
    allocates=True,
)
def anneal(
    log_density: LogDensity,
    data: Data,
    slots: Array,
    needs: Array,
    owners: Values,
    literals: int,
    kept: int,
    steps: int,
    initial_power: float,
    u: Array,
    snapshots: Array,
    rng: np.random.Generator,
    stop: Array,
) -> None:
    """Simulated annealing: the likelihood's power rises from `initial_power` to 1.

    `slots` is a view of `data`. Each row of `snapshots` gets one state of the cooled chain:
    its log-likelihood, u and slots.
    """
    before, live, terms = np.empty_like(slots), np.empty_like(u), needs.shape[0] - owners.shape[0] - 1
    log_likelihood, cooling, taken, power = log_density(u, data), int(_COOLING_SHARE * steps), 0, initial_power
    rate = initial_power ** (-1.0 / cooling)
    _mark_live(slots, needs, owners.shape[0], live)
    for step in range(steps):
        if stop[0]:
            return
        power = power * rate if step < cooling else 1.0
        if u.shape[0] and (rng.random() < 0.5 or kept == slots.shape[0]):
            p = pick(rng, u.shape[0])
            old = u[p]
            new = old + (rng.random() - 0.5) * 2.0 * math.exp(-5.0 * rng.random()) if live[p] else rng.random()
            if 0.0 < new < 1.0:
                u[p] = new
                proposed = log_density(u, data) if live[p] else log_likelihood
                if power * (proposed - log_likelihood) >= math.log1p(-rng.random()):
                    log_likelihood = proposed
                else:
                    u[p] = old
        elif kept < slots.shape[0]:
            copy(slots, before)
            ratio = _propose(slots, kept, owners, literals, terms, rng)
            proposed = log_density(u, data) if ratio > -math.inf else log_likelihood
            if power * (proposed - log_likelihood) + ratio >= math.log1p(-rng.random()):
                log_likelihood = proposed
                _mark_live(slots, needs, owners.shape[0], live)
            else:
                copy(before, slots)
        if (step + 1 - cooling) * snapshots.shape[0] >= (taken + 1) * (steps - cooling):
            snapshots[taken, 0] = log_likelihood
            assign(snapshots[taken, 1:], u)
            assign(snapshots[taken, 1 + u.shape[0] :], slots.ravel())
            taken += 1


@cached(NOTHING(DENSITY, DATA, VECTOR, REAL, MATRIX, VECTOR, GENERATOR, VECTOR), allocates=True)
def sample_parameters(
    log_density: LogDensity,
    data: Data,
    u: Array,
    initial_power: float,
    chain: Array,
    log_likelihoods: Array,
    rng: np.random.Generator,
    stop: Array,
) -> None:
    """Sample one rule base's parameters, starting at u and cooling over the first quarter of the chain."""
    sweeps, size = chain.shape
    scales, trial, log_likelihood = np.full(size, 0.1), u.copy(), log_density(u, data)
    for sweep in range(0 if stop[0] else sweeps):
        power = initial_power ** max(1.0 - 4.0 * sweep / sweeps, 0.0)
        for move in range(size + size // 2 + 1 if not stop[0] else 0):
            assign(trial, u)
            if move < size:
                trial[move] += scales[move] * standard_normal(rng)
            else:  # Along the difference of two earlier points, which follows a ridge.
                a, b = sweep // 2 + pick(rng, sweep - sweep // 2), sweep // 2 + pick(rng, sweep - sweep // 2)
                stride = standard_normal(rng) * 2.0 / math.sqrt(size)
                for p in range(size if sweep else 0):
                    trial[p] += stride * (chain[a, p] - chain[b, p])
            proposed = log_density(trial, data) if trial.min() > 0.0 and trial.max() < 1.0 else -math.inf
            accepted = power * (proposed - log_likelihood) >= math.log1p(-rng.random())
            if accepted:
                log_likelihood = proposed
                assign(u, trial)
            if move < size and 2 * sweep < sweeps:
                scales[move] = min(scales[move] * (1.3 if accepted else 0.85), 1.0)
        assign(chain[sweep], u)
        log_likelihoods[sweep] = log_likelihood


@cached(NOTHING(DENSITY, DATA, MATRIX, VECTOR, VECTOR))
def evaluate(log_density: LogDensity, data: Data, points: Array, log_likelihoods: Array, stop: Array) -> None:
    for k in range(points.shape[0]):
        log_likelihoods[k] = 0.0 if stop[0] else log_density(points[k], data)
