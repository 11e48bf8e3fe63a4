"""Reading and auditing 1M synthetic flows, beside pandas: ``python -m benchmarks.reading``"""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import gpu_ids
from gpu_ids.data.synthetic import write_flows
from gpu_ids.pipeline.cleaning import clean
from gpu_ids.pipeline.table import build_table


def read_and_clean(path: Path) -> None:
    """All that a study does to the flows before it selects."""
    table = build_table(gpu_ids.load(path), None)
    clean(
        table.take(np.arange(table.given_rows), range(len(table.names))),
        table.nominal.tolist(),
    )


def main() -> None:
    steps = {
        "pandas.read_csv": pd.read_csv,
        "gpu_ids.load": gpu_ids.load,
        "load, find copies, fill and clean": read_and_clean,
        "load and audit": gpu_ids.audit_flows,
    }
    times: dict[str, list[float]] = {name: [] for name in steps}
    with tempfile.TemporaryDirectory() as folder:
        write_flows(path := Path(folder) / "flows.csv", 1_000_000)
        for _ in range(4):
            for name, step in steps.items():
                started = time.perf_counter()
                step(path)
                times[name].append(time.perf_counter() - started)
    for name, (_, *warm) in times.items():
        print(f"{name}: {statistics.median(warm):.2f} s")


if __name__ == "__main__":
    main()
