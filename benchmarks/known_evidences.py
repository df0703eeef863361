"""Likelihoods on the unit cube whose integrals are known."""

import math
from dataclasses import dataclass, field
from functools import cache

import numba
import numpy as np
from scipy import special

from fuzzylang.native import on_stack
from fuzzylang.sampling.interface import Problem

jit = numba.njit(nogil=True)


@jit
def log_normal(x, mean, sd):
    return -0.5 * ((x - mean) / sd) ** 2 - math.log(sd * math.sqrt(2 * math.pi))


@jit
def log_normals(u, mean, sd):
    total = 0.0
    for x in u:
        total += log_normal(x, mean, sd)
    return total


@jit
def gaussian(u, data):
    return log_normals(u, 0.5, 0.05)


@jit
def correlated(u, data):
    n, rho, total, squares = len(u), 0.95, 0.0, 0.0
    for x in u:
        total += (x - 0.5) / 0.05
        squares += ((x - 0.5) / 0.05) ** 2
    distance = (squares - rho * total**2 / (1 + (n - 1) * rho)) / (1 - rho)
    log_determinant = (n - 1) * math.log(1 - rho) + math.log(1 + (n - 1) * rho) + 2 * n * math.log(0.05)
    return -0.5 * (distance + log_determinant + n * math.log(2 * math.pi))


@jit
def shells(u, data):
    across = 0.0
    for k in range(1, len(u)):
        across += (12 * u[k] - 6) ** 2
    right, left = (12 * u[0] - 9.5) ** 2 + across, (12 * u[0] - 2.5) ** 2 + across
    return np.logaddexp(log_normal(math.sqrt(right), 2, 0.1), log_normal(math.sqrt(left), 2, 0.1))


@jit
def eggbox(u, data):
    return (2 + math.cos(5 * math.pi * u[0]) * math.cos(5 * math.pi * u[1])) ** 5


@jit
def corner(u, data):
    return log_normals(u, 0.0, 0.05) + len(u) * math.log(2)


@jit
def furthest(u):
    distance = 0.0
    for x in u:
        distance = max(distance, abs(x - 0.5))
    return distance


@jit
def plateau(u, data):
    return log_normals(u, 0.5, 0.05) - len(u) * log_normal(0, 0, 0.05) if furthest(u) < 0.25 else -50.0


@jit
def steps(u, data):
    return -50 * 2 ** (-np.floor(-4 * math.log2(2 * furthest(u) + 1e-300)) / 2)


@jit
def constant(u, data):
    return -3.0


@jit
def switches(u, data):
    total = 0.0
    for k, y in enumerate((0.0, 0.3, 0.5, 0.7, 2.0)):
        total += log_normal(y, 10 * u[5 + k] - 5 if u[k] > 0.5 else 0.0, 0.2)
    return total


@jit
def inert(u, data):
    return log_normals(u[:3], 0.5, 0.02)


@jit
def banana(u, data):
    total = 0.0
    for k in range(0, len(u), 2):
        total += log_normal(u[k], 0.5, 0.06) + log_normal(u[k + 1], 0.2 + 0.02 * ((u[k] - 0.5) / 0.06) ** 2, 0.005)
    return total


@jit
def two_modes(u, data):
    return np.logaddexp(log_normals(u, 0.3, 0.04), log_normals(u, 0.7, 0.02)) - math.log(2)


@jit
def ring(u, data):
    total = 0.0
    for k in range(len(u)):
        total -= ((10 * u[k] - 5) ** 2 + (10 * u[k - 1] - 5) ** 2 - 2) ** 2
    return total


@cache
def on_scores(function):
    """The same likelihood of normal scores, which is how the samplers give points."""

    @jit
    def log_density(z, data):
        u = on_stack(1, 64)[0, : len(z)]
        for k in range(len(z)):
            u[k] = 0.5 * math.erfc(-z[k] * math.sqrt(0.5))
        return function(u, data)

    return log_density


@dataclass(frozen=True)
class Known:
    function: object
    dimensions: int
    log_evidence: float
    switches: dict = field(default_factory=dict)

    def problem(self):
        thresholds = {k: float(special.ndtri(threshold)) for k, threshold in self.switches.items()}
        return Problem(on_scores(self.function), self.dimensions, switches=thresholds)


KNOWN = {
    "gaussian 2": Known(gaussian, 2, 0.0),
    "gaussian 10": Known(gaussian, 10, 0.0),
    "gaussian 40": Known(gaussian, 40, 0.0),
    "correlated": Known(correlated, 10, 0.0),
    "shells 2": Known(shells, 2, -1.745642),
    "shells 10": Known(shells, 10, -14.590491),
    "eggbox": Known(eggbox, 2, 235.85594),
    "corner": Known(corner, 10, 0.0),
    "plateau": Known(plateau, 4, -8.307177),
    "steps": Known(steps, 4, -7.457533),
    "constant": Known(constant, 5, -3.0),
    "switches": Known(switches, 10, -9.252907, dict.fromkeys(range(5), 0.5)),
    "inert": Known(inert, 20, 0.0),
    "banana": Known(banana, 10, 0.0),
    "two modes": Known(two_modes, 10, 0.0),
}
RING = Known(ring, 64, -114.492)  # As BayesFast publishes it.
