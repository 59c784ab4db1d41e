"""Real processes that start at once, as forks of one that has imported the large libraries and done nothing else.

Each imports b2m_torch for itself. A test of how an interpreter starts or ends, of what it imports, or of which
process is whose child needs `cold`.
"""

import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from multiprocessing import forkserver
from pathlib import Path
from unittest import mock


def cold(program, streams=("stdout", "stderr")):
    """Start a Python program in a new interpreter, with pipes from those of its streams."""
    return subprocess.Popen([sys.executable, "-B", "-c", program], text=True, **dict.fromkeys(streams, subprocess.PIPE))


def warm(program, streams=("stdout", "stderr")):
    """As `cold`, but with the libraries imported, on Linux. Elsewhere they do not survive a fork."""
    return Fork(program, streams) if sys.platform == "linux" else cold(program, streams)


class Fork:
    """Has as much of `subprocess.Popen` as the tests use."""

    def __init__(self, program, streams):
        self.stdout = self.stderr = None
        far_ends = {}
        for name in streams:
            near_end, far_ends[name] = multiprocessing.Pipe(duplex=False)
            with near_end:
                setattr(self, name, os.fdopen(os.dup(near_end.fileno())))
        arguments = program, far_ends, _fork_server()
        self._process = _Process(target=_run, args=arguments, daemon=True)
        self._process.start()
        for far_end in far_ends.values():
            far_end.close()

    @property
    def returncode(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self._process.name, timeout)
        return self.returncode

    def communicate(self):
        with ThreadPoolExecutor(2) as readers:
            texts = tuple(readers.map(_read_to_the_end, (self.stdout, self.stderr)))
        self.wait()
        return texts

    def send_signal(self, number):
        if self.returncode is None:
            os.kill(self._process.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


class _Process(multiprocessing.context.ForkServerProcess):
    """Comes from the fork server, but has the environment of the process that asks for it."""

    def __init__(self, **options):
        super().__init__(**options)
        self._environment = dict(os.environ)

    def run(self):
        os.environ.clear()
        os.environ.update(self._environment)
        super().run()


def _read_to_the_end(stream):
    if stream is None:
        return None
    with stream:
        return stream.read()


@cache
def _fork_server():
    """Start it, and give the attributes by which another process finds it."""
    forkserver.set_forkserver_preload(["warm", "warm_libraries"])
    with mock.patch.dict(os.environ, PYTHONPATH=os.pathsep.join([str(Path(__file__).parent), *sys.path])):
        forkserver.ensure_running()
    return {name: value for name, value in vars(forkserver._forkserver).items() if name.endswith(("address", "key"))}


def _run(program, far_ends, fork_server):
    for name, far_end in far_ends.items():
        number = getattr(sys, name).fileno()
        with far_end:
            os.dup2(far_end.fileno(), number)
        setattr(sys, name, os.fdopen(number, "w", buffering=1, closefd=False))  # the old one may believe it can seek
    sys.dont_write_bytecode = True
    _start_children_warm(fork_server)
    exec(program, {})


def _start_children_warm(fork_server):
    """Such as the model's process of `b2m open`. They come from the same fork server, and are its children."""
    vars(forkserver._forkserver).update(fork_server, ensure_running=lambda: None)
    multiprocessing.get_context("spawn").Process = _Process
    multiprocessing.current_process().daemon = False  # a daemon may have no children
