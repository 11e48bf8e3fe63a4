"""Each command, from starting Python to its exit. The recipes have a script of their own."""

import json
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median_low
from typing import Any

from benchmarks.packet_mix import write_mix
from gpu_ids.datasets.synthetic import write_flows

SELECT = "--select forest:k=10 --select info-gain:k=10 --select random:k=10"
LITE = "--select forest:k=10 --model random-forest"
FILES = {
    "KDDTrain+.txt": "nsl-kdd/KDDTrain+.txt",
    "KDDTest+.txt": "nsl-kdd/KDDTest+.txt",
    "cicids-12000.csv": "cicids2017/all-days-12000.csv",
}
# What one command makes, later ones use.
COMMANDS = [
    "bench KDDTrain+.txt --test KDDTest+.txt SELECT --repeats 5 --out kdd",
    "bench KDDTrain+.txt --test KDDTest+.txt SELECT --repeats 5 --backend sklearn --out reference",
    "bench cicids-12000.csv SELECT --repeats 1 --out cicids",
    "bench KDDTrain+.txt --out searched",
    "bench cicids-12000.csv --out small",
    "bench --out demo",
    "report kdd",
    "report kdd cicids demo --out ranked.html",
    "transfer KDDTrain+.txt KDDTest+.txt",
    "export kdd LITE --out kdd.model",
    "export kdd LITE --out kdd.onnx",
    "export demo LITE --out demo.model",
    "score kdd.model one-flow.txt",
    "score kdd.model kdd-1259730.txt --out scores.csv",
    "score kdd.model kdd-1259730.txt --explain --out explained.csv",
    "score demo.model synthetic-1000000.csv --out wide.csv",
    "extract mix.pcap --out flows.parquet",
    "bench mix.pcap --label-rules rules.csv --sample 20000 --out metered",
    "export metered --out metered.model",
    "score metered.model mix.pcap --out packets.csv",
    "audit cicids-12000.csv",
    "audit synthetic-1000000.csv",
    "synth --rows 100000 --out flows.csv",
    "doctor",
    "list",
    "--help",
]
ENOUGH_S = 20
"""A command is run five times, or as often as starts within this long."""


def _prepare(shared: Path, folder: Path) -> None:
    for name, source in FILES.items():
        shutil.copy(shared / "data" / source, folder / name)
    flows = (folder / "KDDTrain+.txt").read_bytes()
    (folder / "one-flow.txt").write_bytes(flows.splitlines(keepends=True)[0])
    (folder / "kdd-1259730.txt").write_bytes(flows * 10)
    write_flows(folder / "synthetic-1000000.csv", 1_000_000)
    write_mix(shared, folder / "mix.pcap", 3_000_000)
    (folder / "rules.csv").write_text("label,port\nssh-brute-force,902\nsyn-flood,25565\n")


def _run(command: str, folder: Path) -> tuple[float, str]:
    words = shlex.split(command.replace("SELECT", SELECT).replace("LITE", LITE))
    out = folder / (words[-1] if "--out" in words else "nothing")
    shutil.rmtree(out) if out.is_dir() else out.unlink(missing_ok=True)
    started = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "gpu_ids", *words], cwd=folder, capture_output=True, check=True
    )
    seconds = time.perf_counter() - started
    if words[0] == "bench" and "--repeats" in words:
        work = json.loads((out / "run.json").read_text())["phases"]["timed work"]
        return seconds, f"{work:.1f} s of it is the work that it reports"
    if words[0] == "score" and out.exists():
        flows = out.read_bytes().count(b"\n") - 1
        return seconds, f"{round(flows / seconds, -3):,.0f} flows a second"
    return seconds, ""


def records(shared: Path) -> Iterator[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as scratch:
        _prepare(shared, folder := Path(scratch))
        _run("bench cicids-12000.csv --out warm", folder)  # the kernels are compiled once, for good
        for command in COMMANDS:
            runs: list[tuple[float, str]] = []
            while len(runs) < 5 and sum(seconds for seconds, _ in runs) < ENOUGH_S:
                runs.append(_run(command, folder))
            seconds, note = median_low(runs)
            yield {"kind": "command", "command": command, "seconds": seconds, "note": note}
