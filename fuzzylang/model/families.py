"""How observations may scatter around an output."""

from dataclasses import dataclass
from math import inf

# An argument is a SCALE in the outcome's units, a SHAPE number, or a SIZE that may differ by row.
SCALE, SHAPE, SIZE = "scale", "shape", "size"


@dataclass(frozen=True)
class Family:
    arguments: dict[str, str]
    outcomes: str  # What can be observed: number, positive, count or binary.
    output: str = "mean"  # What the output stands for.
    domain: tuple[float, float] = (-inf, inf)
    link: str = "identity"  # The usual link, which maps any output into the domain.
    optional: int = 0  # Trailing arguments that are 1 if left out.

    @property
    def is_discrete(self) -> bool:
        return self.outcomes in ("count", "binary")


FAMILIES = {
    "normal": Family({"sigma": SCALE}, "number"),
    "student_t": Family({"nu": SHAPE, "sigma": SCALE}, "number"),
    "laplace": Family({"scale": SCALE}, "number"),
    "lognormal": Family({"sigma": SHAPE}, "positive", "median", (0.0, inf), "log"),
    "bernoulli": Family({}, "binary", "chance", (0.0, 1.0), "logit"),
    "binomial": Family({"trials": SIZE}, "count", "chance", (0.0, 1.0), "logit"),
    "poisson": Family({"exposure": SIZE}, "count", "rate", (0.0, inf), "log", optional=1),
    "negative_binomial": Family({"phi": SHAPE}, "count", "mean", (0.0, inf), "log"),
}

LINKS = ("identity", "log", "logit", "probit")
