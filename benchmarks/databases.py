"""Exported queries in real engines: random models against `eval`, and a million simulated rows beside the kernel.

It starts a PostgreSQL server of its own, on a socket in a temporary folder. It needs initdb, as in Debian's.
"""

import io
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from common import MODELS, best_time, table  # isort: skip

import duckdb
import numpy as np
import pandas as pd

import fuzzylang

sys.path.insert(0, str(MODELS.parent / "tests"))
from engines import RECIPES, error_of, in_database, query_of, random_case

SEEDS, ROWS = range(3), 1_000_000


@contextmanager
def postgres(folder):
    """A function that runs a query on some rows."""
    programs = Path(shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))).parent
    user = "nobody" if os.getuid() == 0 else None  # The server refuses to run as root.
    if user:
        shutil.chown(folder, user)

    def run(program, *words, **options):
        done = subprocess.run(
            [shutil.which(program, path=programs) or program, *words],
            capture_output=True,
            text=True,
            user=user,
            cwd=folder,
            **options,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def select(query, rows):
        columns = ", ".join(f"{name} double precision" for name in rows)
        script = (
            f"CREATE TEMP TABLE cases ({columns});\nCOPY cases FROM STDIN CSV HEADER;\n{rows.to_csv(index=False)}\\.\n"
        )
        printed = run(
            "psql",
            "-qh",
            folder,
            "--csv",
            "-v",
            "ON_ERROR_STOP=1",
            "postgres",
            input=f"SET jit = off;\n{script}{query}",
        )
        return pd.read_csv(io.StringIO(printed), float_precision="round_trip")

    run("initdb", "-A", "trust", "-E", "UTF8", "--no-locale", folder / "data")
    run("pg_ctl", "start", "-D", folder / "data", "-l", folder / "log", "-o", f"-k {folder} -c listen_addresses=''")
    try:
        yield select
    finally:
        run("pg_ctl", "stop", "-D", folder / "data")


def queries():
    with tempfile.TemporaryDirectory() as name, postgres(folder := Path(name)) as select:
        cases = [random_case(recipe, seed) for recipe in RECIPES for seed in SEEDS]
        row = table(f"{len(cases)} random models on 60 rows each", "Engine", "Largest difference from eval")
        for dialect in ("sqlite", "duckdb", "postgres"):
            found = (
                select(query_of(model, folder, dialect), rows)
                if dialect == "postgres"
                else in_database(model, rows, folder, dialect)
                for model, rows in cases
            )
            row(
                dialect,
                f"{np.max([error_of(own, *case, 'predicted_') for own, case in zip(found, cases, strict=True)]):.0e}",
            )
        row = table(f"{ROWS:,} rows, on one core", "Model", "DuckDB, s", "Kernel, s", "Ratio")
        for path in (MODELS / "tariff/drivers.fbl", MODELS / "h_true.fbl"):
            model, rng = fuzzylang.fit(path).freeze(), np.random.default_rng(0)
            kernel = fuzzylang.compile(model)
            read = [v for name in kernel.inputs for v in model.inputs if v.name == name]
            x = np.column_stack(
                [rng.integers(len(v.levels), size=ROWS) if v.levels else rng.uniform(*v.range, ROWS) for v in read]
            )
            cells = {
                v.column.name: np.array(v.levels)[own.astype(int)] if v.levels else own
                for v, own in zip(read, x.T, strict=True)
            }
            connection = duckdb.connect(config={"threads": 1})
            connection.from_df(pd.DataFrame(cells)).create("cases")
            query = f"CREATE OR REPLACE TABLE priced AS {query_of(model, folder, 'duckdb')}"
            theirs = best_time(lambda: connection.execute(query), 3)  # noqa: B023
            ours = best_time(lambda: kernel.predict([], x), 3)  # noqa: B023
            row(model.name, f"{theirs:.3f}", f"{ours:.3f}", f"{theirs / ours:.0f}")
