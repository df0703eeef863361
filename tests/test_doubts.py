"""What is shown and what is refused when a fit is not ok, and when a few draws decide a mean."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from conftest import SLOPE, slope_rows
from test_analyses import DATA, FLAT, LINE, log_evidence, posterior_of_mean

import fuzzylang
from fuzzylang import FuzzylangError, FuzzylangWarning
from fuzzylang.api.arguments import settings_from
from fuzzylang.api.fits import comparison_of
from fuzzylang.comparison.comparing import Settings
from fuzzylang.comparison.posterior_checks import posterior_checks
from fuzzylang.fitting.predictive import is_swayed

pytestmark = pytest.mark.filterwarnings("ignore::fuzzylang.FuzzylangWarning")
NEW = {"x": [0.5]}


@pytest.fixture
def spoil(monkeypatch):
    """Make the fits of the models whose names start so end as if they had run out of time."""
    sound = Settings.fits

    def start(name, error=math.inf, shift=-50.0):
        def spoilt(fit):
            figures = {"log_evidence": fit.log_evidence + shift, "log_evidence_error": error}
            return replace(fit, status="unfinished", reason="it ran out of time", **figures)

        def fits(*arguments, **options):
            return [spoilt(fit) if fit.name.startswith(name) else fit for fit in sound(*arguments, **options)]

        monkeypatch.setattr(Settings, "fits", fits)

    return start


def compared(**options):
    return fuzzylang.compare([FLAT, LINE], DATA, baselines=False, precision=0.1, **options)


@pytest.mark.parametrize("error", [math.inf, 873_801.0])
def test_a_fit_with_no_estimate_shows_no_figure(spoil, error, tmp_path):
    spoil("line", error)
    fuzzylang.fit(LINE, DATA, precision=0.1).save(tmp_path / "line.fit")
    fit = fuzzylang.load_fit(tmp_path / "line.fit")
    assert "no estimate" in str(fit) and "no estimate" in repr(fit) and "time_limit=" in str(fit)
    assert "±" not in str(fit) and "interval" not in str(fit)
    content = json.loads(json.dumps(fit.to_dict(), allow_nan=False))
    assert [content[key] for key in ("log_evidence", "log_evidence_error", "information")] == [None] * 3
    assert content["parameters"]["b"] == {"mean": None, "sd": None, "interval": [None, None]}
    assert not fit.has_estimate and math.isnan(fit.log_evidence)
    uses = [fit.to_dataframe, fit.to_arviz, lambda: fuzzylang.predict(fit, NEW)]
    for use in uses + [lambda f=f: f(fit) for f in (fuzzylang.plot, fuzzylang.explain, fuzzylang.power)]:
        with pytest.raises(FuzzylangError, match=r"(?s)line has no estimate.*time_limit="):
            use()
    with pytest.warns(FuzzylangWarning, match="no estimate"):
        assert "It gave no estimate" in fit.freeze("best").text


def test_an_unconfirmed_estimate_is_shown_and_used_with_a_warning(spoil):
    spoil("line", 0.3, 0.0)
    ranking = compared()
    line = next(model for model in ranking.models if model.name == "line")
    right = 1 / (1 + math.exp(log_evidence("flat") - log_evidence("line")))
    assert line.probability == pytest.approx(right, abs=0.06) and "± 0.3" in str(ranking)
    for use in (line.to_dataframe, line.freeze, lambda: fuzzylang.plot(line), lambda: fuzzylang.predict(line, NEW)):
        with pytest.warns(FuzzylangWarning, match="line: the evidence is unfinished"):
            use()
    assert "line: the evidence is unfinished" in fuzzylang.predict(ranking, NEW).warnings[0]


def test_no_model_has_a_probability_while_one_has_no_estimate(spoil, tmp_path):
    spoil("line")
    ranking = compared(criteria=True, test=DATA)
    flat, line = ranking.to_dict()["models"]
    assert (flat["probability"], flat["verdict"], flat["log_bayes_factor"]) == (None, "undecided", 0)
    assert flat["log_evidence"] == pytest.approx(log_evidence("flat"), abs=0.3) and flat["cv_rmse"] > 0
    assert line.keys() == flat.keys()
    assert {line[key] for key in ("probability", "log_bayes_factor", "aic", "cv_rmse", "test_rmse")} == {None}
    assert "There is no estimate for line" in ranking.conclusion
    assert "%" not in str(ranking).replace("90%", "") and "nan" not in str(ranking)
    fuzzylang.report(ranking, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "no estimate of its ln Z" in page and "no estimate</text>" in page and "99.9%" not in page
    assert page.count("<th>Best fit</th>") == page.count("<h3>Actual against expected, held out") == 1


def test_analyses_leave_out_a_trailing_model_and_say_so_first(spoil, tmp_path, cli):
    spoil("line")
    ranking = compared()
    made = fuzzylang.predict(ranking, NEW)
    assert made.columns["y_mean"] == pytest.approx(posterior_of_mean("flat", np.array([0.5]))[0], abs=0.05)
    assert list(made.weights) == ["flat"] and "leaves out line" in made.warnings[0]
    assert [case["model"] for case in fuzzylang.explain(ranking, row=0).cases] == ["flat"]
    tried = fuzzylang.sensitivity(ranking, prior_scale=1, drop=[0, 1])
    assert not tried.survives and "no estimate" in str(tried) and "runner-up has no estimate" in str(tried)
    assert tried.to_dict()["variations"][0]["winner"] is None
    with pytest.raises(FuzzylangError, match="line has no estimate"):
        fuzzylang.power(ranking)
    ranking.save(tmp_path / "both.fit")
    (tmp_path / "new.csv").write_text("x\n0.5\n")
    said = cli("predict", "both.fit", "--new", "new.csv").stderr
    assert said.count("leaves out line") == 1 and said.index("leaves out line") < said.index("Predicted by flat")


def test_power_goes_on_with_two_models_that_have_estimates(spoil):
    spoil("third")
    third = fuzzylang.parse(FLAT.text, "third")
    result = fuzzylang.power([FLAT, LINE, third], data=DATA, rows=25, simulations=2, precision=0.1)
    assert {prospect["truth"] for prospect in result.prospects} == {"flat", "line"}
    assert 0 <= result.chance_settled[25] <= 1 and "no estimate for third" in result.conclusion
    assert "leaves out third" in result.messages[-1]


def test_nothing_is_predicted_if_the_model_with_no_estimate_seems_to_lead(spoil):
    spoil("line", shift=20.0)
    ranking = compared()
    for use in (lambda: fuzzylang.predict(ranking, NEW), lambda: fuzzylang.sensitivity(ranking)):
        with pytest.raises(FuzzylangError, match="line has no estimate"):
            use()


def test_a_rule_has_no_worth_if_the_fit_without_it_has_no_estimate(spoil):
    text = "INPUT x\nTERM up = ramp(-1, 1)\nOUTPUT y DEFAULT 0\nTERM one = 1\nIF x IS up THEN y IS one\n"
    spoil("rule without")
    explained = fuzzylang.explain(fuzzylang.parse(text + "LIKELIHOOD y ~ normal(1)", "rule"), data=DATA)
    assert explained.to_dict()["rules"][0]["worth"] is None and "no estimate" in str(explained)


def test_collapsed_samples_are_not_checked():
    model = fuzzylang.parse("OUTPUT y\ny = 9\nLIKELIHOOD y ~ normal(0.1)")
    (fit,) = comparison_of(fuzzylang.fit(model, DATA)).ranking.models
    assert list(posterior_checks(fit))
    assert not list(posterior_checks(replace(fit, status="unreliable", log_evidence_error=math.inf)))


def test_a_search_has_no_probabilities_while_a_finalist_has_no_estimate(write, monkeypatch):
    from fuzzylang.searching.words import tasks

    sound = tasks.full_evidence
    monkeypatch.setattr(tasks, "full_evidence", lambda *given: sound(*given) | {"error": 1e100, "status": "unfinished"})
    write("slope.csv", slope_rows())
    found = fuzzylang.search(
        write("m.fbl", SLOPE), candidates=12, best=1, precision=0.5, holdout=0.2, jobs=1, words=True
    )
    content = found.to_dict()
    assert {content["models"][0][k] for k in ("log_evidence", "log_evidence_error", "probability", "test_rmse")} == {
        None
    }
    assert {content["beats_constant"], content["constant"]["probability"], *content["inputs"].values()} == {None}
    assert content["constant"]["log_evidence"] < 0 and content["rules"] == content["changes"] == []
    assert "no estimate for" in found.conclusion and "%" not in str(found) and "nan" not in str(found)


def test_an_estimator_warns_whenever_it_predicts_from_such_a_fit(spoil):
    from sklearn.exceptions import ConvergenceWarning

    spoil("line")
    with pytest.warns(ConvergenceWarning, match="no estimate"):
        fitted = fuzzylang.FuzzyRegressor(LINE).fit(DATA["x"][:, None], DATA["y"])
    with pytest.warns(ConvergenceWarning, match="predictions are in doubt"):
        fitted.predict([[0.5]])


@pytest.mark.parametrize(("given", "used"), [(None, 0.1), (0.02, 0.02), (0.5, 0.5)])
def test_only_the_default_precision_is_coarsened(given, used):
    assert settings_from({"precision": given}).roughly(0.1).sampler.precision == used


def test_which_means_a_few_draws_decide():
    rng = np.random.default_rng(0)
    z = rng.normal(size=4000)
    steady = [z, 100 + z, np.exp(z), np.full(4000, 3.0), np.zeros(4000), np.where(z > 1.5, 50.0, 0.0)]
    swayed = [np.exp(3 * z), -np.exp(3 * z), 1 / z, np.r_[1e5, 5 + z[1:]]]
    means = np.array(steady + swayed).T[None]
    for weights in (None, np.full(4000, 1 / 4000)):
        assert is_swayed(means, weights).tolist() == [False] * len(steady) + [True] * len(swayed)


def test_a_lognormal_mean_from_three_rows_is_noted():
    model = fuzzylang.parse("OUTPUT y\nPRIOR m ~ normal(6, 2)\ny = m\nLIKELIHOOD y ~ lognormal(?) LINK log")
    few, many = (fuzzylang.fit(model, {"y": [120, 300, 800] * times}, precision=0.1) for times in (1, 20))
    for seed in range(3):
        made = fuzzylang.predict(few, NEW, seed=seed)
        assert made.columns["note"] == ["a few draws decide the mean"] and "few extreme draws" in made.warnings[0]
    assert fuzzylang.predict(many, NEW).columns["note"] == [""]
    assert [fuzzylang.explain(fit, row=0).cases[0]["swayed"] for fit in (few, many)] == [True, False]
    assert ["a few draws" in fuzzylang.plot(fit).axes[0].get_xlabel() for fit in (few, many)] == [True, False]
    assert "few extreme draws" in fuzzylang.compare(few, criteria=True).messages[-1]
