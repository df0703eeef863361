"""Does the search find the truth? python benchmarks/searches.py [downtime|hidden|noise ...] [--seconds N]

All data here is simulated. Each search is the command itself, and the truth is weighed by `fuzzylang.fit`.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import MODELS, REFERENCES, machine, table  # isort: skip  (It must set BLAS to one thread first.)

import numpy as np

import fuzzylang
from fuzzylang.model.reading import ReadOptions
from fuzzylang.searching.plan import plan_search
from fuzzylang.searching.subject import SearchOptions
from fuzzylang.searching.words.candidates import log_prior, shortest

TERMS = ("LO", "MED", "HI")


def search(file, *options):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "fuzzylang", "search", file, "--out", folder, "--json", *map(str, options)]
        start = time.perf_counter()
        found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return found, found["models"][0], time.perf_counter() - start


def downtime(folder, seconds):
    row = table("The downtime data", "From", "Candidates", "Seconds", "ln Z less h_true's", "Uses dummy_covar")
    declarations = [line for line in (MODELS / "h2.fbl").read_text().splitlines() if not line.startswith("R")]
    (folder / "variables.fbl").write_text("\n".join(declarations))
    for file in (MODELS / "h1.fbl", MODELS / "h2.fbl", folder / "variables.fbl"):
        found, best, taken = search(file, "--data", MODELS / "downtime.csv", "--seconds", seconds)
        gap, dummy = best["log_evidence"] - REFERENCES["h_true"], "dummy_covar" in " ".join(best["rules"])
        row(file.stem, found["candidates"], f"{taken:.0f}", f"{gap:+.2f}", "yes" if dummy else "no")


def variables(folder, x, y):
    names = [f"x{k}" for k in range(x.shape[1])]
    np.savetxt(folder / "data.csv", np.c_[x, y], "%.4f", ",", header=",".join([*names, "y"]), comments="")
    lines = [f"INPUT {name} IN [0, 10] TERMS {', '.join(TERMS)}" for name in names]
    text = "\n".join(['DATA "data.csv"', *lines, f"OUTPUT y IN [0, 100] TERMS {', '.join(TERMS)}", ""])
    (folder / "variables.fbl").write_text(text)
    return folder / "variables.fbl"


def hidden_truth(folder, rng):
    """3 to 6 distinct rules of 1 to 3 clauses, which use every input but the last, and cover nine rows in ten."""
    inputs, size = rng.integers(2, 5), rng.integers(3, 7)
    x = rng.uniform(0, 10, (100, inputs + 1))
    while True:
        rules = []
        for k in range(size):
            read = rng.choice(inputs, min(rng.choice([1, 2, 2, 3]), inputs), replace=False)
            condition = rng.choice([" AND ", " AND ", " OR "]).join(
                f"x{j} IS {rng.choice(TERMS)}" for j in sorted(read)
            )
            rules.append(f"IF {condition} THEN y IS {TERMS[k] if k < 3 else rng.choice(TERMS)}")
        (folder / "truth.fbl").write_text(variables(folder, x, x[:, 0]).read_text() + "\n".join(rules))
        model = fuzzylang.load(folder / "truth.fbl")
        if model.warnings[1:] or not all(f"x{j}" in " ".join(rules) for j in range(inputs)):
            continue
        kernel = fuzzylang.compile(model)
        y = kernel.predict(kernel.prior_transform(rng.uniform(0.25, 0.75, len(kernel.parameters))), x[:, :inputs])
        if np.mean(y == 50) < 0.1 and y.std() > 5:
            return variables(folder, x, y + rng.normal(0, 2, len(y))), model, inputs


def hidden(folder, seconds):
    headers = "Inputs", "Rules", "Found", "Seconds", "best1, with priors", "best1, ln Z", "Highest ln Z written"
    row = table("Hidden rule bases, in nats ahead of the truth", "Seed", *headers)
    for seed in range(10):
        file, truth, inputs = hidden_truth(folder, np.random.default_rng(seed))
        space = plan_search(truth, None, ReadOptions(), folder / f"truth{seed}", SearchOptions(), 0).words.space
        evidence, prior = fuzzylang.fit(truth).log_evidence, log_prior(space, shortest(space, space.start))
        found, best, taken = search(file, "--seconds", seconds)
        gap = best["log_evidence"] - evidence
        highest = max(model["log_evidence"] for model in found["models"]) - evidence
        gaps = (f"{value:+.1f}" for value in (gap + best["log_prior"] - prior, gap, highest))
        row(seed, f"{inputs} + 1", len(truth.rules), len(best["rules"]), f"{taken:.0f}", *gaps)


def from_init(folder, x, y):
    data = {f"x{k}": column for k, column in enumerate(x.T.round(3))} | {"y": y}
    fuzzylang.init(data, "y", out=folder / "init", force=True)
    return fuzzylang.search(folder / "init/variables.fbl", data, candidates=48, best=3, jobs=1).to_dict()


def noise(folder, seconds):
    verdicts = {"words": [], "lines": [], "classes": []}
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x, y = rng.uniform(0, 10, (100, 3)), rng.normal(rng.uniform(35, 65), 10, 100)
        verdicts["words"].append(search(variables(folder, x, y), "--seconds", seconds / 4, "--best", 1)[0])
        verdicts["lines"].append(from_init(folder, x, y))
        verdicts["classes"].append(from_init(folder, x, rng.choice(["red", "green", "blue"], 100, p=[0.5, 0.3, 0.2])))
    row = table("Pure noise", "Conclusions", "Searches", "Found nothing")
    for kind, found in verdicts.items():
        row(kind, len(found), sum(each["beats_constant"] is False for each in found))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (downtime, hidden, noise)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seconds", type=float, default=60)
    given = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        for name in given.parts:
            parts[name](Path(scratch), given.seconds)
