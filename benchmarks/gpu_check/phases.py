"""Which checks each phase runs, and for how long."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from benchmarks.gpu_check import answers, speed, targets
from benchmarks.gpu_check.measuring import Figures, Settings
from gpu_ids.kernels.cuda.sizes import CHOICES


class Check(NamedTuple):
    run: Callable[[Settings], Figures]
    share: float = 1
    """Of the time that its phase has left when it starts."""
    sanitizer: str = ""
    sizes: str = ""
    """For GPU_IDS_CUDA_SIZES."""


class Phase(NamedTuple):
    seconds: int
    checks: dict[str, Check]


SWEPT = {
    "threads": ("forest", "kmeans"),
    "column_threads": ("mdl",),
    **dict.fromkeys(("chunk_rounds", "large_node", "span"), ("forest",)),
    **dict.fromkeys(("queries", "tile_rounds"), ("knn",)),
    **dict.fromkeys(("centres", "distances"), ("kmeans",)),
}
"""The stages whose time a size changes."""


def _by_size(run: Callable[..., Figures], name: str) -> dict[str, Check]:
    """The smallest first, and the slowest last, so that a deadline costs the least."""
    return {
        f"{name}-{kind}-{rows}": Check(partial(run, kind, rows), 1 + rows / 1e6 * (1 + 2 * dense))
        for dense, kind in enumerate(speed.KINDS)
        for rows in speed.ROWS
    }


PHASES = {
    "parity": Phase(
        180,
        {
            "real-flows": Check(answers.real_flows, 4),
            "kernels": Check(answers.kernels, 3),
            "cuda": Check(partial(answers.stages, "cuda"), 2),
            "rapids": Check(partial(answers.stages, "rapids")),
        },
    ),
    "studies": Phase(
        330,
        {
            "search": Check(speed.search),
            "study-real-126000": Check(partial(speed.study, "real", 126_000), 2),
            "study-repetitive-2800000": Check(partial(speed.study, "repetitive", 2_800_000), 8),
        },
    ),
    "sanitizers": Phase(
        240,
        {
            "compile": Check(answers.kernels, 2),  # so that no sanitizer waits for the compiler
            **{
                tool: Check(answers.kernels_without_a_pool, sanitizer=tool)
                for tool in ("memcheck", "synccheck", "racecheck")
            },
        },
    ),
    "sweep": Phase(
        330,
        {
            "default-sizes": Check(partial(speed.sweep, (*speed.COMPARISONS,)), 4),
            **{
                f"{name}={size}": Check(partial(speed.sweep, SWEPT[name]), sizes=f"{name}={size}")
                for name, (_, *others) in CHOICES.items()
                for size in others
            },
        },
    ),
    "stages": Phase(
        360,
        {
            "ceilings": Check(answers.ceilings),
            "kmeans-target": Check(targets.kmeans, 2),
            "knn-target": Check(targets.knn, 3),
            "forest-target": Check(targets.forest, 5),
            **_by_size(speed.stages, "stages"),
        },
    ),
    "dense-studies": Phase(
        480,
        {
            "study-dense-126000": Check(partial(speed.study, "dense", 126_000)),
            "study-dense-1000000": Check(partial(speed.study, "dense", 1_000_000), 5),
        },
    ),
}
DEFAULT_PHASES = ("parity", "studies")
"""Together they end within nine minutes."""
CHECKS = {name: check for phase in PHASES.values() for name, check in phase.checks.items()}
