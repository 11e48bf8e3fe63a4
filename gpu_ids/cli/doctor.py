"""``gpu-ids doctor``: check which backends can run on this machine, and that they are correct."""

from importlib.util import find_spec

import typer


def doctor() -> None:
    """Say which backends work here, and check each against the reference."""
    from gpu_ids.backends import BACKENDS, get_backend
    from gpu_ids.backends.parity import check_backend
    from gpu_ids.backends.probe import xgboost_obstacle
    from gpu_ids.execution.machine import hardware, versions
    from gpu_ids.report.render.console import console, definitions, plain
    from gpu_ids.threads import thread_count

    out = console()
    failures = 0
    machine = f"{hardware().cpu}, {thread_count()} threads"
    software = ", ".join(f"{name} {version}" for name, version in versions().items())
    out.print(definitions([("Machine", machine), ("Software", software)]))
    for name, backend in reversed(BACKENDS.items()):
        out.print()
        if obstacle := backend.obstacle():
            out.print(plain(f"{name}: not available:", "bold yellow"), obstacle)
            continue
        device = backend.device().name
        out.print(plain(f"{name}: available on {device}", "bold green"), f"({backend.about})")
        if not backend.falls_back_to:  # this is the reference, which the others are checked against
            continue
        for check in check_backend(backend):
            mark = plain("ok    ", "green") if check.passed else plain("FAILED", "bold red")
            out.print(" ", mark, f"{check.stage:<14}", plain(check.detail))
            if not check.passed:
                failures += 1
        if backend is BACKENDS["cuda"] and find_spec("xgboost") and (why := xgboost_obstacle()):
            out.print(" ", plain("note  ", "yellow"), f"xgboost will run on the CPU: {why}.")
    out.print(f"\nauto chooses {get_backend('auto').name}.")
    raise typer.Exit(1 if failures else 0)
