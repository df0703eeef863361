"""Each program in wrong/ has its expected messages beside it. FUZZYLANG_REWRITE=1 writes them anew, for review."""

import os
from pathlib import Path

import pytest

import fuzzylang
from fuzzylang.analysis.inspection import inspect
from fuzzylang.model.reading import ReadOptions

FOLDER = Path(__file__).parent / "wrong"


@pytest.mark.parametrize("name", sorted(path.name for path in FOLDER.glob("*.fbl")))
def test_messages(name, monkeypatch):
    monkeypatch.chdir(FOLDER)
    with pytest.raises(fuzzylang.FuzzylangError) as caught:
        inspect(fuzzylang.load(name), None, ReadOptions())
    expected = Path(name).with_suffix(".txt")
    before = expected.read_text(encoding="utf-8") if expected.exists() else ""
    if os.environ.get("FUZZYLANG_REWRITE"):
        expected.write_text(f"{caught.value}\n", encoding="utf-8")
    assert f"{caught.value}\n" == before
    assert all(diagnostic.place and diagnostic.remedy for diagnostic in caught.value.diagnostics)
    assert len(caught.value.diagnostics) == (4 if name == "four_mistakes.fbl" else 1)
