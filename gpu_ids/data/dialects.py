"""The public layouts that are recognised. A new one is a line in ``DIALECTS``."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Dialect:
    name: str
    marks: str = ""
    """Column keys that, all together, tell this layout from those after it."""
    header: tuple[str, ...] = ()
    """The column names, for a layout whose files have none."""
    leaks: dict[str, str] = field(default_factory=dict)
    """Columns that give the label away under a name that does not show it."""
    codes: str = ""
    """Columns of numbers that are names, not amounts."""


_KDD = """
duration protocol_type service flag src_bytes dst_bytes land wrong_fragment urgent hot
num_failed_logins logged_in num_compromised root_shell su_attempted num_root num_file_creations
num_shells num_access_files num_outbound_cmds is_host_login is_guest_login count srv_count
serror_rate srv_serror_rate rerror_rate srv_rerror_rate same_srv_rate diff_srv_rate
srv_diff_host_rate dst_host_count dst_host_srv_count dst_host_same_srv_rate dst_host_diff_srv_rate
dst_host_same_src_port_rate dst_host_srv_diff_host_rate dst_host_serror_rate
dst_host_srv_serror_rate dst_host_rerror_rate dst_host_srv_rerror_rate label
"""

DIALECTS = (
    Dialect("NSL-KDD", "dst_host_srv_rerror_rate difficulty", (*_KDD.split(), "difficulty")),
    Dialect(
        "KDD'99 or NSL-KDD",
        "dst_host_srv_rerror_rate",
        tuple(_KDD.split()),
        leaks=dict.fromkeys(("level", "last_flag", "success_pred", "score"), "second label"),
    ),
    Dialect(
        "CIC-DDoS2019",
        "flow_iat_mean inbound",
        leaks={"inbound": "gives the label away"},
    ),
    Dialect("CICFlowMeter", "flow_duration flow_iat_mean init_fwd_win_byts"),
    Dialect(
        "NetFlow",
        "l7_proto in_bytes out_bytes tcp_flags",
        codes="protocol l7_proto tcp_flags client_tcp_flags server_tcp_flags",
    ),
)
GENERIC = Dialect("generic")


def dialect_of(keys: Collection[str]) -> Dialect:
    return next((d for d in DIALECTS if all(mark in keys for mark in d.marks.split())), GENERIC)


def header_for(row: Sequence[str]) -> tuple[str, ...]:
    """The column names of a file that starts with this row of data, or none if it is unknown."""
    if not {"tcp", "udp", "icmp"} & {cell.casefold() for cell in row}:
        return ()
    width = max(i for i, cell in enumerate(row) if cell) + 1
    unnamed = ("",) * (len(row) - width)  # a separator at the end of each line
    return next((d.header + unnamed for d in DIALECTS if len(d.header) == width), ())
