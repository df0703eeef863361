"""A family that is only defined, and given a compiled density, works in every command."""

import json
import math

import numpy as np
import pytest
from scipy import integrate, stats

import fuzzylang

Y = np.random.default_rng(0).gamma(3, 2, 12).round(3)  # Simulated.
MEAN = 'DATA "d.csv"\nOUTPUT y\nPRIOR m ~ uniform(1, 20)\ny = m\nLIKELIHOOD y ~ '


def test_gamma_and_exponential_from_check_to_prediction(cli, write):
    write("d.csv", "y\n" + "\n".join(map(str, Y)))
    write("gamma.fbl", MEAN + "gamma(?)")
    write("exponential.fbl", MEAN + "exponential")
    saved = cli("compare", "gamma.fbl", "exponential.fbl", "--json", "--save", "a.fit", "--report", "a.html")
    ranking = json.loads(saved.stdout)

    m, shape = np.linspace(1, 20, 400)[:, None], np.geomspace(0.1, 100, 400)
    by_shape = np.exp(sum(stats.gamma.logpdf(y, shape, scale=m / shape) for y in Y))
    joint = integrate.trapezoid(by_shape, np.log(shape)) / math.log(1000)
    by_mean = {"gamma": joint, "exponential": stats.expon.pdf(Y, scale=m).prod(axis=1)}
    right = {name: integrate.trapezoid(values, m[:, 0]) / 19 for name, values in by_mean.items()}
    for model in ranking["models"]:
        assert model["log_evidence"] == pytest.approx(math.log(right[model["name"]]), abs=0.03)
    assert [(b["status"], b["likelihoods"]) for b in ranking["baselines"]] == [("ok", {"y": "gamma(y.shape) LINK log"})]

    predicted = json.loads(cli("predict", "a.fit", "--new", "d.csv", "--json").stdout)["columns"]
    assert 0 < predicted["y_low"][0] < Y.mean() < predicted["y_high"][0]
    assert predicted["y_mean"][0] == pytest.approx(np.average(m[:, 0], weights=sum(by_mean.values())), rel=0.02)


def test_an_impossible_observation_is_located():
    with pytest.raises(fuzzylang.FuzzylangError, match="y is below 0 in row 1: -2"):
        fuzzylang.fit(fuzzylang.parse(MEAN + "exponential"), {"y": [0, -2]})


def test_baselines_for_a_learned_exposure():
    model = fuzzylang.parse("OUTPUT y\nPRIOR e ~ uniform(1, 3)\ny = 2\nLIKELIHOOD y ~ poisson(e)")
    y = [3, 5, 4, 6]
    (constant,) = fuzzylang.compare([model], {"y": y}).baselines
    level = stats.norm(round(math.log(18.5 / 8), 1), 1.5)
    right = integrate.quad(lambda a: level.pdf(a) * stats.poisson.pmf(y, 2 * math.exp(a)).prod(), -5, 5, epsabs=0)[0]
    assert constant.log_evidence == pytest.approx(math.log(right), abs=0.03)
