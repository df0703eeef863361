import csv
import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import zipfile

import numpy as np
import pytest
from conftest import ROOT
from matplotlib.figure import Figure

import fuzzylang

SAMPLE = ROOT / "tests" / "formats" / "version1.fit"
HOSTILE = "<script>document.title='run'</script> $x^$"
VARIABLES = f"""DATA "d.csv"
INPUT "{HOSTILE}" FROM x IN [0, 10]
    TERM "</svg>$" = ramp(4, 0)
    TERM HI = triangle(5, ?, 10)
OUTPUT y LEVELS ok, bad IN [0, 1] TERMS LO, HI AS singletons
LIKELIHOOD y ~ bernoulli
"""


@pytest.fixture
def saved(cli, write, tmp_path):
    """A comparison whose model and data files are gone."""
    write("m/variables.fbl", VARIABLES)
    for name, (low, high) in {"up<b>$": ("LO", "HI"), "down": ("HI", "LO")}.items():
        rules = f'IF "{HOSTILE}" IS "</svg>$" THEN y IS {low}\nMAYBE IF "{HOSTILE}" IS HI THEN y IS {high}'
        write(f"m/{name}.fbl", f'INCLUDE "variables.fbl"\n{rules}')
    data = write(
        "m/d.csv", "x,y\n" + "".join(f"{x},{'bad' if x > 5 else 'ok'}\n" for x in (1, 2, 3, 6, 7, 9) * 4) + "4,\n"
    )
    digest = hashlib.sha256(data.read_bytes()).hexdigest()
    printed = cli("compare", "m", "--save", "all.fit", "--json").stdout
    shutil.rmtree(tmp_path / "m")
    return printed, digest


def test_a_saved_comparison_stands_alone(saved, cli, write, tmp_path):
    assert cli("compare", "all.fit", "--json").stdout == saved[0]
    with zipfile.ZipFile(tmp_path / "all.fit") as archive:  # NumPy refuses whatever needs pickle.
        arrays = [np.load(archive.open(n), allow_pickle=False) for n in archive.namelist() if n != "manifest.json"]
    assert {array.dtype.kind for array in arrays} == {"f", "i"}
    write("new.csv", "id,x\n=1+1,8\nb,4.5\nc,\n")
    sure, uncovered, incomplete = csv.DictReader(io.StringIO(cli("predict", "all.fit", "--new", "new.csv").stdout))
    assert (sure["id"], sure["note"], float(sure["y_bad_probability"]) > 0.8) == ("'=1+1", "", True)
    assert float(sure["y_ok_probability"]) + float(sure["y_bad_probability"]) == pytest.approx(1)
    assert (uncovered["y_bad_probability"], uncovered["note"]) == ("0.5", "no rule fires")
    assert (incomplete["y_bad_probability"], incomplete["note"]) == ("", "an input is missing")
    assert "already exists" in cli("compare", "all.fit", "--save", "new.csv", status=1).stderr
    assert json.loads(cli("explain", "all.fit", "--case", "x=1", "--json").stdout)["cases"][0]["strengths"][
        "rule 1"
    ] == pytest.approx(0.75)
    assert (
        json.loads(cli("power", "all.fit", "--rows", 30, "--simulations", 4, "--json").stdout)["prospects"][0][
            "chance_right"
        ]
        == 1
    )
    assert json.loads(cli("sensitivity", "all.fit", "--drop", 1, "--json").stdout)["survives"]


def test_the_report_in_a_browser(saved, cli, tmp_path):
    cli("compare", "all.fit", "--report", "r.html", "--criteria")
    html = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "<script" not in html
    assert not re.search(r'(?:src|href)="(?!#|data:)', html)
    assert all(
        part in html for part in (saved[1], "With no value for y: 26.", "fuzzylang compare m --save all.fit", "Brier")
    )
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        pytest.skip("Chromium is not on PATH")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *flags, "--dump-dom", (tmp_path / "r.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    assert "<script" not in dom
    assert dom.count("<svg") == dom.count("</svg>") == 10
    assert "<h2>1. up&lt;b&gt;$</h2>" in dom
    assert re.search(r"<text[^>]*>[^<]*&lt;/script&gt; \$x\^\$</text>", dom)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_file_of_each_format_opens(cli, write, version):
    """The sample is a straight line through y = 1 + 2x and a constant, with thinned samples."""
    sample = SAMPLE.with_name(f"version{version}.fit")
    result = json.loads(cli("compare", sample, "--json").stdout)
    assert [(model["name"], round(model["log_evidence"])) for model in result["models"]] == [
        ("line", -8),
        ("flat", -81),
    ]
    columns = json.loads(cli("predict", sample, "--new", write("n.csv", "x\n2\n"), "--json").stdout)["columns"]
    assert columns["y_mean"] == pytest.approx([5], abs=0.1)


@pytest.mark.parametrize(
    ("change", "complaint"), [("truncate", "damaged"), ("newer", "upgrade fuzzylang"), ("hollow", "damaged")]
)
def test_a_bad_file_gets_a_clear_error(cli, tmp_path, change, complaint):
    path = tmp_path / "bad.fit"
    manifest = json.loads(zipfile.ZipFile(SAMPLE).read("manifest.json")) | {"format": 99 if change == "newer" else 1}
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest))
    if change == "truncate":
        path.write_bytes(SAMPLE.read_bytes()[:5000])
    assert complaint in cli("compare", path, status=1).stderr


def test_a_pickled_array_is_refused(tmp_path):
    with zipfile.ZipFile(SAMPLE) as sample, zipfile.ZipFile(tmp_path / "pickled.fit", "w") as copy:
        for name in sample.namelist():
            with copy.open(name, "w") as file:
                if name == "0.npy":
                    np.save(file, np.load(sample.open(name)).astype(object), allow_pickle=True)
                else:
                    file.write(sample.read(name))
    with pytest.raises(fuzzylang.FuzzylangError, match=r"damaged .*allow_pickle"):
        fuzzylang.load_fit(tmp_path / "pickled.fit")


def test_in_a_notebook():
    ranking = fuzzylang.compare(
        [fuzzylang.parse("INPUT x\nOUTPUT y\ny = normal(0, 1) * x", "<b>")], {"x": [1, 2], "y": [1, 3]}, baselines=False
    )
    assert ">&lt;b&gt;</td>" in ranking._repr_html_()
    figures = [
        fuzzylang.plot(ranking),
        *(fuzzylang.plot(ranking.models[0], kind) for kind in ("observed", "response", "posterior")),
    ]
    assert all(isinstance(figure, Figure) and figure._repr_svg_().startswith("<svg") for figure in figures)
    with pytest.raises(ValueError, match="has no terms"):
        fuzzylang.plot(ranking.models[0], "terms")
