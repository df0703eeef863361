"""Whole portfolios, on the simulated tables of benchmarks/large: python benchmarks/portfolio.py [PART ...]"""

import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from common import best_time, machine, table  # isort: skip

from unittest.mock import patch

import numba
import numpy as np
import pandas as pd

import fuzzylang
from fuzzylang.compiler.program import program_of
from fuzzylang.data.numbers import numbers
from fuzzylang.fitting.binding import bind
from fuzzylang.sampling.context import SamplerContext

MODELS = ("true_rules", "dummy_rule", "contrary", "bonus", "density", "credit")
PEER_PATIENCE = 55  # Times our own seconds.


def command(folder, *words):
    """What a command printed, its seconds, and its peak memory in MB."""
    began, words = time.perf_counter(), [sys.executable, "-m", "fuzzylang", *words]
    with subprocess.Popen(words, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        printed, usage = process.stdout.read(), os.wait4(process.pid, 0)[2]
    return printed, time.perf_counter() - began, usage.ru_maxrss // 1024


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def fits(folder):
    row = table(f"fit, from start to end; {machine()}", "Model", "Rows", "ln Z", "Status", "Passes", "Seconds", "MB")
    for name in MODELS:
        printed, taken, memory = command(folder, "fit", f"{name}.fbl", "--json", "--save", f"{name}.fit")
        fit = json.loads(printed)
        evidence = f"{fit['log_evidence']:.2f} ± {fit['log_evidence_error']:.2f}"
        row(name, f"{fit['rows']:,}", evidence, fit["status"], f"{fit['calls']:,}", f"{taken:.0f}", memory)


def commands(folder):
    """It needs the fits that `fits` saved."""
    row = table("Commands on those fits", "Work", "Seconds", "MB")
    for work, words in {
        "`predict`, 100,000 rows": ("predict", "true_rules.fit", "--new", "machines.csv"),
        "`predict --total`, a million rows": ("predict", "credit.fit", "--new", "loans.csv", "--total"),
        "`compare --report` of two crisp rules and their baselines, a million rows": (
            "compare",
            "crisp.fbl",
            "--report",
            "r.html",
            "--force",
        ),
    }.items():
        _, taken, memory = command(folder, *words)
        row(work, f"{taken:.0f}", memory)


def ratios(folder):
    def read():
        data = fuzzylang.read_data(folder / "loans.csv")
        return [numbers(data, k) for k in range(len(data.headers))]

    def fit(name, **options):
        return seconds(lambda: fuzzylang.fit(folder / f"{name}.fbl", **options))

    row, reading = table("In one process, warm", "Work", "Seconds", "Against", "Seconds", "Ratio"), best_time(read, 3)
    fit("crisp"), fit("true_rules", precision=1)
    for work, ours, peer, theirs in (
        ("Reading a million rows", reading, "pandas", best_time(lambda: pd.read_csv(folder / "loans.csv"), 3)),
        ("Two crisp rules on them, with reading", fit("crisp"), "Reading", reading),
        ("true_rules on one core", fit("true_rules", jobs=1), "Two cores", fit("true_rules", jobs=2)),
    ):
        row(work, f"{ours:.2f}", peer, f"{theirs:.2f}", f"{ours / theirs:.1f}")


def scaling(folder):
    data, model = pd.read_csv(folder / "loans.csv"), fuzzylang.load(folder / "credit.fbl")
    fuzzylang.fit(model, data[:5000], precision=1)
    few, many = (seconds(lambda rows=rows: fuzzylang.fit(model, data[:rows])) for rows in (100_000, 1_000_000))
    table("credit, in seconds", "100,000 rows", "A million", "Ratio")(f"{few:.1f}", f"{many:.1f}", f"{many / few:.1f}")


def vectors(folder, rows=20_000):
    """A likelihood with our vector exp and log, beside a compiled loop that calls the C library's."""

    @numba.njit
    def scalar(theta, x, y, is_count):
        total = 0.0
        for i in range(x.shape[1]):
            output = theta[0] + theta[1] * x[0, i]
            total += y[0, i] * output - (math.exp(output) if is_count else math.log1p(math.exp(output)))
        return total

    rng, theta = np.random.default_rng(0), np.array([-1.0, 0.5])
    x, y = rng.normal(size=(1, rows)), rng.integers(2, size=(1, rows)).astype(float)
    row = table("A likelihood, in ns a row", "Family", "Vector", "Scalar", "Ratio")
    for family in ("poisson LINK log", "bernoulli LINK logit"):
        text = f"INPUT x\nOUTPUT y\nPRIOR a, b ~ normal(0, 1)\ny = a + b * x\nLIKELIHOOD y ~ {family}"
        (bound,) = bind([fuzzylang.parse(text)], {"x": x[0], "y": y[0]}).bound_models
        calls = (
            partial(program_of(bound.model).scorer(bound.columns, bound.observed), theta),
            partial(scalar, theta, x, y, "poisson" in family),
        )
        assert math.isclose(calls[0](), calls[1]())
        ours, theirs = (best_time(call, 200) / rows * 1e9 for call in calls)
        row(f"`{family}`", f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.1f}")


def cluster(folder):
    from distributed import Client

    def timed(**options):
        spent, evaluated = [], SamplerContext.evaluated

        def clocked(context, problem, points):
            began, values = time.perf_counter(), evaluated(context, problem, points)
            spent.extend([time.perf_counter() - began] * (problem.data[0].shape[1] >= 20_000))
            return values

        with patch.object(SamplerContext, "evaluated", clocked):
            taken = seconds(lambda: fuzzylang.fit(folder / "true_rules.fbl", **options))
        return f"{taken:.1f}", f"{sum(spent):.1f}", len(spent)

    row = table("true_rules on a local cluster", "Where", "Seconds", "Of them in batches of passes", "Batches")
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1") as client:
        timed(executor=client, precision=1)
        row("Two threads", *timed())
        row("Two Dask workers", *timed(executor=client))


def peer(folder):
    """nautilus on our own kernel, with the effective sample size that gives our error."""
    import nautilus

    data, model = pd.read_csv(folder / "machines.csv"), fuzzylang.load(folder / "true_rules.fbl")
    fuzzylang.fit(model, data[:5000], precision=1)  # To compile.
    kernel, began = fuzzylang.compile(model, data), time.perf_counter()
    fit = fuzzylang.fit(model, data, jobs=1)
    row, ours = table("true_rules on one core", "Sampler", "ln Z", "Passes", "Seconds"), time.perf_counter() - began
    row("fuzzylang", f"{fit.log_evidence:.2f}", f"{fit.calls:,}", f"{ours:.0f}")
    x, y = (np.array(data[list(names)].T, order="C") for names in (kernel.inputs, kernel.outputs))
    score = kernel.bare.log_likelihood
    sampler = nautilus.Sampler(kernel.prior_transform, lambda theta: score(theta, x, y), len(kernel.parameters), seed=0)
    taken = seconds(lambda: sampler.run(n_eff=2500, discard_exploration=True, timeout=PEER_PATIENCE * ours))
    found = f"{sampler.log_z:.2f}" if taken < PEER_PATIENCE * ours else "unfinished"
    row("nautilus", found, f"{sampler.n_like:,}", f"{taken:.0f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(Path(__file__).with_name("large"), Path(scratch, "large"))
        subprocess.run([sys.executable, folder / "make.py", folder], check=True)
        for part in (fits, commands, ratios, scaling, vectors, cluster, peer):
            if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
                part(folder)
