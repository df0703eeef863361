"""A real Dask scheduler and workers, on loopback. They share no folder with the command."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
import pytest
from conftest import SLOPE, slope_rows

import fuzzylang

RULES = "IF x IS lo THEN y IS lo\nIF x IS hi THEN y IS hi\n"


@pytest.fixture
def models(write):
    write("slope.csv", slope_rows())
    return write("a.fbl", SLOPE + RULES), write("b.fbl", SLOPE + RULES.replace("x IS hi", "x IS NOT lo"))


@pytest.fixture
def cluster(tmp_path_factory):
    distributed = pytest.importorskip("distributed")
    folder = tmp_path_factory.mktemp("cluster")

    def start(*words):
        command = [sys.executable, "-m", "dask", *words, "--host", "127.0.0.1", "--no-dashboard"]
        return subprocess.Popen([*command, "--dashboard-address", "127.0.0.1:0"], cwd=folder, stderr=subprocess.DEVNULL)

    processes = [start("scheduler", "--port", "0", "--scheduler-file", "address.json")]
    try:
        for _ in range(2):
            processes.append(start("worker", "--scheduler-file", "address.json", "--nthreads", "1", "--no-nanny"))
        with distributed.Client(scheduler_file=folder / "address.json", timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield client, dict(zip((process.pid for process in processes), processes, strict=True))
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_results_equal_the_local_ones_though_a_worker_is_killed(cli, models, cluster):
    client, processes = cluster
    pids, killed, address = client.run(os.getpid), [], client.scheduler.address

    def kill(worker):
        processes[pids[worker]].kill()
        killed.append(worker)

    def when_busy(act):
        for _ in range(6000):
            if busy := [worker for worker, tasks in client.processing().items() if tasks]:
                return act(busy[0])
            time.sleep(0.01)

    killer = threading.Thread(target=when_busy, args=[kill], daemon=True)
    killer.start()
    for words in [
        ["compare", "a.fbl", "b.fbl", "--criteria", "--no-baselines", "--precision", "0.1"],
        ["search", "a.fbl", "--candidates", "9", "--best", "1", "--precision", "0.1", "--out"],
        ["power", "a.fbl", "b.fbl", "--rows", "50", "--simulations", "2"],
    ]:
        results = []
        for folder, where in (("far", ["--scheduler", address]), ("near", [])):
            shown = cli(*words, *[folder] * (words[-1] == "--out"), "--json", *where).stdout
            results.append(json.loads(shown.replace(f'"{folder}/', '"')))
        assert results[0] == results[1]
    assert len(killed) == len(client.nthreads()) == 1
    far, near = (fuzzylang.fit(models[0], precision=0.1, executor=executor) for executor in (client, None))
    assert far.log_evidence == near.log_evidence

    # The first of the processes is the scheduler.
    busy = threading.Thread(target=when_busy, args=[lambda _: next(iter(processes.values())).kill()], daemon=True)
    busy.start()
    assert "was lost" in cli("compare", "a.fbl", "--precision", "0.001", "--scheduler", address, status=1).stderr


def test_one_large_model_is_shared_out_and_survives_a_worker(cluster):
    client, processes = cluster
    rng = np.random.default_rng(0)
    x = rng.normal(size=60_000)
    data = {"x": x, "y": rng.poisson(np.exp(0.3 * x))}
    model = fuzzylang.parse("PRIOR b ~ normal(0, 1)\nINPUT x\nOUTPUT y\ny = b * x\nLIKELIHOOD y ~ poisson LINK log")
    pids, gather, batches = client.run(os.getpid), client.gather, []

    def gather_and_kill(futures):
        batches.append(len(futures))
        if len(batches) == 5:
            processes[min(pids.values())].kill()
        if len(batches) == 3:  # As when the last copy of the rows is lost.
            client.cancel(futures)
        return gather(futures)

    with patch.object(client, "gather", gather_and_kill):
        far = fuzzylang.fit(model, data, executor=client)
    near = fuzzylang.fit(model, data)
    assert max(batches) == 2 and len(batches) > 5 and len(client.nthreads()) == 1
    assert (far.log_evidence, far.calls) == (near.log_evidence, near.calls)


def test_a_scheduler_that_does_not_answer(cli, models):
    pytest.importorskip("distributed")
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unheard.getsockname()[1]}"
        assert (
            f"no Dask scheduler answers at {address}"
            in cli("compare", "a.fbl", "--scheduler", address, status=1).stderr
        )


def test_an_address_that_is_none(cli, models):
    pytest.importorskip("distributed")
    assert "is not the address" in cli("compare", "a.fbl", "--scheduler", "tcp:/127.0.0.1", status=1).stderr


def test_the_library_takes_any_executor(models):
    class Counting(ThreadPoolExecutor):
        jobs = 0

        def submit(self, *arguments):
            self.jobs += 1
            return super().submit(*arguments)

    loaded = list(map(fuzzylang.load, models))
    with Counting(2) as pool:
        far, near = (fuzzylang.compare(loaded, baselines=False, precision=0.1, executor=e) for e in (pool, None))
        assert pool.jobs == 2 and pool.submit(int).result() == 0  # It is left open.
    assert [model.log_evidence for model in far.models] == [model.log_evidence for model in near.models]
