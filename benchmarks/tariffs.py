"""Adjustments to a simulated tariff, beside statsmodels' regressions: python benchmarks/tariffs.py [modes] [speed]"""

import sys
import time

from common import machine, table  # isort: skip

import numpy as np
import statsmodels.api as sm

import fuzzylang

FACTORS = np.array([1.5, 0.8, 1.2, 0.9, 1.1, 1.3, 0.7, 1.0, 1.15, 0.85])
LOG = sm.families.links.Log()
FAMILIES = {
    "poisson(years)": sm.families.Poisson(),
    "gamma(?) WEIGHTED BY years": sm.families.Gamma(LOG),
    "tweedie(?, 1.5) WEIGHTED BY years": sm.families.Tweedie(LOG, 1.5),
}


def portfolio(family, rows):
    """The columns, and each rule's strength on each row."""
    rng = np.random.default_rng(0)
    x, years, tariff = rng.uniform(0, 1, (rows, 10)), rng.uniform(0.2, 1, rows), rng.lognormal(-2, 0.3, rows)
    strengths = np.clip((x - 0.4) / 0.5, 0, 1)
    mean = tariff * np.prod(FACTORS**strengths, axis=1)
    if family.startswith("poisson"):
        y = rng.poisson(mean * years)
    elif family.startswith("gamma"):
        y = rng.gamma(3 * years, mean / (3 * years))
    else:  # With phi = 5, one policy in ten has a claim.
        y = rng.gamma(rng.poisson(2 * years * mean**0.5 / 5), 2.5 / years * mean**0.5)
    return {f"x{k}": x[:, k] for k in range(10)} | {"years": years, "tariff": tariff, "y": y}, strengths


def model(family, change):
    rules = (f"INPUT x{k} IN [0, 1]\nTERM hi = ramp(0.4, 0.9)\nIF x{k} IS hi THEN y {change}\n" for k in range(10))
    return fuzzylang.parse(
        f"INPUT years\nINPUT tariff\nOUTPUT y ADJUSTS tariff\n{''.join(rules)}LIKELIHOOD y ~ {family}"
    )


def regression(family, data, strengths):
    size = {"exposure" if family.startswith("poisson") else "var_weights": data["years"]}
    return sm.GLM(data["y"], strengths, FAMILIES[family], np.log(data["tariff"]), **size).fit(tol=1e-12)


def modes():
    headers = "Likelihood", "Modes differ by, in standard errors", "Posterior deviation ÷ standard error"
    row = table("Ten adjustments on 20,000 policies under flat priors, against statsmodels", *headers)
    for family in FAMILIES:
        data, strengths = portfolio(family, 20_000)
        fit = fuzzylang.fit(model(family, "CHANGES BY -99.9% TO 99900%"), data)
        theirs, names = regression(family, data, strengths), [name for name in fit.best if name.endswith("factor")]
        gaps = np.abs(np.log([fit.best[name] for name in names]) - theirs.params) / theirs.bse
        ratios = np.sqrt([np.cov(np.log(fit.samples[name]), aweights=fit.weights) for name in names]) / theirs.bse
        row(f"`{family}`", f"{gaps.max():.1g} at most", f"{ratios.min():.2f} to {ratios.max():.2f}")


def speed():
    headers = "Likelihood", "ln Z", "Passes", "Seconds", "statsmodels, for the mode alone", "Ratio"
    row = table(f"Ten adjustments on 200,000 policies; {machine()}", *headers)
    for family in ("poisson(years)", "tweedie(?, ?) WEIGHTED BY years"):
        (data, strengths), rules = portfolio(family, 200_000), model(family, "CHANGES")
        began, fit = time.perf_counter(), fuzzylang.fit(rules, data)
        ours, _ = time.perf_counter() - began, regression(family.replace("?)", "1.5)"), data, strengths)
        theirs, evidence = time.perf_counter() - began - ours, f"{fit.log_evidence:.2f} ± {fit.log_evidence_error:.2f}"
        row(f"`{family}`", evidence, f"{fit.calls:,}", f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.0f}")


if __name__ == "__main__":
    for part in (modes, speed):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
