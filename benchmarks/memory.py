"""The peak memory of the analyses on many rows, beside that of a plain fit."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import table

MODELS = {
    "rules.fbl": """INPUT x IN [0, 10]
    TERM lo = ramp(10, 0)
    TERM hi = ramp(0, 10)
OUTPUT y IN [0, 10] TERMS lo, hi AS singletons
IF x IS lo THEN y IS lo
IF x IS hi THEN y IS hi
""",
    "line.fbl": "INPUT x\nOUTPUT y\ny = 2 + normal(0, 1) * x\nLIKELIHOOD y ~ normal(1)\n",
}
COMMANDS = {
    "fit": "fit rules.fbl --data rows.csv --precision 0.3",
    "compare --report": "compare both.fit --report page.html --force",
    "compare --criteria": "compare both.fit --criteria",
    "explain": "explain both.fit --precision 0.3",
}
# The peak of a process includes that of its parent before it started, so a small one stands between.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def peak(command, folder):
    """The command's greatest resident memory in MB, and its seconds."""
    words, start = [sys.executable, "-m", "fuzzylang", *command.split()], time.perf_counter()
    done = subprocess.run([sys.executable, "-c", MEASURE, *words], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return int(done.stdout) * (1 if sys.platform == "darwin" else 1024) / 1e6, time.perf_counter() - start


def analyses(sizes=(5_000, 50_000)):
    row = table("Peak memory, for two models of simulated rows", "Rows", "Command", "MB", "Ratio to fit", "Seconds")
    for rows in sizes:
        with tempfile.TemporaryDirectory() as folder:
            rng = np.random.default_rng(0)
            x = rng.uniform(0, 10, rows)
            cells = np.c_[x, rng.normal(2 + 0.6 * x)]
            np.savetxt(Path(folder, "rows.csv"), cells, "%.4f", ",", header="x,y", comments="")
            for name, text in MODELS.items():
                Path(folder, name).write_text(text)
            peak(f"compare {' '.join(MODELS)} --data rows.csv --precision 0.3 --no-baselines --save both.fit", folder)
            found = {name: peak(command, folder) for name, command in COMMANDS.items()}
        for name, (size, seconds) in found.items():
            row(f"{rows:,}", f"`{name}`", f"{size:.0f}", f"{size / found['fit'][0]:.1f}", f"{seconds:.0f}")
