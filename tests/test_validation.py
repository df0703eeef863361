"""Folds, actual against expected, and the evidence as rows arrive, against scikit-learn, SciPy and closed forms."""

import json
import math
import re
from functools import partial

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sklearn
from sklearn.model_selection import TimeSeriesSplit
from test_analyses import DATA, FLAT, LINE, X, Y, log_evidence, posterior_of_mean

import fuzzylang
from fuzzylang import parse
from fuzzylang.analysis import calibration, folds, outcome_kinds, sequence
from fuzzylang.analysis.sensitivity import Axes
from fuzzylang.data.groupings import Key

RNG = np.random.default_rng(1)
U = RNG.uniform(0, 1, 90).round(2)
TIME = RNG.permutation(20)
SITE = np.arange(20) % 4


def ranked(text, data, **options):
    return fuzzylang.compare([parse(text)], data, baselines=False, precision=0.1, **options)


@pytest.fixture(scope="module")
def ranking():
    return fuzzylang.compare([LINE, FLAT], DATA, baselines=False)


def line_of(ranking):
    return next(model for model in ranking.models if model.name == "line")


def line_score(train, test):
    mean, variance = posterior_of_mean("line", X[test], X[train], Y[train])
    return stats.norm(mean, np.sqrt(1 + variance)).logpdf(Y[test]).sum()


def test_folds_by_a_column_that_no_model_reads(ranking):
    data = DATA | {"site": [f"site {k}" for k in SITE], "time": [f"2024-03-{day + 1:02}" for day in TIME]}
    grouped = fuzzylang.compare(ranking, data, fold_by="site")
    assert [grouped.criteria[key] for key in ("folds", "fold_scheme", "fold_column")] == [4, "group", "site"]
    expected = sum(line_score(k != SITE, k == SITE) for k in range(4))
    assert line_of(grouped).cv_log_score == pytest.approx(expected, abs=0.1)
    forward, order = fuzzylang.compare(ranking, data, forward_by="time", folds=3), np.argsort(TIME)
    expected = sum(line_score(order[train], order[test]) for train, test in TimeSeriesSplit(3).split(order))
    assert line_of(forward).cv_log_score == pytest.approx(expected, abs=0.15)
    assert forward.criteria["held_out_rows"] == line_of(forward).validation[0]["rows"] == 15


def test_equal_times_stay_together_and_no_period_is_empty():
    times = np.array([0.0] * 12 + [1, 2, 2, 3])
    assert [fold.tolist() for fold in folds.forward(Key("t", times, ()), 3).folds] == [[12], [13, 14], [15]]


@pytest.mark.parametrize(
    ("change", "options", "complaint"),
    [
        ({}, {"fold_by": "site"}, "has no column site"),
        ({"site": ["a"] * 20}, {"fold_by": "site"}, "1 group of site cannot be cut into 2 folds"),
        ({"time": [None, *range(19)]}, {"forward_by": "time"}, "time is empty in row 0"),
        ({"time": [1] * 20}, {"sequence_by": "time"}, "the same in every row"),
    ],
)
def test_a_column_that_cannot_serve(ranking, change, options, complaint):
    with pytest.raises(fuzzylang.FuzzylangError, match=complaint):
        fuzzylang.compare(ranking, DATA | change, **options)


def test_a_column_is_not_read_from_a_file_that_has_changed(write):
    path = write("d.csv", "y,site\n1,a\n2,b\n3,a\n")
    result = fuzzylang.compare([write("m.fbl", f'DATA "d.csv"\n{FLAT.text}')], baselines=False, precision=0.1)
    path.write_text("y,site\n2,b\n1,a\n3,a\n")
    with pytest.raises(fuzzylang.FuzzylangError, match="no longer hold the rows"):
        fuzzylang.compare(result, fold_by="site")


@pytest.mark.parametrize("options", [{"fold_by": "site"}, {"folds": 3}])
def test_a_held_out_row_never_informs_its_own_groups_offset(options):
    y = Y + np.array([-2, 0, 1, 2])[SITE]
    text = "OUTPUT y\nPRIOR a ~ normal(0, 3)\ny = a\nLIKELIHOOD y ~ normal(1) GROUPED BY site SPREAD 1.5"
    covariance, scores, misses = 9 + 2.25 * (SITE[:, None] == SITE) + np.eye(20), [], []
    for test in folds.folds_of(20, 3, 0) if "folds" in options else [np.flatnonzero(k == SITE) for k in range(4)]:
        train = np.delete(np.arange(20), test)
        gain = np.linalg.solve(covariance[np.ix_(train, train)], covariance[np.ix_(train, test)]).T
        variance = np.diag(covariance[np.ix_(test, test)] - gain @ covariance[np.ix_(train, test)])
        scores.extend(stats.norm(gain @ y[train], np.sqrt(variance)).logpdf(y[test]))
        misses.extend(y[test] - gain @ y[train])
    (model,) = ranked(text, {"y": y, "site": SITE}, **options).models
    assert model.cv_log_score == pytest.approx(sum(scores), abs=0.6)
    assert model.cv_rmse == pytest.approx(math.sqrt(np.mean(np.square(misses))), rel=0.03)


def test_measures_on_plain_arrays():
    scores, y, weights = U.round(1), (RNG.random(90) < U) * 1.0, RNG.integers(1, 4, 90) * 1.0
    assert calibration.auc(y, scores) == pytest.approx(sklearn.roc_auc_score(y, scores))
    weighted = sklearn.roc_auc_score(y, scores, sample_weight=weights)
    assert calibration.gini(y * weights, scores, weights) == pytest.approx(2 * weighted - 1)
    assert calibration.wilson(0.3, 10) == pytest.approx(stats.binomtest(3, 10).proportion_ci(0.9, "wilson"))
    assert calibration.garwood(4) == pytest.approx(stats.chi2.ppf([0.05, 0.95], [8, 10]) / 2)


@pytest.mark.filterwarnings("ignore:The confidence interval is undefined")
def test_censored_lives(tmp_path):
    lives, ends = RNG.exponential(1 + 4 * U), RNG.uniform(1, 6, 90)
    hours, running = np.minimum(lives, ends).round(1) + 0.1, lives > ends
    text = "INPUT u IN [0, 1]\nINPUT running LEVELS no, yes\nOUTPUT hours\nhours = 1 + 4 * u\n"
    text += "LIKELIHOOD hours ~ exponential RIGHT CENSORED WHEN running IS yes"
    result = ranked(text, {"u": U, "hours": hours, "running": np.where(running, "yes", "no")}, folds=3)
    (model,), law = result.models, stats.expon(scale=1 + 4 * U)
    assert model.cv_log_score == pytest.approx(np.where(running, law.logsf(hours), law.logpdf(hours)).sum())
    assert math.isnan(model.cv_rmse)
    (found,) = model.validation
    (events,), curve = found["measures"], found["survival"][0]
    assert events["overall"]["actual"] == pytest.approx(np.mean(~running))
    assert events["overall"]["expected"] == pytest.approx(-law.logsf(hours).mean())
    assert list(events["by_input"]) == ["u"]
    lasting, times = stats.ecdf(stats.CensoredData.right_censored(hours, running)).sf, np.array(curve["times"])
    assert curve["actual"] == pytest.approx(lasting.evaluate(times))
    interval = lasting.confidence_interval(0.9, method="log-log")
    assert curve["low"][2:-1] == pytest.approx(interval.low.evaluate(times[2:-1]))
    assert curve["high"][2:-1] == pytest.approx(interval.high.evaluate(times[2:-1]))
    assert curve["expected"] == pytest.approx(law.sf(times[:, None]).mean(axis=1))
    fuzzylang.report(result, tmp_path / "r.html")
    assert "Kaplan–Meier" in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("law", [stats.norm(3), stats.poisson(3)])
@pytest.mark.parametrize(("left", "right"), [(-9, 3), (2, 99), (1, 4)])
def test_the_true_model_expects_as_many_events_as_there_are(law, left, right):
    true = law.ppf((np.arange(20_000) + 0.5) / 20_000)
    side, y = (true > right) * 1.0 - (true <= left), np.clip(true, left, right)
    actual, expected = outcome_kinds._events(side, law.sf(y), law.sf(y - 1e-9), side.max() < 1)
    assert expected.sum() == pytest.approx(actual.sum(), rel=1e-3)


def test_kaplan_meier_runs_backwards_for_left_censoring():
    y, side = np.maximum(U, 0.3), -1.0 * (U <= 0.3)
    times = np.array([0.3, 0.5, 0.8])
    curve = outcome_kinds._curves(y, side, np.ones(90), times, np.ones((3, 90)))[0]
    assert curve.actual == pytest.approx(stats.ecdf(U).sf.evaluate(times))


def test_classes_by_name(tmp_path):
    strengths = np.array([1 - U, U, np.zeros(90)]).T
    chances, words = (strengths + 0.2) / 1.6, np.array(["ash", "birch", "cedar"])
    tree = words[[RNG.choice(3, p=row) for row in chances]]
    text = "INPUT u IN [0, 1]\nTERM low = triangle(0, 0, 1)\nTERM high = triangle(0, 1, 1)\n"
    text += "OUTPUT tree CATEGORIES ash, birch, cedar\nIF u IS low THEN tree IS ash\nIF u IS high THEN tree IS birch\n"
    result = ranked(text + "LIKELIHOOD tree ~ categorical(0.2)", {"u": U, "tree": tree}, folds=3)
    (model,) = result.models
    assert model.cv_log_score == pytest.approx(-sklearn.log_loss(tree, chances, normalize=False))
    assert model.cv_brier == pytest.approx(3 * sklearn.mean_squared_error(tree[:, None] == words, chances))
    (found,) = model.validation
    assert found["confusion"] == sklearn.confusion_matrix(tree, words[chances.argmax(axis=1)]).tolist()
    assert [m["overall"]["expected"] for m in found["measures"]] == pytest.approx(chances.mean(axis=0))
    for kind in ("observed", "response", "validation", "inputs"):
        assert ">birch<" in fuzzylang.plot(model, kind)._repr_svg_()


def test_exposure_zeros_and_empty_cells():
    years, region = RNG.uniform(0.5, 2, 90), np.where(np.arange(90) % 3, "north", "south")
    rate = np.where(region == "north", 1.0, 2.0)
    claims, cost = RNG.poisson(rate * years), RNG.exponential(1 + U) * (RNG.random(90) > 0.25)
    cost[claims == 0] = np.nan
    text = "INPUT u IN [0, 1]\nINPUT years\nINPUT region CATEGORIES north, south\n"
    text += "OUTPUT claims IN [0, 3]\nOUTPUT cost\ncost = 1 + u\n"
    text += "IF region IS north THEN claims IS 1\nIF region IS south THEN claims IS 2\n"
    text += "LIKELIHOOD claims ~ poisson(years)\nLIKELIHOOD cost ~ exponential ZEROS 0.25"
    result = ranked(text, {"u": U, "years": years, "region": region, "claims": claims, "cost": cost}, folds=3)
    (model,), has = result.models, claims > 0
    pooled = sklearn.mean_squared_error([*claims, *cost[has]], [*rate * years, *0.75 * (1 + U[has])])
    assert model.cv_rmse == pytest.approx(math.sqrt(pooled))
    counts, costs = json.loads(json.dumps(result.to_dict(), allow_nan=False))["models"][0]["validation"]
    south, is_south = counts["measures"][0]["by_input"]["region"][1], region == "south"
    assert (south["label"], south["rows"], south["expected"]) == ("south", 30, pytest.approx(2))
    assert south["actual"] == pytest.approx(claims[is_south].sum() / years[is_south].sum())
    assert counts["lift"] == pytest.approx(south["actual"] / (claims.sum() / years.sum()))
    amounts, zeros = (measure["overall"] for measure in costs["measures"])
    assert (costs["rows"], zeros["actual"], zeros["expected"]) == pytest.approx(
        (has.sum(), np.mean(cost[has] == 0), 0.25)
    )
    interval = stats.ttest_1samp(cost[has] - 0.75 * (1 + U[has]), 0).confidence_interval(0.9)
    assert [amounts[end] - amounts["expected"] for end in ("low", "high")] == pytest.approx(interval)


@pytest.mark.parametrize("collapses", [False, True])
def test_the_evidence_as_rows_arrive(ranking, monkeypatch, collapses):
    if collapses:
        monkeypatch.setattr(sequence, "_COLLAPSED", 2.0)
    result = fuzzylang.compare(ranking, DATA | {"time": TIME}, sequence_by="time")
    found, order = result.sequence, np.argsort(TIME)
    assert (found["rows"], found["values"][-1]) == (list(range(1, 21)), "19")
    for model in ranking.models:
        ours = np.array(found["log_evidences"][model.name])
        exact = np.array([log_evidence(model.name, X[order[:n]], Y[order[:n]]) for n in found["rows"]])
        known = ~np.isnan(ours)
        assert known.sum() == (12 if collapses else 19)
        assert ours[known] == pytest.approx(exact[known], abs=0.3)
        assert ours[-1] == pytest.approx(model.log_evidence)
    assert ">leader<" in fuzzylang.plot(result, "sequence")._repr_svg_()


def test_a_long_sequence_is_cut_by_halves(ranking, monkeypatch):
    points = folds.period_ends(np.arange(50_000.0), 120)
    cuts, _ = sequence._cuts(points)
    assert points[cuts] == pytest.approx(50_000 / 2.0 ** np.arange(5, -1, -1), abs=210)
    monkeypatch.setattr(sequence, "_MOST_EVENLY_CUT", 10)
    monkeypatch.setattr(sequence, "_MOST_CARRIED", 0)
    found, order = fuzzylang.compare(ranking, DATA | {"time": TIME}, sequence_by="time").sequence, np.argsort(TIME)
    for name, ours in found["log_evidences"].items():
        known = {n: value for n, value in zip(found["rows"], ours, strict=True) if not np.isnan(value)}
        exact = {n: log_evidence(name, X[order[:n]], Y[order[:n]]) for n in (1, 2, 5, 10, 20)}
        assert known == pytest.approx(exact, abs=0.3)


def test_a_logarithmic_scale_is_announced(ranking):
    steep = fuzzylang.compare([LINE, FLAT], DATA | {"y": Y + 9 * X}, baselines=False, precision=0.1)
    for result, scale in ((ranking, "linear"), (steep, "symlog")):
        axes = fuzzylang.plot(result).axes[0]
        assert (axes.get_xscale(), "logarithmic" in axes.get_xlabel()) == (scale, scale == "symlog")


def test_the_report_gives_worths_and_sensitivity(tmp_path, monkeypatch):
    monkeypatch.setattr("fuzzylang.api.report.Axes", partial(Axes, drops=(0, 1)))  # All the usual ones take long.
    text = "INPUT x IN [-1, 1]\nOUTPUT y IN [-3, 3] DEFAULT 0\nIF x > 0 THEN y IS 1\nLIKELIHOOD y ~ normal(1)"
    result = fuzzylang.compare([parse(text, "step"), FLAT], DATA, baselines=False, precision=0.1)
    fuzzylang.report(result, tmp_path / "r.html", sensitivity=True)
    html = (tmp_path / "r.html").read_text(encoding="utf-8")
    worth = (stats.norm((X > 0) * 1.0).logpdf(Y) - stats.norm.logpdf(Y)).sum()
    assert re.search(rf"<td>{re.escape(f'{worth:+.1f}')}</td><td>50%</td>", html)
    table = html.partition("Under other settings")[2].partition("</table>")[0]
    assert f"<td>{stats.norm((X > 0) * 1.0).logpdf(Y).sum():.1f}" in table
    assert "the rows that the model was fitted to" in html
