"""The cost of an evidence beside dynesty's, and the time that whole commands take."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import MODELS, REFERENCES, best_time, table

import fuzzylang


def beside_dynesty(seeds=3):
    import dynesty

    model = fuzzylang.load(MODELS / "h_true.fbl")
    bare = fuzzylang.compile(model).bare
    data = np.loadtxt(MODELS / "downtime.csv", delimiter=",", skiprows=1).T
    columns, observed = data[:2].copy(), data[3:].copy()

    def prior_transform(u):
        theta = np.empty(9)
        bare.prior_transform(u, theta)
        return theta

    def ours(seed):
        fit = fuzzylang.fit(model, seed=seed, jobs=1)
        return fit.log_evidence, fit.log_evidence_error

    def theirs(seed):
        options = {"sample": "rwalk", "logl_args": (columns, observed), "rstate": np.random.default_rng(seed)}
        sampler = dynesty.NestedSampler(bare.log_likelihood, prior_transform, 9, **options)
        sampler.run_nested(print_progress=False)
        return sampler.results.logz[-1], sampler.results.logzerr[-1]

    ours(seeds)
    row, found = (
        table(f"H_true's evidence, mean of {seeds} seeds", "Sampler", "CPU, s", "Reported error", "Actual miss"),
        [],
    )
    for name, run in (("fuzzylang", ours), ("dynesty, rwalk, on the same kernel", theirs)):
        start = time.process_time()
        values, errors = np.transpose([run(seed) for seed in range(seeds)])
        found.append(
            [(time.process_time() - start) / seeds, errors.mean(), np.abs(values - REFERENCES["h_true"]).mean()]
        )
        row(name, f"{found[-1][0]:.2f}", *(f"{value:.3f}" for value in found[-1][1:]))
    row("Ratio", *(f"1 : {b / a:.1f}" for a, b in zip(*found, strict=True)))


def commands():
    row = table("Commands", "Command", "Seconds")
    with tempfile.TemporaryDirectory() as folder:

        def run(*words):
            env = os.environ | {"FUZZYLANG_CACHE": folder}
            subprocess.run([sys.executable, "-m", "fuzzylang", *words], env=env, check=True, capture_output=True)

        start = time.perf_counter()
        run("compare", MODELS)
        row("`compare models/*.fbl`, empty cache", f"{time.perf_counter() - start:.1f}")
        row("`compare models/*.fbl`, warm cache", f"{best_time(lambda: run('compare', MODELS), 1):.1f}")
        row("`--help`", f"{best_time(lambda: run('--help')):.2f}")

        from fuzzylang.fitting.cases import bind

        path, model = Path(folder) / "rows.csv", fuzzylang.load(MODELS / "h3.fbl")
        header = "loc_risk,maintenance,dummy_covar,downtime"
        np.savetxt(path, np.random.default_rng(0).uniform(0, 10, (100_000, 4)), "%.6f", ",", header=header, comments="")
        row("Reading 100,000 rows of four columns", f"{best_time(lambda: bind([model], path), 2):.2f}")
