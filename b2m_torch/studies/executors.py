"""Three places to do runs. A run always gets one thread: their number changes rounding, and so picks."""

import re
from collections.abc import Generator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack

import cloudpickle
import loky
import torch
from threadpoolctl import threadpool_limits

from b2m_torch._utils.cluster import client_of
from b2m_torch._utils.seeding import keep_off_the_global_generator
from b2m_torch.studies.data import Data
from b2m_torch.studies.runs import Failure, Outcome, Run, attempt

Datasets = Mapping[str, Data]
Outcomes = Generator[tuple[Run, Outcome], None, None]
IDLE_SECONDS = 10  # after which a process ends, so that a killed study leaves none behind


def in_this_process(runs: list[Run], datasets: Datasets) -> Outcomes:
    threads = torch.get_num_threads()
    with threadpool_limits(1), ExitStack() as stack:
        # Only if need be: once torch is told to use several threads, MKL's batched LU can hang in the caller's code.
        if _torch_uses_several_threads():
            torch.set_num_threads(1)
            stack.callback(torch.set_num_threads, threads)
        for run in runs:
            yield run, attempt(run, datasets[run.data_name])


def in_processes(runs: list[Run], datasets: Datasets, jobs: int) -> Outcomes:
    """Each process is a pool of its own: in a shared one, a crash would take all other runs with it."""
    waiting = runs[::-1]
    idle: list[loky.ProcessPoolExecutor] = []
    busy: dict[Future[Outcome], tuple[Run, loky.ProcessPoolExecutor]] = {}
    with ExitStack() as stack:
        while waiting or busy:
            while waiting and len(busy) < jobs:
                if not idle:
                    idle.append(loky.ProcessPoolExecutor(1, timeout=IDLE_SECONDS))
                    stack.callback(idle[-1].shutdown, kill_workers=True)
                run, process = waiting.pop(), idle.pop()
                busy[process.submit(_on_one_thread, run, datasets[run.data_name])] = run, process
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                run, process = busy.pop(future)
                if (error := future.exception()) is None:
                    idle.append(process)
                else:
                    process.shutdown(kill_workers=True)
                yield run, future.result() if error is None else Failure.of(error)


def on_cluster(runs: list[Run], datasets: Datasets, address: str) -> Outcomes:
    with client_of(address) as client:
        from distributed import as_completed

        # As tasks, and not scattered: the scheduler can then hand a data set out again when its worker dies.
        # Pickled here, as Dask would send a user's Dataset by its class's name alone.
        needed = {run.data_name for run in runs}
        held = {
            name: client.submit(cloudpickle.loads, cloudpickle.dumps(datasets[name]), pure=False) for name in needed
        }
        pending = {
            client.submit(_unpacked, cloudpickle.dumps(run), held[run.data_name], pure=False, priority=-position): run
            for position, run in enumerate(runs)
        }
        for future in as_completed(pending, loop=client.loop):
            try:
                outcome = future.result()
            except Exception as error:  # its workers kept dying, or could not import the method
                outcome = Failure.of(error)
            yield pending.pop(future), outcome


def _on_one_thread(run: Run, data: Data) -> Outcome:
    torch.set_num_threads(1)
    threadpool_limits(1)
    return attempt(run, data)


def _unpacked(run: bytes, data: Data) -> Outcome:
    """Dask would send a user's class by its name alone."""
    keep_off_the_global_generator("dask", "distributed", "tornado")
    return _on_one_thread(cloudpickle.loads(run), data)


def _torch_uses_several_threads() -> bool:
    """`torch.get_num_threads` leaves out those of MKL."""
    return set(re.findall(r"get_(?:num|max)_threads\(\) : (\d+)", torch.__config__.parallel_info())) != {"1"}
