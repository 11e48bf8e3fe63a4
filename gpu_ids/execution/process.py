"""Start the child process that runs a study's units.

This module imports little, so that a command can start the child before its own slow imports.
"""

import os
import subprocess
import sys
import tempfile
import weakref
from multiprocessing import Pipe
from typing import IO

_START = """
import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's
from gpu_ids.start_up import importing
with importing(): from gpu_ids.execution.isolated import serve
serve()
"""


class Process:
    """A child process that is reached through ``connection``, and can memory-map ``file``."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.connection, childs_end = Pipe()
        descriptors = childs_end.fileno(), file.fileno()
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        environment.pop("MALLOC_TRIM_THRESHOLD_", None)  # Dask's setting, which slows allocation
        with childs_end:
            self.child = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, *map(str, descriptors)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                env=environment,
                pass_fds=descriptors,
            )
        self.stop = weakref.finalize(self, _kill, self.child)


_started: list[Process] = []


def start_ahead() -> None:
    """Start the next study's child process now, so that both processes import at the same time."""
    if os.name == "posix":
        _started[:] = [Process(nameless_file())]


def new_process() -> Process:
    """The process from ``start_ahead`` if there is one, or else a new one."""
    return _started.pop() if _started else Process(nameless_file())


def nameless_file() -> IO[bytes]:
    """A temporary file, in memory if the system allows, that leaves nothing after ``kill -9``."""
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("gpu-ids"), "w+b")
    return tempfile.TemporaryFile()


def _kill(child: subprocess.Popen[bytes]) -> None:
    child.kill()
    child.wait()
