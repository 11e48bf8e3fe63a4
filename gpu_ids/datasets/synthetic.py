"""Generate synthetic flows in CICFlowMeter's 84 columns, whose informative features are known.

Only the ``INFORMATIVE`` columns depend directly on the class. The ``REDUNDANT`` ones are computed
from them, and the rest are constants or noise. Results on these flows say nothing about a real
network, so each flow's id marks it as synthetic.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from gpu_ids.data.io.output import write_tables
from gpu_ids.data.layouts.headers import CICFLOWMETER, FLOW_ID_PREFIX

COLUMNS = list(CICFLOWMETER)

INFORMATIVE = (
    "Flow Duration", "Tot Fwd Pkts", "Fwd Pkt Len Mean", "Bwd Pkt Len Mean", "Flow IAT Std",
    "Init Fwd Win Byts",
)  # fmt: skip
REDUNDANT = (
    "TotLen Fwd Pkts", "Flow Pkts/s", "Flow Byts/s", "Fwd Pkt Len Max", "Subflow Fwd Pkts",
    "Fwd Seg Size Avg", "Bwd Seg Size Avg",
)  # fmt: skip

# Each informative column is log-normal: these are the mean and the standard deviation of its
# logarithm in benign flows.
_BENIGN_LOG_NORMAL = np.array(
    [(11.0, 2.2), (2.0, 0.7), (4.5, 0.8), (5.5, 0.9), (8.5, 1.6), (8.5, 0.8)]
)
# Each class has a share of the flows, and a shift of each informative column from the benign mean,
# in standard deviations.
_CLASSES = {
    "BENIGN": (0.70, (0, 0, 0, 0, 0, 0)),
    "DDoS": (0.13, (0, 2.4, -2.4, 0, -2.0, 0)),
    "PortScan": (0.09, (-2.6, 0, 0, -2.6, 0, -2.0)),
    "DoS": (0.06, (2.0, 0, 0, 2.2, 2.2, 0)),
    "Brute Force": (0.017, (0, 0, 2.2, 0, 0, 2.6)),
    "Infiltration": (0.003, (0, 2.0, 2.4, 0, 0, 0)),
}
_DUPLICATE_SHARE = 0.1
_BATCH_ROWS = 100_000


def synthetic_flows(rows: int, seed: int = 0) -> pd.DataFrame:
    """Return that many synthetic flows. The same seed gives the same flows."""
    return pd.concat(_batches(rows, seed), ignore_index=True)


def write_flows(path: Path, rows: int, seed: int = 0) -> None:
    """Write CSV, gzipped CSV or Parquet, by the file's suffix, in constant memory."""
    tables = (pa.Table.from_pandas(batch, preserve_index=False) for batch in _batches(rows, seed))
    write_tables(path, tables, quote=False)


def _batches(rows: int, seed: int) -> Iterator[pd.DataFrame]:
    rng = np.random.default_rng(seed)
    for start in range(0, rows, _BATCH_ROWS):
        n = min(_BATCH_ROWS, rows - start)
        shares = [share for share, _ in _CLASSES.values()]
        classes = rng.choice(len(shares), n, p=shares)
        columns = _informative_columns(classes, rng) | {"Label": np.array(list(_CLASSES))[classes]}
        columns |= _noise_columns([name for name in COLUMNS[7:] if name not in columns], n, rng)
        columns["Protocol"] = rng.choice([6, 17, 0], n, p=[0.75, 0.24, 0.01])
        # Some rows become copies of a few others, as in real captures.
        source = np.where(
            rng.random(n) < _DUPLICATE_SHARE, rng.integers(n // 20 + 1, size=n), np.arange(n)
        )
        source = rng.permutation(source)
        repeated = {name: values[source] for name, values in columns.items()}
        yield pd.DataFrame(repeated | _identifiers(start, n, rng))[COLUMNS]


def _informative_columns(classes: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Draw the informative columns for rows of these classes, and compute the redundant ones."""
    n = len(classes)
    shifts = np.array([shift for _, shift in _CLASSES.values()])[classes]
    deviations = shifts + rng.normal(size=shifts.shape) * np.where(shifts, 0.55, 1.0)
    drawn = np.exp(_BENIGN_LOG_NORMAL[:, 0] + _BENIGN_LOG_NORMAL[:, 1] * deviations).T
    duration = np.floor(drawn[0]) * (rng.random(n) > 0.002)  # a few flows take no time
    packets = np.ceil(drawn[1])
    forward, backward, jitter = drawn[2:5].round(2)
    window = np.where(rng.random(n) < 0.05, -1, np.minimum(drawn[5].round(), 65535))
    sent = (packets * forward).round()
    with np.errstate(divide="ignore", invalid="ignore"):  # as in real files, when no time passes
        packet_rate = (packets * 1e6 / duration).round(3)
        byte_rate = (sent * 1e6 / duration).round(3)
    longest = np.ceil(forward * (1 + rng.exponential(2, n)))
    informative = duration, packets, forward, backward, jitter, window
    redundant = sent, packet_rate, byte_rate, longest, packets, forward, backward
    return dict(zip(INFORMATIVE + REDUNDANT, informative + redundant, strict=True))


def _noise_columns(names: list[str], n: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Draw the columns that do not depend on the class: constants, flags and log-normal noise.

    The noise is correlated within a family of columns, such as ``Bwd IAT``.
    """
    families: dict[str, np.ndarray] = {}
    columns: dict[str, np.ndarray] = {}
    for name in names:
        family, _, statistic = name.rpartition(" ")
        if any(part in name for part in ("/b ", "Blk", "URG Flags", "CWE")):
            columns[name] = np.zeros(n, int)
        elif "Flag" in name:
            columns[name] = (rng.random(n) < (0.3 if "ACK" in name else 0.01)).astype(int)
        else:
            timing = family in ("Active", "Idle") or "IAT" in family
            if family not in families:
                present = rng.random(n) < (0.1 if family in ("Active", "Idle") else 0.97)
                mean, sigma = (9, 2) if timing else (4, 1)
                families[family] = present * rng.lognormal(mean, sigma, n)
            size = {"Min": 0.1, "Std": 0.6, "Max": 4, "Tot": 12}.get(statistic, 1)
            columns[name] = (families[family] * size * rng.lognormal(0, 0.2, n)).round().astype(int)
    return columns


def _identifiers(start: int, n: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Draw the ids, addresses, ports and times of ``n`` flows, numbered from ``start``."""
    number = np.arange(start, start + n)
    hosts = np.arange(1, 255).astype(str)
    seconds, second = np.unique(number // 20, return_inverse=True)
    clock = pd.to_datetime(seconds, unit="s", origin="2020-01-13 09:00")
    return {
        "Flow ID": np.char.add(FLOW_ID_PREFIX, number.astype(str)),
        "Src IP": rng.choice(np.char.add("192.0.2.", hosts), n),
        "Src Port": rng.integers(1024, 65536, n),
        "Dst IP": rng.choice(np.char.add("198.51.100.", hosts), n),
        "Dst Port": rng.choice([22, 53, 80, 443, 8080], n),
        "Timestamp": clock.strftime("%d/%m/%Y %I:%M:%S %p").to_numpy()[second],
    }
