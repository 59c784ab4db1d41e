"""Real processes, which are really killed."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pandas as pd
import pytest
from own_methods import FirstRows, KillsItsProcess

from b2m_torch import InputError, run_study

pytestmark = pytest.mark.usefixtures("no_figures")
TESTS = str(Path(__file__).parents[1])


def assert_same(table, other):
    ignored = ["fit_seconds", "query_seconds", "run", "strategy"]
    pd.testing.assert_frame_equal(table.drop(columns=ignored), other.drop(columns=ignored), check_exact=True)


def with_strategy(settings, strategy):
    """Also with a network from a file that only the study's own folder has."""
    Path("lab_methods.py").write_text(Path(TESTS, "own_methods.py").read_text())
    return settings | {"methods": ["b2m", "lab_methods:Network", {"name": "own", "model": "b2m", "strategy": strategy}]}


def run(settings, out, **options):
    return run_study(settings, out, allow_imports=True, **options)


@contextmanager
def started(*arguments, **options):
    environment = os.environ | {"PYTHONPATH": TESTS}
    with subprocess.Popen([sys.executable, "-m", *arguments], env=environment, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def test_processes_give_the_serial_results_and_a_crash_takes_only_its_own_run(settings):
    settings["seeds"] = [0]
    serial = run(with_strategy(settings, FirstRows()), "serial").table
    parallel = run(with_strategy(settings, KillsItsProcess()), "parallel", jobs=2)
    assert list(parallel.failures) == ["own on topics, seed 0"]
    assert_same(parallel.table, serial[serial["method"] != "own"].reset_index(drop=True))


def test_a_study_killed_midway_resumes(folder):
    Path("study.toml").write_text('datasets = ["topics.npz"]\nmethods = ["b2m"]\nbudget = 60\nbatch_size = 10')
    with started("b2m_torch", "study", "study.toml", "--out", "killed", stderr=subprocess.PIPE) as process:
        next(line for line in process.stderr if line.startswith("2 of 6"))
    lines = []
    resumed = run_study("study.toml", "killed", progress=lines.append).table
    assert 1 <= len(lines) - 1 <= 4
    assert_same(resumed, run_study("study.toml", "undisturbed").table)


def test_a_cluster_gives_the_serial_results_though_a_worker_is_killed(settings, folder):
    distributed = pytest.importorskip("distributed")
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:
        scheduler = stack.enter_context(started("dask", "scheduler", "--port", "0", *local, stderr=subprocess.PIPE))
        address = next(line for line in scheduler.stderr if "Scheduler at" in line).split()[-1]
        workers = []
        for name in ("first", "second"):  # in folders of their own, so with no data file
            Path(name).mkdir()
            command = "dask", "worker", address, "--nthreads", "1", "--no-nanny", *local
            workers.append(stack.enter_context(started(*command, cwd=name, stderr=subprocess.DEVNULL)))
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=120)
        result = run(with_strategy(settings, KillsItsProcess(str(folder / "once"))), "cluster", scheduler=address)
        assert [worker.poll() for worker in workers].count(-9) == 1
    assert not result.failures
    for out in ("serial", "again"):
        assert_same(result.table, run(with_strategy(settings, FirstRows()), out).table)


def test_an_address_that_is_none_gets_one_line(settings):
    pytest.importorskip("distributed")
    with pytest.raises(InputError, match="No Dask scheduler"):
        run_study(settings, "out", scheduler="nonsense://127.0.0.1:1")


AFTER_A_STUDY = """
import torch, b2m_torch
study = {"datasets": [b2m_torch.synthetic_dataset(100)], "methods": ["frequency"], "seeds": [0], "sizes": [10]}
before = torch.__config__.parallel_info()
b2m_torch.run_study(study, "out")
assert torch.__config__.parallel_info() == before
matrices = torch.rand(4, 700, 700, dtype=torch.float64)
torch.testing.assert_close(matrices.slogdet().logabsdet, torch.linalg.svdvals(matrices).log().sum(1))
"""


def test_a_study_leaves_the_callers_threads_and_batched_lu_working(tmp_path):
    environment = os.environ | {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "PASSIVE"}  # other tests have the cores
    subprocess.run([sys.executable, "-c", AFTER_A_STUDY], cwd=tmp_path, env=environment, check=True, timeout=120)
