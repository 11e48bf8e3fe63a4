"""``gpu-ids audit``: describe flow files, and report the flaws that could mislead a study."""

import json
from typing import Annotated, Any

import typer

from gpu_ids.cli.arguments import only_given, option, with_reading_flags


@with_reading_flags()
def audit(
    data: Annotated[list[str], typer.Argument(metavar="DATA", help="Files, folders or globs.")],
    test: Annotated[
        list[str] | None, option("--test", "FILE", "Compare with this test set.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    **options: Any,
) -> None:
    """Describe flow files, and report flaws that could mislead a study."""
    import gpu_ids
    from gpu_ids.report.render.console import console
    from gpu_ids.report.render.terminal import show_audit

    flows = gpu_ids.load(data, **only_given(**options))
    result = gpu_ids.audit_flows(flows, test=test or None).to_dict()
    if as_json:
        print(json.dumps(result, indent=2))
    else:
        show_audit(result, console())
