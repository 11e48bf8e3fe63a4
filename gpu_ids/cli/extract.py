"""``gpu-ids extract``: write the flows of packet captures."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gpu_ids.cli.arguments import only_given, option, with_reading_flags
from gpu_ids.errors import join_truncated, plural, printable
from gpu_ids.start_up import importing


@with_reading_flags(("label_from_name", "label_rules"))
def extract(
    captures: Annotated[
        list[str],
        typer.Argument(metavar="CAPTURE...", help="pcap or pcapng files, folders or globs."),
    ],
    out: Annotated[Path, option("--out", "FILE", "A new .csv, .csv.gz or .parquet file.")],
    features: Annotated[
        str | None,
        option("--features", "A,B,C|DIR|FILE", "Compute only these, or a run's or a model's."),
    ] = None,
    **options: Any,
) -> None:
    """Measure the flows in packet captures, as the corrected CICFlowMeter does."""
    with importing():
        from gpu_ids.api.extraction import extract as extract_flows

    done = extract_flows(captures, out=out, features=features, **only_given(**options))
    lines = [f"{name}: {counts}" for name, counts in done.captures.items()]
    if done.labels:
        labels = (f"{label} ({flows:,})" for label, flows in done.labels.items())
        lines.append(f"Labels: {join_truncated(labels, 25)}")
    lines += [f"Note: {note}." for note in done.notes]
    flows = plural(sum(counts.flows for counts in done.captures.values()), "flow")
    lines.append(f"Wrote {flows} with {plural(len(done.features), 'feature')} to {out}")
    for line in lines:
        print(printable(line))
