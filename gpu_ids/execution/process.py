"""The second process. This module is light, so that a command can start it before its imports."""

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
    """It is talked to over ``line``, and can map ``file``."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.line, theirs = Pipe()
        descriptors = theirs.fileno(), file.fileno()
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        environment.pop("MALLOC_TRIM_THRESHOLD_", None)  # Dask's setting, which slows allocation
        with theirs:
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
    """The next study's process. It imports its libraries while this one does."""
    if os.name == "posix":
        _started[:] = [Process(nameless_file())]


def new_process() -> Process:
    return _started.pop() if _started else Process(nameless_file())


def nameless_file() -> IO[bytes]:
    """In memory where the system allows. Nothing is left of it after ``kill -9``."""
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("gpu-ids"), "w+b")
    return tempfile.TemporaryFile()


def _kill(child: subprocess.Popen[bytes]) -> None:
    child.kill()
    child.wait()
