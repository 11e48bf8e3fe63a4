"""A long study on one single-thread Dask worker, and on two.

python -m benchmarks.workers [ROWS]. The time is the whole command's, with reading and the report.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from distributed import Client

from benchmarks.scale import GPU_IDS, measure
from gpu_ids.datasets.synthetic import write_flows
from gpu_ids.study_options import DEFAULT_SELECT

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

FIRST_ROUND = [*(f"--select={spec}" for spec in DEFAULT_SELECT), "--repeats=1"]


def main(rows: int) -> None:
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:

        def dask(*arguments: object) -> None:
            command = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK]
            process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.terminate)

        flows, contact = Path(scratch, "flows.csv"), Path(scratch, "scheduler.json")
        write_flows(flows, rows)
        dask("scheduler", "--port", 0, "--scheduler-file", contact)
        while not (contact.exists() and contact.read_text().strip().endswith("}")):
            time.sleep(0.1)
        address = json.loads(contact.read_text())["address"]
        for workers in (1, 2):
            dask("worker", address, "--nthreads", 1, "--no-nanny")
            with Client(address) as client:
                client.wait_for_workers(workers)
            options = ["--scheduler", address, "--out", Path(scratch, str(workers))]
            measure(f"workers: {workers}", *GPU_IDS, "bench", flows, *FIRST_ROUND, *options)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200_000)
