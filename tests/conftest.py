import gc
import io
import os
import subprocess
import sys
import tempfile
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # The tests run side by side.

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "benchmarks"))

# One cache for all test processes, and never the user's own.
os.environ.setdefault("FUZZYLANG_CACHE", str(ROOT / ".pytest_cache" / "kernels"))

gc.set_threshold(50_000, 20, 100)  # Numba makes objects by the million, and scanning them takes a fifth of its time.

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


def _in_this_process(words, cwd):
    from fuzzylang.cli import commands, console

    console.console.__init__()
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with (
        chdir(cwd),
        redirect_stdout(out),
        redirect_stderr(err),
        patch("sys.argv", ["fuzzylang", *words]),
        pytest.raises(SystemExit) as ending,
    ):
        commands.run()
    printed = (stream.buffer.getvalue().decode().replace("\r\n", "\n") for stream in (out, err))
    return subprocess.CompletedProcess(words, ending.value.code or 0, *printed)


@pytest.fixture
def cli(tmp_path):
    """Run the command, in an empty folder unless told otherwise. With `env`, it has a process of its own."""

    def run(*words, status=0, cwd=tmp_path, env=None):
        words = list(map(str, words))
        if env is None:
            done = _in_this_process(words, cwd)
        else:
            command = [sys.executable, "-m", "fuzzylang", *words]
            done = subprocess.run(command, capture_output=True, encoding="utf-8", cwd=cwd, env=os.environ | env)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture
def write(tmp_path):
    def make(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return make


SLOPE = """DATA "slope.csv"
INPUT x IN [0, 10] TERMS lo, hi
INPUT idle IN [0, 10] TERMS lo, hi
OUTPUT y IN [0, 10] TERMS lo, hi AS singletons
"""


def slope_rows(slope=0.6):
    """Simulated data for SLOPE."""
    rng = np.random.default_rng(0)
    x, idle = rng.uniform(0, 10, (2, 40))
    y = 5 + slope * (x - 5) + rng.normal(0, 0.5, 40)
    return "x,idle,y\n" + "".join(f"{a:.3f},{b:.3f},{c:.3f}\n" for a, b, c in zip(x, idle, y, strict=True))


def word_context(model, data, **options):
    from fuzzylang.model.reading import ReadOptions
    from fuzzylang.searching.plan import plan_search
    from fuzzylang.searching.subject import SearchOptions

    with tempfile.TemporaryDirectory() as folder:
        return plan_search(model, data, ReadOptions(), Path(folder), SearchOptions(words=True, **options), 0).words
