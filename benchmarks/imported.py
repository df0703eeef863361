"""Imported rule bases, made learnable and fitted to 200 simulated rows: python benchmarks/imported.py FILE ..."""

import sys
import tempfile
import time
import warnings
from pathlib import Path

from common import machine, table  # isort: skip

import numpy as np

import fuzzylang
from fuzzylang.graph.evaluation import evaluate
from fuzzylang.graph.priors import prior_medians
from fuzzylang.model.usage import prune_unused, term_expressions

SECONDS = 40


def span(model, variable):
    """Its range, or else that of the numbers in its terms."""
    numbers = [float(evaluate(e, prior_medians(model))) for e in term_expressions(variable.terms)]
    return variable.range or (min(numbers), max(numbers))


def fitted(path, folder):
    learnable = Path(folder) / f"{path.name}.fbl"
    fuzzylang.convert(path, learnable, learn=True)
    model = fuzzylang.load(learnable)
    rng = np.random.default_rng(0)
    data = fuzzylang.simulate(model, {v.name: rng.uniform(*span(model, v), 200) for v in prune_unused(model).inputs})
    start = time.perf_counter()
    return fuzzylang.fit(model, data, time_limit=SECONDS), time.perf_counter() - start


if __name__ == "__main__":
    row = table(f"At most {SECONDS} s each; {machine()}", "File", "Parameters", "Status", "Error", "Calls", "Seconds")
    statuses = []
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for path in map(Path, sys.argv[1:]):
            try:
                fit, seconds = fitted(path, folder)
            except fuzzylang.FuzzylangError as problem:
                row(path.name, "", f"refused: {problem.diagnostics[0].message}", "", "", "")
                continue
            statuses.append(fit.status)
            row(
                path.name,
                len(fit.best),
                fit.status,
                f"{fit.log_evidence_error:.3f}",
                f"{fit.calls:,}",
                f"{seconds:.0f}",
            )
    print(f"\n{statuses.count('ok')} of {len(statuses)} are ok.")
