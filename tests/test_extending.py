"""The shape and the family that docs/architecture.md adds, pasted into a copy of the package and put to use."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT
from exports import HAS_GCC, STRICT
from scipy import integrate, stats

TERMS = "INPUT x IN [0, 10]\nTERM mid = parabola(5, 4)\nOUTPUT y IN [0, 10]\n"
FITTED = f"""{TERMS}PRIOR top ~ normal(6, 2)
TERM high = top
TERM low = 1
IF x IS mid THEN y IS high
OTHERWISE y IS low
LIKELIHOOD y ~ logistic(0.5)
"""
FUZZY = (
    f"{TERMS}TERM a = parabola(2, 1.5)\nTERM b = parabola(6, 3)\nIF x IS mid THEN y IS a\nIF x IS NOT mid THEN y IS b\n"
)
MAIN = '#include <stdio.h>\n#include "m.h"\nint main(void) { double x = 7, y; m_predict(&x, &y); printf("%.9f", y); }\n'
SCRIPT = """import fuzzylang
fit = fuzzylang.fit("fitted.fbl", "d.csv")
print(fit.log_evidence)
fuzzylang.predict(fit, {"x": [5]}, beyond=7).save("new.csv")
fuzzylang.convert("fuzzy.fbl", "m.c")
"""


def parabola(x, centre, width):
    return np.maximum(1 - ((x - centre) / width) ** 2, 0)


def test_a_shape_and_a_family_are_one_definition_each(tmp_path, write):
    for folder in ("fuzzylang", "grammars"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    added = re.findall(r"```python (\S+)\n(.*?)```", (ROOT / "docs/architecture.md").read_text("utf-8"), re.DOTALL)
    assert len(added) == 2
    for name, definition in added:
        with (tmp_path / "fuzzylang" / name).open("a") as file:
            file.write(f"\n\n{definition}")
    x, y = np.array([1.0, 3, 5, 6, 8]), np.array([1.2, 5.1, 7.3, 6.2, 3.9])
    write("d.csv", "x,y\n" + "".join(f"{a},{b}\n" for a, b in zip(x, y, strict=True)))
    write("fitted.fbl", FITTED), write("fuzzy.fbl", FUZZY), write("main.c", MAIN)
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    printed = subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment, capture_output=True)
    assert printed.returncode == 0, printed.stderr

    def weighed(value):
        def joint(top):
            return stats.norm(6, 2).pdf(top) * stats.logistic(1 + (top - 1) * parabola(x, 5, 4), 0.5).pdf(y).prod()

        return integrate.quad(lambda top: value(top) * joint(top), 0, 14)[0]

    evidence, (row,) = weighed(np.ones_like), csv.DictReader((tmp_path / "new.csv").read_text().splitlines())
    assert json.loads(printed.stdout) == pytest.approx(np.log(evidence), abs=0.03)
    assert float(row["y_mean"]) == pytest.approx(weighed(float) / evidence, abs=0.03)
    beyond = weighed(lambda top: stats.logistic(top, 0.5).sf(7)) / evidence
    assert float(row["y_beyond_7_probability"]) == pytest.approx(beyond, abs=0.015)

    if not HAS_GCC:
        pytest.skip("all agreed, but without gcc the C export was not tried")
    subprocess.run([*STRICT, "main.c", "m.c", "-lm"], cwd=tmp_path, check=True)
    grid, mid = np.linspace(0, 10, 200_001), parabola(7, 5, 4)
    height = np.maximum(np.minimum(mid, parabola(grid, 2, 1.5)), np.minimum(1 - mid, parabola(grid, 6, 3)))
    found = subprocess.run([tmp_path / "a.out"], capture_output=True, check=True).stdout
    assert float(found) == pytest.approx(grid @ height / height.sum(), abs=1e-5)
