"""Kernels inside other programs, and fits inside other libraries."""

import subprocess
import sys
import warnings

import numba
import numpy as np
import pytest
from conftest import ROOT
from exports import HAS_GCC, built, imported, pointer
from numba.core.runtime import _nrt_python, rtsys
from scipy import stats

import fuzzylang
from fuzzylang.formats.conversion import convert

HOSTILE = "*/ #error ??/ /* \"\" \\ \u202e ''' import os"
SWITCH = f"""
# {HOSTILE} \\
INPUT "{HOSTILE}" IN [0, 10]
    TERM "{HOSTILE}" = ramp(5, 1)
    TERM up = ramp(6, 10)
OUTPUT "y {HOSTILE}" IN [0, 12] DEFAULT -1
    TERM "{HOSTILE}" = triangle(0, 3, 6)
    TERM b = triangle(6, 9, 12)
"{HOSTILE}": IF "{HOSTILE}" IS "{HOSTILE}" # {HOSTILE}
    THEN "y {HOSTILE}" IS "{HOSTILE}"
IF "{HOSTILE}" IS up THEN "y {HOSTILE}" IS b
"""


def exported(write, target):
    source = write("switch.fbl", SWITCH)
    for path, text in convert(source, source.with_name(target)).files.items():
        path.write_text(text, encoding="utf-8")
    return source.with_name(target)


@pytest.mark.skipif(not HAS_GCC, reason="gcc is not installed")
def test_c_keeps_names_as_text_and_has_no_state(write):
    source = exported(write, "2nd model.c")
    function, found = built(source, "-O2").model_2nd_model_predict, []
    for x in (2.0, 5.5, 8.0, 11.0, np.nan):
        y = np.zeros(1)
        found.append((function(pointer(np.array([x])), pointer(y)), y[0]))
    np.testing.assert_allclose(found, [(0, 3), (1, -1), (0, 9), (2, np.nan), (2, np.nan)])
    subprocess.run(["gcc", "-std=c99", "-c", source, "-o", source.with_suffix(".o")], check=True)
    symbols = subprocess.run(["nm", source.with_suffix(".o")], capture_output=True, text=True, check=True).stdout
    assert {line[17] for line in symbols.splitlines()} <= set("Ttr")  # Code and constants only, and no calls out.


def test_the_python_export_stands_alone(write, monkeypatch):
    path = exported(write, "switch.py")
    for name in [name for name in sys.modules if name.partition(".")[0] == "fuzzylang"]:
        monkeypatch.setitem(sys.modules, name, None)
    module = imported(path)
    values, covered = module.predict([2.0, 5.5, 8.0], with_coverage=True)
    np.testing.assert_allclose(values, [3, -1, 9])
    assert (covered.tolist(), module.INPUTS) == ([True, False, True], (HOSTILE.replace('""', '"'),))
    with pytest.raises(ValueError, match=r"cannot be 11\.0, as it is in row 1"):
        module.predict([1, 11])


@pytest.mark.parametrize("option", ["", "DEFUZZIFY bisector", "AGGREGATE probor"])
def test_a_row_allocates_nothing(option):
    text = (ROOT / "models/h_true.fbl").read_text().replace("IN [0, 100]", f"IN [0, 100] {option}")
    kernel = fuzzylang.compile(fuzzylang.parse(text))
    predict, theta = kernel.bare.predict, kernel.prior_transform(np.full(9, 0.4))
    x, out = np.random.default_rng(0).uniform(0, 10, (300, 2, 1)), np.empty((300, 1, 1))

    @numba.njit(parallel=not option, nogil=True)
    def each_row(theta, x, out):
        for k in numba.prange(len(x)):
            predict(theta, x[k], out[k])

    def allocations(rows):
        before = rtsys.get_allocation_stats().alloc
        each_row(theta, x[:rows], out[:rows])
        return rtsys.get_allocation_stats().alloc - before

    _nrt_python.memsys_enable_stats()
    allocations(1)
    assert 0 < allocations(300) == allocations(10)  # Numba's own, for the three arguments.
    np.testing.assert_allclose(out.ravel(), kernel.predict(theta, x[:, :, 0]), rtol=1e-12)


LINE = "INPUT x\nOUTPUT y\nPRIOR a, b ~ normal(0, 3)\ny = a + b * x\nLIKELIHOOD y ~ normal(0.5)"
X = np.linspace(-1, 1, 24)
Y = 1 + 2 * X + 0.5 * np.random.default_rng(0).standard_normal(24)
DESIGN = np.c_[np.ones(24), X]
COVARIANCE = np.linalg.inv(DESIGN.T @ DESIGN / 0.25 + np.eye(2) / 9)
MEAN = COVARIANCE @ DESIGN.T @ Y / 0.25


@pytest.fixture(scope="module")
def line():
    return fuzzylang.fit(fuzzylang.parse(LINE), {"x": X, "y": Y})


def test_a_dataframe_holds_the_posterior(line):
    frame = line.to_dataframe()
    assert (list(frame.columns), len(frame)) == (["a", "b"], 4000)
    np.testing.assert_allclose(frame.mean(), MEAN, atol=0.01)
    np.testing.assert_allclose(frame.std(), np.sqrt(np.diag(COVARIANCE)), rtol=0.05)


def test_arviz_reads_the_fit(line):
    with warnings.catch_warnings(action="ignore"):
        arviz = pytest.importorskip("arviz")
        data = line.to_arviz()
        loo = arviz.loo(data)
    assert float(data.posterior["b"].mean()) == pytest.approx(MEAN[1], abs=0.01)
    precision = np.linalg.inv(9 * DESIGN @ DESIGN.T + 0.25 * np.eye(24))  # Leave-one-out has a closed form.
    exact = stats.norm.logpdf(precision @ Y / np.diag(precision), scale=np.diag(precision) ** -0.5).sum()
    assert (loo.elpd_loo if hasattr(loo, "elpd_loo") else loo.elpd) == pytest.approx(exact, abs=0.15)


def test_anesthetic_reads_the_nested_run(line, tmp_path):
    anesthetic = pytest.importorskip("anesthetic")
    line.write_nested(tmp_path / "line")
    run = anesthetic.read_chains(str(tmp_path / "line"))
    exact = stats.multivariate_normal.logpdf(Y, cov=9 * DESIGN @ DESIGN.T + 0.25 * np.eye(24))
    assert run.logZ() == pytest.approx(exact, abs=0.3)
    assert run["b"].mean() == pytest.approx(MEAN[1], abs=0.03)
    with pytest.raises(fuzzylang.FuzzylangError, match="force=True"):
        line.write_nested(tmp_path / "line")
