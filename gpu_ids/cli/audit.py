"""``gpu-ids audit``."""

import json
from typing import Annotated

import typer

from gpu_ids.cli.arguments import (
    Attack,
    Benign,
    Columns,
    Drop,
    Keep,
    Label,
    LabelFromName,
    Nominal,
    option,
)
from gpu_ids.cli.running import given


def audit(
    data: Annotated[list[str], typer.Argument(metavar="DATA", help="Files, folders or globs.")],
    test: Annotated[
        list[str] | None, option("--test", "FILE", "Compare with this test set.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    label: Label = None,
    benign: Benign = None,
    keep: Keep = None,
    drop: Drop = None,
    attack: Attack = None,
    nominal: Nominal = None,
    columns: Columns = None,
    label_from_name: LabelFromName = None,
) -> None:
    """Say what is in these files, and what could mislead."""
    choices = given(locals() | {"data": None, "test": None, "as_json": None, "options": {}})
    import gpu_ids
    from gpu_ids.report.render.console import console
    from gpu_ids.report.render.terminal import show_audit

    flows = gpu_ids.load(data, **choices)
    found = gpu_ids.audit_flows(flows, test=test or None).to_dict()
    if as_json:
        print(json.dumps(found, indent=2))
    else:
        show_audit(found, console())
