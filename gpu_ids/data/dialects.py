"""The public layouts that are recognised. A new one is a line in ``DIALECTS``."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from gpu_ids.data import headers
from gpu_ids.data.names import LABEL_KEYS, SECOND_LABEL, column_key


@dataclass(frozen=True)
class Dialect:
    name: str
    marks: str = ""
    """Column keys that tell this layout from those after it. ``a>b``: b comes right after a."""
    header: Sequence[str] = ()
    """The column names, for files that have none, or for JSON, which leaves out what is unset."""
    sign: tuple[int, str] | None = None
    """How a file without a header is known: a column's position, and a pattern of its cells."""
    leaks: dict[str, str] = field(default_factory=dict)
    """By the reason, a pattern of the keys that are no features although their names hide it."""
    codes: str = ""
    """Columns of numbers that are names, not amounts."""
    benign: str = ""
    """Its benign labels, beside the usual ones."""
    remarks: str = ""
    """A pattern of the lines among the flows that only comment on them."""
    no_flow: tuple[str, str] | None = None
    """A column, and a pattern of its cells in the records that are not flows."""
    extractor: str = ""
    """The program that measured the flows, where several use the same column names."""

    def why_not_a_feature(self, key: str) -> str | None:
        return next((why for why, keys in self.leaks.items() if re.fullmatch(keys, key)), None)


JAVA, CORRECTED, PYTHON_PORT = (
    "CICFlowMeter",
    "the corrected CICFlowMeter",
    "CICFlowMeter's Python port",
)

_CIC = "flow_iat_mean init_fwd_win_byts"
_NETFLOW = "l7_proto in_bytes out_bytes tcp_flags"
_CODES = "protocol l7_proto tcp_flags client_tcp_flags server_tcp_flags"

_PROTOCOL = "tcp|udp|icmp"
_ARGUS = {
    "identifier": "[sd]_?vid|auto_?id|inode|[sd]oui|[sd]co",
    "sequence number": "offset",
    "time": "idletime",
}
_NFDUMP = {
    "address": "[sdr]a|nhb?|[io][sd]mc|[sd]as|[sd]mk",
    "port": "[sd]p",
    "time": "t[er]",
    "identifier": r"in|out|[sd]vln|mpls\d+|eng|exid",
}

DIALECTS = (
    Dialect(
        "NSL-KDD",
        "dst_host_srv_rerror_rate difficulty",
        [*headers.KDD, "difficulty"],
        (1, _PROTOCOL),
    ),
    Dialect(
        "KDD'99 or NSL-KDD",
        "dst_host_srv_rerror_rate",
        headers.KDD,
        (1, _PROTOCOL),
        {SECOND_LABEL: "level|last_flag|success_pred|score"},
    ),
    Dialect(
        "CICFlowMeter, Python port", f"{_CIC} flow_duration>flow_byts_s", extractor=PYTHON_PORT
    ),
    Dialect("CICIDS2017, corrected", f"{_CIC} fwd_rst_flags icmp_code", extractor=CORRECTED),
    Dialect(
        "CIC-DDoS2019", f"{_CIC} inbound", leaks={"gives the label away": "inbound"}, extractor=JAVA
    ),
    Dialect("CICIDS2017", f"{_CIC} fwd_header_length_1", extractor=JAVA),
    Dialect("CICIDS2017, cleaned export", f"{_CIC} attack_type", extractor=JAVA),
    Dialect("combined DDoS set", f"{_CIC} unnamed_0>flow_id", extractor=JAVA),
    Dialect(
        "CICFlowMeter, Java",
        f"{_CIC} flow_id",
        headers.CICFLOWMETER,
        (0, r".+-.+-\d+-\d+-\d+"),
        extractor=JAVA,
    ),
    Dialect("CSE-CIC-IDS2018", f"{_CIC} dst_port>protocol", extractor=JAVA),
    Dialect("CICFlowMeter", _CIC, extractor=JAVA),
    Dialect("NetFlow v3", f"{_NETFLOW} src_to_dst_iat_min", codes=_CODES),
    Dialect("NetFlow v2", f"{_NETFLOW} client_tcp_flags", codes=_CODES),
    Dialect("NetFlow v1", _NETFLOW, codes=_CODES),
    Dialect("UNSW-NB15, raw", "ct_state_ttl stime", headers.UNSW, (4, _PROTOCOL)),
    Dialect("UNSW-NB15", "ct_state_ttl sbytes"),
    Dialect(
        "RT-IoT2022",
        "id_orig_p fwd_pkts_tot attack_type",
        benign="mqtt_publish mqtt thing_speak wipro_bulb amazon-alexa",
    ),
    Dialect("HIKARI-2021", "originh responh"),
    Dialect(
        "TON_IoT",
        "src_ip_bytes conn_state type",
        codes="dns_qclass dns_qtype dns_rcode http_status_code",
    ),
    Dialect("UWF-ZeekData", "community_id conn_state", benign="none"),
    Dialect("Zeek", "id_orig_h id_resp_p", headers.ZEEK, leaks={"identifier": "tunnel_parents"}),
    Dialect(
        "Suricata",
        "flow_pkts_toserver flow_bytes_toclient",
        headers.SURICATA,
        leaks={"identifier": "event_type|host|in_iface|pkt_src|vlan"},
        codes="tcp_tcp_flags tcp_tcp_flags_ts tcp_tcp_flags_tc "
        "tcp_syn tcp_fin tcp_rst tcp_psh tcp_ack tcp_urg tcp_ecn tcp_cwr",
    ),
    Dialect(
        "Bot-IoT",
        "saddr seq stddev",
        leaks=_ARGUS | {"address": "srcid"},
        codes="flgs_number proto_number state_number",
    ),
    Dialect("5G-NIDD", "totpkts sdsb cause", leaks=_ARGUS),
    Dialect("Argus", "dur totpkts", leaks=_ARGUS),
    Dialect(
        "nfdump", "td sa da", leaks=_NFDUMP, remarks=r"Summary|flows,bytes,packets,.*|\d+(,\d+){5}"
    ),
    Dialect("CIDDS", "date_first_seen src_pt", codes="tos"),
    Dialect("UGR'16", "forwarding_status tos", headers.UGR16, (6, _PROTOCOL), benign="background"),
    Dialect("NFStream", "bidirectional_packets bidirectional_bytes", codes="protocol"),
    Dialect(
        "AWS VPC",
        "interface_id log_status",
        headers.AWS,
        (2, r"eni-\w+"),
        codes="protocol",
        no_flow=("log_status", "nodata|skipdata"),
    ),
    Dialect("CICIoT2023", "header_length protocol_type rate iat"),
    Dialect(
        "Edge-IIoTset",
        "frame_time icmp_seq_le",
        leaks={
            "payload": "tcp_(options|payload)|mqtt_msg|http_file_data",
            "sequence number": "tcp_ack",
        },
    ),
    Dialect("LUFlow", "avg_ipt bytes_in", codes="proto"),
    Dialect("Kyoto 2006+", "ashula_detection", headers.KYOTO, (23, _PROTOCOL), benign="1"),
    Dialect("DDoS SDN", "dt switch pktcount", leaks={"time": "dt"}),
)
GENERIC = Dialect("generic")


def dialect_of(keys: Iterable[str]) -> Dialect:
    line = f">{'>'.join(keys)}>"
    return next((d for d in DIALECTS if all(f">{m}>" in line for m in d.marks.split())), GENERIC)


def extractor_of(dialect: str) -> str:
    return next((known.extractor for known in DIALECTS if known.name == dialect), "")


def header_for(rows: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """The column names of a file that starts with these rows of data, or none if it is unknown.

    It may lack the label and what follows it, or end each line with a separator.
    """
    width = max((i + 1 for row in rows for i, cell in enumerate(row) if cell), default=0)
    for dialect in DIALECTS:
        keys = list(map(column_key, dialect.header))
        unlabelled = next((i for i, key in enumerate(keys) if key in LABEL_KEYS), len(keys))
        if dialect.sign and width in (len(keys), unlabelled):
            at, pattern = dialect.sign
            if at < width and any(re.fullmatch(pattern, row[at].casefold()) for row in rows):
                return (*dialect.header[:width], *[""] * (len(rows[0]) - width))
    return ()
