"""A comparison that is stopped, or loses a worker, loses no work and leaves no process behind."""

import json
import os
import pickle
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

import fuzzylang
from fuzzylang.fitting.runner import Runner
from fuzzylang.native import cache_path

QUICK = "OUTPUT y\ny = {}\nLIKELIHOOD y ~ normal(1)"
SLOW = "OUTPUT y\ny = normal(0, 1)^3 + normal(0, 1)^3\nLIKELIHOOD y ~ student_t(3, 0.1)"
ONLY_POSIX = pytest.mark.skipif(sys.platform == "win32", reason="it sends signals")


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_comparison_goes_on_from_the_fits_that_had_finished(write):
    models, data = (
        [write(f"m{k}.fbl", QUICK.format(f"normal({k}, 1)")) for k in range(3)],
        {"y": [0.25, 1.5, os.getpid() % 7]},
    )
    compare, totals = partial(fuzzylang.compare, models, data, jobs=1, baselines=False, precision=0.1), []

    def interrupt(done, total, stages):
        if done:
            totals.append(total - done)
            raise KeyboardInterrupt

    whole = compare()
    with pytest.raises(KeyboardInterrupt):
        compare(progress=interrupt)
    for left in (totals[0], 3):  # Once it has ended, nothing is kept.
        seen = {0}
        assert compare(progress=lambda done, total, stages, seen=seen: seen.add(total)).to_dict() == whole.to_dict()
        assert max(seen) == left


@ONLY_POSIX
def test_ctrl_c_shows_the_models_that_had_finished(write, tmp_path):
    write("d.csv", "y\n0.5\n1.5\n")
    write("quick.fbl", QUICK.format(1))
    write("slow.fbl", SLOW)
    before = {*cache_path("fits").parent.glob("fuzzylang.fit.*")}
    command = "compare quick.fbl slow.fbl --data d.csv --precision 0.001 --jobs 1 --json"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    usual = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        [sys.executable, "-m", "fuzzylang", *command.split()], cwd=tmp_path, preexec_fn=usual, **pipes
    ) as run:
        until(lambda: any(quick(path) for path in {*cache_path("fits").parent.glob("fuzzylang.fit.*")} - before))
        run.send_signal(signal.SIGINT)
        out, err = run.communicate()
    shown = json.loads(out)
    assert (run.returncode, shown["incomplete"], shown["unfinished"]) == (130, True, ["slow"])
    assert shown["finished"][0]["log_evidence"] == pytest.approx(QUICK_EVIDENCE)
    assert "run the same command" in err and "Traceback" not in err


QUICK_EVIDENCE = -0.25 - 1.8378770664093453


def quick(path):
    """Whether this checkpoint is ours. Other tests share the cache."""
    try:
        return pickle.loads(path.read_bytes()[32:])["log_evidence"] == pytest.approx(QUICK_EVIDENCE)
    except OSError:
        return False


def dies_once(mark, k, control, threads):
    if k == 2 and not os.path.exists(mark):
        Path(mark).touch()
        os._exit(1)
    return k


def dies(control, threads):
    os._exit(1)


def test_the_job_of_a_dead_worker_is_run_again(tmp_path):
    with Runner(2).in_processes() as runner:
        for mark in "ab":  # As in a search, the pool outlasts a round.
            assert runner.run([("job", partial(dies_once, tmp_path / mark, k)) for k in range(5)]) == [0, 1, 2, 3, 4]
            assert (tmp_path / mark).exists()


def test_a_job_that_kills_every_worker_is_named():
    with pytest.raises(fuzzylang.FuzzylangError, match="keep dying, with huge still to do"):
        Runner(2).run([("huge", dies)], in_processes=True)


WAITING = """
import pathlib, sys, time
from fuzzylang.fitting.runner import Runner

def wait(control, threads):
    pathlib.Path("started").touch()
    time.sleep(600)

Runner(2).run([("wait", wait)] * 2, in_processes=True)
"""


@ONLY_POSIX
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_workers_end_with_their_parent(tmp_path, name):
    with subprocess.Popen([sys.executable, "-c", WAITING], cwd=tmp_path, stderr=subprocess.DEVNULL) as run:
        until((tmp_path / "started").exists)
        children = psutil.Process(run.pid).children(recursive=True)
        run.send_signal(getattr(signal, name))

    def is_gone(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert len(children) >= 2
    until(lambda: all(map(is_gone, children)), 30)
