"""Time and peak memory of whole commands on synthetic CSV files.

python -m benchmarks.scale FOLDER JOB [ROWS...]. The files are written to FOLDER once, and kept.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil

from gpu_ids.datasets.synthetic import write_flows

GPU_IDS = ["-m", "gpu_ids"]
ONE_SPLIT = ["--select", "info-gain:k=10", "--holdout", "0.4", "--repeats", "1"]
MODELS = ["--model", "random-forest", "--model", "kmeans", "--model", "som"]


def measure(name: str, *arguments: object) -> None:
    """Memory is the processes' own pages, plus the table that they share, which counts once."""
    started = time.perf_counter()
    shared_before = psutil.virtual_memory().shared
    peak = 0
    command = psutil.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while command.poll() is None:
        with suppress(psutil.Error):
            # The charts' forks, which have the command's own arguments, share nearly all its pages.
            workers = [own for own in command.children(True) if own.cmdline() != command.cmdline()]
            sizes = [process.memory_info() for process in (command, *workers)]
            own = sum(size.rss - size.shared for size in sizes)
            peak = max(peak, own + psutil.virtual_memory().shared - shared_before)
        time.sleep(0.05)
    seconds = time.perf_counter() - started
    print(
        f"{name}: {seconds:.1f} s, {peak / 2**30:.2f} GiB, status {command.returncode}", flush=True
    )


def show_cells(run: Path) -> None:
    columns = ["model", "selection", "status", "select_s", "prepare_s", "fit_s", "predict_s"]
    print(pd.read_csv(run / "results.csv")[[*columns, "peak_host_mib"]].round(2).to_string())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    jobs = ["load", "sample", "default", "study", "cluster-vote", "score"]
    parser.add_argument("job", choices=jobs)
    parser.add_argument("rows", type=int, nargs="*", default=[128_000, 1_280_000, 12_800_000])
    asked = parser.parse_args()
    for rows in asked.rows:
        file, name = asked.folder / f"f{rows}.csv", f"{asked.job}, {rows:,} rows"
        if not file.exists():
            write_flows(file, rows)
        with tempfile.TemporaryDirectory() as scratch:
            run, model = Path(scratch, "run"), Path(scratch, "model")
            if asked.job in ("load", "sample"):
                sample = 100_000 if asked.job == "sample" else None
                measure(name, "-c", f"import gpu_ids; gpu_ids.load({str(file)!r}, sample={sample})")
            elif asked.job == "default":
                measure(name, *GPU_IDS, "bench", file, "--out", run)
                print(json.loads((run / "run.json").read_text())["phases"])
                show_cells(run)
            elif asked.job == "cluster-vote":
                measure(name, *GPU_IDS, "reproduce", asked.job, file, "--out", run)
            elif asked.job == "score":
                chosen = ["--select", "forest:k=10", "--model", "random-forest"]
                few = ["--sample", "128000", "--folds", "2"]
                measure("its study", *GPU_IDS, "bench", file, *chosen, *few, "--out", run)
                measure("its export", *GPU_IDS, "export", run, *chosen, "--out", model)
                measure(name, *GPU_IDS, "score", model, file, "--out", run / "scores.csv")
            else:
                measure(name, *GPU_IDS, "bench", file, *ONE_SPLIT, *MODELS, "--out", run)
                show_cells(run)


if __name__ == "__main__":
    main()
