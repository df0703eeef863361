"""What the cluster and the language server add to the work itself."""

import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from common import MODELS, best_time, table
from kernels import rule_base

import fuzzylang


def cluster():
    from distributed import Client, LocalCluster

    row = table("Two Dask workers on loopback, against two local threads", "Work", "Local, s", "Dask, s", "Ratio")
    fixed = fuzzylang.parse(
        "INPUT loc_risk\nOUTPUT downtime\ndowntime = 50 + loc_risk\nLIKELIHOOD downtime ~ normal(5)"
    )
    work = {
        "10 jobs with nothing to sample": [fixed] * 10,
        "10 evidences of H_true": [fuzzylang.load(MODELS / "h_true.fbl")] * 10,
    }
    options = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 2, "threads_per_worker": 1}
    with LocalCluster(**options) as workers, Client(workers) as client:
        for name, models in work.items():
            compare = partial(fuzzylang.compare, models, MODELS / "downtime.csv", baselines=False)
            near, far = (best_time(partial(compare, executor=e), 3) for e in (None, client.get_executor(pure=False)))
            row(name, f"{near:.2f}", f"{far:.2f}", f"{far / near:.2f}")


def editor():
    sys.path.insert(0, str(MODELS.parent / "tests"))
    from test_editor import Editor

    row = table("The language server on 500 rules, over stdio", "Request", "Median ms", "Ratio to a fresh check")
    text, client = "\n".join(dict.fromkeys(rule_base(500).split("\n"))), Editor()
    fresh = best_time(lambda: fuzzylang.parse(text))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rules.fbl"
        client.edit(path, text)
        about = {"textDocument": {"uri": path.as_uri()}, "options": {"tabSize": 4, "insertSpaces": True}}
        for name, request in {
            "Errors after a key at the top": lambda k: client.edit(path, f"# {'x' * k}\n{text}"),
            "Completion": lambda _: client.at("completion", path, "THEN y IS "),
            "Hover": lambda _: client.at("hover", path, "THEN y IS "),
            "Definition": lambda _: client.at("definition", path, "THEN y IS "),
            "Formatting": lambda _: client.ask("textDocument/formatting", **about),
        }.items():
            times = []
            for k in range(21):
                start = time.perf_counter()
                request(k)
                times.append(time.perf_counter() - start)
            row(name, f"{statistics.median(times) * 1e3:.0f}", f"{statistics.median(times) / fresh:.2f}")
    client.exit()
