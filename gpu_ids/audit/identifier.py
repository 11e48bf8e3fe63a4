"""A column with an innocent name that acts as a row number, an address or a clock."""

from itertools import pairwise

import numpy as np
import pandas as pd

from gpu_ids.audit.base import SAMPLE, AuditInput, CannotRun, Finding, Part, finding
from gpu_ids.data.names import LOOKS_LIKE, looks_like
from gpu_ids.threads import in_parallel

FEWEST = 50
_YEARS = np.array([9.4e8, 2.2e9])  # 2000 to 2040, in seconds since 1970
_PRIVATE = ((10 << 24, 1 << 24), (0xAC10 << 16, 1 << 20), (0xC0A8 << 16, 1 << 16))


def check(flows: AuditInput) -> Finding | None:
    table, X = flows.table, flows.data.X
    if table.given_rows < FEWEST:
        raise CannotRun(f"it needs {FEWEST} rows")
    ends = np.cumsum([0, *(origin.rows for origin in flows.data.origins)])
    files = [slice(*pair) for pair in pairwise(ends)] if ends[-1] == len(X) else [slice(len(X))]

    def role(j: int) -> str | None:
        if table.nominal[j]:
            kind = looks_like(pd.Series(X[table.names[j]].unique()).dropna().astype(str).tolist())
            return kind and f"holds what looks like {kind}"
        return _role_of_numbers([table.column(j, file) for file in files])

    roles = dict(zip(table.names, in_parallel(role, range(len(table.names))), strict=True))
    remedy = "A model would learn the capture, not the attack: leave it out with --drop."
    parts = [
        Part("serious", f"{name} {what}.", remedy, [name]) for name, what in roles.items() if what
    ]
    parts += [
        Part(
            "warning",
            f"{name} {why}, and has too many values to use, so it is left out.",
            "",
            [name],
        )
        for name, why in flows.excluded.items()
        if why.startswith(LOOKS_LIKE)
    ]
    return finding("identifier", parts)


def _role_of_numbers(files: list[np.ndarray]) -> str | None:
    thinned = [values[:: 1 + len(values) // SAMPLE] for values in files]
    thinned = [values[~np.isnan(values)] for values in thinned]
    sample = np.concatenate(thinned)
    distinct = len(np.unique(sample))
    if len(sample) < FEWEST or distinct < 5:
        return None
    whole = bool((sample == np.floor(sample)).all())
    if (
        whole
        and np.mean(sum((sample >= first) & (sample < first + size) for first, size in _PRIVATE))
        > 0.95
    ):
        return "holds private IPv4 addresses, as numbers"
    low, high = np.quantile(sample, [0.01, 0.99])
    for first, last in np.outer([1, 1e3, 1e6, 1e9], _YEARS):
        if first < low and high < last and high - low < first / 10:
            return "holds times since 1970, like a clock"
    # Flows are written when they end, so a clock of their starts only rises on the whole.
    order = np.corrcoef(pd.Series(sample).rank(), np.arange(len(sample)))[0, 1]
    steps = np.sign(np.concatenate([np.diff(values) for values in thinned]))
    if distinct >= 20 and (abs(order) > 0.99 or abs(steps.sum()) > 0.99 * np.abs(steps).sum()):
        return "follows the order of the rows, like a row number or a clock"
    rows = sum(map(len, files))
    if whole and distinct > 0.98 * len(sample) and np.ptp(sample) < 3 * rows:
        return "is a different whole number in nearly every row, like a row number"
    return None
