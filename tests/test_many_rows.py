"""Large tables: the growing sampler against closed forms, its samples of rows, and merged rows. Data are simulated."""

from unittest.mock import patch

import many_rows
import numpy as np
import pytest
from scipy import special, stats

import fuzzylang
from fuzzylang.compiler.program import program_of
from fuzzylang.fitting import posterior
from fuzzylang.fitting.binding import bind
from fuzzylang.fitting.fit import Job
from fuzzylang.fitting.runner import Runner
from fuzzylang.fitting.subsamples import subsamples
from fuzzylang.sampling import ais
from fuzzylang.sampling.emulator import emulated
from fuzzylang.sampling.interface import Control, Problem, Samples
from fuzzylang.sampling.mixture import Mixture, fit_with_tails
from fuzzylang.sampling.samplers import Compiled
from fuzzylang.sampling.space import plain_space
from fuzzylang.sampling.weights import effective_size, normalised


# With seed 8, the mode that wins on all the rows is far behind on the first sample of them.
@pytest.mark.parametrize("kind", many_rows.KINDS)
def test_the_evidence_holds_in_few_passes(kind):
    fit, miss = many_rows.run(kind, 8)
    assert fit.status == "ok" and abs(miss) < 3.5 and fit.log_evidence_error <= 0.02 and fit.calls < 50_000


def test_a_proposal_covers_a_tail_that_its_samples_lack():
    rng, space = np.random.default_rng(0), plain_space(Problem(None, 8))
    narrow = rng.normal(size=(600, 8)) * [0.4, *[1] * 7]
    mixture, posterior = fit_with_tails(narrow, np.ones(600), space, 16, rng), rng.normal(size=(20_000, 8))
    weights = np.exp(stats.norm.logpdf(posterior).sum(axis=1) - mixture.log_density(posterior))
    assert np.mean(weights > 100) < 0.005  # Of the evidence, which a few thousand draws would miss.


@pytest.mark.parametrize("is_rough", [False, True])
def test_the_emulator_gives_a_skewed_posterior_and_declines_a_rough_one(is_rough):
    rng, space = np.random.default_rng(0), plain_space(Problem(None, 3))
    mixture = Mixture(np.ones(1), np.zeros((1, 3)), np.eye(3)[None])
    draws = ais.unscored(space, mixture, 1600, rng)
    heights = special.log_ndtr(3 * draws.points[:, 0]) + 3 * is_rough * np.sin(40 * draws.points.prod(axis=1))
    weights, log_total = normalised(draws.log_weights + heights)
    scored = Samples(draws.points, heights, weights)
    guessed = emulated(space, mixture, scored, log_total - np.log(1600), rng)
    if is_rough:
        assert guessed is scored
    else:
        assert effective_size(guessed.weights) > 10 * effective_size(weights)
        assert guessed.weights @ guessed.points == pytest.approx([stats.skewnorm(3).mean(), 0, 0], abs=0.03)


def test_the_result_does_not_depend_on_the_threads():
    one, two = (many_rows.run(many_rows.learned_threshold, 0, jobs=jobs, precision=0.1)[0] for jobs in (1, 2))
    assert (one.log_evidence, one.calls) == (two.log_evidence, two.calls)


def test_groups_agree_with_the_sampler_that_reads_every_row(monkeypatch):
    rng, group = np.random.default_rng(0), np.arange(4000) // 8
    x = rng.normal(size=4000)
    data = {"x": x, "g": group, "y": x + rng.normal(size=500)[group] + rng.normal(size=4000)}
    model = fuzzylang.parse(
        "PRIOR b ~ normal(0, 1)\nINPUT x\nOUTPUT y\ny = b * x\nLIKELIHOOD y ~ normal(?) GROUPED BY g"
    )
    grown = fuzzylang.fit(model, data, precision=0.1)
    monkeypatch.setattr(posterior, "MANY_ROWS", 10**9)
    plain = fuzzylang.fit(model, data, precision=0.1)
    assert grown.log_evidence == pytest.approx(plain.log_evidence, abs=0.15) and grown.calls < plain.calls


def test_a_fit_that_runs_out_of_time_has_no_estimate():
    with pytest.warns(fuzzylang.FuzzylangWarning, match="no estimate"):
        assert many_rows.run(many_rows.two_modes, 0, time_limit=0.01)[0].status == "unfinished"


def test_a_sample_has_its_share_of_a_rare_event_and_whole_groups():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 100_000)), np.sort(rng.random((1, 100_000)) < 0.005) * 1.0
    for rows in subsamples(x, y, None, rng):
        assert y[0, rows].sum() == pytest.approx(y.mean() * len(rows), abs=1.5)
    groups = np.arange(100_000) // 10
    assert all(set(np.bincount(groups[rows])) == {0, 10} for rows in subsamples(x, y, groups, rng))


@pytest.mark.parametrize("family", ["poisson(w)", "gamma(k)", "exponential", "binomial(n)", "bernoulli"])
def test_sufficient_statistics_leave_a_row_for_each_cell(family):
    rng = np.random.default_rng(0)
    age, w, n = rng.uniform(18, 90, 6000), rng.uniform(0.1, 1, 6000), rng.integers(1, 9, 6000)
    mean = np.where(age < 25, 0.2, 0.6)
    law = {
        "poisson(w)": stats.poisson(mean * w),
        "gamma(k)": stats.gamma(3, scale=mean / 3),
        "exponential": stats.expon(scale=mean),
        "binomial(n)": stats.binom(n, mean),
        "bernoulli": stats.bernoulli(mean),
    }[family]
    y = law.rvs(random_state=0)
    text = "PRIOR k ~ uniform(1, 5)\nINPUT age\nINPUT w\nINPUT n\nOUTPUT y IN [0.1, 0.9]\nIF age < 25 THEN y IS ?\n"
    model = fuzzylang.parse(f"{text}OTHERWISE y IS ?\nLIKELIHOOD y ~ {family}")
    (bound,) = bind([model], {"age": age, "w": w, "n": n, "y": y}).bound_models
    program = program_of(bound.model)
    assert program.distinct_rows(bound.columns, bound.observed).shape[1] == 2
    right = (law.logpmf if hasattr(law, "logpmf") and y.dtype.kind == "i" else law.logpdf)(y).sum()
    theta = np.array([3.0] * ("k" in family) + [0.2, 0.6])
    assert program.scorer(bound.columns, bound.observed)(theta) == pytest.approx(right, rel=1e-12)


@pytest.mark.parametrize(("family", "link"), [("poisson", "log"), ("bernoulli", "logit")])
def test_vector_likelihoods_agree_with_scipy(family, link):
    x = np.linspace(-30, 30 if link == "logit" else 5, 1001)
    kernel = fuzzylang.compile(fuzzylang.parse(f"INPUT x\nOUTPUT y\ny = x\nLIKELIHOOD y ~ {family} LINK {link}"))
    for y in (0.0, 1.0):
        right = special.log_expit((2 * y - 1) * x) if link == "logit" else stats.poisson.logpmf(y, np.exp(x))
        ours = [kernel.log_likelihood([], np.full(8, at), np.full(8, y)) / 8 for at in x]
        np.testing.assert_allclose(ours, right, rtol=1e-12, atol=1e-14)


def test_every_model_has_a_rough_figure_before_any_has_its_last():
    text, data, right = many_rows.rare_category(np.random.default_rng(0))[:3]
    (bound,), shown = bind([fuzzylang.parse(text + many_rows.NOISE)], data).bound_models, []
    jobs = [Job(bound.subset(np.arange(bound.rows)), Compiled(0.05), seed) for seed in range(3)]
    with patch.object(Control, "report", autospec=True, side_effect=Control.report) as report:
        Runner(workers=1, watch=lambda now: shown.append(now.figures)).fits(jobs)
    firsts = [call.args for call in report.call_args_list[:3]]
    assert len({id(control) for control, *_ in firsts}) == 3
    assert [figure for _, figure, _ in firsts] == pytest.approx([right] * 3, abs=15)
    assert [float(figure.replace(",", "")) for _, figure in shown[-1]] == pytest.approx([right] * 3, abs=0.2)


def test_rows_that_the_rules_cannot_tell_apart_are_merged():
    rng = np.random.default_rng(0)
    data = {"age": rng.uniform(18, 90, 20_000), "y": rng.integers(0, 2, 20_000)}
    text = "INPUT age\nOUTPUT y IN [0, 1]\nIF age < 25 THEN y IS ?\nOTHERWISE y IS ?\nLIKELIHOOD y ~ bernoulli"
    (bound,) = bind([fuzzylang.parse(text)], data).bound_models
    program, chance = program_of(bound.model), np.where(data["age"] < 25, 0.2, 0.6)
    assert program.merged(bound.columns, bound.observed)[0].shape[1] == 4
    right = np.log(np.where(data["y"], chance, 1 - chance)).sum()
    assert program.scorer(bound.columns, bound.observed)(np.array([0.2, 0.6])) == pytest.approx(right)


@pytest.mark.parametrize("kind", ["parquet", "feather"])
def test_parquet_and_arrow_files_read_as_their_csv_does(kind, tmp_path):
    import pandas as pd

    frame = pd.DataFrame({"x": np.float32([0.3, 0.7, np.nan]), "area": ["town", "farm", "town"]})
    frame.to_csv(tmp_path / "d.csv", index=False)
    getattr(frame, f"to_{kind}")(tmp_path / "d.bin")
    model = fuzzylang.parse(
        "INPUT x\nINPUT area CATEGORIES town, farm\nOUTPUT y\n"
        "IF x <= 0.3 AND area IS town THEN y IS 1\nOTHERWISE y IS 2"
    )
    assert (
        fuzzylang.evaluate(model, tmp_path / "d.bin").columns == fuzzylang.evaluate(model, tmp_path / "d.csv").columns
    )
    (tmp_path / "cut.bin").write_bytes((tmp_path / "d.bin").read_bytes()[:100])
    with pytest.raises(fuzzylang.FuzzylangError, match="is damaged"):
        fuzzylang.evaluate(model, tmp_path / "cut.bin")
