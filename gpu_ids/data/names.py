"""Interpret column names: match their spellings, and guess from a name what its column holds."""

import re
from functools import cache, lru_cache

# CICFlowMeter's columns were renamed between releases. Left: the 2018 name; right: the others.
_SPELLINGS = {
    "src_ip": "source_ip",
    "src_port": "source_port",
    "dst_ip": "destination_ip",
    "dst_port": "destination_port",
    "tot_fwd_pkts": "total_fwd_packet total_fwd_packets",
    "tot_bwd_pkts": "total_backward_packets total_bwd_packets",
    "totlen_fwd_pkts": "total_length_of_fwd_packet total_length_of_fwd_packets",
    "totlen_bwd_pkts": "total_length_of_bwd_packet total_length_of_bwd_packets",
    "fwd_pkt_len_max": "fwd_packet_length_max",
    "fwd_pkt_len_min": "fwd_packet_length_min",
    "fwd_pkt_len_mean": "fwd_packet_length_mean",
    "fwd_pkt_len_std": "fwd_packet_length_std",
    "bwd_pkt_len_max": "bwd_packet_length_max",
    "bwd_pkt_len_min": "bwd_packet_length_min",
    "bwd_pkt_len_mean": "bwd_packet_length_mean",
    "bwd_pkt_len_std": "bwd_packet_length_std",
    "flow_byts_s": "flow_bytes_s",
    "flow_pkts_s": "flow_packets_s",
    "fwd_iat_tot": "fwd_iat_total",
    "bwd_iat_tot": "bwd_iat_total",
    "fwd_header_len": "fwd_header_length",
    "bwd_header_len": "bwd_header_length",
    "fwd_pkts_s": "fwd_packets_s",
    "bwd_pkts_s": "bwd_packets_s",
    "pkt_len_min": "min_packet_length packet_length_min",
    "pkt_len_max": "max_packet_length packet_length_max",
    "pkt_len_mean": "packet_length_mean",
    "pkt_len_std": "packet_length_std",
    "pkt_len_var": "packet_length_variance",
    "fin_flag_cnt": "fin_flag_count",
    "syn_flag_cnt": "syn_flag_count",
    "rst_flag_cnt": "rst_flag_count",
    "psh_flag_cnt": "psh_flag_count",
    "ack_flag_cnt": "ack_flag_count",
    "urg_flag_cnt": "urg_flag_count",
    "cwr_flag_count": "cwe_flag_count",
    "ece_flag_cnt": "ece_flag_count",
    "pkt_size_avg": "average_packet_size",
    "fwd_seg_size_avg": "avg_fwd_segment_size fwd_segment_size_avg",
    "bwd_seg_size_avg": "avg_bwd_segment_size bwd_segment_size_avg",
    "fwd_byts_b_avg": "fwd_avg_bytes_bulk fwd_bytes_bulk_avg",
    "fwd_pkts_b_avg": "fwd_avg_packets_bulk fwd_packet_bulk_avg",
    "fwd_blk_rate_avg": "fwd_avg_bulk_rate fwd_bulk_rate_avg",
    "bwd_byts_b_avg": "bwd_avg_bytes_bulk bwd_bytes_bulk_avg",
    "bwd_pkts_b_avg": "bwd_avg_packets_bulk bwd_packet_bulk_avg",
    "bwd_blk_rate_avg": "bwd_avg_bulk_rate bwd_bulk_rate_avg",
    "subflow_fwd_pkts": "subflow_fwd_packets",
    "subflow_fwd_byts": "subflow_fwd_bytes",
    "subflow_bwd_pkts": "subflow_bwd_packets",
    "subflow_bwd_byts": "subflow_bwd_bytes",
    "init_fwd_win_byts": "fwd_init_win_bytes init_win_bytes_forward",
    "init_bwd_win_byts": "bwd_init_win_bytes init_win_bytes_backward",
    "fwd_act_data_pkts": "act_data_pkt_fwd",
    "fwd_seg_size_min": "min_seg_size_forward",
    "total_tcp_flow_time": "total_connection_flow_time",
}
_ALIASES = {other: name for name, others in _SPELLINGS.items() for other in others.split()}

LABEL_KEYS = (
    "label", "labels", "class", "attack_type", "attack", "attack_cat", "attack_category",
    "attack_label", "is_attack", "malicious", "is_malicious", "target", "category", "outcome",
    "is_anomaly", "label_binary", "label_tactic", "mitre_attack_tactics", "detailed_label",
)  # fmt: skip
"""Names of label columns, the likeliest first."""

SECOND_LABEL = "second label"
VERDICT = "another detector's verdict"
HOST = "names a host or client"

ENDPOINT = r"(src|source|dst|dest|destination|orig|resp|client|server|local|remote|origin|respon)"
_NUMBER_SUFFIX = r"(_?(no|nr|num|number|idx|index))"
_ENTITY = (
    r"(switch|sensor|router|exporter|interface|iface|node|device|host|client|user|session|conn"
    r"|connection|stream|flow|tenant|vlan|peer|probe|agent|capture|run|experiment|msg|trans)"
)
_SUSPECT_NAMES = {
    "row number": r"|unnamed_\d+|(row_?)?(id|index|idx|no|nr|num|number)|row|(index_)?level_\d+"
    rf"|pkseqid|null_dask_index|(frame|line|record){_NUMBER_SUFFIX}",
    "identifier": rf"(?!.*(proto|service|app|type|state|code)).*_id|(.*_)?({_ENTITY}|u|uu|gu)id"
    rf"|dataset|simill?ar_?http|{_ENTITY}({_NUMBER_SUFFIX}|_name)"
    r"|(.*_)?(vlan|iface|if_?(index|name))"
    r"|switch|sensor|router|exporter|interface|node|device|dpid"
    r"|(in|out|input|output|ingress|egress)_?(if|snmp|interface)",
    "address": rf"(.*_)?{ENDPOINT}?(ip|ipv[46]|addr|address|mac)|(addr|mac|as)_{ENDPOINT}"
    r"|next_?hop(_as)?"
    rf"|(ip_|eth_|nw_|dl_)?{ENDPOINT}(_?(host|ipaddr|asn?|h|net))?"
    rf"|[sd](addr|mac|ip)|id_(orig|resp)_h|{ENDPOINT}_ip_(zeek|int|dec|num)",
    "port": rf"(.*_)?{ENDPOINT}?port{_NUMBER_SUFFIX}?|(port|tp|tcp|udp|l_?4)_{ENDPOINT}"
    r"|[sd]port|dsport"
    rf"|(.*_)?{ENDPOINT}_?(pt|prt|p)|{ENDPOINT}_port_zeek|[sd]pt",
    "sequence number": rf"(.*_)?(nxt)?(seq|sequence)({_NUMBER_SUFFIX}|_(raw|le|be))?|tcp_ack(_num)?"
    r"|(.*_)?ack(nowledge?ment)?_(no|nr|raw|number)|(.*_)?tcp_?base|(tcp|udp)_stream",
    "checksum": r"(?!.*(bad|wrong|err|valid))(.*_)?(checksum|chksum)",
    "time": r"(.*_)?time_?stamp(_.*)?|ts|time|date|date_?time|[sl]time"
    r"|(.*_)?(first|last)_(seen|switched)(_.s)?|time_(start|end|first|last)"
    r"|(flow_?)?(start|end|last)_?(time|date|ts)|flow_(start|end)(_.*)?|date_flow_start"
    r"|frame_time(_(epoch|relative|utc))?",
    SECOND_LABEL: r".*labels?|(.*_)?(labels?|attack)(_.*)?|class(_?(name|type|code|num))?"
    r"|attack(type|cat|id|name|tool|description)|sub_?cat(egory)?|(traffic|threat)_category"
    r"|(is_)?(benign|normal|anomaly|anomalous|malicious|malware|intrusion|threat)(_flag)?"
    r"|scenario|ground_truth|tactics?"
    rf"|difficulty(_.*)?|attempted_category|{'|'.join(LABEL_KEYS)}",
    VERDICT: r"(.*_)?(detection|alert|alerted|verdict|prediction|predicted|blocked)|alert_.*"
    r"|(.*_)?(anomaly|threat|risk)_(score|level)",
    HOST: r"(.*_)?(server_name|host_?name|host|sni|user_agent|fingerprint|ja_[34](_.*)?|referr?er"
    r"|oui|udata|user(_?name)?"
    r"|(http|dns|ssl|tls|tcp|udp)_(.*_)?(uri|url|query|qry_name|subject|issuer|payload))",
}
"""A pattern of the names that suggest each reason to leave a column out."""

_STATISTIC = (
    r"(^|_)(per|count|cnt|total|tot|sum|mean|avg|median|std|stddev|var|variance|entropy|ratio|rate"
    r"|pct|percent|share|freq|unique|uniq|distinct|same|diff|delta|gap|since"
    r"|reason)(_|$)|^(n|num|tn|has|bytes|pkts|packets|flows|conns|connections)_|_p_.*ip$"
)
_QUANTITY = (
    r"byte|byts|octet|(^|_)(min|max|bits?|size|len|length|[kmg]?bps|pps|[sd]?load|vol(ume)?|pkts"
    r"|packets|throughput|bandwidth|speed|dur(ation)?|iat|rtt|latency|delay|jitter|interval"
    r"|timeout|age|idle|active|wait|response|[sd]?ttl|to_live|hlim|hop|[sd]?win(dow)?"
    r"|mss|mtu|hops)(_|$)"
)
_BEHAVIOUR = (
    r"(^|_)(pr|proto|protocol|service|svc|flags?|flgs?|history|app|application"
    r"|syn|ack|fin|rst|psh|urg|ece|cwr|tcp|udp|icmp)(_|$)|state$"
)


@lru_cache(1 << 15)
def column_key(name: str) -> str:
    """Return the key by which a column is matched across files.

    It ignores letter case and punctuation, and the renamings between CICFlowMeter's releases.
    """
    key = re.sub(r"[\W_]+", "_", name.casefold()).strip("_")
    return _ALIASES.get(key, key)


def words_key(name: str) -> str:
    """Return a key that is also split at camelCase and digits: ``l4Src`` gives ``l_4_src``."""
    separated = re.sub(
        r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=\D)(?=\d)|(?<=\d)(?=\D)", "_", name
    )
    return column_key(separated)


@cache
def why_not_a_feature(name: str) -> str | None:
    """Return what a name suggests that its column is, such as ``address``; None for a feature.

    This is only a suspicion, which ``leaks.confirms`` tests against the values. The name of a
    statistic, such as ``flows_per_port``, is never suspect.
    """
    key, words = column_key(name), words_key(name)
    if re.search(_STATISTIC, words):
        return None
    for spelling in (key, words):
        for why, names in _SUSPECT_NAMES.items():
            if re.fullmatch(names, spelling):
                return why
    unnumbered = re.sub(r"(?<=\D)_\d+$", "", words)  # as in port2
    return why_not_a_feature(unnumbered) if unnumbered != words else None


@cache
def is_measure(name: str) -> bool:
    """Whether the name says that its column counts or measures something."""
    return bool(re.search(f"{_STATISTIC}|{_QUANTITY}", words_key(name)))


def is_behaviour(name: str) -> bool:
    """Whether the name says that its column is a protocol, a service, a state or a flag."""
    return bool(re.search(_BEHAVIOUR, words_key(name)))


def label_rank(name: str) -> int | None:
    """Return a name's position in ``LABEL_KEYS``, where 0 is the likeliest label, or else None."""
    keys = column_key(name), words_key(name), column_key(re.sub(r"\.\d+$", "", name))
    return min((LABEL_KEYS.index(key) for key in keys if key in LABEL_KEYS), default=None)


def may_name_classes(name: str) -> bool:
    """Whether a column could be a second label, although only its values can tell."""
    return bool(re.search(r"(^|_)(type|cat|category|kind|family|traffic)$", words_key(name)))


def is_timing(key: str) -> bool:
    """Whether a column is a duration, a gap or a rate, and so depends on the clock."""
    return bool(re.search(r"duration|(^|_)iat_|^(active|idle)_|_s$|blk_rate|flow_time", key))


def is_duration(key: str) -> bool:
    """Whether a column is a length of time, and not a rate."""
    return is_timing(key) and not re.search(r"_s$|blk_rate", key)


def without_endings(file: str) -> str:
    """Drop a file name's extensions, such as ``.csv.gz``."""
    return re.sub(r"(\.[A-Za-z]\w{1,8})+$", "", file) or file
