import math
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from known_evidences import KNOWN, on_scores
from scipy import special, stats

from fuzzylang.sampling import importance
from fuzzylang.sampling.context import SamplerContext
from fuzzylang.sampling.interface import IMPOSSIBLE, Control, Problem
from fuzzylang.sampling.mixture import Mixture
from fuzzylang.sampling.samplers import Compiled, Nestle, integrate
from fuzzylang.sampling.space import plain_space
from fuzzylang.sampling.weights import pareto_tail


def run(problem, sampler=None, seed=0, workers=2, seconds=120):
    control, sampler = Control(), sampler or Compiled()
    sampler.prepare()
    problem.log_density(np.full(problem.dimensions, 0.5), problem.data)
    with ThreadPoolExecutor(workers) as threads, control.stopping_after(seconds):
        return integrate(sampler, problem, seed, control, threads)


def problem_of(function, dimensions):
    return Problem(on_scores(numba.njit(function)), dimensions)


@pytest.mark.parametrize("name", KNOWN)
def test_known_evidence(name):
    result = run(KNOWN[name].problem())
    assert (result.status, result.error <= 0.02) == ("ok", True)
    assert result.log_evidence == pytest.approx(KNOWN[name].log_evidence, abs=3.5 * result.error + 1e-3)


@numba.njit
def wide_mode_and_one_in_a_corner(u, data):
    wide = -0.5 * np.sum(((u - 0.7) / 0.08) ** 2) - len(u) * math.log(0.08 * math.sqrt(2 * math.pi))
    return np.logaddexp(wide, len(u) * math.log(100.0) - 100.0 * np.sum(u))


def test_scouts_find_a_mode_whose_summit_is_on_the_wall():
    result = run(Problem(on_scores(wide_mode_and_one_in_a_corner), 6))
    assert result.log_evidence == pytest.approx(math.log(1 + stats.norm(0.7, 0.08).cdf(1) ** 6), abs=0.03)


def test_the_error_bar_matches_the_scatter():
    results = [run(KNOWN["gaussian 2"].problem(), seed=seed) for seed in range(20)]
    assert 0.6 < math.sqrt(np.mean([(result.log_evidence / result.error) ** 2 for result in results])) < 1.4


def test_posterior_information_and_best_point():
    result = run(KNOWN["gaussian 10"].problem())
    points, weights = special.ndtr(result.samples.points), result.samples.weights
    np.testing.assert_allclose(np.sqrt(weights @ (points - 0.5) ** 2), 0.05, rtol=0.03)
    np.testing.assert_allclose(result.best, 0.0, atol=1e-4)
    information = weights @ result.samples.log_likelihoods - result.log_evidence
    assert information == pytest.approx(-10 * stats.norm(0, 0.05).entropy(), abs=0.1)


def test_the_number_of_threads_changes_no_bit():
    one, three = (run(KNOWN["switches"].problem(), seed=5, workers=workers) for workers in (1, 3))
    assert (one.log_evidence, one.calls) == (three.log_evidence, three.calls)
    assert np.array_equal(one.samples.points, three.samples.points)


def test_a_finer_precision_is_reached():
    result = run(KNOWN["shells 2"].problem(), Compiled(0.001))
    assert result.error <= 0.001
    assert result.log_evidence == pytest.approx(KNOWN["shells 2"].log_evidence, abs=0.0035)


def test_annealing_recovers_from_a_mixture_that_fits_badly():
    problem = KNOWN["gaussian 10"].problem()
    far_too_wide = Mixture(np.ones(1), np.full((1, 10), 0.2), 0.5 * np.eye(10)[None])
    with ThreadPoolExecutor(2) as threads:
        context = SamplerContext(0, Control(), threads)
        proposal = importance.Proposal(problem, plain_space(problem), far_too_wide, refits_left=0, patches_left=0)
        estimate = importance.refine(context, importance.importance_sample(context, proposal), 0.05)
    assert estimate.proposal.moves > 0
    assert abs(estimate.log_evidence) < 3.5 * estimate.error <= 3.5 * 0.05


@pytest.mark.parametrize("shape", [0.2, 0.9])
def test_pareto_tail(shape):
    assert pareto_tail(stats.genpareto(shape).rvs(200_000, random_state=0)) == pytest.approx(shape, abs=0.12)


@pytest.mark.parametrize("sampler", [Compiled(0.001), Nestle()])
def test_a_run_cut_short_says_so(sampler):
    result = run(KNOWN["gaussian 40"].problem(), sampler, seconds=0.05)
    assert (result.status, result.reason) == ("unfinished", "it ran out of time")


@pytest.mark.parametrize("sampler", [Compiled(), Nestle()])
def test_a_likelihood_that_is_zero_everywhere_is_flagged(sampler):
    result = run(problem_of(lambda u, data: IMPOSSIBLE, 2), sampler)
    assert (result.log_evidence, result.status == "ok") == (-math.inf, False)
    assert "under which the data are possible" in result.reason


@pytest.mark.parametrize("method", ["single", "multi"])
@pytest.mark.parametrize(
    ("problem", "right"),
    [
        (KNOWN["gaussian 2"].problem(), 0),
        (KNOWN["plateau"].problem(), KNOWN["plateau"].log_evidence),
        (problem_of(lambda u, data: -1e5, 3), -1e5),
        (problem_of(lambda u, data: 0.0 if u[0] < 0.05 else IMPOSSIBLE, 1), math.log(0.05)),
        (problem_of(lambda u, data: -7.0, 0), -7),
    ],
    ids=["gaussian", "ties", "constant", "mostly impossible", "no parameters"],
)
def test_nestle_is_guarded(problem, right, method):
    result = run(problem, Nestle(method))
    assert result.status == "ok"
    assert result.log_evidence == pytest.approx(right, abs=3.5 * result.error + 1e-6)


def test_nestle_is_flagged_when_it_loses_a_mode():
    assert run(KNOWN["two modes"].problem(), Nestle("single", 30, enlarge=1.2)).status == "unreliable"
