"""Exported queries and workbooks, run in real engines, and what `eval` gives for the same rows."""

import shutil
import sqlite3
import subprocess
from contextlib import suppress

import duckdb
import numpy as np
import pandas as pd
import pytest
from random_models import RandomModel, Recipe

import fuzzylang
from fuzzylang.graph.priors import prior_medians
from fuzzylang.model.norms import S_NORMS, T_NORMS
from fuzzylang.model.shapes import SHAPES, STRAIGHT, monotone_shapes
from fuzzylang.rewrite.freezing import frozen

needs_libreoffice = pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
SMOOTH = tuple(kind for kind in SHAPES if kind not in STRAIGHT)
RECIPES = {
    "triangles": Recipe(("triangle",), ("triangle",)),
    "straight": Recipe(output_shapes=STRAIGHT, terms=4, rules=6, conclusions=("", "NOT"), ands=("min", "product")),
    "scaled": Recipe(output_shapes=STRAIGHT, terms=4, thens=("product",), chained=True),
    "summed": Recipe(output_options="AGGREGATE sum", thens=("min", "product"), phrases=True),
    "steps": Recipe(input_options="STEP 0.75 CLAMP", output_options="DEFAULT ?", phrases=True),
    "grid": Recipe(SMOOTH, SMOOTH, output_options="DEFUZZIFY centroid(21) AGGREGATE probor", ties=False),
    "sugeno": Recipe(SMOOTH, (), terms=7, rules=7, ands=T_NORMS, ors=S_NORMS, chained=True, ties=False),
    "sugeno under max": Recipe(SMOOTH[::-1], (), 4, 5, output_options="AGGREGATE max CLAMP", ties=False),
    "sugeno with phrases": Recipe(output_shapes=(), rules=8, phrases=True),
    "tsukamoto": Recipe(output_shapes=tuple(monotone_shapes()), output_options="DEFUZZIFY tsukamoto", ties=False),
}


def random_case(name, seed):
    """A fixed model, and rows for it."""
    made, rng = RandomModel(RECIPES[name], seed), np.random.default_rng(seed)
    model = fuzzylang.parse(made.text)
    while True:
        with suppress(fuzzylang.FuzzylangError):  # A conclusion may come out with no width.
            fixed = fuzzylang.parse(frozen(model, prior_medians(model) | made.shapes(rng), []))
            return fixed, pd.DataFrame(made.inputs(60, rng), columns=["a", "b"])


def query_of(model, folder, dialect, **options):
    fuzzylang.convert(model, folder / "q.sql", dialect=dialect, table="cases", force=True, **options)
    return (folder / "q.sql").read_text(encoding="utf-8")


def in_database(model, rows, folder, dialect, **options):
    query = query_of(model, folder, dialect, **options)
    if dialect == "duckdb":
        with duckdb.connect() as connection:
            connection.register("cases", rows)
            return connection.sql(query).df()
    connection = sqlite3.connect(":memory:")
    rows.to_sql("cases", connection, index=False)
    return pd.read_sql(query, connection)


def recalculated(paths):
    """The first sheet of each workbook, as LibreOffice works it out."""
    folder = paths[0].parent / "recalculated"
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", folder, *paths]
    subprocess.run(command, capture_output=True, check=True)
    return [pd.read_excel(folder / path.name) for path in paths]


def error_of(found, model, rows, prefix=""):
    """The largest difference from `eval`, relative to the value or to 1."""
    right = fuzzylang.evaluate(model, rows).columns
    pairs = [(found[prefix + o.name][: len(rows)].to_numpy(float), np.array(right[o.name])) for o in model.outputs]
    return np.max([np.abs(ours - theirs) / np.maximum(np.abs(theirs), 1) for ours, theirs in pairs])
