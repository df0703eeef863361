"""The distributions that a prior may have. Arguments follow Stan."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from statistics import NormalDist

from fuzzylang.diagnostics import number


@dataclass(frozen=True)
class Distribution:
    arguments: tuple[str, ...]
    support: Callable[..., tuple[float, float]]
    positive: tuple[str, ...] = ()
    condition: Callable[..., bool] = lambda *_: True
    requirement: str = ""  # The condition in words.


def _real(*_: float) -> tuple[float, float]:
    return -inf, inf


def _positive(*_: float) -> tuple[float, float]:
    return 0.0, inf


def _unit(*_: float) -> tuple[float, float]:
    return 0.0, 1.0


def _between(*arguments: float) -> tuple[float, float]:
    return arguments[0], arguments[-1]


def normal_between(low: float, high: float) -> tuple[float, float]:
    """The mean and the deviation of the normal that has these ends to its central 90%."""
    return (low + high) / 2, (high - low) / (2 * NormalDist().inv_cdf(0.95))


_RISING = "its low end must be below its high end"
_THREE_POINTS = Distribution(
    ("least", "likeliest", "most"),
    _between,
    condition=lambda least, likeliest, most: least <= likeliest <= most and least < most,
    requirement="its three numbers must rise from least to most",
)

DISTRIBUTIONS = {
    "uniform": Distribution(("low", "high"), _between, (), lambda low, high: low < high, _RISING),
    "loguniform": Distribution(("low", "high"), _between, ("low",), lambda low, high: low < high, _RISING),
    "normal": Distribution(("mean", "sd"), _real, ("sd",)),
    "halfnormal": Distribution(("sd",), _positive, ("sd",)),
    "lognormal": Distribution(("log_mean", "log_sd"), _positive, ("log_sd",)),
    "student_t": Distribution(("nu", "centre", "scale"), _real, ("nu", "scale")),
    "cauchy": Distribution(("centre", "scale"), _real, ("scale",)),
    "halfcauchy": Distribution(("scale",), _positive, ("scale",)),
    "exponential": Distribution(("rate",), _positive, ("rate",)),
    "gamma": Distribution(("shape", "rate"), _positive, ("shape", "rate")),
    "beta": Distribution(("alpha", "beta"), _unit, ("alpha", "beta")),
    "bernoulli": Distribution(("chance",), _unit, (), lambda p: 0 < p < 1, "its chance must lie between 0 and 1"),
    "triangular": _THREE_POINTS,
    "pert": _THREE_POINTS,
}


@dataclass(frozen=True)
class Prior:
    distribution: str
    arguments: tuple[float, ...]
    low: float = -inf  # Truncation.
    high: float = inf
    # The output whose observed span multiplies the arguments, until data is given.
    relative_to: str | None = None

    @property
    def natural_support(self) -> tuple[float, float]:
        return DISTRIBUTIONS[self.distribution].support(*self.arguments)

    @property
    def support(self) -> tuple[float, float]:
        low, high = self.natural_support
        return max(low, self.low), min(high, self.high)

    @property
    def is_truncated(self) -> bool:
        return self.support != self.natural_support

    @property
    def is_switch(self) -> bool:
        return self.distribution == "bernoulli"

    def __str__(self) -> str:
        text = f"{self.distribution}({', '.join(map(number, self.arguments))})"
        if self.relative_to:
            return f"{text} times the span of the observed {self.relative_to}"
        return text + (" IN [{}, {}]".format(*map(number, self.support)) if self.is_truncated else "")
