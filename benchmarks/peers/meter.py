"""The flow meter beside NFStream, as whole commands on three million packets."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.packet_mix import write_mix
from gpu_ids.packets.capture import Capture
from gpu_ids.packets.features import FEATURES
from gpu_ids.packets.meter import Meter

PACKETS = 3_000_000
MIXES = {"all nine captures": "*", "without the flood, SSH and Skype": "[!s]*"}
FIVE = (
    "Flow Duration",
    "Bwd Packet Length Max",
    "Fwd IAT Min",
    "Packet Length Std",
    "FWD Init Win Bytes",
)
# NFStream's statistics, without its inspection of payloads, written by its own quickest means.
NFSTREAM = """import sys, nfstream
nfstream.NFStreamer(
    sys.argv[1], statistical_analysis=True, n_dissections=0, active_timeout=120
).to_csv(sys.argv[2])"""


def _command_seconds(arguments: list[Any], out: Path, runs: int) -> float:
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        subprocess.run([sys.executable, *arguments, out], capture_output=True, check=True)
        times.append(time.perf_counter() - started)
        out.unlink()
    return median(times)


def _on_one_core(capture: Path, features: tuple[str, ...]) -> tuple[float, int]:
    """The seconds to read, parse and meter the packets and compute the features; and the flows."""
    definitions = [FEATURES[name] for name in features]

    def closed_flows() -> Iterator[Any]:
        meter = Meter(definitions)
        with capture.open("rb", buffering=0) as file:
            for packets in Capture(file.readinto):
                yield from meter.add(packets)
        yield from meter.close_all()

    times = []
    for _ in range(5):
        started = time.perf_counter()
        count = 0
        for flows in closed_flows():
            count += len(flows)
            for define in definitions:
                define(flows)
        times.append(time.perf_counter() - started)
    return median(times), count


def records(shared: Path) -> Iterator[dict[str, Any]]:
    if not find_spec("nfstream"):
        print("The meter is left out: NFStream is not installed")
        return
    for mix, names in MIXES.items():
        with tempfile.TemporaryDirectory() as scratch:
            capture, parquet, csv = (Path(scratch, name) for name in ("a.pcap", "a.pq", "a.csv"))
            packets = write_mix(shared, capture, PACKETS, names)
            all_s, flows = _on_one_core(capture, tuple(FEATURES))
            ours = ["-m", "gpu_ids", "extract", capture, "--out"]
            yield {
                "kind": "meter",
                "mix": mix,
                "flows": flows,
                "megabytes": capture.stat().st_size / 1e6,
                "rate": packets / all_s,
                "rate_of_five": packets / _on_one_core(capture, FIVE)[0],
                "parquet_s": _command_seconds(ours, parquet, 7),
                "csv_s": _command_seconds(ours, csv, 3),
                "peer_seconds": _command_seconds(["-c", NFSTREAM, capture], csv, 1),
            }
