"""Check for the original CICFlowMeter's flag columns, which count other flags than they name."""

import numpy as np

from gpu_ids.audit.base import AuditInput, Finding, Observation, combine
from gpu_ids.data.columns.shapes import FEWEST_ROWS
from gpu_ids.data.layouts.dialects import JAVA
from gpu_ids.data.names import column_key

_TRUE_FLAG = {
    "fin_flag_cnt": "RST",
    "syn_flag_cnt": "PSH",
    "rst_flag_cnt": "ECE",
    "psh_flag_cnt": "SYN",
    "urg_flag_cnt": "FIN",
    "cwr_flag_count": "URG",
    "ece_flag_cnt": "CWR",
}
"""The flag that each column really holds. Only the ACK column has the right name."""


def check(flows: AuditInput) -> Finding | None:
    table = flows.table
    positions = {column_key(name): j for j, name in enumerate(table.names)}
    columns = {key: table.columns[j][: table.given_rows] for key, j in positions.items()}
    misnamed = [key for key in _TRUE_FLAG if key in positions]
    # The original CICFlowMeter looks at the first packet alone, so no flag is ever counted twice.
    counts = [columns[key] for key in (*misnamed, "ack_flag_cnt") if key in columns]
    if not misnamed or any((column > 1).any() for column in counts):
        return None
    is_original = table.given_rows >= FEWEST_ROWS and flows.data.origins[0].extractor == JAVA
    if {"syn_flag_cnt", "fwd_psh_flags"} <= columns.keys():
        # If the "SYN" column really holds PSH, it agrees with the forward PSH column.
        syn, push = columns["syn_flag_cnt"], columns["fwd_psh_flags"]
        if np.count_nonzero(syn) >= 10:
            is_original = bool(np.mean(push[syn > 0] > 0) > 0.9)
    if not is_original:
        return None
    names = [table.names[positions[key]] for key in misnamed]
    listed = ", ".join(f"{name} holds {_TRUE_FLAG[column_key(name)]}" for name in names)
    text = (
        "The flag columns are misnamed, as the original CICFlowMeter writes them, and describe "
        f"only a flow's first packet: {listed}."
    )
    remedy = "If one is recommended, have a sensor collect the flag that it holds."
    return combine("misnamed", [Observation("warning", text, remedy, names)])
