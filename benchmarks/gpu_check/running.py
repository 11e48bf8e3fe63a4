"""Run a check in a process of its own, so that one that crashes or hangs costs only itself."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress

from benchmarks.gpu_check.measuring import Figures, Settings
from benchmarks.gpu_check.phases import CHECKS

MARK = "figure: "


def here(name: str, settings: Settings) -> None:
    for figure in CHECKS[name].run(settings):
        print(MARK + json.dumps(figure, default=lambda value: value.item()), flush=True)


def in_a_process(name: str, settings: Settings, seconds: float) -> Figures:
    """Each figure as soon as it is measured."""
    check, command = CHECKS[name], [sys.executable, "-m", __package__, "--only", name]
    for flag, value in (("--flows", settings.flows), ("--rows", settings.most_rows)):
        command += [flag, str(value)] if value else []
    if check.sanitizer:
        if not (sanitizer := shutil.which("compute-sanitizer")):
            yield {"passed": None, "detail": "compute-sanitizer is not on the PATH"}
            return
        # Libraries probe the driver with calls that are meant to fail.
        options = ["--tool", check.sanitizer, "--report-api-errors", "no", "--error-exitcode", "9"]
        command = [sanitizer, *options, *command]

    environment = os.environ | ({"GPU_IDS_CUDA_SIZES": check.sizes} if check.sizes else {})
    pipes, late, said = (
        {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT},
        threading.Event(),
        "",
    )
    with subprocess.Popen(
        command, start_new_session=True, text=True, errors="replace", env=environment, **pipes
    ) as process:

        def stop() -> None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # the sanitizer's child too

        (timer := threading.Timer(seconds, lambda: (late.set(), stop()))).start()
        try:
            for line in process.stdout:
                if line.startswith(MARK):
                    yield json.loads(line.removeprefix(MARK))
                else:
                    said = (said + line)[-2000:]
            process.wait()
        finally:
            timer.cancel()
            stop()
    if late.is_set():
        yield {"passed": False, "detail": f"stopped after {seconds:.0f} s. {said}".strip()}
    elif process.returncode:
        yield {"passed": False, "detail": f"status {process.returncode}: {said}".strip()}
