"""How often an honest column is lost, and a leak missed. ``pytest -s`` prints both rates."""

import numpy as np
import pytest

import gpu_ids
from gpu_ids.audit.suspects import suspect_features
from gpu_ids.pipeline.table import build_table
from tests.data import column_table
from tests.data.column_table import FLOWS, entries, shape


def fate(name, kind):
    """Return ``left out``, ``suspect`` or ``kept``."""
    data = gpu_ids.load(
        FLOWS.assign(**{name: shape(kind, np.random.default_rng(0))}), label="label"
    )
    if name in data.excluded:
        return "left out"
    table = build_table(data, None)
    return "suspect" if suspect_features(table, [table.names.index(name)]) else "kept"


@pytest.mark.parametrize(
    ("part", "most_lost", "most_missed"), [("DEVELOPED", 0, 0), ("HELD_OUT", 1, 3)]
)
def test_both_error_rates(part, most_lost, most_missed):
    found = {}
    for side, table in getattr(column_table, part).items():
        fates = {entry: fate(*entry) for entry in entries(table)}
        found[side] = {
            wanted: [entry for entry in fates if fates[entry] == wanted]
            for wanted in ("left out", "suspect", "kept")
        }
        counts = (f"{len(each)} {wanted}" for wanted, each in found[side].items())
        print(f"\n{part}, {len(fates)} {side}: {', '.join(counts)}")
    lost, missed = (
        found["honest"]["left out"] + found["honest"]["suspect"],
        found["leaking"]["kept"],
    )
    print(f"lost or suspected: {lost}\nmissed: {missed}")
    assert len(lost) <= most_lost and len(missed) <= most_missed
