"""The examples in the docs, run in order in a copy of the repository's models.

A fence marked `fbl NAME` is saved under that name, `fbl` is checked, `python` and `c` are run, and in `console`
each command is run and must print what follows it, to within sampling error. FUZZYLANG_REWRITE=1 fills that in,
and still fails where it differed. `python FILE` is an addition to the source, which test_extending.py runs.
"""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT
from exports import HAS_GCC, STRICT
from transcripts import differences

import fuzzylang
from fuzzylang.checking.paths import load_each

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w+) ?(.*)\n((?:.*\n)*?)```$", re.MULTILINE)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, cli, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "models", tmp_path / "models")
    monkeypatch.chdir(tmp_path)
    namespace, wrong = {}, []

    def run(fence):
        kind, name, body = fence.groups()
        if kind == "fbl" and name:
            Path(name).write_text(body, encoding="utf-8")
        elif kind == "fbl":
            assert fuzzylang.parse(body).outputs
        elif kind == "python" and not name:
            exec(body, namespace)
        elif kind == "c" and HAS_GCC:
            Path("main.c").write_text(body)
            subprocess.run([*STRICT, *Path().glob("*.c"), "-lm"], check=True)
            subprocess.run(["./a.out"], check=True)
        elif kind == "console":
            transcript = ""
            for command, shown in re.findall(r"^\$ fuzzylang (.*)\n((?:[^$].*\n|\n)*)", body, re.MULTILINE):
                given = [
                    match
                    for word in shlex.split(command)
                    for match in (sorted(Path().glob(word)) if "*" in word else [word])
                ]
                printed = cli(*given).stdout
                wrong.extend([printed] if differences(printed, shown) else [])
                transcript += f"$ fuzzylang {command}\n{printed if differences(printed, shown) else shown}"
            return f"```console\n{transcript}```"
        return fence[0]

    text = FENCE.sub(run, page.read_text(encoding="utf-8"))
    if wrong and os.environ.get("FUZZYLANG_REWRITE"):
        page.write_text(text, encoding="utf-8")
    assert not wrong, "\n".join(wrong)
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists()
    if "```c\n" in text and not HAS_GCC:
        pytest.skip("gcc is not installed, so the C example was not run")


SHOWN = """2 models on 21 rows

                          Bayes
Model           ln Z     factor  Prob.  Calls
-----  -------------  ---------  -----  -----
warm   -60.59 ± 0.01          1  99.3%   957k
acid   -65.62 ± 0.01    1 : 150   0.7%   1.2M
flat   -82.46 ± 0.01  1 : 1e377  <0.1%   170k

Parameter  Mean    SD  90% interval
---------  ----  ----  ------------
y.sigma    2.80  0.57  2.02 to 3.83
"""


@pytest.mark.parametrize(
    ("shown", "near", "wrong"),
    [
        ("-60.59", "-60.62", "-60.69"),
        ("-60.59", "-60.58", "+60.59"),
        ("99.3%", "99.4%", "98.0%"),
        ("150", "160", "200"),
        ("1e377", "1e378", "1e370"),
        ("957k", "1.3M", "9.5M"),
        ("957k", "600k", "100k"),
        ("2.80", "2.83", "3.00"),
        ("0.57", "0.60", "0.75"),
        ("3.83", "3.90", "4.20"),
        ("21 rows", "21  rows", "22 rows"),
        ("warm", "warm", "cool"),
    ],
)
def test_sampling_error_is_allowed_and_a_wrong_figure_is_not(shown, near, wrong):
    assert differences(SHOWN.replace(shown, near), SHOWN) == []
    assert len(differences(SHOWN.replace(shown, wrong), SHOWN)) == 1


def test_every_example_model_is_free_of_errors():
    models, errors = load_each(sorted((ROOT / "models").rglob("*.fbl")))
    assert (len(models) > 30, errors) == (True, [])
