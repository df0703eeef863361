"""Coefficients that are integrated out, and work on the data that is done once."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from reference import inference, likelihoods
from scipy import stats

import fuzzylang
from fuzzylang.compiler.linear import linear_problem
from fuzzylang.compiler.passes.affine import affine_parameters, basis, offset
from fuzzylang.compiler.problems import parameters_at, plain_problem
from fuzzylang.compiler.program import Program, in_numpy
from fuzzylang.fitting.binding import bind
from fuzzylang.graph.lowering import lowered
from fuzzylang.model.usage import prune_unused
from fuzzylang.sampling.interface import Control
from fuzzylang.sampling.samplers import Compiled, integrate

RNG = np.random.default_rng(1)
X = RNG.integers(0, 11, 60).astype(float)
CURVE = 0.2 + 0.005 * X**2
DATA = {
    "x": X,
    "y": CURVE + RNG.normal(0, 0.1, 60),
    "z": RNG.normal(0.3, 0.1, 60),
    "n": RNG.poisson(3 * CURVE).astype(float),
    "yes": (RNG.random(60) < CURVE).astype(float),
}
TERMS = "INPUT x IN [0, 10]\nTERM lo = ramp(?, 0)\nTERM mid = triangle(0, 5, 10)\nTERM hi = ramp(5, 10)\n"


def rules(output, likelihood, terms=("a", "b", "c"), priors="PRIOR a, b, c ~ normal(0, 2)"):
    names = ("lo", "mid", "hi")
    lines = [f"TERM {name} = {term}" for name, term in zip(names, terms, strict=True)]
    lines += [f"IF x IS {name} THEN {output} IS {name}" for name in names]
    return "\n".join([TERMS + priors, f"OUTPUT {output} DEFAULT 0.5", *lines, f"LIKELIHOOD {output} ~ {likelihood}"])


FIXED_COUNTS = rules("n", "negative_binomial(?) LINK log").replace("ramp(?", "ramp(5")


@pytest.mark.parametrize(
    ("formula", "affine"),
    [
        ("a - b * x / 3 + exp(c)", "ab"),
        ("(a + b * x) * c", "ab"),
        ("a * x + a * (x + b ^ 2) - x / c", "a"),
        ("max(a, 0) + (b - c) / (1 + x)", "bc"),
        ("a * a + log(b * x + 9) + -c", "c"),
    ],
)
def test_an_output_is_its_offset_plus_its_basis(formula, affine):
    model = prune_unused(fuzzylang.parse(f"INPUT x\nOUTPUT y IN [0, 1]\nPRIOR a, b, c ~ uniform(1, 2)\ny = {formula}"))
    (outcome,), theta = lowered(model).outcomes(), RNG.uniform(1, 2, (1, 4))
    places = affine_parameters([outcome.output], outcome.arguments, range(4))
    assert "".join(model.parameter_names[k] for k in places) == affine
    nodes = [offset(outcome.output, places), *basis(outcome.output, places)]
    base, *columns = in_numpy(nodes, theta, X[None], np.empty((0, 60)))[:, 0]
    expected = inference.predict(model, dict(zip(model.parameter_names, theta[0], strict=True)), {"x": X}, 60)["y"]
    np.testing.assert_allclose(base + theta[0, places] @ columns, expected)


@pytest.mark.parametrize(
    "text",
    [
        rules("y", "normal(halfnormal(1))", ("a", "b + d * log(x)", "c - d * x"), "PRIOR a, b, c, d ~ normal(0, 2)"),
        rules("y", "normal(0.1)", priors="PRIOR c < b < a ~ uniform(0, 1)"),
        rules("y", "normal(0.1)", priors="PRIOR a < b < c ~ normal(0, 0.2) IN [0.3, inf]"),
        rules("y", "normal(0.1)") + "\nOUTPUT z\nz = a / 2\nLIKELIHOOD z ~ normal(0.1)",
        rules("n", "negative_binomial(?) LINK log"),
        rules("yes", "bernoulli", priors="PRIOR a, b, c ~ uniform(0, 1)"),
        FIXED_COUNTS,
    ],
    ids=["lines", "sorted backwards", "sorted and cut", "two outputs", "counts", "chances", "fixed terms"],
)
def test_integrating_out_agrees_with_sampling_everything(text):
    (case,) = bind([fuzzylang.parse(text)], DATA).bound_models
    program, size = Program(case.model), len(case.model.parameters)
    linear = linear_problem(program, case.columns, case.observed)
    plain = plain_problem(program, case.columns, case.observed)
    with ThreadPoolExecutor(1) as thread:
        short, full = (integrate(Compiled(0.03), p, 0, Control(), thread) for p in (linear.problem, plain))
    assert (short.status, full.status) == ("ok", "ok")
    assert short.log_evidence == pytest.approx(full.log_evidence, abs=4 * np.hypot(short.error, full.error))

    # Each route's log-likelihood, on merged rows, is the interpreter's.
    for problem in (linear.problem, plain):
        (values,), (found,) = parameters_at(problem, RNG.normal(0, 0.5, (1, size)), size)
        theta = dict(zip(case.model.parameter_names, values, strict=True))
        outputs = inference.predict(case.model, theta, {"x": X}, 60)
        parts = [likelihoods.log_density(law, DATA[o.name], outputs[o.name], theta) for o, law in case.model.scored]
        assert found == pytest.approx(np.sum(parts), rel=1e-9)

    fit = fuzzylang.fit(fuzzylang.parse(text), DATA, precision=0.03)
    thetas, weights = parameters_at(plain, full.samples.points, size)[0], full.samples.weights
    for summary, values in zip(fit.parameters.values(), thetas.T, strict=True):
        assert summary["mean"] == pytest.approx(weights @ values, abs=0.15 * summary["sd"])


def test_a_kept_approximation_gives_what_a_fresh_one_does():
    (case,) = bind([fuzzylang.parse(FIXED_COUNTS)], DATA).bound_models
    problem = linear_problem(Program(case.model), case.columns, case.observed).problem
    points = np.random.default_rng(0).normal(size=(400, problem.dimensions))
    assert problem.at(points).tolist() == [problem.at(point[None])[0] for point in points]


def test_a_basis_that_cholesky_cannot_resolve():
    """Time stamps in seconds are nearly a multiple of the intercept's column."""
    t = 1.7e9 + np.arange(20.0)
    y = 3 + 0.5 * (t - t.mean()) + RNG.normal(0, 1, 20)
    text = "INPUT t\nOUTPUT y\nPRIOR a ~ normal(0, 1e12)\nPRIOR b ~ normal(0, 1)\ny = a + b * t\n"
    fit = fuzzylang.fit(fuzzylang.parse(text + "LIKELIHOOD y ~ normal(1)"), {"t": t, "y": y})
    # The intercept's prior is as good as flat, so the mean of y and the contrasts around it are independent.
    contrasts = np.linalg.svd(np.ones((20, 1)))[0][:, 1:].T
    along = contrasts @ (t - t.mean())
    right = stats.multivariate_normal(cov=np.eye(19) + np.outer(along, along)).logpdf(contrasts @ y)
    assert fit.log_evidence == pytest.approx(right + stats.norm.logpdf(0, 0, 1e12 * 20**0.5), abs=1e-3)


def test_a_fixed_rule_base_is_worked_out_once():
    text = TERMS.replace("?", "5") + "OUTPUT y IN [0, 1] DEFUZZIFY bisector\nTERM lo = ramp(1, 0)\nTERM hi = ramp(0, 1)"
    model = fuzzylang.parse(text + "\nIF x IS lo THEN y IS lo\nIF x IS NOT lo THEN y IS hi")
    (case,) = bind([model], DATA).bound_models
    program = Program(case.model)
    assert "sweep" not in program.code.source
    y = inference.predict(case.model, {}, {"x": X}, 60)["y"]
    found = program.scorer(case.columns, case.observed)(np.array([0.2]))
    assert found == pytest.approx(stats.norm.logpdf(DATA["y"], y, 0.2).sum())
