"""``gpu-ids synth``: write a file of synthetic flows whose informative features are known."""

from pathlib import Path
from typing import Annotated

from gpu_ids.cli.arguments import option
from gpu_ids.errors import InputError, plural


def synth(
    out: Annotated[Path, option("--out", "FILE", "A new .csv, .csv.gz or .parquet file.")],
    rows: Annotated[int, option("--rows", "N", "How many flows (100,000).")] = 100_000,
    seed: Annotated[int, option("--seed", "N", "The same seed gives the same flows (0).")] = 0,
) -> None:
    """Write synthetic flows in CICFlowMeter's 84 columns."""
    if rows < 1 or seed < 0:
        raise InputError("--rows must be at least 1, and --seed at least 0.")
    from gpu_ids.datasets.synthetic import INFORMATIVE, REDUNDANT, write_flows

    write_flows(out, rows, seed)
    print(f"Wrote {plural(rows, 'synthetic flow')} to {out}")
    print(f"Informative columns: {', '.join(INFORMATIVE)}")
    print(f"Computed from those: {', '.join(REDUNDANT)}")
