"""The public layouts that are recognised. A new one is a line in ``DIALECTS``."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from gpu_ids.data.names import LABEL_KEYS


@dataclass(frozen=True)
class Dialect:
    name: str
    marks: str = ""
    """Column keys that tell this layout from those after it. ``a>b``: b comes right after a."""
    header: str = ""
    """The column names, for a layout whose files have none."""
    leaks: dict[str, str] = field(default_factory=dict)
    """Columns that give the label away under a name that does not show it."""
    codes: str = ""
    """Columns of numbers that are names, not amounts."""
    extractor: str = ""
    """The program that measured the flows, where several use the same column names."""


JAVA, CORRECTED, PYTHON_PORT = (
    "CICFlowMeter",
    "the corrected CICFlowMeter",
    "CICFlowMeter's Python port",
)

_KDD = """
duration protocol_type service flag src_bytes dst_bytes land wrong_fragment urgent hot
num_failed_logins logged_in num_compromised root_shell su_attempted num_root num_file_creations
num_shells num_access_files num_outbound_cmds is_host_login is_guest_login count srv_count
serror_rate srv_serror_rate rerror_rate srv_rerror_rate same_srv_rate diff_srv_rate
srv_diff_host_rate dst_host_count dst_host_srv_count dst_host_same_srv_rate dst_host_diff_srv_rate
dst_host_same_src_port_rate dst_host_srv_diff_host_rate dst_host_serror_rate
dst_host_srv_serror_rate dst_host_rerror_rate dst_host_srv_rerror_rate label
"""
_UNSW = """
srcip sport dstip dsport proto state dur sbytes dbytes sttl dttl sloss dloss service Sload Dload
Spkts Dpkts swin dwin stcpb dtcpb smeansz dmeansz trans_depth res_bdy_len Sjit Djit Stime Ltime
Sintpkt Dintpkt tcprtt synack ackdat is_sm_ips_ports ct_state_ttl ct_flw_http_mthd is_ftp_login
ct_ftp_cmd ct_srv_src ct_srv_dst ct_dst_ltm ct_src_ltm ct_src_dport_ltm ct_dst_sport_ltm
ct_dst_src_ltm attack_cat Label
"""
_DIFFICULTY = dict.fromkeys(("level", "last_flag", "success_pred", "score"), "second label")
_CIC = "flow_iat_mean init_fwd_win_byts"
_NETFLOW = "l7_proto in_bytes out_bytes tcp_flags"
_CODES = "protocol l7_proto tcp_flags client_tcp_flags server_tcp_flags"

DIALECTS = (
    Dialect("NSL-KDD", "dst_host_srv_rerror_rate difficulty", f"{_KDD} difficulty"),
    Dialect("KDD'99 or NSL-KDD", "dst_host_srv_rerror_rate", _KDD, _DIFFICULTY),
    Dialect(
        "CICFlowMeter, Python port", f"{_CIC} flow_duration>flow_byts_s", extractor=PYTHON_PORT
    ),
    Dialect("CICIDS2017, corrected", f"{_CIC} fwd_rst_flags icmp_code", extractor=CORRECTED),
    Dialect(
        "CIC-DDoS2019", f"{_CIC} inbound", leaks={"inbound": "gives the label away"}, extractor=JAVA
    ),
    Dialect("CICIDS2017", f"{_CIC} fwd_header_length_1", extractor=JAVA),
    Dialect("CICIDS2017, cleaned export", f"{_CIC} attack_type", extractor=JAVA),
    Dialect("combined DDoS set", f"{_CIC} unnamed_0>flow_id", extractor=JAVA),
    Dialect("CICFlowMeter, Java", f"{_CIC} flow_id", extractor=JAVA),
    Dialect("CSE-CIC-IDS2018", f"{_CIC} dst_port>protocol", extractor=JAVA),
    Dialect("CICFlowMeter", _CIC, extractor=JAVA),
    Dialect("NetFlow v3", f"{_NETFLOW} src_to_dst_iat_min", codes=_CODES),
    Dialect("NetFlow v2", f"{_NETFLOW} client_tcp_flags", codes=_CODES),
    Dialect("NetFlow v1", _NETFLOW, codes=_CODES),
    Dialect("UNSW-NB15, raw", "ct_state_ttl stime", _UNSW),
    Dialect("UNSW-NB15", "ct_state_ttl sbytes"),
)
GENERIC = Dialect("generic")


def dialect_of(keys: Iterable[str]) -> Dialect:
    line = f">{'>'.join(keys)}>"
    return next((d for d in DIALECTS if all(f">{m}>" in line for m in d.marks.split())), GENERIC)


def extractor_of(dialect: str) -> str:
    return next((known.extractor for known in DIALECTS if known.name == dialect), "")


def header_for(rows: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """The column names of a file that starts with these rows of data, or none if it is unknown."""
    if not {"tcp", "udp", "icmp"} & {cell.casefold() for row in rows for cell in row[1:5]}:
        return ()
    width = max(i for row in rows for i, cell in enumerate(row) if cell) + 1
    unnamed = ("",) * (len(rows[0]) - width)  # a separator at the end of each line
    headers = [tuple(dialect.header.split()) for dialect in DIALECTS]
    headers += [tuple(takewhile(lambda name: name not in LABEL_KEYS, names)) for names in headers]
    return next((header + unnamed for header in headers if len(header) == width), ())
