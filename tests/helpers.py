"""Flows with a planted answer, and other helpers that many tests share."""

import os
import subprocess
import sys
import time
from concurrent.futures import Executor
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from gpu_ids.execution.workers import done

ROOT = Path(__file__).parent.parent


def planted(rows=600, noise=5, seed=0, gap=3.0, attacks=0.4):
    """Flows in which ``bytes``, ``rate`` and ``proto`` tell the class, and nothing else does."""
    rng = np.random.default_rng(seed)
    attack = rng.random(rows) < attacks
    columns = {f"noise{j}": rng.normal(size=rows).round(4) for j in range(noise)}
    columns["bytes"] = np.exp(5 + 0.3 * (rng.normal(size=rows) + gap * attack)).round(2)
    columns["rate"] = (rng.normal(size=rows) - gap * attack).round(4)
    usual = np.where(attack, "udp", "tcp")
    columns["proto"] = np.where(
        rng.random(rows) < 0.3, rng.choice(["tcp", "udp", "icmp"], rows), usual
    )
    columns["label"] = np.where(attack, rng.choice(["dos", "scan"], rows), "benign")
    return pd.DataFrame(columns)


def python(*arguments, cwd=ROOT, timeout=900, **environment):
    """Run this Python on the source tree, in a process of its own."""
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {"PYTHONPATH": str(ROOT)} | environment,
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
    )


def detection(run):
    """A run's results, without the columns that depend on the clock or the machine."""
    return run.results.drop(
        columns=run.results.filter(regex="_s$|_mib$|^worker$|^disturbed$").columns
    )


def start(*arguments, cwd, **options):
    """Start ``gpu-ids`` from the source tree, in a process of its own."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-m", "gpu_ids", *map(str, arguments)]
    return psutil.Popen(command, cwd=cwd, env=environment, **pipes | options)


def until(condition, seconds=120):
    """Wait until ``condition()`` is true, and return its value."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found


def cells_in(folder):
    """The number of cells that a run has written to its folder so far."""
    file = Path(folder, "results.csv")
    return file.read_text().count("\n") - 1 if file.exists() else 0


def with_a_rare_attack():
    """Easy flows, with 20 of an attack that only the column ``beacon`` shows."""
    flows = planted(9000, gap=6, noise=1).assign(beacon=0.0)
    rare = flows.index[flows.label == "benign"][:20]
    flows.loc[rare, ["beacon", "label"]] = 9.0, "=worm"
    return flows


class Spy(Executor):
    """An executor that runs each unit at once, and keeps the units and the table to inspect."""

    def __init__(self):
        self.units = []

    def submit(self, fn, /, *args):
        self.units.append(args[0])
        self.table = args[1]
        return done(fn(*args))
