"""The coordinates in which a proposal is fitted to the posterior.

Switches are 0 or 1. A coordinate that follows a curve in another has that curve subtracted, which
straightens a thin curved posterior and leaves volumes as they are.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial import polynomial
from scipy import special

from fuzzylang.arrays import Array, Values
from fuzzylang.sampling.interface import Problem, Samples

# Columns of a bend. Its polynomial takes the parent scaled to [-1, 1], and is level beyond.
CHILD, PARENT, MIDDLE, HALF_WIDTH, COEFFICIENTS = range(5)
DEGREE = 6


@dataclass(frozen=True)
class Space:
    """A change of coordinates for proposals. Its points have the continuous coordinates first, then the switches."""

    order: Values  # Each coordinate's place in the problem's points.
    thresholds: Array  # Of the switches.
    bends: Array  # No parent is also a child.

    @property
    def continuous(self) -> int:
        return len(self.order) - len(self.thresholds)

    @property
    def chances(self) -> Values:
        """The prior probability that each switch is on."""
        return special.ndtr(-self.thresholds)

    def coordinates(self, points: Array) -> Array:
        points, n = points[:, self.order], self.continuous
        return self._shifted(np.hstack([points[:, :n], points[:, n:] > self.thresholds]), -1)

    def log_prior(self, z: Array) -> Values:
        z, n = self._shifted(z, 1), self.continuous
        switches = np.log(np.where(z[:, n:] > 0, self.chances, 1 - self.chances)).sum(axis=1)
        return switches - 0.5 * (z[:, :n] ** 2).sum(axis=1) - 0.5 * n * math.log(2 * math.pi)

    def _shifted(self, z: Array, sign: int) -> Array:
        z = z.copy()
        for bend in self.bends:
            scaled = np.clip((z[:, int(bend[PARENT])] - bend[MIDDLE]) / bend[HALF_WIDTH], -1, 1)
            z[:, int(bend[CHILD])] += sign * polynomial.polyval(scaled, bend[COEFFICIENTS:])
        return z


def plain_space(problem: Problem) -> Space:
    order = [k for k in range(problem.dimensions) if k not in problem.switches] + list(problem.switches)
    thresholds = np.array(list(problem.switches.values()), dtype=float)
    return Space(np.array(order, dtype=np.int64), thresholds, np.empty((0, COEFFICIENTS + DEGREE + 1)))


def straightened(plain: Space, samples: Samples) -> Space | None:
    """The space with a bend wherever a curve leaves under a third of the variance that a line leaves."""
    z, root = plain.coordinates(samples.points)[:, : plain.continuous], np.sqrt(samples.weights)[:, None]
    candidates: list[tuple[float, list[Values]]] = []
    for parent, column in enumerate(z.T):
        middle, half_width = (column.max() + column.min()) / 2, np.ptp(column) / 2 + 1e-300
        design = polynomial.polyvander((column - middle) / half_width, DEGREE) * root
        line, curve = (np.linalg.lstsq(design[:, :terms], z * root)[0] for terms in (2, DEGREE + 1))
        left = [((z * root - design[:, : len(fit)] @ fit) ** 2).sum(axis=0) + 1e-300 for fit in (line, curve)]
        for child in np.flatnonzero(left[1] < left[0] / 3):
            if child != parent:
                candidates.append(
                    (left[1][child] / left[0][child], [child, parent, middle, half_width, *curve[:, child]])
                )
    bends: list[list[float]] = []
    for _, bend in sorted(candidates, key=lambda candidate: candidate[0]):
        if all(bend[CHILD] not in other[:2] and bend[PARENT] != other[CHILD] for other in bends):
            bends.append(bend)
    return replace(plain, bends=np.array(bends)) if bends else None
