import math
import os
import pickle
import platform
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from scipy import special, stats

import fuzzylang
from fuzzylang.compiler.runtime import elementary, functions

H_TRUE = ROOT / "models" / "h_true.fbl"
TRUTH = np.array([5.0] * 6 + [50.0] * 3)
ROWS = np.loadtxt(ROOT / "models" / "downtime.csv", delimiter=",", skiprows=1)
X, Y = ROWS[:, :2], ROWS[:, 3]


@pytest.fixture(scope="module")
def kernel():
    return fuzzylang.compile(fuzzylang.load(H_TRUE))


def test_the_true_parameters_give_the_data(kernel):
    assert (kernel.inputs, kernel.parameters[0]) == (("loc_risk", "maintenance"), "loc_risk.LO.right")
    np.testing.assert_allclose(kernel.predict(TRUTH, X), Y, atol=2e-5)
    assert kernel.log_likelihood(TRUTH, X, Y) == pytest.approx(-25 * math.log(2 * math.pi))


def test_bare_functions_run_in_the_users_own_compiled_code(kernel):
    predict, log_likelihood, prior_transform = (
        kernel.bare.predict,
        kernel.bare.log_likelihood,
        kernel.bare.prior_transform,
    )

    @numba.njit
    def run(columns):
        theta, out = np.empty(9), np.empty((1, columns.shape[1]))
        prior_transform(np.full(9, 0.5), theta)
        predict(theta, columns, out)
        return out, log_likelihood(theta, columns, out)

    out, value = run(X.T.copy())
    np.testing.assert_allclose(out[0], Y, atol=2e-5)
    assert value == pytest.approx(-25 * math.log(2 * math.pi))


def test_threads_can_share_a_kernel(kernel):
    thetas = [kernel.prior_transform(u) for u in np.random.default_rng(0).random((200, 9))]
    x, y = np.tile(X, (40, 1)), np.tile(Y, 40)
    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(lambda theta: kernel.log_likelihood(theta, x, y), thetas))
    assert together == [kernel.log_likelihood(theta, x, y) for theta in thetas]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ((TRUTH[:3], X, Y), "theta must hold 9 numbers"),
        ((TRUTH, X.T, Y), r"rows by 2 columns \(loc_risk, maintenance\)"),
        ((TRUTH, X, Y[:-1]), "x has 50 rows, but y has 49"),
        ((TRUTH, [[1, 1], [1, 11]], [1, 1]), "maintenance is not between 0 and 10 in row 1"),
        ((TRUTH, [[1, 1]], [np.nan]), "downtime is not a possible value"),
        ((TRUTH, [["a", "b"]], [1]), "array of numbers"),
    ],
)
def test_wrappers_say_what_is_wrong(kernel, arguments, complaint):
    with pytest.raises((ValueError, TypeError), match=complaint):
        kernel.log_likelihood(*arguments)


def test_parameters_that_make_no_shape(kernel):
    assert kernel.log_likelihood(-TRUTH, X, Y) == -math.inf
    with pytest.raises(fuzzylang.FuzzylangError, match=r"with loc_risk\.LO\.right = -5, this is not a shape"):
        kernel.predict(-TRUTH, X)


def test_a_prior_that_depends_on_the_data_needs_it():
    model = fuzzylang.parse("OUTPUT y\ny = 1")
    with pytest.raises(fuzzylang.FuzzylangError, match="depends on the data"):
        fuzzylang.compile(model)
    assert fuzzylang.compile(model, {"y": [2, 7]}).prior_transform([1.0]) == pytest.approx([5])


def test_the_users_text_never_becomes_code():
    name = '"x); import os # \'"" \\"'
    kernel = fuzzylang.compile(fuzzylang.parse(f"INPUT {name}\nOUTPUT y\ny = 2 * {name}\nLIKELIHOOD y ~ normal(1)"))
    assert "import os" not in kernel.source
    assert kernel.predict([], [3.0]) == [6]


@pytest.mark.parametrize(
    ("shape", "areas"),
    [
        ("triangle({0} - {1}, {0}, {0} + {1})", lambda w: w * (2 - w)),
        (
            "gaussian({0}, {1})",
            lambda w: (z := (-2 * np.log(w)) ** 0.5) * w + (np.pi / 2) ** 0.5 * special.erfc(z / 2**0.5),
        ),
        ("spike({0}, {1})", lambda w: w * (1 - np.log(w))),
    ],
)
def test_output_terms_however_narrow(shape, areas):
    """Two far-apart terms, so that the centroid is a mean of their centres, weighted by areas in closed form."""
    text = f"""PRIOR width ~ loguniform(1e-12, 1)
        INPUT x IN [0, 1]
        TERM up = ramp(0, 1)
        OUTPUT y IN [0, 100]
        TERM a = {shape.format(23.7, "width")}
        TERM b = {shape.format(71.3, "3 * width")}
        IF x IS up THEN y IS a
        IF x IS NOT up THEN y IS b
        LIKELIHOOD y ~ normal(1)"""
    kernel, x = fuzzylang.compile(fuzzylang.parse(text)), np.array([1e-9, 0.03, 0.5, 0.9])
    right = (23.7 * areas(x) + 71.3 * 3 * areas(1 - x)) / (areas(x) + 3 * areas(1 - x))
    for width in (0.3, 1e-3, 1e-7):
        np.testing.assert_allclose(kernel.predict([width], x), right, atol=1e-5)


@pytest.mark.parametrize(("name", "right"), [("exp", np.exp), ("log", np.log), ("log1p", np.log1p)])
def test_elementary_functions(name, right):
    function = getattr(elementary, name)
    mapped = numba.njit(error_model="numpy")(lambda xs: [function(x) for x in xs])
    x = np.r_[np.exp(np.linspace(-740, 700, 999)), np.linspace(-700, 700, 999), 0, 1, -1, np.inf, -np.inf, np.nan]
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(mapped(x), right(x), rtol=2e-15)


def test_gamma_functions():
    a, n = np.geomspace(1e-6, 1e4, 41), np.r_[0, 0.5, np.arange(1.0, 40)]
    mapped = numba.njit(lambda a, n: [(functions.log_gamma(x), functions.log_rising(x, k)) for x, k in zip(a, n)])  # noqa: B905
    right = [special.gammaln(a), special.gammaln(a + n) - special.gammaln(a) - n * np.log(a)]
    np.testing.assert_allclose(np.transpose(mapped(a, n)), right, rtol=1e-12, atol=1e-10)
    assert mapped(np.array([1e15]), np.array([10.0]))[0][1] == pytest.approx(45e-15, abs=1e-14)


def test_row_loops_are_vectorised(tmp_path, monkeypatch):
    if not re.search("x86|AMD64", platform.machine()):
        pytest.skip("the test reads x86 assembly")
    monkeypatch.setenv("FUZZYLANG_CACHE", str(tmp_path))  # Cached code cannot be inspected.
    script = f"import assembly; print(assembly.packed_instructions({str(H_TRUE)!r}))"
    found = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT / "benchmarks", capture_output=True, text=True, check=True
    )
    assert all(
        f"'{name}': True" in found.stdout for name in ("memberships", "level cuts", "division", "sum of squares")
    )


def test_the_cache_is_used_and_survives_damage(write, tmp_path):
    script = """import fuzzylang, numpy as np
kernel = fuzzylang.compile(fuzzylang.parse("INPUT x\\nOUTPUT y\\ny = 3 * x\\nLIKELIHOOD y ~ normal(1)"))
print(kernel.log_likelihood([], [1], [1]))"""

    def predicted(cache):
        done = subprocess.run(
            [sys.executable, "-c", script], env=os.environ | {"FUZZYLANG_CACHE": str(cache)}, capture_output=True
        )
        return float(done.stdout)

    right = pytest.approx(stats.norm(3, 1).logpdf(1))
    assert predicted(tmp_path) == right
    (stored,) = tmp_path.glob("*/*evaluate.bin")
    first = stored.stat().st_mtime_ns, stored.read_bytes()
    assert predicted(tmp_path) == right
    assert stored.stat().st_mtime_ns == first[0]
    stored.write_bytes(first[1][:-100] + bytes(100))
    assert predicted(tmp_path) == right
    assert not stored.read_bytes().endswith(bytes(100))
    assert predicted(write("file", "") / "no") == right


def test_a_fixed_term_that_is_read_but_never_concluded():
    terms = "IN [0, 10]\nTERM a = triangle(0, 2, 7)\nTERM b = triangle(1, 6, 10)\n"
    rules = "IF x IS b THEN y IS a\nIF y IS NOT b THEN z IS b"
    kernel = fuzzylang.compile(fuzzylang.parse(f"INPUT x {terms}OUTPUT y {terms}OUTPUT z {terms}{rules}"))
    np.testing.assert_allclose(kernel.predict([1, 1], [6.0]), [[9 / 3, 17 / 3]])


def test_columns_and_parameters_are_matched_by_name(kernel):
    frame = pd.DataFrame({"downtime": Y, "Maintenance": X[:, 1], "loc_risk": X[:, 0]})
    named = dict(zip(kernel.parameters[::-1], TRUTH[::-1], strict=True))
    np.testing.assert_allclose(kernel.predict(named, frame), Y, atol=2e-5)
    assert kernel.log_likelihood(pd.Series(named), frame, frame) == kernel.log_likelihood(TRUTH, X, Y)
    np.testing.assert_allclose(kernel.predict(TRUTH, pd.DataFrame(X, columns=["a", "b"])), Y, atol=2e-5)
    with pytest.raises(ValueError, match="x has no column for maintenance: its columns are a, loc_risk"):
        kernel.predict(TRUTH, pd.DataFrame(X, columns=["a", "loc_risk"]))
    with pytest.raises(ValueError, match=r"theta has no value for downtime\.HI\.left"):
        kernel.predict(dict(list(named.items())[1:]), X)


def test_columns_are_found_through_from():
    inputs = 'INPUT a FROM "floor area"\nINPUT b FROM log(age)\nINPUT c LEVELS low, high\n'
    kernel = fuzzylang.compile(fuzzylang.parse(inputs + "OUTPUT y\ny = a + 10 * b + 100 * c\nLIKELIHOOD y ~ normal(1)"))
    assert kernel.predict([], pd.DataFrame({"c": ["high"], "age": [math.e], "floor area": [2]})) == pytest.approx([112])
    assert kernel.predict({}, {"c": 1, "b": 1, "a": 2}) == pytest.approx(112)
    ambiguous = fuzzylang.compile(fuzzylang.parse("INPUT x FROM log(x)\nOUTPUT y IN [0, 1]\ny = x"))
    with pytest.raises(ValueError, match="before or after its FROM"):
        ambiguous.predict([1], {"x": [1]})


def test_one_row_and_many_draws(kernel):
    draws = kernel.prior_transform(np.random.default_rng(0).random((4, 9)))
    each = np.array([kernel.predict(theta, X) for theta in draws])
    assert np.array_equal(kernel.predict(draws, X), each)
    assert np.array_equal(kernel.predict(dict(zip(kernel.parameters, draws.T, strict=True)), X[3]), each[:, 3])
    assert isinstance(kernel.predict(TRUTH, X[3]), float)
    assert list(kernel.log_likelihood(draws, X, Y)) == [kernel.log_likelihood(theta, X, Y) for theta in draws]
    assert kernel.log_likelihood(TRUTH, X[0], Y[0]) == pytest.approx(-0.5 * math.log(2 * math.pi))


def test_a_kernel_pickles(kernel):
    assert np.array_equal(pickle.loads(pickle.dumps(kernel)).predict(TRUTH, X), kernel.predict(TRUTH, X))


def test_a_disabled_compiler_is_explained(cli):
    assert "NUMBA_DISABLE_JIT is set" in cli("fit", H_TRUE, status=1, env={"NUMBA_DISABLE_JIT": "1"}).stderr


def test_the_bare_functions_take_read_only_arrays():
    bare = fuzzylang.compile(fuzzylang.parse("INPUT x\nOUTPUT y\ny = uniform(0, 4) * x\nLIKELIHOOD y ~ normal(1)")).bare
    u, theta, x, out = np.array([0.5]), np.empty(1), np.array([[1.0, 2.0]]), np.empty((1, 2))
    u.flags.writeable = x.flags.writeable = False
    bare.prior_transform(u, theta)
    theta.flags.writeable = False
    bare.predict(theta, x, out)
    assert out.tolist() == [[2, 4]]
    assert bare.log_likelihood(theta, x, x) == pytest.approx(-2.5 - np.log(2 * np.pi))
