"""The examples in the docs, run in order in a copy of the repository's models.

A fence marked `fbl NAME` is saved under that name, `fbl` is checked, `python` and `c` are run, and in `console`
each command is run and must print what follows it, figures aside. FUZZYLANG_REWRITE=1 fills that in.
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

import fuzzylang
from fuzzylang.checking.paths import load_each

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w+) ?(.*)\n((?:.*\n)*?)```$", re.MULTILINE)


def words(text):
    """Without figures, and without "very", on which a figure's last digit can decide."""
    return re.sub(r"(?<![A-Za-z])[-<>]?\d[\d.,e]*[kM%]?|-{2,}|\bvery\b", " ", text).split()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, cli, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "models", tmp_path / "models")
    monkeypatch.chdir(tmp_path)
    namespace, rewrite = {}, os.environ.get("FUZZYLANG_REWRITE")

    def run(fence):
        kind, name, body = fence.groups()
        if kind == "fbl" and name:
            Path(name).write_text(body, encoding="utf-8")
        elif kind == "fbl":
            assert fuzzylang.parse(body).outputs
        elif kind == "python":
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
                assert rewrite or words(printed) == words(shown)
                transcript += f"$ fuzzylang {command}\n{printed}"
            return f"```console\n{transcript}```"
        return fence[0]

    text = FENCE.sub(run, page.read_text(encoding="utf-8"))
    if rewrite:
        page.write_text(text, encoding="utf-8")
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists()


def test_every_example_model_is_free_of_errors():
    models, errors = load_each(sorted((ROOT / "models").rglob("*.fbl")))
    assert (len(models) > 30, errors) == (True, [])
