"""Recognise the public layouts of flow files. Each is one ``Dialect`` record in ``DIALECTS``."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gpu_ids.data.layouts import families, group_patterns, headers
from gpu_ids.data.names import LABEL_KEYS, SECOND_LABEL, VERDICT, column_key


@dataclass(frozen=True)
class Dialect:
    """A public layout: how to recognise it, and what is special about its columns and labels."""

    name: str
    marks: str = ""
    """The column keys that tell this layout from those after it in ``DIALECTS``.

    All the keys, separated by spaces, must be present. ``a>b`` means that b comes right after a,
    and ``|`` separates alternatives.
    """
    header: Sequence[str] = ()
    """The column names, for files that have none, or for JSON, which leaves out what is unset."""
    sign: tuple[int, str] | None = None
    """How to recognise a file with no header: a column's position, and a pattern of its cells."""
    leaks: dict[str, str] = field(default_factory=dict)
    """The columns that are not features despite their names: a pattern of keys, by the reason."""
    codes: str = ""
    """The keys of the numeric columns that are categories and not amounts, separated by spaces."""
    benign: str = ""
    """The layout's own benign labels, beside the usual ones, separated by spaces."""
    remarks: str = ""
    """A pattern of the comment lines that may stand among the flows."""
    no_flow: tuple[str, str] | None = None
    """A column's key, and a pattern of its cells in the records that are not flows."""
    extractor: str = ""
    """The program that measured the flows, where several use the same column names."""
    unset: tuple[str, ...] = ()
    """The cells that stand for a missing value in any column."""
    booleans: str = ""
    """The columns that hold T and F in text logs, but true or 1 in the layout's other formats."""
    is_sparse: bool = False
    """Whether the layout's JSON records leave out the fields of ``header`` that are unset."""
    groups: dict[str, str] = field(default_factory=dict)
    """A pattern of column keys for each group of features that a sensor collects together."""
    families: dict[str, str] = field(default_factory=dict)
    """A pattern of labels for each family of attacks."""

    def why_not_a_feature(self, key: str) -> str | None:
        """Return why this layout's column is not a feature, or None if it may be one."""
        return next((why for why, keys in self.leaks.items() if re.fullmatch(keys, key)), None)


# The extractors that write CICFlowMeter's column names, with values that differ.
JAVA = "CICFlowMeter"
CORRECTED = "the corrected CICFlowMeter"
"""The build that made the corrected CICIDS2017 and CSE-CIC-IDS2018."""
METER = "the corrected CICFlowMeter's later build"
"""The corrected CICFlowMeter at its commit 4dd5319, whose values gpu-ids' own meter gives."""
PYTHON_PORT = "CICFlowMeter's Python port"

_CIC_MARKS = "flow_iat_mean init_fwd_win_byts"
_NETFLOW_MARKS = "l7_proto in_bytes out_bytes tcp_flags"
_NETFLOW_CODES = "protocol l7_proto tcp_flags client_tcp_flags server_tcp_flags"

_PROTOCOL = "tcp|udp|icmp"
_ARGUS_LEAKS = {
    "identifier": "[sd]_?vid|auto_?id|inode|[sd]oui|[sd]co",
    "sequence number": "offset",
    "time": "idletime",
}
_NFDUMP_LEAKS = {
    "address": "[sdr]a|nhb?|[io][sd]mc|[sd]as|[sd]mk",
    "port": "[sd]p",
    "time": "t[er]",
    "identifier": r"in|out|[sd]vln|mpls\d+|eng|exid",
}

_NFDUMP_SUMMARY = r"Summary|flows,bytes,packets,avg_.*|\d+(,\d+){5}"

_KDD = Dialect(
    "KDD'99 or NSL-KDD",
    "dst_host_srv_rerror_rate | dst_host_srv_serror_rate dst_host_rerror_rate",
    headers.KDD,
    (1, _PROTOCOL),
    {SECOND_LABEL: "level|last_flag|success_pred|score"},
    groups=group_patterns.KDD,
    families=families.KDD,
)
ZEEK = Dialect(
    "Zeek",
    "id_orig_h id_resp_p | conn_state orig_pkts | conn_state orig_bytes",
    headers.ZEEK,
    leaks={"identifier": "tunnel_parents"},
    codes="ip_proto",
    unset=("-", "(empty)", ""),
    booleans="local_orig local_resp",
    is_sparse=True,
    groups=group_patterns.ZEEK,
)


def _cicflowmeter(name: str, marks: str, extractor: str = JAVA, **more: Any) -> Dialect:
    groups = group_patterns.CICFLOWMETER
    return Dialect(name, f"{_CIC_MARKS} {marks}", extractor=extractor, groups=groups, **more)


def _extracted(name: str, order: str, extractor: str) -> Dialect:
    """A layout of ``gpu-ids extract`` that is known by the order of its identifiers."""
    marks = f"src_ip>src_port>dst_ip>dst_port>protocol>{order}"
    return Dialect(name, marks, extractor=extractor, groups=group_patterns.CICFLOWMETER)


def _netflow(name: str, marks: str) -> Dialect:
    return Dialect(
        name, f"{_NETFLOW_MARKS} {marks}", codes=_NETFLOW_CODES, groups=group_patterns.NETFLOW
    )


DIALECTS = (
    replace(
        _KDD,
        name="NSL-KDD",
        marks="dst_host_srv_rerror_rate difficulty",
        header=[*headers.KDD, "difficulty"],
    ),
    _KDD,
    _cicflowmeter("CICFlowMeter, Python port", "flow_duration>flow_byts_s", PYTHON_PORT),
    _extracted("gpu-ids extract", "timestamp>flow_id", METER),
    _extracted("gpu-ids extract, as in CICIDS2017", "flow_id>timestamp", CORRECTED),
    _cicflowmeter("CICFlowMeter, corrected", "bwd_act_data_pkts icmp_code", METER),
    _cicflowmeter("CICIDS2017, corrected", "fwd_rst_flags icmp_code", CORRECTED),
    _cicflowmeter("CIC-DDoS2019", "inbound", leaks={"gives the label away": "inbound"}),
    _cicflowmeter("CICIDS2017", "fwd_header_length_1"),
    _cicflowmeter("CICIDS2017, cleaned export", "attack_type"),
    _cicflowmeter("combined DDoS set", "unnamed_0>flow_id"),
    _cicflowmeter(
        "CICFlowMeter, Java", "flow_id", header=headers.CICFLOWMETER, sign=(0, r".+-.+-\d+-\d+-\d+")
    ),
    _cicflowmeter("CSE-CIC-IDS2018", "dst_port>protocol"),
    _cicflowmeter("CICFlowMeter", ""),
    _netflow("NetFlow v3", "src_to_dst_iat_min"),
    _netflow("NetFlow v2", "client_tcp_flags"),
    _netflow("NetFlow v1", ""),
    Dialect(
        "UNSW-NB15, raw",
        "ct_state_ttl stime",
        headers.UNSW,
        (4, _PROTOCOL),
        groups=group_patterns.UNSW,
    ),
    Dialect("UNSW-NB15", "ct_state_ttl sbytes", groups=group_patterns.UNSW),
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
        groups=group_patterns.ZEEK,
    ),
    Dialect(
        "UWF-ZeekData",
        "conn_state src_ip_zeek | conn_state label_tactic | conn_state mitre_attack_tactics"
        " | community_id conn_state src_ip",
        benign="none",
        groups=group_patterns.ZEEK,
    ),
    ZEEK,
    Dialect(
        "Suricata",
        "flow_pkts_toserver flow_bytes_toclient",
        headers.SURICATA,
        leaks={"identifier": "event_type|host|pkt_src", VERDICT: "flow_action|metadata_.*"},
        codes="tcp_tcp_flags tcp_tcp_flags_ts tcp_tcp_flags_tc "
        "tcp_syn tcp_fin tcp_rst tcp_psh tcp_ack tcp_urg tcp_ecn tcp_cwr",
        is_sparse=True,
        groups=group_patterns.SURICATA,
    ),
    Dialect(
        "Bot-IoT",
        "saddr seq stddev",
        leaks=_ARGUS_LEAKS | {"address": "srcid"},
        codes="flgs_number proto_number state_number",
        groups=group_patterns.ARGUS,
    ),
    Dialect("5G-NIDD", "totpkts sdsb cause", leaks=_ARGUS_LEAKS),
    Dialect("Argus", "dur totpkts", leaks=_ARGUS_LEAKS, groups=group_patterns.ARGUS),
    Dialect("nfdump", "td sa da", leaks=_NFDUMP_LEAKS, remarks=_NFDUMP_SUMMARY),
    Dialect(
        "nfdump 1.7.5",
        "firstseen>duration>proto | cnt firstseen proto",
        leaks={"row number": "cnt", "identifier": "input|output"},
        codes="proto",
        remarks=_NFDUMP_SUMMARY,
    ),
    Dialect("CIDDS", "date_first_seen src_pt", codes="tos"),
    Dialect("UGR'16", "forwarding_status tos", headers.UGR16, (6, _PROTOCOL), benign="background"),
    Dialect(
        "NFStream",
        "bidirectional_packets bidirectional_bytes",
        codes="protocol",
        groups=group_patterns.NFSTREAM,
    ),
    Dialect(
        "AWS VPC",
        "interface_id log_status | interface_id srcaddr | srcaddr traffic_path",
        headers.AWS,
        (2, r"eni-\w+"),
        leaks={VERDICT: "action|reject_reason"},
        codes="protocol tcp_flags traffic_path",
        no_flow=("log_status", "nodata|skipdata"),
    ),
    # In the first release, which has these two columns, IAT is the clock of the capture.
    Dialect("CICIoT2023", "iat magnitue weight", leaks={"holds the capture's clock": "iat"}),
    Dialect("CICIoT2023", "header_length protocol_type rate iat"),
    Dialect(
        "Edge-IIoTset",
        "frame_time icmp_seq_le",
        leaks={
            "payload": "tcp_(options|payload)|mqtt_msg|http_file_data",
            "sequence number": "tcp_(ack|seq)",
        },
    ),
    Dialect("LUFlow", "avg_ipt bytes_in", codes="proto"),
    Dialect("Kyoto 2006+", "ashula_detection", headers.KYOTO, (23, _PROTOCOL), benign="1"),
    Dialect("DDoS SDN", "dt switch pktcount", leaks={"time": "dt"}),
)
GENERIC = Dialect("generic")


def dialect_of(keys: Iterable[str]) -> Dialect:
    """Return the first layout whose marks are among these column keys, or else ``GENERIC``."""
    line = f">{'>'.join(keys)}>"
    for dialect in DIALECTS:
        for marks in dialect.marks.split("|"):
            if all(f">{mark}>" in line for mark in marks.split()):
                return dialect
    return GENERIC


def dialect_named(name: str) -> Dialect:
    """Return the layout of that name, or else ``GENERIC``."""
    return next((known for known in DIALECTS if known.name == name), GENERIC)


def header_for(rows: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """Return the column names for rows that have no header, or () if their layout is unknown.

    The rows may lack the label and the columns after it, and may end with a separator.
    """
    width = max((i + 1 for row in rows for i, cell in enumerate(row) if cell), default=0)
    for dialect in DIALECTS:
        keys = list(map(column_key, dialect.header))
        unlabelled = next((i for i, key in enumerate(keys) if key in LABEL_KEYS), len(keys))
        if dialect.sign and width in (len(keys), unlabelled):
            position, pattern = dialect.sign
            if position < width and any(
                re.fullmatch(pattern, row[position].casefold()) for row in rows
            ):
                return (*dialect.header[:width], *[""] * (len(rows[0]) - width))
    return ()
