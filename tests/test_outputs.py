"""No output harms an input, another output or another run's work."""

import json
import os
import shutil
import sys
import threading
from pathlib import Path

import pytest
from conftest import ROOT
from typer.testing import CliRunner

import fuzzylang
from fuzzylang.cli.commands import app
from fuzzylang.files.ledger import one_run
from fuzzylang.files.writing import KeptElsewhere, prepare_to_write, write_new

posix = pytest.mark.skipif(sys.platform == "win32", reason="it needs links, pipes and /dev")
VARIABLES = 'DATA "slope.csv"\nINPUT x IN [0, 10] TERMS lo, hi\nOUTPUT y IN [0, 10] TERMS lo, hi AS singletons\n'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "tests" / "released", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    Path("shared.fbl").write_text(VARIABLES)
    Path("table.csv").write_text("x,y\nlo,lo\nhi,hi\n")
    Path("m.fbl").write_text('INCLUDE "shared.fbl"\nRULES "table.csv"\n')
    shutil.copy("slope.csv", "new.csv")


def run(command):
    """In this process, which is far quicker."""
    return CliRunner().invoke(app, command.split())


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@posix
@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize(
    ("command", "output", "source"),
    [
        ("fit m.fbl --save o", "o", "slope.csv"),
        ("fit m.fbl --save o", "o", "table.csv"),
        ("fit m.fbl --freeze o.fbl", "o.fbl", "shared.fbl"),
        ("compare m.fbl flat.fbl --report o", "o", "flat.fbl"),
        ("compare flat.fbl --test new.csv --save o", "o", "new.csv"),
        ("compare both.fit --save o", "o", "both.fit"),
        ("compare both.fit --fold-by idle --save o", "o", "slope.csv"),
        ("predict both.fit --new new.csv --out o", "o", "new.csv"),
        ("eval flat.fbl --set level=1 --out o", "o", "slope.csv"),
        ("simulate m.fbl --data new.csv --out o", "o", "new.csv"),
        ("convert m.fbl o.fbl", "o.fbl", "shared.fbl"),
        ("convert both.fit o.c", "o.h", "both.fit"),
        ("init slope.csv --target y --table", "rules.xlsx", "slope.csv"),
        ("search rising.fbl --out .", "best9.fbl", "rising.fbl"),
        ("search rising.fbl --out .", "search.jsonl", "slope.csv"),
    ],
)
def test_force_spares_the_inputs(command, output, source, link):
    link(source, output)
    before = everything()
    assert f"cannot write {output}: it is one of the inputs" in str(run(f"{command} --force").exception)
    assert everything() == before


def test_results_remember_their_inputs(monkeypatch):
    model, rows, here = fuzzylang.load("flat.fbl"), fuzzylang.read_data("new.csv"), Path.cwd()
    ranking, before = fuzzylang.compare([model], rows, baselines=False), everything()
    predicted, loaded = fuzzylang.predict(ranking, "slope.csv"), fuzzylang.load_fit("both.fit")
    with pytest.raises(fuzzylang.FuzzylangError, match="one of the inputs"):
        fuzzylang.convert(model, "flat.fbl", force=True)
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir("found")
        for save, name in [
            (ranking.save, "flat.fbl"),
            (ranking.models[0].save, "new.csv"),
            (predicted.save, "slope.csv"),
            (predicted.save, "flat.fbl"),
            (loaded.save, "both.fit"),
            (lambda path, force: fuzzylang.report(ranking, path, force=force), "new.csv"),
        ]:
            with pytest.raises(fuzzylang.FuzzylangError, match="one of the inputs"):
                save(here / name, force=True)
    assert everything() == before


def test_simulate_may_make_the_data_that_its_model_names():
    assert run("simulate rising.fbl --rows 3 --out slope.csv --force").exit_code == 0
    assert len(Path("slope.csv").read_text().splitlines()) == 4


@posix
@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--save none/a.fit", "there is no folder none"),
        ("--save found --force", "found is a folder"),
        ("--report new.csv", "already exists"),
        ("--save new.csv/a --force", "there is no folder"),
        ("--save circle --force", "symbolic links"),
        ("--save " + "x" * 300, "shorter name"),
        ("--save a --report here/a", "named for two results"),
    ],
)
def test_destinations_are_checked_before_anything_is_read(options, complaint):
    os.symlink("circle", "circle")
    os.symlink(".", "here")
    assert complaint in str(run(f"compare absent.fbl {options}").exception)


@posix
def test_a_link_is_written_through():
    Path("found/kept.csv").write_text("old")
    Path("found/kept.csv").chmod(0o640)
    os.symlink("found/kept.csv", "link.csv")
    write_new(Path("link.csv"), "new", force=True)
    assert Path("link.csv").is_symlink() and Path("found/kept.csv").read_text() == "new"
    assert Path("found/kept.csv").stat().st_mode & 0o777 == 0o640
    assert not list(Path().rglob("*.tmp"))


@posix
def test_streams_are_written_to_and_not_replaced():
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    write_new(Path("pipe"), "through", force=False)
    assert os.read(reader, 100) == b"through" and Path("pipe").is_fifo()
    os.close(reader)
    with open("log", "wb", buffering=0) as log:  # As a shell redirects standard output.
        log.write(b"before ")
        write_new(Path(f"/dev/fd/{log.fileno()}"), "result", force=False)
        log.write(b" after")
    assert Path("log").read_text() == "before result after"


@pytest.mark.parametrize("force", [False, True])
def test_runs_that_save_to_one_name_all_keep_their_work(force):
    path, together, told = Path("race.txt"), threading.Barrier(4), []
    if force:
        path.write_text("given up")

    def save(text):
        with one_run():
            prepare_to_write([path], force)
            together.wait()
            try:
                write_new(path, text, force)
            except KeptElsewhere as problem:
                told.append((text, problem.diagnostics[0].message.split()[-1]))

    threads = [threading.Thread(target=save, args=[text]) for text in "abcd"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(file.read_text() for file in Path().glob("race*")) == list("abcd")
    assert len(told) == 3 and all(Path(name).read_text() == text for text, name in told)


def vanishing(monkeypatch, name):
    """Make a folder that is there for the checks, and gone once this public function has done its work."""
    Path("gone").mkdir()
    function = getattr(fuzzylang, name)

    def work(*given, **named):
        result = function(*given, **named)
        shutil.rmtree("gone", ignore_errors=True)
        return result

    monkeypatch.setitem(vars(fuzzylang), name, work)


@pytest.mark.parametrize(
    ("command", "key", "other"),
    [
        ("compare flat.fbl --no-baselines --save gone/a --report kept --no-worth", "models", "kept"),
        ("fit flat.fbl --save gone/a --freeze kept.fbl", "frozen", "kept.fbl"),
        ("fit flat.fbl --save kept --freeze gone/a.fbl", "log_evidence", "kept"),
        ("predict flat.fbl --new new.csv --out gone/a", "columns", "."),
    ],
)
def test_a_failed_output_costs_nothing_else(monkeypatch, command, key, other):
    vanishing(monkeypatch, command.split()[0])
    done = run(f"{command} --json")
    assert "cannot write gone/a" in str(done.exception)
    assert json.loads(done.stdout)[key] and Path(other).exists()


def test_a_search_prints_what_it_could_not_write(monkeypatch):
    from fuzzylang.searching import subject

    texts = subject.model_text
    monkeypatch.setattr(subject, "model_text", lambda *given: Path("found/best1.fbl").write_text("#") and texts(*given))
    done = run("search rising.fbl --candidates 12 --best 1 --precision 0.3 --out found")
    assert "not as this search left it" in str(done.exception) and "IF x IS" in done.stdout
    assert Path("found/best1.fbl").read_text() == "#"
