"""Whether the error holds on large tables, against quadrature: python benchmarks/many_rows.py [RUNS]

Every table is simulated, and has one known noise, so that its evidence is a sum of Gaussian integrals.
"""

import sys

from common import machine, table  # isort: skip

import numpy as np
from scipy import special, stats

import fuzzylang

ROWS = 20_000
NOISE = "LIKELIHOOD y ~ normal(1)"


def regression(design, y):
    """The log evidence of y ~ normal(design @ b, 1) with b ~ normal(0, 1), and b's posterior mean and covariance."""
    covariance = np.linalg.inv(design.T @ design + np.eye(design.shape[1]))
    mean = covariance @ design.T @ y
    fit = np.linalg.slogdet(covariance)[1] + mean @ design.T @ y - y @ y - len(y) * np.log(2 * np.pi)
    return fit / 2, mean, covariance


def two_modes(rng):
    """Either of two inputs explains y about as well, so luck decides which leads on any sample of the rows."""
    x = rng.normal(size=(ROWS, 7))
    y = 0.5 * x[:, 0] + 0.5 * x[:, 1] + 0.1 * x[:, 2:].sum(axis=1) + rng.normal(size=ROWS)
    names = [f"x{k}" for k in range(7)]
    rest = " + ".join(f"b{k} * x{k}" for k in range(2, 7))
    text = "".join(f"INPUT {name}\n" for name in names) + "PRIOR a, b2, b3, b4, b5, b6 ~ normal(0, 1)\n"
    text += f"OUTPUT y\ny = max(a, 0) * x0 + max(-a, 0) * x1 + {rest}\n"
    right = special.logsumexp([regression(np.delete(x, k, axis=1), y)[0] for k in (0, 1)])
    return text, dict(zip(names, x.T, strict=True)) | {"y": y}, right


def learned_threshold(rng):
    x = rng.uniform(0, 1, ROWS)
    y = 0.3 * (x > 0.63) + rng.normal(size=ROWS)
    text = "INPUT x IN [0, 1]\nOUTPUT y\nPRIOR b ~ normal(0, 1)\nIF x > ? THEN y IS b\nOTHERWISE y IS 0\n"
    order = np.argsort(-x)
    above, sums = np.arange(ROWS + 1), np.append(0, np.cumsum(y[order]))
    widths = -np.diff([1, *x[order], 0])
    right = special.logsumexp(sums**2 / (above + 1) / 2 - np.log(above + 1) / 2, b=widths) + stats.norm.logpdf(y).sum()
    return text, {"x": x, "y": y}, right


def rare_category(rng, is_sorted=False):
    """Five rows in all say anything about c. The log keeps the coefficients from being integrated out."""
    x, rare = rng.normal(size=ROWS), np.isin(np.arange(ROWS), rng.choice(ROWS, 5, replace=False)) * 1.0
    y = 0.5 * x + 3 * rare + rng.normal(size=ROWS)
    text = "INPUT x\nINPUT rare\nOUTPUT y\nPRIOR b, c ~ lognormal(0, 1)\ny = log(b) * x + log(c) * rare\n"
    order = np.argsort(y) if is_sorted else slice(None)
    return text, {"x": x[order], "rare": rare[order], "y": y[order]}, regression(np.c_[x, rare], y)[0]


def sorted_file(rng):
    return rare_category(rng, is_sorted=True)


def beside_a_bound(rng):
    """The truth is the least that b can be, so the posterior has a long tail where the sampler works."""
    x, names = rng.normal(size=(ROWS, 6)), [f"x{k}" for k in range(6)]
    y = 0.3 * x[:, 1:].sum(axis=1) + rng.normal(size=ROWS)
    text = "".join(f"INPUT {name}\n" for name in names) + "OUTPUT y\nPRIOR b ~ uniform(0, 1)\n"
    text += "PRIOR c1, c2, c3, c4, c5 ~ lognormal(0, 1)\n"
    text += f"y = b * x0 + {' + '.join(f'log(c{k}) * x{k}' for k in range(1, 6))}\n"
    under_normal, mean, covariance = regression(x, y)
    b = np.linspace(0, 0.1, 10_001)
    ratio = np.trapezoid(stats.norm.pdf(b, mean[0], np.sqrt(covariance[0, 0])) / stats.norm.pdf(b), b)
    return text, dict(zip(names, x.T, strict=True)) | {"y": y}, under_normal + np.log(ratio)


KINDS = (two_modes, learned_threshold, rare_category, sorted_file, beside_a_bound)


def run(kind, seed, **options):
    """The fit, and its miss in standard errors."""
    text, data, right = kind(np.random.default_rng(seed))
    fit = fuzzylang.fit(fuzzylang.parse(text + NOISE), data, seed=seed, **options)
    return fit, (fit.log_evidence - right) / fit.log_evidence_error


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 20
    headers = "Table", "Not ok", "Within two errors", "Largest miss, in errors", "Passes"
    row = table(f"{runs} runs on {ROWS:,} rows each; {machine()}", *headers)
    for kind in KINDS:
        fits, misses = zip(*(run(kind, seed) for seed in range(runs)), strict=True)
        not_ok, passes = sum(fit.status != "ok" for fit in fits), np.median([fit.calls for fit in fits])
        within, largest = int(np.sum(np.abs(misses) <= 2)), np.abs(misses).max()
        row(kind.__name__.replace("_", " "), not_ok, within, f"{largest:.1f}", f"{passes:,.0f}")
