"""The likelihood as the samplers see it. It calls a model's kernel by its address, so it is compiled only once."""

from fuzzylang.arrays import Array
from fuzzylang.compiler.runtime.priors import transform
from fuzzylang.native import MATRIX, NOTHING, REAL, VECTOR, cached, caller, helper, on_stack, part
from fuzzylang.sampling.interface import IMPOSSIBLE, Data, LogDensity
from fuzzylang.sampling.signatures import DATA, DENSITY, LOG_DENSITY

# The parts of the settings. THETA has room for the parameters, and whatever else a kernel reads after them.
HEADER, PRIORS, THETA = range(3)
# In the header: the kernel's address, how many columns are inputs, and the prior's renormalisation; then how
# points are given; and then the last call's log-likelihood, without the renormalisation.
KERNEL, INPUTS, LOG_VALID_MASS, COORDINATES, LOG_LIKELIHOOD = range(5)

call_kernel = caller(REAL(VECTOR, MATRIX, MATRIX, MATRIX, MATRIX))


@helper
def score(header: Array, theta: Array, rows: Array) -> float:
    inputs, none = int(header[INPUTS]), on_stack(0, 0)
    return float(call_kernel(int(header[KERNEL]), (theta, rows[:inputs], rows[inputs:], none, none)))


@helper
def floored(value: float) -> float:
    """Below IMPOSSIBLE a value slopes towards the valid shapes, but it is never infinite or NaN."""
    return value if abs(value) < 1e305 else IMPOSSIBLE


@cached(LOG_DENSITY, first_class=True)
def log_density(point: Array, data: Data) -> float:
    rows, settings = data
    header, theta = part(settings, HEADER)[0], part(settings, THETA)[0]
    transform(part(settings, PRIORS), point, int(header[COORDINATES]), theta)
    header[LOG_LIKELIHOOD] = score(header, theta, rows)
    return floored(header[LOG_LIKELIHOOD] - header[LOG_VALID_MASS])


@cached(NOTHING(DENSITY, DATA, MATRIX, MATRIX, VECTOR))
def record(log_density: LogDensity, data: Data, points: Array, thetas: Array, log_likelihoods: Array) -> None:
    """Fill in the parameters and the log-likelihood at each point."""
    header, theta = part(data[1], HEADER)[0], part(data[1], THETA)[0]
    for k in range(points.shape[0]):
        log_density(points[k], data)
        log_likelihoods[k] = header[LOG_LIKELIHOOD]
        for j in range(thetas.shape[1]):
            thetas[k, j] = theta[j]
