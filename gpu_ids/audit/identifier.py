"""Check for features that act as an identifier or a clock, whatever their names.

Columns that certainly are one were left out as the flows were read. This check reports the features
that the user kept with ``--keep``, and those that are only suspect.
"""

from gpu_ids.audit.base import AuditInput, CannotRun, Finding, Observation, combine
from gpu_ids.audit.suspects import suspect_features
from gpu_ids.data.columns.leaks import LOOKS_LIKE
from gpu_ids.data.columns.shapes import FEWEST_ROWS
from gpu_ids.data.names import column_key

_SEQUENCE_NUMBERS = ("stcpb", "dtcpb")
"""UNSW-NB15's TCP sequence numbers. They are kept, because its makers list them as features."""
_REMEDY = "A model would learn the capture, not the attack: leave it out with --drop."


def check(flows: AuditInput) -> Finding | None:
    table = flows.table
    if table.given_rows < FEWEST_ROWS:
        raise CannotRun(f"it needs {FEWEST_ROWS} rows")
    suspects = suspect_features(table, range(len(table.names)))
    observations = []
    for name in table.names:
        if column_key(name) in _SEQUENCE_NUMBERS:
            text = f"{name} holds TCP sequence numbers, which may tell one host from another."
            observations.append(Observation("warning", text, _REMEDY, [name]))
        elif name in suspects:
            observations.append(
                Observation("serious", f"{name} is suspect: {suspects[name]}.", _REMEDY, [name])
            )
    for name, why in flows.excluded.items():
        if why.startswith(LOOKS_LIKE):
            observations.append(
                Observation("note", f"{name} {why}, so it is left out.", "", [name])
            )
    return combine("identifier", observations)
