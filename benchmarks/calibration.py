"""Whether the error bar holds: python benchmarks/calibration.py [SEEDS]"""

import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

from common import MODELS, REFERENCES, machine, table  # isort: skip

import numpy as np
from known_evidences import KNOWN

import fuzzylang
from fuzzylang.sampling.interface import Control
from fuzzylang.sampling.samplers import Compiled, integrate


def one_run(name, seed):
    """The miss, the reported error, the reference's own error, and whether the status was ok."""
    if name in KNOWN:
        with ThreadPoolExecutor(1) as thread:
            result = integrate(Compiled(), KNOWN[name].problem(), seed, Control(), thread)
        return result.log_evidence - KNOWN[name].log_evidence, result.error, 0.0, result.status == "ok"
    fit = fuzzylang.fit(fuzzylang.load(MODELS / f"{name}.fbl"), seed=seed, jobs=1)
    return fit.log_evidence - REFERENCES[name], fit.log_evidence_error, 0.005 * name.startswith("h"), fit.status == "ok"


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 30)
    headers = ("Problem", "Bias", "Scatter", "Reported error", "Worst miss", "Within 2 errors", "Not ok")
    row, covered = table(f"{len(seeds)} seeds each; {machine()}", *headers), []
    with ProcessPoolExecutor() as processes:
        for name in [*KNOWN, *REFERENCES]:
            miss, error, own, ok = np.transpose(list(processes.map(one_run, [name] * len(seeds), seeds)))
            covered.append(np.mean(np.abs(miss) <= 2 * np.hypot(error, own)))
            figures = (f"{value:.4f}" for value in (miss.std(ddof=1), error.mean(), np.abs(miss).max()))
            row(name, f"{miss.mean():+.4f}", *figures, f"{covered[-1]:.0%}", int((1 - ok).sum()))
    row("All", "", "", "", "", f"{np.mean(covered):.1%}", "")
