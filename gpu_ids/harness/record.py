"""The contents of ``run.json``."""

import os
import platform
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from gpu_ids.backends import BACKENDS, get_backend
from gpu_ids.data.dataset import Dataset
from gpu_ids.harness.folder import FORMAT_VERSION
from gpu_ids.harness.folds import Fold
from gpu_ids.harness.study import Study
from gpu_ids.harness.units import Cleaned
from gpu_ids.prepare.table import Table
from gpu_ids.threads import in_parallel
from gpu_ids.version import __version__

_PACKAGES = """numpy scipy pandas pyarrow scikit-learn numba numba-cuda cupy cupy-cuda12x
cupy-cuda13x cudf cudf-cu12 cudf-cu13 cuml cuml-cu12 cuml-cu13 xgboost
xgboost-cpu lightgbm shap dask distributed"""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def start(
    study: Study, data: Dataset, test: Dataset | None, table: Table, folds: list[Fold]
) -> dict[str, Any]:
    parts = [data] if test is None else [data, test]
    given = np.arange(table.given_rows)
    rest = np.arange(table.given_rows, len(table.labels))
    return {
        "format_version": FORMAT_VERSION,
        "state": "running",
        "started": now(),
        "ended": None,
        "synthetic": any(part.synthetic for part in parts),
        "study": asdict(study),
        "data": _dataset(data, table.distinct(given)),
        "test": test and _dataset(test, table.distinct(rest)),
        "features": table.names,
        "fingerprint": _fingerprint(table),
        "nominal": [name for name, flag in zip(table.names, table.nominal, strict=True) if flag],
        "test_rows_in_training": table.overlap(given, rest),
        "folds": [
            {
                "fold": fold.number,
                "name": fold.name,
                "seed": fold.seed,
                "test_rows": int(fold.is_test.sum()),
                "distinct_test_rows": table.distinct(fold.is_test),
                "test_rows_in_training": table.overlap(fold.is_train, fold.is_test),
            }
            for fold in folds
        ],
        "cleaning": [],
        "notes": [],
        "threads": study.threads,
        "versions": versions(),
        "read_s": sum(part.read_s for part in parts),
        "compile_s": 0.0,
        "upload_s": 0.0,
    }


def cleaning(table: Table, fold: Fold, backend: str, cleaned: Cleaned) -> dict[str, Any]:
    """What cleaning did in one fold."""
    learned, names, test = cleaned.cleaning, table.names, fold.test
    filled, unseen = {}, {}
    for j, column in enumerate(learned.columns):
        new = table.columns[j][test]
        if column.levels is None:
            filled[names[j]] = column.profile.missing + int(np.isnan(new).sum())
        else:
            unseen[names[j]] = int(np.isin(new, column.levels, invert=True).sum())
    varying = [j for j in range(len(names)) if not learned.is_constant(j)]
    return {
        "backend": backend,
        "fold": fold.number,
        "implementation": BACKENDS[backend].stage("clean").label,
        "constant": [name for j, name in enumerate(names) if learned.is_constant(j)],
        "duplicated": {names[j]: names[learned.twin[j]] for j in varying if learned.twin[j] != j},
        "filled": {name: count for name, count in filled.items() if count},
        "unseen": {name: count for name, count in unseen.items() if count},
        "clean_s": cleaned.seconds,
    }


def hardware(backends: Sequence[str] = ()) -> dict[str, Any]:
    devices = {name: get_backend(name).stage("clean").device().name for name in backends}
    return {
        "cpu": _cpu(),
        "cores": os.cpu_count(),
        "system": platform.platform(),
        "devices": devices,
    }


def machine(device: str = "cpu") -> str:
    """For a row of the results."""
    return f"{_cpu()}, {os.cpu_count()} cores" + f", {device}" * (device != "cpu")


@cache
def _cpu() -> str:
    with suppress(OSError):
        if found := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            return found[1]
    return platform.processor() or platform.machine()


def _fingerprint(table: Table) -> str:
    """Of the values as they are studied, which a caller may have changed since they were read."""
    sums = in_parallel(
        lambda own: zlib.crc32(np.ascontiguousarray(own).data), [*table.columns, table.labels]
    )
    return f"{zlib.crc32(np.array(sums, np.uint32).data):08x}"


def versions() -> dict[str, str]:
    found = {"gpu-ids": __version__, "python": platform.python_version()}
    for package in _PACKAGES.split():
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


def _dataset(data: Dataset, distinct: int) -> dict[str, Any]:
    return {
        "name": data.name,
        "files": [asdict(origin) for origin in data.origins],
        "rows": len(data.y),
        "distinct_rows": distinct,
        "attacks": int(data.y.sum()),
        "label": data.label_column,
        "benign": sorted(map(str, data.labels[data.y == 0].unique())),
        "classes": {str(name): int(rows) for name, rows in data.labels.value_counts().items()},
        "options": asdict(data.choices),
        "excluded": data.excluded,
    }
