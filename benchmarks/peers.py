"""H_true at its true parameters in other libraries. Each function returns seconds and checks the peer's answers."""

import csv
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

VARIABLES = {"loc_risk": (10, "LO MED HI"), "maintenance": (10, "POOR AVG GOOD"), "downtime": (100, "LO MED HI")}
RULES = [("HI", "or", "POOR", "HI"), ("MED", "or", "AVG", "MED"), ("LO", "and", "GOOD", "LO")]


def triangles(name):
    top, terms = VARIABLES[name]
    return zip(terms.split(), [(0, 0, top / 2), (0, top / 2, top), (top / 2, top, top)], strict=True)


def fuzzylite_engine():
    lines = ["Engine: h_true"]
    for name, (top, _) in VARIABLES.items():
        lines += [f"{'Output' if name == 'downtime' else 'Input'}Variable: {name}", f"range: 0 {top}"]
        lines += ["aggregation: Maximum", "defuzzifier: Centroid 100", "default: 50"] * (name == "downtime")
        lines += [f"term: {term} Triangle {a} {b} {c}" for term, (a, b, c) in triangles(name)]
    lines += [
        "RuleBlock: rules",
        "conjunction: Minimum",
        "disjunction: Maximum",
        "implication: Minimum",
        "activation: General",
    ]
    lines += [f"rule: if loc_risk is {a} {join} maintenance is {b} then downtime is {c}" for a, join, b, c in RULES]
    return "\n".join(lines) + "\n"


def fuzzylite_seconds(x, y):
    """By fuzzylite's own benchmark command, which times the engine alone."""
    with tempfile.TemporaryDirectory() as folder:
        engine, rows, results = (Path(folder) / name for name in ("engine.fll", "rows.fld", "results.tsv"))
        engine.write_text(fuzzylite_engine())
        np.savetxt(rows, np.c_[x, y], fmt="%.6f", header=" ".join(VARIABLES), comments="")
        subprocess.run(["fuzzylite", "benchmark", engine, rows, "5", results], check=True, capture_output=True)
        (result,) = csv.DictReader(results.open(), delimiter="\t")
    assert float(result["rmse"]) < 0.05, result
    return min(float(result[f"t{k}"]) for k in range(1, 6)) * 1e-9


def scikit_fuzzy_seconds(x, y):
    """One likelihood call as the paper made it: build the system for the parameters, then run each row."""
    import skfuzzy
    from skfuzzy import control

    def call():
        made = {}
        for name, (top, _) in VARIABLES.items():
            made[name] = (control.Consequent if name == "downtime" else control.Antecedent)(np.arange(top + 1), name)
            for term, corners in triangles(name):
                made[name][term] = skfuzzy.trimf(made[name].universe, corners)
        risk, care, downtime = made.values()
        rules = [
            control.Rule(risk[a] | care[b] if join == "or" else risk[a] & care[b], downtime[c])
            for a, join, b, c in RULES
        ]
        system, found = control.ControlSystemSimulation(control.ControlSystem(rules)), []
        for row in x:
            system.inputs(dict(zip(VARIABLES, row, strict=False)))
            system.compute()
            found.append(system.output["downtime"])
        assert np.abs(found - y).max() < 0.05

    times = []
    with warnings.catch_warnings(action="ignore"):
        for _ in range(5):
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
    return min(times)
