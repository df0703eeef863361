"""CORRELATED ALONG against the multivariate normal, and baselines that carry dependence unasked. Data are simulated."""

import numpy as np
import pytest
from null import RULES, drift, grouped_unawares, in_time, plain, weighted
from scipy import integrate, stats

import fuzzylang
from fuzzylang.compiler.program import program_of
from fuzzylang.fitting.binding import bind
from fuzzylang.fitting.predictive import Predictive

RNG = np.random.default_rng(0)
TIME, X, W = RNG.permutation(24) % 8, RNG.uniform(0, 1, 24), RNG.uniform(1, 2, 24)
SERIES = np.array([np.sum(TIME[:k] == TIME[k]) for k in range(24)])
Y = np.exp(RNG.normal(size=24))
FUZZY = """INPUT x IN [0, 1]
TERM lo = ramp(1, 0)
OUTPUT y IN [0, 4]
TERM small = triangle(0, a, 2)
TERM large = triangle(2, 3, 4)
IF x IS lo THEN y IS small
OTHERWISE y IS large
"""


@pytest.mark.parametrize(
    ("body", "family", "groups"),
    [("INPUT x\nOUTPUT y\ny = a + x\n", "lognormal", " LINK log GROUPED BY g SPREAD 0.7"), (FUZZY, "normal", "")],
    ids=["grouped", "fuzzy"],
)
def test_the_likelihood_is_the_multivariate_normals(body, family, groups):
    text = f"PRIOR a ~ uniform(0.5, 1.5)\nINPUT w\n{body}LIKELIHOOD y ~ {family}(w){groups} CORRELATED ALONG t BY -0.6"
    time, series = (TIME, SERIES) if groups else (TIME + 8 * SERIES, np.zeros(24))
    (bound,) = bind([fuzzylang.parse(text)], {"x": X, "w": W, "y": Y, "t": time**2, "g": series}).bound_models
    made = Predictive.at(bound, np.array([[0.8]])).on_rows(bound.observations)
    covariance = (-0.6) ** np.abs(time - time[:, None]) * np.outer(W, W) + 0.49 * bool(groups)
    normal = stats.multivariate_normal(made.values["y"][0], covariance * (series == series[:, None]))
    right = normal.logpdf(np.log(Y)) - np.log(Y).sum() if groups else normal.logpdf(Y)
    assert program_of(bound.model).scorer(bound.columns, bound.observed)(np.array([0.8])) == pytest.approx(right)
    assert groups or made.log_densities.sum() == pytest.approx(right)


LEVEL = "OUTPUT y\ny = 0\nLIKELIHOOD y ~ normal(2) CORRELATED ALONG t BY "


def test_a_forecast_carries_the_last_miss_and_a_total_their_correlation():
    fit = fuzzylang.fit(fuzzylang.parse(LEVEL + "uniform(0.7999, 0.8001)"), {"t": [3, 1, 2], "y": [5.0, 0.0, 1.0]})
    ahead = np.array([2, 1, 5])
    made = fuzzylang.predict(fit, {"t": 3 + ahead}).columns
    assert made["y_mean"] == pytest.approx(5 * 0.8**ahead, abs=0.01)
    assert np.subtract(made["y_high"], made["y_mean"]) == pytest.approx(3.29 * np.sqrt(1 - 0.64**ahead), rel=0.07)
    total = fuzzylang.predict(fit, {"t": 3 + ahead}, total=True).columns
    variance = 4 * np.sum(0.8 ** np.abs(ahead - ahead[:, None]) - 0.8 ** (ahead + ahead[:, None]))
    assert total["y_total_high"][0] - total["y_total_low"][0] == pytest.approx(3.29 * np.sqrt(variance), rel=0.05)
    assert "CORRELATED ALONG t BY 0.8" in fit.freeze().text.replace("0.7999", "0.8")


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda m: fuzzylang.fit(m, {"t": [1, 2, 2], "y": [0, 1, 2]}), "have the same t"),
        (fuzzylang.compile, "compile does not take CORRELATED ALONG"),
        (fuzzylang.simulate, "simulate does not take CORRELATED ALONG"),
        (lambda m: fuzzylang.parse(m.text + " ZEROS ?"), "cannot go with ZEROS"),
        (lambda m: fuzzylang.parse(m.text.replace("normal", "laplace")), "cannot go with the laplace family"),
        (lambda m: fuzzylang.parse(m.text.replace("0.5", "1")), "no room for fresh noise"),
    ],
)
def test_what_is_not_built_is_refused_by_name(use, message):
    with pytest.raises(fuzzylang.FuzzylangError, match=message):
        use(fuzzylang.parse(LEVEL + "0.5"))


def ranked(likelihood, data, **options):
    return fuzzylang.compare(fuzzylang.parse(RULES + likelihood, "rules"), data, precision=0.1, **options)


def test_the_constant_keeps_the_leaders_weights():
    likelihood, data = weighted(np.random.default_rng(0))
    constant = ranked(likelihood, data).baselines[0]
    centre, spread = next(p.prior.arguments for p in constant._record.model.parameters if p.name == "level")

    def density(log_s):
        covariance = np.diag(np.exp(2 * log_s) / data["n"]) + spread**2
        return np.exp(stats.multivariate_normal(np.full(120, centre), covariance).logpdf(data["y"]))

    right = np.log(integrate.quad(density, 0, 1.5, epsabs=0)[0] / np.log(400))
    assert constant.log_evidence == pytest.approx(right, abs=0.2)


def test_unrelated_series_lose_to_a_constant_that_drifts(tmp_path):
    ranked(*in_time(np.random.default_rng(1))).save(tmp_path / "a.fit")
    ranking = fuzzylang.load_fit(tmp_path / "a.fit")
    assert ranking.beats_baselines is False and ranking.models[0].verdict == "loses to a baseline"
    assert ranking.conclusion.endswith("add CORRELATED ALONG month to each model's LIKELIHOOD.")
    made = fuzzylang.predict(ranking, {"x": [0.0]})
    assert ranking.conclusion in " ".join(made.messages[0].split()) and "%)" not in made.messages[0]
    assert ranking.conclusion in " ".join(ranking.models[0].freeze().text.replace("#", " ").split())
    fuzzylang.convert(ranking, tmp_path / "drawn.py")
    assert ranking.conclusion in (tmp_path / "drawn.py").read_text()


def test_a_named_order_counts_and_the_order_of_the_file_does_not():
    rng = np.random.default_rng(2)
    data = {"x": rng.normal(size=120), "y": drift(rng), "step": np.arange(120)}
    assert "CORRELATED ALONG step" in ranked("normal(s)", data, forward_by="step").conclusion
    likelihood, data = plain(rng)
    days = np.datetime64("2020-01-01") + rng.integers(0, 40, 120)
    assert "misses" not in ranked(likelihood, data | {"y": np.sort(data["y"]), "day": days}).conclusion


def test_repeated_dates_and_undeclared_groups_give_the_baselines_offsets():
    likelihood, data = grouped_unawares(np.random.default_rng(3))
    dated = {"x": data["x"], "y": data["y"], "day": np.datetime64("2020-01-01") + np.arange(120) // 8}
    for rows, column in ((data, "site"), (dated, "day")):
        ranking = ranked(likelihood, rows)
        assert ranking.beats_baselines is False and f"add GROUPED BY {column} to" in ranking.conclusion


def test_no_firm_conclusion_where_the_correlation_cannot_be_modelled():
    _, data = in_time(np.random.default_rng(4))
    flat = fuzzylang.parse("OUTPUT y IN [-6, 6]\ny = uniform(-6, 6)\nLIKELIHOOD y ~ laplace(?)", "flat")
    models = [fuzzylang.parse(RULES + "laplace(s)", "rules"), flat]
    ranking = fuzzylang.compare(models, data | {"y": data["y"] + data["x"]}, precision=0.1, baselines=False)
    assert ranking.conclusion.startswith("No firm conclusion") and "correlated along month" in ranking.conclusion
    leader = ranking.to_dict()["models"][0]
    assert (leader["verdict"], leader["probability"], leader["verdict_among_models"]) == ("undecided", None, "best")
