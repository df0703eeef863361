"""How a fit's time and memory grow with its rows, for each kind of outcome, on simulated data."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import table

RULES = "INPUT x IN [0, 1] TERMS lo, hi AS partition\nIF x IS lo THEN y IS lo\nIF x IS hi THEN y IS hi\n"
LOGS = "OUTPUT y IN [-2, 3] TERMS lo, hi AS singletons\n"
KINDS = {
    "Censored lives": LOGS + "INPUT ended\nLIKELIHOOD y ~ weibull(?) LINK log RIGHT CENSORED WHEN ended < 1",
    "Losses with zeros": LOGS.replace("y", "y FROM loss", 1) + "LIKELIHOOD y ~ gamma(?) LINK log ZEROS ?",
    "Grades": "OUTPUT y FROM grade LEVELS lo, mid, hi\nLIKELIHOOD y ~ ordinal(?)",
    "Classes": "OUTPUT y FROM grade CATEGORIES lo, mid, hi",
    "Groups of ten": LOGS.replace("y", "y FROM reading", 1) + "LIKELIHOOD y ~ normal(?) GROUPED BY unit",
}
# A process for each, so that its peak memory is its own. The first fit compiles.
_MEASURE = """
import resource, sys, time, warnings, fuzzylang
warnings.simplefilter("ignore")
model = fuzzylang.parse(sys.argv[1])
fuzzylang.fit(model, sys.argv[2], time_limit=1e-3)
start = time.process_time()
assert fuzzylang.fit(model, sys.argv[2]).status == "ok"
print(time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
"""


def write_rows(path, rows):
    rng = np.random.default_rng(0)
    x, unit = rng.random(rows), np.arange(rows) // 10
    life = np.exp(x) * rng.weibull(2, rows)
    columns = {
        "x": x,
        "y": np.minimum(life, 2),
        "ended": (life < 2).astype(int),
        "loss": life * (rng.random(rows) < 0.4),
        "grade": np.array(["lo", "mid", "hi"])[np.digitize(2 * x + rng.logistic(0, 0.3, rows), [0.5, 1.5])],
        "reading": x + rng.normal(0, 0.3, rows)[unit] + rng.normal(0, 0.2, rows),
        "unit": unit,
    }
    lines = (",".join(map(str, row)) for row in zip(*columns.values(), strict=True))
    path.write_text("\n".join([",".join(columns), *lines]))


def by_rows(sizes=(400, 4000)):
    headers = (f"{what}, {rows:,} rows" for what in ("CPU, s", "MB") for rows in sizes)
    row = table("Ten times the rows", "Outcome", *headers, "Ratio of times", "Ratio of memory")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / f"{rows}.csv" for rows in sizes]
        for path, rows in zip(paths, sizes, strict=True):
            write_rows(path, rows)
        for name, text in KINDS.items():
            commands = ([sys.executable, "-c", _MEASURE, RULES + text, path] for path in paths)
            seconds, memory = np.transpose([list(map(float, subprocess.check_output(c).split())) for c in commands])
            figures = *(f"{s:.1f}" for s in seconds), *(f"{m:.0f}" for m in memory)
            row(name, *figures, f"{seconds[1] / seconds[0]:.1f}", f"{memory[1] / memory[0]:.1f}")
