"""A column with an innocent name that acts as a row number, an address or a clock.

What surely does is left out as the flows are read. These are kept on request, or are only suspect.
"""

from itertools import pairwise

import numpy as np
import pandas as pd

from gpu_ids.audit.base import SAMPLE, AuditInput, CannotRun, Finding, Part, finding
from gpu_ids.data.leaks import LOOKS_LIKE, identifier_in
from gpu_ids.data.names import column_key
from gpu_ids.threads import in_parallel

FEWEST = 50
_SEQUENCE_NUMBERS = ("stcpb", "dtcpb")
"""UNSW-NB15's makers count them among its features, so they stay."""


def check(flows: AuditInput) -> Finding | None:
    table, X = flows.table, flows.data.X
    if table.given_rows < FEWEST:
        raise CannotRun(f"it needs {FEWEST} rows")
    ends = np.cumsum([0, *(origin.rows for origin in flows.data.origins)])
    files = [slice(*pair) for pair in pairwise(ends)] if ends[-1] == len(X) else [slice(len(X))]

    def role(j: int) -> str | None:
        name, sizes = table.names[j], [len(range(len(X))[file]) for file in files]
        if column_key(name) in _SEQUENCE_NUMBERS:
            return "holds TCP sequence numbers, which are random and may tell one host from another"
        values = pd.Categorical(X[name]) if table.nominal[j] else table.column(j, slice(len(X)))
        if why := identifier_in(name, values, sizes):
            return why
        return None if table.nominal[j] else _role_of_numbers([table.column(j, f) for f in files])

    roles = dict(zip(table.names, in_parallel(role, range(len(table.names))), strict=True))
    remedy = "A model would learn the capture, not the attack: leave it out with --drop."
    parts = [
        Part(
            "warning" if column_key(name) in _SEQUENCE_NUMBERS else "serious",
            f"{name} {what}.",
            remedy,
            [name],
        )
        for name, what in roles.items()
        if what
    ]
    parts += [
        Part(
            "note",
            f"{name} {why}, so it is left out.",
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
    # Flows are written when they end, so a clock of their starts only rises on the whole.
    order = np.corrcoef(pd.Series(sample).rank(), np.arange(len(sample)))[0, 1]
    steps = np.sign(np.concatenate([np.diff(values) for values in thinned]))
    if distinct >= 20 and (abs(order) > 0.99 or abs(steps.sum()) > 0.99 * np.abs(steps).sum()):
        return "follows the order of the rows, like a row number or a clock"
    rows = sum(map(len, files))
    if whole and distinct > 0.98 * len(sample) and np.ptp(sample) < 3 * rows:
        return "is a different whole number in nearly every row, like a row number"
    return None
