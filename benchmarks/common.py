"""What the benchmarks share."""

import os
import platform
import time
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

MODELS = Path(__file__).resolve().parent.parent / "models"

# Closed forms for the GLMs. For the rule bases, importance sampling by an independent program, good to 0.005.
REFERENCES = {
    "h_true": -67.741,
    "h1": -132.879,
    "h2": -138.508,
    "h3": -72.646,
    "glm1": -936.094,
    "glm2": -276.708,
    "glm3": -335.148,
    "glm4": -275.357,
    "glm5": -183.040,
}


def best_time(function, repeats=5):
    """The shortest of several runs, in seconds, after one that warms up."""
    function()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def table(title, *headers):
    """Start a Markdown table, and return the function that prints its rows."""

    def row(*cells):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)

    print(f"\n{title}\n")
    row(*headers)
    print("|" + "---|" * len(headers))
    return row


def machine():
    return f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
