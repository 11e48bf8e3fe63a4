"""A column with an innocent name that acts as an identifier or a clock.

What surely does is left out as the flows are read. These are kept on request, or are only suspect.
"""

from gpu_ids.audit.base import AuditInput, CannotRun, Finding, Part, finding
from gpu_ids.audit.suspects import suspect_features
from gpu_ids.data.columns.leaks import LOOKS_LIKE
from gpu_ids.data.columns.shapes import FEWEST_ROWS
from gpu_ids.data.names import column_key

_SEQUENCE_NUMBERS = ("stcpb", "dtcpb")
"""UNSW-NB15's makers count them among its features, so they stay."""
_REMEDY = "A model would learn the capture, not the attack: leave it out with --drop."


def check(flows: AuditInput) -> Finding | None:
    table = flows.table
    if table.given_rows < FEWEST_ROWS:
        raise CannotRun(f"it needs {FEWEST_ROWS} rows")
    suspects, parts = suspect_features(table, range(len(table.names))), []
    for name in table.names:
        if column_key(name) in _SEQUENCE_NUMBERS:
            text = f"{name} holds TCP sequence numbers, which may tell one host from another."
            parts.append(Part("warning", text, _REMEDY, [name]))
        elif name in suspects:
            parts.append(Part("serious", f"{name} is suspect: {suspects[name]}.", _REMEDY, [name]))
    for name, why in flows.excluded.items():
        if why.startswith(LOOKS_LIKE):
            parts.append(Part("note", f"{name} {why}, so it is left out.", "", [name]))
    return finding("identifier", parts)
