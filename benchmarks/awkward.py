"""Small random models with awkward scales, offsets and priors, each with its evidence by quadrature.

The data are simulated, and the references use nothing of fuzzylang.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special, stats

NODES, WEIGHTS = np.polynomial.legendre.leggauss(6)
LADDER = np.geomspace(1e-13, 1e13, 105)
NOISES = (0.001, 0.3, 50.0)  # Few, so that models share kernels.


@dataclass(frozen=True)
class Awkward:
    text: str
    data: dict
    log_evidence: float


@dataclass(frozen=True)
class Law:
    """A prior, as text and as a log density."""

    text: str
    log_density: object
    low: float
    high: float
    centre: float
    scale: float

    def average(self, log_likelihood, *landmarks):
        def integrand(x):
            return self.log_density(x) + log_likelihood(x)

        return log_integral(integrand, self.low, self.high, self.centre, *landmarks)


def log_integral(log_function, low, high, *landmarks):
    """By Gauss's rule on panels that widen away from each landmark, and are halved wherever they hold much."""
    marks = [mark for mark in (low, high, *landmarks) if math.isfinite(mark)]
    edges = np.concatenate([marks, *(mark + sign * LADDER for mark in marks for sign in (-1, 1))])
    edges = np.unique(edges[(edges >= low) & (edges <= high)])
    for _ in range(60):
        half, middle = np.diff(edges) / 2, (edges[1:] + edges[:-1]) / 2
        with np.errstate(all="ignore"):
            values = log_function((middle[:, None] + half[:, None] * NODES).ravel()).reshape(len(half), -1)
            panels = special.logsumexp(np.nan_to_num(values, nan=-np.inf, posinf=-np.inf), b=WEIGHTS, axis=1)
        panels += np.log(half)
        total = special.logsumexp(panels)
        heavy = np.convolve(panels > total - 4.0, np.ones(3))[1:-1] > 0
        if not heavy.any():
            break
        edges = np.unique(np.concatenate([edges, middle[heavy]]))
    return float(total)


def digits(value):
    return float(f"{value:.3g}")


def random_law(rng, scale, positive=False, names=None):
    s, k = digits(scale), float(rng.choice([0.7, 3, 40]))
    m, log_s = digits(scale * rng.choice([0, 0, 3, -20])), digits(math.log(s))
    laws = {
        f"halfnormal({s})": stats.halfnorm(scale=s),
        f"lognormal({log_s}, 0.5)": stats.lognorm(0.5, scale=math.exp(log_s)),
        f"halfcauchy({s})": stats.halfcauchy(scale=s),
        f"exponential({digits(1 / s)})": stats.expon(scale=1 / digits(1 / s)),
        f"gamma({k}, {digits(k / s)})": stats.gamma(k, scale=1 / digits(k / s)),
        f"loguniform({digits(s / 1e4)}, {digits(s * 1e4)})": stats.loguniform(digits(s / 1e4), digits(s * 1e4)),
        f"beta({k}, 300)": stats.beta(k, 300),
    }
    if not positive:
        laws |= {
            f"normal({m}, {s})": stats.norm(m, s),
            f"normal(0, {s})": stats.norm(0, s),
            f"uniform({-s}, {s})": stats.uniform(-s, 2 * s),
            f"student_t({10 * k}, {m}, {s})": stats.t(10 * k, m, s),
            f"cauchy({m}, {s})": stats.cauchy(m, s),
            f"triangular({-s}, 0, {s})": stats.triang(0.5, -s, 2 * s),
            f"pert({-s}, 0, {s})": stats.beta(3, 3, -s, 2 * s),
        }
    text = str(rng.choice([text for text in laws if not names or text.startswith(names)]))
    law = laws[text]
    (low, high), centre, spread = law.support(), float(law.median()), float(law.ppf(0.84) - law.median())
    if math.isinf(high) and not names and rng.random() < 0.3:
        low = digits(centre + spread * rng.choice([0.1, 2, 12, 300]))
        high = rng.choice([math.inf, digits(low + 2 * spread + 0.02 * abs(low))])
        kept = log_integral(law.logpdf, low, high)
        return Law(f"{text} IN [{low}, {high}]", lambda x: law.logpdf(x) - kept, low, high, low, spread)
    return Law(text, law.logpdf, low, high, centre, spread)


def far_from(law, rng):
    return law.centre + law.scale * rng.choice([0.5, 5, 13, 45, 400]) * rng.choice([-1, 1, 1])


def noisy_law(rng):
    sigma = float(rng.choice(NOISES))
    families = {
        f"normal({sigma})": stats.norm(0, sigma),
        f"student_t(3, {sigma})": stats.t(3, 0, sigma),
        f"laplace({sigma})": stats.gennorm(1, 0, sigma),
    }
    family = str(rng.choice(list(families)))
    return family, families[family], sigma


def normal_marginal(basis, y, sigmas):
    """ln p(y) at each sigma, where y is the basis times standard normal coefficients, plus noise."""
    left, lengths, _ = np.linalg.svd(basis)
    variances = np.pad(lengths, (0, len(y) - len(lengths))) ** 2 + np.reshape(sigmas, (-1, 1)) ** 2
    return -0.5 * ((left.T @ y) ** 2 / variances + np.log(2 * np.pi * variances)).sum(axis=1)


def location(rng):
    family, noise, sigma = noisy_law(rng)
    law = random_law(rng, sigma * 10 ** rng.uniform(-1, 4))
    y = far_from(law, rng) + noise.rvs(rng.choice([3, 30]), random_state=rng)
    reference = law.average(lambda m: noise.logpdf(y - m[:, None]).sum(axis=1), *y[:3], np.median(y))
    return Awkward(f"OUTPUT y\nPRIOR m ~ {law.text}\ny = m\nLIKELIHOOD y ~ {family}", {"y": y}, reference)


def mamdani(rng):
    """One symmetric term, whose centroid is its peak."""
    family, noise, sigma = noisy_law(rng)
    law = random_law(rng, min(sigma * 10 ** rng.uniform(0, 2), 100), names=("normal", "halfnormal", "gamma"))
    y = far_from(law, rng) + noise.rvs(20, random_state=rng)
    text = f"""INPUT x IN [0, 1]
TERM any = ramp(-1, 1)
PRIOR m ~ {law.text}
OUTPUT y IN [-1e6, 1e6]
TERM there = gaussian(m, 1000)
IF x IS any THEN y IS there
LIKELIHOOD y ~ {family}"""
    reference = law.average(lambda m: noise.logpdf(y - m[:, None]).sum(axis=1), np.median(y))
    return Awkward(text, {"x": rng.random(20), "y": y}, reference)


def spread(rng):
    law = random_law(rng, 10 ** rng.uniform(-4, 4), positive=True)
    y = rng.standard_normal(rng.choice([5, 200])) * law.centre * 10 ** rng.uniform(-5, 4)
    reference = law.average(lambda s: stats.norm.logpdf(y, 0, s[:, None]).sum(axis=1), y.std())
    return Awkward(f"OUTPUT y\nPRIOR s ~ {law.text}\ny = 0\nLIKELIHOOD y ~ normal(s)", {"y": y}, reference)


def counts(rng):
    law, rate = random_law(rng, 10 ** rng.uniform(-2, 1), names=("normal", "uniform", "student_t")), rng.uniform(-5, 9)
    rows, is_binary = rng.choice([4, 300]), rng.random() < 0.4
    y = rng.random(rows) < special.expit(rate) if is_binary else rng.poisson(math.exp(rate), rows)

    def log_likelihood(m):
        if is_binary:
            return y.sum() * special.log_expit(m) + (rows - y.sum()) * special.log_expit(-m)
        return y.sum() * m - rows * np.exp(m) - special.gammaln(y + 1).sum()

    family = "bernoulli LINK logit" if is_binary else "poisson LINK log"
    text = f"OUTPUT y\nPRIOR m ~ {law.text}\ny = m\nLIKELIHOOD y ~ {family}"
    return Awkward(text, {"y": y.astype(float)}, law.average(log_likelihood, rate))


def _dated(rng, sigma):
    """Rows along a line, far from x = 0."""
    x = rng.choice([0, 2000, 2000, 45000]) + np.arange(float(rng.choice([8, 25])))
    slope = sigma * rng.choice([0, 0.2, 3])
    return x, slope * (x - x.mean()) + 10 * sigma, slope


def trend(rng):
    sigma = 10 ** rng.uniform(-3, 3)
    (x, line, _), law = _dated(rng, sigma), random_law(rng, sigma * 10 ** rng.uniform(-1, 2), positive=True)
    y, (a, b) = line + sigma * rng.standard_normal(len(x)), (digits(sigma * 10 ** rng.uniform(0, 3)) for _ in "ab")
    text = f"""INPUT x
OUTPUT y
PRIOR a ~ normal(0, {a})
PRIOR b ~ normal(0, {b})
PRIOR s ~ {law.text}
y = a + b * x
LIKELIHOOD y ~ normal(s)"""
    basis = np.column_stack([np.full(len(x), a), b * x])
    return Awkward(text, {"x": x, "y": y}, law.average(lambda s: normal_marginal(basis, y, s), sigma, y.std()))


def odd_intercept(rng):
    """The slope is normal, and integrates out by hand."""
    sigma = float(rng.choice(NOISES))
    (x, line, slope), law = _dated(rng, sigma), random_law(rng, sigma * 10 ** rng.uniform(0, 4))
    y, b = line + sigma * rng.standard_normal(len(x)), digits(10 * sigma)
    along, variance = x / np.linalg.norm(x), sigma**2 + b**2 * (x @ x)

    def log_likelihood(a):
        residuals = y - a[:, None]
        across = residuals - np.outer(residuals @ along, along)
        squares = (across**2).sum(axis=1) / sigma**2 + (residuals @ along) ** 2 / variance
        return -0.5 * (squares + math.log(variance) + len(x) * math.log(2 * math.pi)) - (len(x) - 1) * math.log(sigma)

    text = f"""INPUT x
OUTPUT y
PRIOR a ~ {law.text}
PRIOR b ~ normal(0, {b})
y = a + b * x
LIKELIHOOD y ~ normal({sigma})"""
    return Awkward(text, {"x": x, "y": y}, law.average(log_likelihood, y.mean() - slope * x.mean()))


def heavy_trend(rng):
    """The inner integral is over the line's height at the middle of the rows."""
    sigma = float(rng.choice(NOISES))
    x, line, slope = _dated(rng, sigma)
    y, a, b = line + sigma * rng.standard_t(3, len(x)), digits(sigma * rng.choice([30, 300])), digits(30 * sigma)
    stretched = np.linspace(-7.5, 7.5, 601)
    heights = np.median(y) + 0.3 * sigma * np.sinh(stretched)
    log_widths = np.log(0.3 * sigma * np.cosh(stretched) * (stretched[1] - stretched[0]))

    @cache
    def at_slope(given):
        misses = (y - heights[:, None] - given * (x - x.mean())) / sigma
        fit = -2 * np.log1p(misses**2 / 3).sum(axis=1) + len(x) * stats.t.logpdf(0, 3, 0, sigma)
        return special.logsumexp(fit + log_widths - 0.5 * ((heights - given * x.mean()) / a) ** 2)

    def integrand(slopes):
        return np.array([at_slope(s) for s in slopes]) + stats.norm.logpdf(slopes, 0, b)

    text = f"""INPUT x
OUTPUT y
PRIOR a ~ normal(0, {a})
PRIOR b ~ normal(0, {b})
y = a + b * x
LIKELIHOOD y ~ student_t(3, {sigma})"""
    reference = log_integral(integrand, -20 * sigma, 20 * sigma, slope, 0.0) - math.log(a * math.sqrt(2 * math.pi))
    return Awkward(text, {"x": x, "y": y}, reference)


def sorted_pair(rng):
    """Two crisp groups, whose means may lie outside the prior or in the wrong order."""
    sigma = float(rng.choice(NOISES))
    law = random_law(rng, sigma * 10 ** rng.uniform(0, 2), names=("normal", "uniform"))
    x, first = np.repeat([0.0, 1.0], 6), far_from(law, rng)
    y = first + x * sigma * rng.choice([-30, -2, 0, 20]) + sigma * rng.standard_normal(12)

    def log_likelihood(values, mean):
        return stats.norm.logpdf(values, np.reshape(mean, (-1, 1)), sigma).sum(axis=1)

    # The greater's prior times its likelihood is a multiple of a normal density.
    firmness = 1 / (law.scale / special.ndtri(0.84)) ** 2 if math.isinf(law.high) else 0.0
    deviation = (6 / sigma**2 + firmness) ** -0.5
    centre = (y[6:].sum() / sigma**2 + firmness * law.centre) * deviation**2
    log_prior = law.log_density(centre if firmness else law.centre)
    log_multiple = log_prior + log_likelihood(y[6:], centre) + math.log(deviation * math.sqrt(2 * math.pi))

    def integrand(a):
        start, end = (a - centre) / deviation, (law.high - centre) / deviation
        outer, inner = (special.log_ndtr(np.where(start > -end, *pair)) for pair in ((-start, end), (-end, start)))
        return math.log(2) + log_likelihood(y[:6], a) + log_multiple + outer + np.log(-np.expm1(inner - outer))

    text = f"""INPUT x IN [0, 1]
TERM lo = ramp(1, 0)
TERM hi = ramp(0, 1)
PRIOR a < b ~ {law.text}
OUTPUT y DEFAULT 0
TERM lo = a
TERM hi = b
IF x IS lo THEN y IS lo
IF x IS hi THEN y IS hi
LIKELIHOOD y ~ normal({sigma})"""
    return Awkward(text, {"x": x, "y": y}, law.average(integrand, y[:6].mean(), y.mean()))


def learned_term(rng):
    """Two linear conclusions, and a boundary between them whose prior may be far from where the data put it."""
    sigma, x = float(rng.choice(NOISES)), 2000 + np.arange(24.0)
    s, c = digits(sigma * rng.choice([10, 1000])), float(rng.choice([2012, 2000, 1950]))
    y = sigma * (np.where(x > 2011.5, 15, 0.4 * (x - 2000)) + rng.standard_normal(24))

    @cache
    def log_likelihood(boundary):
        late = special.expit(x - boundary)
        return normal_marginal(s * np.column_stack([1 - late, (1 - late) * x, late]), y, sigma)[0]

    text = f"""PRIOR c ~ normal({c}, 2)
PRIOR a, b, level ~ normal(0, {s})
INPUT x
TERM late = sigmoid(c, 1)
OUTPUT y DEFAULT 0
TERM line = a + b * x
TERM flat = level
IF x IS NOT late THEN y IS line
IF x IS late THEN y IS flat
LIKELIHOOD y ~ normal({sigma})"""
    law = Law("", stats.norm(c, 2).logpdf, 1900, 2100, c, 2)
    return Awkward(text, {"x": x, "y": y}, law.average(np.vectorize(log_likelihood), 2011.5))


KINDS = (location, mamdani, spread, counts, trend, odd_intercept, heavy_trend, sorted_pair, learned_term)


def awkward(seed):
    return KINDS[seed % len(KINDS)](np.random.default_rng(seed))
