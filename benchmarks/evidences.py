"""The cost of an evidence beside other samplers', and the time that whole commands take."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import sizes
from common import MODELS, best_time, table

import fuzzylang
from fuzzylang.fitting.binding import bind


def _peers(model, data):
    """dynesty and nautilus on our own kernel. Each takes a seed and a time limit, and gives ln Z and its error."""
    import dynesty
    import nautilus

    (case,) = bind([model], data).bound_models
    bare, size, rows = fuzzylang.compile(case.model).bare, len(case.model.parameters), (case.columns, case.observed)

    def prior_transform(u):
        theta = np.empty(size)
        bare.prior_transform(np.ascontiguousarray(u), theta)
        return theta

    def log_likelihood(theta):
        return max(bare.log_likelihood(np.ascontiguousarray(theta), *rows), -1e100)

    def with_dynesty(seed, seconds):
        options = {"sample": "rwalk", "rstate": np.random.default_rng(seed)}
        sampler, end = dynesty.NestedSampler(log_likelihood, prior_transform, size, **options), time.time() + seconds
        if any(time.time() > end for _ in sampler.sample(dlogz=0.5)):
            return None
        sampler.add_final_live(print_progress=False)
        return sampler.results.logz[-1], sampler.results.logzerr[-1]

    def with_nautilus(seed, seconds):
        sampler = nautilus.Sampler(prior_transform, log_likelihood, size, n_live=1000, seed=seed, pass_dict=False)
        return (sampler.log_z, sampler.n_eff**-0.5) if sampler.run(n_eff=2500, timeout=seconds) else None

    return {"dynesty, rwalk": with_dynesty, "nautilus": with_nautilus}


def beside_other_samplers(seconds=45):
    headers = "Model", "Sampler", "CPU, s", "Ratio to ours", "ln Z", "Reported error"
    row = table(f"On one core, for at most {seconds} s", *headers)
    text, rows = sizes.CASES["4 linear rules, learned Gaussians"]
    models = {
        "H_true": (fuzzylang.load(MODELS / "h_true.fbl"), None),
        "4 linear rules": (fuzzylang.parse(text), sizes.surface(rows)),
    }
    for name, (model, data) in models.items():
        fit, _, ours = sizes.timed(model, data, jobs=1)
        row(name, "fuzzylang", f"{ours:.1f}", 1, f"{fit.log_evidence:.2f}", f"{fit.log_evidence_error:.3f}")
        for peer, run in _peers(model, data).items():
            start = time.process_time()
            result, spent = run(0, seconds), time.process_time() - start
            figures = (f"{result[0]:.2f}", f"{result[1]:.3f}") if result else ("unfinished", "")
            row(name, peer, f"{spent:.1f}", f"{'' if result else 'over '}{spent / ours:.0f}", *figures)


def commands():
    row = table("Commands", "Command", "Seconds")
    with tempfile.TemporaryDirectory() as folder:

        def run(*words):
            env = os.environ | {"FUZZYLANG_CACHE": folder}
            subprocess.run([sys.executable, "-m", "fuzzylang", *words], env=env, check=True, capture_output=True)

        start = time.perf_counter()
        run("compare", MODELS)
        row("`compare models/*.fbl`, empty cache", f"{time.perf_counter() - start:.1f}")
        row("`compare models/*.fbl`, warm cache", f"{best_time(lambda: run('compare', MODELS), 3):.1f}")
        row("`--help`", f"{best_time(lambda: run('--help')):.2f}")

        path, model = Path(folder) / "rows.csv", fuzzylang.load(MODELS / "h3.fbl")
        header = "loc_risk,maintenance,dummy_covar,downtime"
        np.savetxt(path, np.random.default_rng(0).uniform(0, 10, (100_000, 4)), "%.6f", ",", header=header, comments="")
        row("Reading 100,000 rows of four columns", f"{best_time(lambda: bind([model], path), 2):.2f}")
