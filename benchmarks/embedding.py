"""H_true at its true parameters, embedded in Numba code and in C, beside fuzzylite's C++."""

import ctypes
import shutil
import subprocess
import tempfile
from pathlib import Path

import numba
import numpy as np
import peers
from common import MODELS, best_time, table
from kernels import TRUTH

import fuzzylang
from fuzzylang.compiler.backends import c_source
from fuzzylang.rewrite.freezing import frozen

ROWS = 50_000
# In a file of its own, so that the call is not inlined. With `chained`, each row waits for the one before.
DRIVER = """#include "h_true.h"
void each_row(const double *x, double *y, int rows, int chained) {
    double last = 0.0;
    for (int k = 0; k < rows; k++) {
        const double row[2] = {chained ? x[2 * k] + 0.0 * last : x[2 * k], x[2 * k + 1]};
        h_true_predict(row, y + k);
        last = y[k];
    }
}
"""


def in_c(model, folder):
    for extension, text in zip("ch", c_source.generate(model, "h_true"), strict=True):
        (folder / f"h_true.{extension}").write_text(text)
    (folder / "driver.c").write_text(DRIVER)
    subprocess.run(
        ["gcc", "-std=c99", "-O2", "-shared", "-fPIC", "driver.c", "h_true.c", "-lm"], cwd=folder, check=True
    )
    each_row = ctypes.CDLL(str(folder / "a.out")).each_row
    return lambda x, y, chained: each_row(*(a.ctypes.data_as(ctypes.c_void_p) for a in (x, y)), len(y), chained)


def in_numba(kernel, theta):
    predict = kernel.bare.predict

    @numba.njit
    def each_row(theta, x, y):
        row, out = np.empty((2, 1)), np.zeros((1, 1))
        for k in range(len(y)):
            row[0, 0], row[1, 0] = x[k, 0] + 0.0 * out[0, 0], x[k, 1]
            predict(theta, row, out)
            y[k] = out[0, 0]

    return lambda x, y: each_row(theta, x, y)


def beside_fuzzylite():
    if not (shutil.which("fuzzylite") and shutil.which("gcc")):
        print("\nThe embedding benchmark needs fuzzylite and gcc.")
        return
    model = fuzzylang.load(MODELS / "h_true.fbl")
    fixed = fuzzylang.parse(frozen(model, dict(zip(model.parameter_names, TRUTH, strict=True)), []))
    kernel, x, y = fuzzylang.compile(fixed), np.random.default_rng(0).uniform(0, 10, (ROWS, 2)), np.empty(ROWS)
    columns, expected, one_by_one = x.T.copy(), kernel.predict([], x), in_numba(kernel, np.empty(0))
    with_parameters = in_numba(fuzzylang.compile(model), TRUTH)
    theirs = peers.fuzzylite_seconds(x, expected)
    row = table(f"Embedded: fuzzylite takes {theirs / ROWS * 1e9:,.0f} ns a row", "Measure", "ns a row", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        compiled = in_c(fixed, Path(folder))
        for name, run in {
            "Numba, one row a call": lambda: one_by_one(x, y),
            "The same, with nine parameters as arguments": lambda: with_parameters(x, y),
            "C, one row a call": lambda: compiled(x, y, 1),
            "Numba, in bulk": lambda: kernel.bare.predict(np.empty(0), columns, y[None]),
            "C, in bulk": lambda: compiled(x, y, 0),
        }.items():
            y[:] = 0
            ours = best_time(run, 20)
            assert np.allclose(y, expected)
            row(name, f"{ours / ROWS * 1e9:.1f}", f"{theirs / ours:,.0f}")
