import os
import sys
import time

import pytest

from fuzzylang.files import cache

OLD, NEW = "0" * 16, "f" * 16
SIZE = 10_000


@pytest.fixture
def aged(write, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 4 * SIZE)

    def make(name, days):
        path, then = write(name, bytes(SIZE)), time.time() - days * 86400
        os.utime(path, (then, then))
        return path

    return make


def kernel(k, ending="evaluate.bin"):
    return f"fuzzylang_kernel_{k:024x}.{ending}"


def test_the_least_recently_used_go_and_so_do_old_versions(aged, tmp_path):
    for name in ("fuzzylang.sampling.nested._run.bin", kernel(0, "py"), ".0123456789abcdef.tmp"):
        aged(f"{OLD}/{name}", 50)
    files = [aged(f"{NEW}/{kernel(k)}", 10 - k) for k in range(5)]
    assert cache.mark_used(files[0])
    assert (tmp_path / OLD).exists()  # Reading sweeps nothing.
    cache.keep(tmp_path / NEW / kernel(5), bytes(SIZE))
    assert sorted(path.name for path in tmp_path.rglob("*")) == [NEW, *map(kernel, (0, 3, 4, 5))]


def test_one_long_run_stays_under_the_limit(aged, tmp_path):
    for k in range(30):
        cache.keep(tmp_path / NEW / kernel(k), bytes(SIZE))
        assert 0 < sum(path.stat().st_size for path in (tmp_path / NEW).iterdir()) <= cache.MOST_BYTES


@pytest.mark.skipif(sys.platform == "win32", reason="it needs links")
def test_nothing_that_is_not_ours_is_deleted(aged, tmp_path):
    names = ["notes.bin", kernel(0), f"work/{kernel(0)}", f"{OLD}/thesis.py", f"{OLD}/fuzzylang_notes.py"]
    theirs = [aged(name, 99) for name in (*names, f"{OLD}/{kernel(1)}/inside")]
    theirs += [aged(f"{OLD}/.0123456789abcdef.tmp", 0), tmp_path / ("1" * 16), tmp_path / ("2" * 16)]
    theirs[-2].symlink_to("work")
    theirs[-1].mkdir()
    ours = aged(f"{OLD}/{kernel(2)}", 9)
    for k in range(8):
        cache.keep(tmp_path / NEW / kernel(k), bytes(SIZE))
    assert all(path.exists() for path in theirs) and not ours.exists()
