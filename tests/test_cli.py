import csv
import io
import json
import os
import re
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from conftest import ROOT

MODELS = ROOT / "models"
TRUTH = [
    f"--set={name}.{term}={value}"
    for name, value, terms in [
        ("loc_risk", 5, "LO MED HI"),
        ("maintenance", 5, "POOR AVG GOOD"),
        ("downtime", 50, "LO MED HI"),
    ]
    for term in map(".".join, zip(terms.split(), ["right", "peak", "left"], strict=True))
]


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_compare_json_is_the_same_whatever_the_jobs(cli):
    one, two = (cli("compare", MODELS / "stackloss", "--json", "--jobs", jobs).stdout for jobs in (1, 2))
    assert one == two
    result = json.loads(one, parse_constant=pytest.fail)
    assert (result["format"], result["rows"], result["seed"], len(result["models"])) == (1, 21, 0, 4)
    assert sum(model["probability"] for model in result["models"]) == pytest.approx(1)
    assert {"log_evidence_error", "log_bayes_factor", "calls", "status", "warnings", "inclusion"} < set(
        result["models"][0]
    )


def test_nestle_in_processes(cli):
    words = ["compare", MODELS / "glm1.fbl", MODELS / "glm2.fbl", "--sampler", "nestle", "--method", "single", "--json"]
    one, two = (cli(*words, "--jobs", jobs).stdout for jobs in (1, 2))
    assert one == two
    assert [model["log_evidence"] for model in json.loads(one)["models"]] == pytest.approx(
        [-276.708, -936.094], abs=1.5
    )


def test_the_table_fits_80_columns_and_any_console(cli, write):
    write("d.csv", "y\n1\n2\n")
    for name, value in (("a" * 70, 1), ("naïve", 1e4)):
        write(f"{name}.fbl", f'DATA "d.csv"\nOUTPUT y\ny = {value}\nLIKELIHOOD y ~ normal(1)')
    shown = cli("compare", ".", "--prior", "naïve=3", env={"PYTHONIOENCODING": "ascii"}).stdout
    assert max(map(len, shown.splitlines())) <= 80
    assert "-2.34 +-0.00" in shown
    assert "na\\xefve 75%" in " ".join(shown.split())


def test_eval(cli):
    rows = table(cli("eval", MODELS / "h_true.fbl", *TRUTH).stdout)
    assert list(rows[0]) == ["loc_risk", "maintenance", "downtime"]
    right = [float(row["downtime"]) for row in table((MODELS / "downtime.csv").read_text())]
    assert [float(row["downtime"]) for row in rows] == pytest.approx(right, abs=2e-5)
    assert "there is none for downtime.HI.left" in " ".join(
        cli("eval", MODELS / "h_true.fbl", *TRUTH[:-1], status=1).stderr.split()
    )


def test_eval_keeps_every_row_and_reports_the_odd_ones(cli, write, tmp_path):
    write("m.fbl", 'INPUT "=x" LEVELS a, b\nOUTPUT y IN [0, 4]\nTERM c = 1\nIF "=x" IS a THEN y IS c')
    write("d.csv", "=x,k\na,1\nNA,2\nb,3\n")
    done = cli("eval", "m.fbl", "--data", "d.csv")
    assert done.stdout == "'=x,y\na,1\n,\nb,2\n"
    assert "no value for =x in row 3" in done.stderr
    assert "no rule fires on 1 row, so y is 2 there: row 4" in done.stderr
    assert "already exists" in cli("eval", "m.fbl", "--data", "d.csv", "--out", "d.csv", status=1).stderr
    assert (tmp_path / "d.csv").read_text().startswith("=x,k")


def test_simulate(cli, write):
    exact = cli("simulate", MODELS / "h_true.fbl", *TRUTH, "--rows", 2000, "--no-noise")
    noisy = cli("simulate", MODELS / "h_true.fbl", *TRUTH, "--rows", 2000)
    assert noisy.stderr.startswith("Simulated from h_true")
    assert cli("eval", MODELS / "h_true.fbl", *TRUTH, "--data", write("d.csv", exact.stdout)).stdout == exact.stdout
    a, b = (np.array([float(row["downtime"]) for row in table(done.stdout)]) for done in (exact, noisy))
    assert np.std(a - b) == pytest.approx(1, abs=0.05)
    drawn = json.loads(cli("simulate", MODELS / "election" / "logistic.fbl", "--json", "--set", "slope=1").stdout)
    assert (set(drawn["columns"]["votes_dole"]), drawn["parameters"]["slope"], drawn["simulated"]) == ({0, 1}, 1, True)


def test_check_prints_priors_and_reports_all_files(cli):
    assert "downtime.MED.peak      ~ uniform(0, 100)" in cli("check", MODELS / "h_true.fbl").stdout
    wrong = [ROOT / "tests" / "wrong" / name for name in ("four_mistakes.fbl", "data_out_of_range.fbl")]
    result = json.loads(cli("check", MODELS / "glm1.fbl", *wrong, "--json", status=1).stdout)
    assert result["models"][0]["priors"] == {"a0": "uniform(-50, 50)", "a1": "uniform(-50, 50)"}
    assert [fault.get("line") for fault in result["errors"]] == [2, 5, 6, 7, None]


@pytest.mark.parametrize("target", ["Cost (EUR)", "failed"])
def test_init_writes_files_that_run_as_they_are(cli, write, tmp_path, target):
    lines = [
        f"u{k};{k % 9},5;{('high', 'low')[k % 2]};{1 + k % 9 + k % 4}.100;{('ok', 'broken')[k % 9 > 4]}"
        for k in range(3, 40)
    ]
    write("my data.csv", "\n".join(["Plant log", "id;if;wear level;Cost (EUR);failed", *lines]))
    words = ["init", "my data.csv", "--target", target, "--decimal", "comma", "--out", "new"]
    assert "37 different texts" in cli(*words).stdout
    assert re.search("INPUT wear_level +LEVELS low, high", (tmp_path / "new" / "variables.fbl").read_text())
    (model,) = json.loads(cli("compare", "new", "--json").stdout)["models"]
    assert (model["name"], model["status"]) == ("starter", "ok")
    assert "already exists" in cli(*words, status=1).stderr


@pytest.mark.parametrize(
    "words",
    [["--precision", "0"], ["--enlarge", "2"], ["--sampler", "other"], ["--prior", "h1"], ["--jobs", "0"], ["--what"]],
)
def test_wrong_usage(cli, words):
    assert "Usage" in cli("compare", MODELS / "h1.fbl", *words, status=2).stderr


def test_help_imports_nothing_heavy():
    script = "import sys, fuzzylang.cli.commands; print(*{'numpy', 'numba', 'scipy', 'lark'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "\n"


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_progress_on_a_terminal_and_ctrl_c():
    import pty

    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "fuzzylang", "fit", MODELS / "shapes" / "gaussians.fbl", "--precision", "0.001"]
    process = subprocess.Popen(
        command, stderr=terminal, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    try:
        seen, deadline = b"", time.monotonic() + 200
        while b"gaussians: exploring" not in seen and time.monotonic() < deadline:
            seen += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=20) == 130
    finally:
        process.kill()
    assert b"[0/1]" in seen
    assert b"Stopped." in os.read(screen, 65536)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="it needs a POSIX shell and /dev/full")
@pytest.mark.parametrize(
    ("words", "status"),
    [("--help >/dev/full", 1), ("fmt --check h1.fbl >&-", 0), ("convert downtime.fis OUT 2>/dev/full", 0)],
)
def test_streams_that_are_closed_or_full(words, status, tmp_path):
    command = f'"{sys.executable}" -m fuzzylang {words.replace("OUT", str(tmp_path / "a.fbl"))}'
    done = subprocess.run(command, shell=True, cwd=ROOT / "models", capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (status, False)


def test_help_version_and_completion(cli):
    from typer.testing import CliRunner

    from fuzzylang.cli.commands import GROUPS, app

    shown = cli("--help").stdout
    assert re.findall(r"^  ([a-z]+)  ", shown, re.MULTILINE)[:3] == ["init", "check", "compare"]
    for name in (name for commands in GROUPS.values() for name in commands):
        assert f"Example: fuzzylang {name}" in CliRunner().invoke(app, [name, "--help"]).output
    assert re.fullmatch(r"fuzzylang \d+\.\d+\.\d+\n", cli("--version").stdout)
    asked = {"_FUZZYLANG_COMPLETE": "complete_bash", "COMP_WORDS": "fuzzylang co", "COMP_CWORD": "1"}
    assert cli(env=asked).stdout.split() == ["compare", "convert"]


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("module", ["threading", "typer", "fuzzylang.cli.console", "numpy._core._multiarray_umath"])
def test_ctrl_c_during_an_import(module):
    script = f"""if True:
        import signal, sys
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.modules.pop({module!r}, None)
        def on(event, given):
            if event == "import" and given[0] == {module!r}:
                signal.raise_signal(signal.SIGINT)
        sys.addaudithook(on)
        from fuzzylang.cli import main
        main()"""
    done = subprocess.run([sys.executable, "-c", script, "check", MODELS / "h1.fbl"], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (130, "", "Stopped.\n")


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_says_nothing_of_the_workers_locks():
    script = """if True:
        import signal, loky.backend
        from fuzzylang.cli.interrupts import stopping_cleanly
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with stopping_cleanly():
            lock = loky.backend.get_context().Lock()
            signal.raise_signal(signal.SIGINT)"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "Stopped.\n")
