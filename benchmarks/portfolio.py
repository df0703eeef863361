"""Whole portfolios, on the simulated tables of benchmarks/large: python benchmarks/portfolio.py"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import machine, table  # isort: skip

import pandas as pd

import fuzzylang

MODELS = ("true_rules", "dummy_rule", "contrary", "bonus", "density", "credit")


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


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(Path(__file__).with_name("large"), Path(scratch, "large"))
        subprocess.run([sys.executable, folder / "make.py", folder], check=True)
        row = table(
            f"fit, from start to end; {machine()}", "Model", "Rows", "ln Z", "Status", "Passes", "Seconds", "MB"
        )
        for name in MODELS:
            printed, taken, memory = command(folder, "fit", f"{name}.fbl", "--json", "--save", f"{name}.fit")
            fit = json.loads(printed)
            evidence = f"{fit['log_evidence']:.2f} ± {fit['log_evidence_error']:.2f}"
            row(name, f"{fit['rows']:,}", evidence, fit["status"], f"{fit['calls']:,}", f"{taken:.0f}", memory)
        row = table("Other work", "Work", "Seconds", "Times pandas' read_csv")
        for work, name, words in (
            ("`predict`, 100,000 rows", "machines.csv", ("predict", "true_rules.fit", "--new", "machines.csv")),
            (
                "`predict --total`, a million rows",
                "loans.csv",
                ("predict", "credit.fit", "--new", "loans.csv", "--total"),
            ),
            ("Reading a million rows", "loans.csv", ()),
        ):
            path = folder / name
            taken = command(folder, *words)[1] if words else seconds(lambda path=path: fuzzylang.read_data(path))
            row(work, f"{taken:.1f}", f"{taken / seconds(lambda path=path: pd.read_csv(path)):.0f}")
