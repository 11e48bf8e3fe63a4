import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from gpu_ids.harness.workers import InlineExecutor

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
    """The results, less what depends on the clock."""
    return run.results.drop(columns=[name for name in run.results if name.endswith("_s")])


def with_a_rare_attack():
    flows = planted(9000, gap=6, noise=1).assign(beacon=0.0)
    rare = flows.index[flows.label == "benign"][:20]
    flows.loc[rare, ["beacon", "label"]] = 9.0, "=worm"
    return flows


class Spy(InlineExecutor):
    def __init__(self):
        self.units = []

    def submit(self, fn, /, *args):
        self.units.append(args[0])
        self.table = args[1]
        return super().submit(fn, *args)
