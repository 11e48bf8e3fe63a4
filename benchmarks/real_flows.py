"""The public labelled data sets that the benchmarks share, and their division into halves."""

import os
from pathlib import Path

import numpy as np

import gpu_ids
from gpu_ids.evaluation.splits import assign_parts
from gpu_ids.pipeline.table import build_table

SHARED = Path(os.environ.get("GPU_IDS_SHARED", Path(__file__).parents[2] / "shared"))
REAL_SETS = {
    "KDDTrain+": ["nsl-kdd/KDDTrain+.txt"],
    "KDDTest+": ["nsl-kdd/KDDTest+.txt"],
    "CICIDS2017, all days": ["cicids2017/all-days-12000.csv"],
    "CICIDS2017, web attacks": ["cicids2017/web-attacks.csv"],
    "CICIDS2017, Friday": ["cicids2017/friday-ddos-5000.csv"],
    "CICIDS2017, corrected": ["cicids2017-improved"],
    "CSE-CIC-IDS2018": [
        f"cse-cic-ids2018/{name}.csv"
        for name in ("mixed-1000", "brute-force-xss", "ddos-loic-udp", "sql-injection")
    ],
    "NF-BoT-IoT-v2": ["netflow/nf-bot-iot-v2.csv.gz"],
    "IoT-23": ["other/iot23.conn.log.labeled.gz"],
    "LUFlow": ["other/luflow-2020.09.09.zip"],
}


def load_real(name: str, shared: Path = SHARED) -> gpu_ids.Dataset:
    return gpu_ids.load([shared / "data" / file for file in REAL_SETS[name]])


def halves(data: gpu_ids.Dataset, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The row numbers of two stratified halves. Identical rows stay in the same half."""
    table = build_table(data, None)
    parts = assign_parts(table.groups, table.labels, [0.5, 0.5], seed)
    return np.flatnonzero(parts == 0), np.flatnonzero(parts == 1)
